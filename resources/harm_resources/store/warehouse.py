"""Publishing `harm.duckdb`.

DuckDB has one writer, and any open reader blocks it. So each build goes to a new file, and `harm.duckdb`
is a link that is swapped once the file is whole. A client keeps the file that it opened, with its own
write-ahead log, and never blocks a run.
"""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb

from harm_resources.dbt_project import DbtProject
from harm_resources.errors import HarmError, InputError
from harm_resources.files import append_parquet, commit, remove, scratch, unique_name
from harm_resources.home import Home
from harm_resources.rows import digest
from harm_resources.store.sources import SOURCE_KINDS, load_sources


def stamp(dbt: DbtProject) -> str:
    entries = dbt.home.journal.entries()
    return digest(dbt.version, [(e.kind, e.key, e.written_at) for e in entries if e.kind in SOURCE_KINDS])


def _stamp_file(home: Home) -> Path:
    return home.database.resolve().with_name("harm.stamp")


def is_published(dbt: DbtProject) -> bool:
    """Whether the database shows everything in the journal."""
    file = _stamp_file(dbt.home)
    return dbt.home.database.exists() and file.exists() and file.read_text() == stamp(dbt)


def publish(dbt: DbtProject) -> dict[str, float]:
    """Rebuild the database from the journal. Returns each model's seconds, or nothing when it was current."""
    home, staging = dbt.home, dbt.staging.parent
    with home.lock("publish"):
        if is_published(dbt):
            return {}
        built_from = stamp(dbt)
        try:
            stage(dbt)
            seconds = dbt.run()
            with duckdb.connect(dbt.staging) as connection:
                _keep_new_evaluations(home, connection)
                # Their views name the home's files, which would tie the database to this folder.
                connection.execute("drop schema staging cascade; drop schema raw cascade; checkpoint")
            (staging / "harm.stamp").write_text(built_from)
            build = staging.with_name(unique_name())
            commit(staging, build)
        finally:
            remove(staging)
        _point_at(home, build)
        # The one before stays, for a client that resolved the link a moment ago.
        for old in sorted(build.parent.glob("0*"))[:-2]:
            remove(old)
    return seconds


def stage(dbt: DbtProject) -> None:
    """Start a new database that holds only dbt's sources."""
    remove(dbt.staging.parent)
    dbt.staging.parent.mkdir(parents=True)
    with duckdb.connect(dbt.staging, config={"storage_compatibility_version": "v1.0.0"}) as connection:
        load_sources(dbt.home, connection)


def _keep_new_evaluations(home: Home, connection: duckdb.DuckDBPyConnection) -> None:
    new = connection.sql("from main.evaluations anti join raw.evaluations using (evaluation_id)").to_arrow_table()
    if len(new):
        append_parquet(home.path / "evaluations", new)


def _point_at(home: Home, build: Path) -> None:
    target = build / "harm.duckdb"
    with scratch(home.path) as link:
        try:
            link.symlink_to(target.relative_to(home.path))
        except OSError:  # a file system without links
            target.replace(home.database)
            (build / "harm.stamp").replace(home.path / "harm.stamp")
        else:
            link.replace(home.database)


@contextmanager
def read(home: Home) -> Iterator[duckdb.DuckDBPyConnection]:
    """The published database, read-only, even while another client holds it open for writing."""
    if not home.database.exists():
        raise InputError(f"There are no results in {home.path} yet. Run `harm-assets run`, or pass --home.")
    published = home.database.resolve()
    with scratch(Path(tempfile.gettempdir())) as copy:
        try:
            connection = duckdb.connect(published, read_only=True)
        except (duckdb.IOException, duckdb.ConnectionException):
            shutil.copyfile(published, copy)
            try:
                connection = duckdb.connect(copy, read_only=True)
            except duckdb.Error as error:
                raise HarmError(f"Cannot open {home.database}: {error}. Delete it and run again.") from error
        with connection:
            connection.execute("set enable_progress_bar = false")
            yield connection
