"""Ties each version of a function to the data files that it read, so that a changed file makes a new version.

What a function reads shows only as it runs. So the journal lists, for each source text, the versions that have scored,
each with the state of all that it read. The first whose files are still in that state is the current one.

A Python judge gets a new version, shown as `data:` in its signature, when one of these changes:

What:
- A file that it opens, tries to open, connects to with SQLite or passes to a command: watching it load and score.
- The names in a folder that it lists, or that match a pattern that it searches for: the same. Listed weights,
  Parquet, Arrow and DuckDB files count by content.
- A file that a string in its source names, such as `"words.parquet"` or `"lists/*.parquet"`; the weights in a folder
  that one names: reading its source.

Other files beside it do not count. Neither do a log that it writes, a file that it made, or its own changes to a
cache. A file that is edited while it scores stops it, and that batch is not saved.

It does not follow the system's files, hidden ones such as `~/.aws`, or a file that Arrow, DuckDB, ONNX or another
process opens under a computed name, unless a string in the source names them.
"""

import glob
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from harm_assets.metrics.python.file_access import Access, is_software
from harm_assets.metrics.python.named_files import WEIGHTS, NamedFiles
from harm_resources.rows import digest
from harm_resources.store.home import ENTRIES, Home

_VERSIONS, _OWN_WRITES = "function_data", "function_writes"
# Python does not see these being opened, so being listed counts as being read.
_READ_UNSEEN = (*WEIGHTS, ".parquet", ".arrow", ".feather", ".duckdb")
# A key is `KIND:PATH`. A path with this prefix starts at the function's folder, any other at the working directory.
_BESIDE = "//"
# A hash for each key, or None for what is not there.
States = dict[str, str | None]


class DataFiles:
    """The data of one function. `version` is empty for one that has shown no sign of reading any."""

    def __init__(self, home: Home, source: str, texts: Mapping[Path, str], written_as: str) -> None:
        """`source` names the function and its texts, of which its own is the first."""
        self._home, self._source, self._code = home, source, {os.path.normpath(file) for file in texts}
        self._folder = Path(os.path.normpath(next(iter(texts)).parent))
        self._named = NamedFiles(texts.values())
        self._hashes: dict[tuple[object, ...], str] = {}
        known = self._versions()
        now = self.states({key for states in known.values() for key in states})
        matching = (version for version, states in known.items() if states.items() <= now.items())
        found = next(matching, None)
        self.version = found or ""
        if found is None:
            there = {key: state for key, state in (now | self.named_states()).items() if state}
            # Two copies of one text may have other files beside them.
            self.version = digest(written_as, there)[:12] if known or there or self._named.calls_a_reader else ""
            while self.version in known:
                self.version = digest(self.version)[:12]

    def paths(self) -> list[Path]:
        """The files that any version has read."""
        keys = {key for states in self._versions().values() for key in states} | self.named_states().keys()
        return [Path(file) for key in keys for file in self._files(key)]

    def recorded(self) -> States | None:
        return self._versions().get(self.version)

    def record(self, states: States, without: set[str]) -> None:
        versions, earlier = self._versions(), self.recorded() or {}
        if self.version or states or earlier:
            versions[self.version] = {k: state for k, state in (earlier | states).items() if k not in without}
            self._home.journal.put(_VERSIONS, self._source, {"versions": list(versions.items())})

    def record_own_write(self, key: str, earlier: str | None) -> None:
        """From now on the file's present state stands for the earlier one, for every function that shares it."""
        self._home.journal.put(_OWN_WRITES, key, {"left": self._state(key), "stands_for": earlier})

    def has_changed_in_a_run(self, key: str) -> bool:
        return self._home.journal.get(_OWN_WRITES, key) is not None

    def record_change_in_a_run(self, key: str) -> None:
        self._home.journal.put(_OWN_WRITES, key, {"left": None, "stands_for": None})

    def named_states(self) -> States:
        found = ((kind, os.path.normpath(path)) for kind, path in self._named.find(self._folder))
        return self.states({self._key(kind, path) for kind, path in found if not self._is_ours(path)})

    def states(self, keys: set[str]) -> States:
        own = self._home.journal.current(_OWN_WRITES) if keys else {}
        found = {key: self._state(key) for key in keys}
        return {k: own[k]["stands_for"] if k in own and own[k]["left"] == now else now for k, now in found.items()}

    def key_of(self, access: Access) -> str | None:
        """None for what is not the function's data."""
        path = os.path.abspath(access.path)  # noqa: PTH100
        if self._is_ours(path) or is_software(Path(path), self._folder):
            return None
        return self._key(access.kind, path if Path(access.path).is_absolute() else os.path.normpath(access.path))

    def path_of(self, key: str) -> str:
        path = key.partition(":")[2]
        start = self._folder if path.startswith(_BESIDE) else Path.cwd()
        return os.path.normpath(start / path.removeprefix(_BESIDE))

    def _key(self, kind: str, path: str) -> str:
        return (
            f"{kind}:{_BESIDE}{os.path.relpath(path, self._folder)}" if Path(path).is_absolute() else f"{kind}:{path}"
        )

    def _versions(self) -> dict[str, States]:
        return dict((self._home.journal.get(_VERSIONS, self._source) or {}).get("versions", ()))

    def _is_ours(self, path: str) -> bool:
        """Whether it is the function's source, or something that a run writes."""
        real = Path(os.path.realpath(path))
        if real.is_relative_to(self._home.path):
            # A home may be a folder with other things in it.
            top = real.relative_to(self._home.path).parts[:1]
            return path in self._code or (top[0] in (*ENTRIES, ".gitignore") if top else real != self._folder.resolve())
        return path in self._code or "__pycache__" in real.parts

    def _files(self, key: str) -> list[str]:
        kind, path = key.partition(":")[0], self.path_of(key)
        if kind == "file":
            return [path]
        fixed = path if kind == "list" else os.path.commonpath([path, self._folder])
        pattern = glob.escape(fixed) + ("/*" if kind == "list" else path[len(fixed) :])
        return sorted(file for file in glob.glob(pattern, recursive=True) if not self._is_ours(file))  # noqa: PTH207

    def _state(self, key: str) -> str | None:
        if key.startswith("file:"):
            return self._hash(self.path_of(key))
        files = self._files(key)
        return digest([(os.path.relpath(f, self._folder), f.endswith(_READ_UNSEEN) and self._hash(f)) for f in files])

    def _hash(self, path: str) -> str | None:
        with suppress(OSError, ValueError):
            file = Path(path)
            stat = file.stat()
            if not file.is_file() or (path.endswith("-wal") and not stat.st_size):
                return None
            if (stamp := (path, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)) not in self._hashes:
                self._hashes[stamp] = self._home.file_hash(file)
            return self._hashes[stamp]
        return None
