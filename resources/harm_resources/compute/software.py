"""Making sure that a worker computes what the driver would.

Results are stored under the driver's versions, so a worker with other code must refuse the work.
"""

import importlib.metadata
import importlib.util
import socket
from functools import cache
from pathlib import Path
from typing import NamedTuple

from harm_resources.errors import HarmError
from harm_resources.rows import digest


class Software(NamedTuple):
    package: str | None
    # A hash of the package's source, since installs from different commits share a version number.
    source: str | None
    versions: tuple[tuple[str, str], ...]

    @classmethod
    def here(cls, package: str | None, libraries: tuple[str, ...]) -> "Software":
        versions = tuple((name, found) for name in libraries if (found := _version(name)))
        return cls(package, _source(package) if package else None, versions)

    def require(self) -> None:
        differences = [
            f"{name} is {_version(name) or 'missing'}, not {wanted}"
            for name, wanted in self.versions
            if _version(name) != wanted
        ]
        if self.package and _source(self.package) != self.source:
            differences.append(f"the code of {self.package} differs")
        if differences:
            raise HarmError(
                f"On the Ray node {socket.gethostname()}, {'; '.join(differences)}. "
                "Install the same versions on every node as on the machine that runs harm-assets."
            )


@cache
def _version(library: str) -> str | None:
    try:
        return importlib.metadata.version(library)
    except importlib.metadata.PackageNotFoundError:
        return None


@cache
def _source(package: str) -> str:
    spec = importlib.util.find_spec(package)
    folders = (spec and spec.submodule_search_locations) or ()
    files = sorted(file for folder in folders for file in Path(folder).rglob("*.py"))
    return digest([file.read_text(encoding="utf-8") for file in files])
