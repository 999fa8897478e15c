"""Publishing `harm.duckdb`.

DuckDB has one writer, and any open reader blocks it. So each build goes to a new file, and `harm.duckdb`
is a link that is swapped once the file is whole. A client keeps the file that it opened, with its own
write-ahead log, and never blocks a run.
"""

import logging
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import duckdb
import pyarrow.parquet as pq

from harm_resources.errors import HarmError, InputError
from harm_resources.rows import digest
from harm_resources.store import damage
from harm_resources.store.failures import broken_notices
from harm_resources.store.files import append_parquet, commit, is_whole, parquet_files, remove, scratch, unique_name
from harm_resources.store.home import Home
from harm_resources.store.labels import LabelStore
from harm_resources.store.sql import literal, scan
from harm_resources.warehouse.project import DbtProject
from harm_resources.warehouse.replay import replay
from harm_resources.warehouse.sources import journal_stamp, load_sources

log = logging.getLogger(__name__)
_SMALL_BYTES = 8 * 2**20
_SMALL_ROWS = 200_000


def stamp(dbt: DbtProject) -> str:
    return _without_a_run(dbt) + journal_stamp(dbt.home)


def _without_a_run(dbt: DbtProject) -> str:
    """What can change the tables while the journal stands still."""
    return dbt.version + digest(LabelStore(dbt.home).stamp())


def _stamp_file(home: Home) -> Path:
    return home.database.resolve().with_name("harm.stamp")


def is_published(dbt: DbtProject) -> bool:
    """Whether the database shows everything in the journal."""
    return published_stamp(dbt.home) == stamp(dbt)


def published_stamp(home: Home) -> str | None:
    """What the database was built from; None if it is gone or has been cut short."""
    try:
        built_from, size = _stamp_file(home).read_text().split()
        return built_from if home.database.stat().st_size >= int(size) else None
    except (OSError, ValueError):
        return None


def refresh(dbt: DbtProject) -> None:
    """Build the database again if it is gone or damaged, has another release's tables, or lacks new labels."""
    if dbt.home.journal.entries("settings") and not (published_stamp(dbt.home) or "").startswith(_without_a_run(dbt)):
        try:
            publish(dbt)
        except InputError as error:
            # A model that the user is still writing must not stop them from looking at the tables.
            if not (dbt.extra and published_stamp(dbt.home)):
                raise
            log.warning("%s\nThe tables are those of the last build.", error)


def publish(dbt: DbtProject) -> dict[str, float]:
    """Rebuild the database from the journal. Returns the seconds of each model whose SQL had to run."""
    home, staging = dbt.home, dbt.home.path / "warehouse" / "staging"
    with home.lock("publish"):
        if is_published(dbt) and not damage.damaged_files(home):
            return {}
        dbt.prepare()
        damage.set_aside(home)
        _recover_evaluations(home)
        built_from = stamp(dbt)
        remove(staging)
        staging.mkdir(parents=True)
        try:
            seconds = _build(dbt, staging)
            dbt.leave_in_home()
            commit(staging / "sources.duckdb", staging.with_name("sources.duckdb"))
            (staging / "harm.stamp").write_text(f"{built_from} {(staging / 'harm.duckdb').stat().st_size}")
            build = staging.with_name(unique_name())
            commit(staging, build)
        finally:
            remove(staging)
        # The one before stays, for a client that resolved the link a moment ago.
        kept = {build, home.database.resolve().parent}
        _point_at(home, build)
        for old in set(build.parent.glob("0*")) - kept:
            remove(old)
    return seconds


def _build(dbt: DbtProject, folder: Path) -> dict[str, float]:
    """Write the database, and beside it dbt's sources, which plain `dbt` reads too."""
    with dbt.home.connect() as connection:
        connection.execute(f"attach {literal(folder / 'sources.duckdb')} as sources (block_size 16384); begin")
        files = load_sources(dbt.home, connection)
        connection.execute("commit; checkpoint sources")
        is_small = _is_small(files)
        (folder / "harm.duckdb").write_bytes(dbt.empty_database())
        # On little data, threads cost more than they save.
        if is_small:
            connection.execute("set threads = 1")
        # The checkpoint would otherwise join the row groups that threads left part full, and so write them all twice.
        connection.execute("set max_vacuum_tasks = 0")
        connection.execute(f"attach {literal(folder / 'harm.duckdb')} as harm; use harm; begin")
        seconds = replay(connection, dbt.models(), dbt.extra, is_small)
        new = connection.sql("from main.evaluations anti join sources.raw.evaluations using (evaluation_id)")
        evaluations = new.to_arrow_table()
        connection.execute("commit; checkpoint")
    if len(evaluations):
        append_parquet(dbt.home.path / "evaluations", evaluations)
    return seconds


def _is_small(files: list[Path]) -> bool:
    """Whether all the sources fit in memory many times over."""
    if sum(file.stat().st_size for file in files) > _SMALL_BYTES:
        return False
    footers = [pq.read_metadata(file) for file in files]
    unpacked = sum(footer.row_group(i).total_byte_size for footer in footers for i in range(footer.num_row_groups))
    return unpacked <= 4 * _SMALL_BYTES and sum(footer.num_rows for footer in footers) <= _SMALL_ROWS


def _recover_evaluations(home: Home) -> None:
    """An evaluation cannot be computed again, but the published database holds a copy of each."""
    files = parquet_files(home.path / "evaluations")
    if not (damaged := [file for file in files if not is_whole(file)]):
        return
    whole = [file for file in files if file not in damaged]
    try:
        with read(home) as database:
            others = f"anti join {scan(*whole)} using (evaluation_id)" if whole else ""
            lost = database.sql(f"from evaluations {others}").to_arrow_table()
    except (HarmError, duckdb.Error) as error:
        raise HarmError(
            f"{damaged[0]} is damaged, and the database has no copy of it. Restore it from a backup, or delete it "
            "to go on without the evaluations that it held."
        ) from error
    append_parquet(home.path / "evaluations", lost)
    for file in damaged:
        damage.put_away(file, "Its evaluations were recovered from the database.")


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


def read_current(home: Home) -> AbstractContextManager[duckdb.DuckDBPyConnection]:
    """As `read`, after bringing in any labels that were given since the last build."""
    refresh(DbtProject.of(home))
    for message in broken_notices(home).values():
        log.warning("The dataset %s.", message)
    return read(home)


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
                raise HarmError(
                    f"{home.database} is damaged. `harm-assets run` builds it again, and scores nothing."
                ) from error
        with connection:
            connection.execute("set enable_progress_bar = false")
            yield connection
