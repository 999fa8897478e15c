"""The dbt project. dbt compiles it when its files change; a run executes the stored SQL, and never imports dbt."""

import json
import os
import zlib
from base64 import b64decode, b64encode
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from functools import cache, cached_property
from hashlib import sha256
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

import duckdb

from harm_resources.downloads import cache_folder
from harm_resources.errors import InputError
from harm_resources.rows import digest
from harm_resources.store.files import atomic, remove
from harm_resources.store.home import Home
from harm_resources.warehouse.compiler import (
    YOUR_FOLDER,
    YOUR_PACKAGE,
    YOURS,
    Column,
    Model,
    compile_project,
    read_models,
    write_project,
)
from harm_resources.warehouse.replay import empty_database, with_types
from harm_resources.warehouse.sources import SOURCE_COLUMNS

__all__ = ["DBT_FOLDER", "Column", "DbtProject", "Model"]

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the dbt project inside harm_assets; a checkout has it at the top.
_IN_WHEEL = _PACKAGE.parent / "harm_assets" / "dbt_project"
DBT_FOLDER = _IN_WHEEL if _IN_WHEEL.is_dir() else _PACKAGE.parents[1] / "dbt"

_YOUR_PROJECT = f"""\
name: {YOURS}
config-version: 2
models:
  {YOURS}:
    +materialized: table
    +persist_docs: {{relation: true, columns: true}}
"""
_HOME_SETTING = b"{{ env_var('HARM_ASSETS_HOME', 'harm_data') }}"

# By version, so that one process never compiles twice.
_compiled: dict[str, "_Compiled"] = {}


class _Compiled(NamedTuple):
    models: list[Model]
    # Compressed, in base 64.
    empty_database: str


class DbtProject:
    """Our models and those in the user's folder `extra`, as their files were when first asked for."""

    def __init__(self, home: Home, extra: Path | None = None) -> None:
        self.home, self.extra = home, extra
        self._copy = _copy_in(home)

    @classmethod
    def of(cls, home: Home) -> "DbtProject":
        """The project that the home's last run used. A home that was moved away from the user's models has a copy."""
        folder = (home.journal.get("settings", "project") or {}).get("models_folder")
        if not folder:
            return cls(home)
        given, kept = (home.path / folder).resolve(), _copy_in(home) / YOUR_FOLDER
        return cls(home, kept if not given.is_dir() and kept.is_dir() else given)

    @cached_property
    def _files(self) -> dict[str, bytes]:
        files = {name: (DBT_FOLDER / name).read_bytes() for name in ("dbt_project.yml", "profiles.yml")}
        for folder in ("models", "macros", "tests"):
            files.update(_read(DBT_FOLDER / folder, folder))
        if self.extra:
            if not self.extra.is_dir():
                raise InputError(f"The folder of models {self.extra} does not exist. Create it, or correct the config.")
            if self.home.path.is_relative_to(self.extra.resolve()):
                raise InputError(f"The folder of models {self.extra} holds the home. Give the models their own folder.")
            files[f"{YOUR_PACKAGE}/dbt_project.yml"] = _YOUR_PROJECT.encode()
            files.update(_read(self.extra, YOUR_FOLDER))
        return files

    @cached_property
    def version(self) -> str:
        return digest(_tools(), {name: sha256(content).hexdigest() for name, content in self._files.items()})

    def models(self) -> list[Model]:
        """In build order. Nothing that lasts is written."""
        return self._compilation().models

    def empty_database(self) -> bytes:
        return zlib.decompress(b64decode(self._compilation().empty_database))

    def _compilation(self) -> _Compiled:
        if self.version not in _compiled:
            _compiled[self.version] = self._stored() or self._compile()
        return _compiled[self.version]

    def _compile(self) -> _Compiled:
        models = with_types(read_models(compile_project(self._files, self.extra), self.extra))
        return _Compiled(models, b64encode(zlib.compress(empty_database(models))).decode())

    def _places(self) -> list[Path]:
        return [folder / f"{self.version}.json" for folder in (cache_folder() / "dbt", self.home.path / "dbt")]

    def _stored(self) -> _Compiled | None:
        for place in self._places():
            with suppress(OSError, ValueError, KeyError, TypeError):
                stored = json.loads(place.read_bytes())
                if stored["digest"] == digest(self.version, stored["models"], stored["database"]):
                    return _Compiled([_from_json(model) for model in stored["models"]], stored["database"])
        return None

    def prepare(self) -> None:
        """Store the compilation where every home finds it, or else in this one."""
        if stored := self._stored():
            _compiled.setdefault(self.version, stored)
            return
        models, database = [asdict(model) for model in self.models()], self._compilation().empty_database
        text = json.dumps({"digest": digest(self.version, models, database), "models": models, "database": database})
        shared, own = self._places()
        try:
            _write(shared, text)
        except OSError:
            _write(own, text)

    def leave_in_home(self) -> None:
        """Keep a copy in the home, in which plain `dbt` needs no setting and has somewhere to write."""
        marker = self._copy / ".version"
        if marker.exists() and marker.read_bytes() == self.version.encode():
            return
        files = {**self._files, "profiles.yml": self._files["profiles.yml"].replace(_HOME_SETTING, b"../..")}
        for name in (marker.name, "models", "macros", "tests", "dbt_packages", "harm.duckdb", "harm.duckdb.wal"):
            remove(self._copy / name)
        write_project(files, self._copy)
        (self._copy / YOUR_FOLDER if self.extra else self._copy).mkdir(exist_ok=True)
        marker.write_text(self.version)


def _copy_in(home: Home) -> Path:
    return home.path / "warehouse" / "dbt"


def _read(folder: Path, under: str) -> Iterator[tuple[str, bytes]]:
    """The files that dbt would read. Editors keep their locks and backups under the names that are left out."""
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for file in (Path(parent, name) for name in sorted(names) if not name.startswith((".", "#", "~"))):
            if (suffix := file.suffix.lower()) in (".sql", ".yml", ".yaml", ".md", ".py"):
                try:
                    content = file.read_bytes().removeprefix(b"\xef\xbb\xbf")
                except OSError as error:
                    raise InputError(f"{file} cannot be read: {error.strerror}.") from error
                yield f"{under}/{file.relative_to(folder).with_suffix(suffix).as_posix()}", content


@cache
def _tools() -> str:
    """What decides the compiled SQL and its types, beside the project's files."""
    code = [Path(__file__).with_name(name).read_text() for name in ("compiler.py", "replay.py")]
    return digest(code, str(SOURCE_COLUMNS), duckdb.__version__, *map(metadata.version, ("dbt-core", "dbt-duckdb")))


def _from_json(fields: dict[str, Any]) -> Model:
    lists = {name: tuple(fields[name]) for name in ("deps", "sources", "empty_without")}
    return Model(**{**fields, **lists, "columns": tuple(Column(**column) for column in fields["columns"])})


def _write(path: Path, text: str) -> None:
    with atomic(path) as temporary:
        temporary.write_text(text)
