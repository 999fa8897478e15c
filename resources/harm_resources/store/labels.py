"""People's labels, and the draws that chose their rows.

They cannot be computed again, so they have a file of their own that nothing prunes, and no label is ever changed or
deleted. It is SQLite, which commits each label to disk and lets several processes write. It holds none of the texts.
"""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from harm_resources.errors import HarmError
from harm_resources.store.home import Home
from harm_resources.store.label_tally import Tally, published_labels, read_tally, write_tally
from harm_resources.store.policies import HARM, StoredPolicy

_TEXT, _INT = pa.string(), pa.int64()
_SUBJECT = dict.fromkeys(["dataset", "model", "condition", "policy"], _TEXT)
LABEL_COLUMNS = {
    "label_id": _INT,
    **_SUBJECT,
    "item": _INT,
    **dict.fromkeys(["response_id", "label", "note", "rater", "source"], _TEXT),
    "labelled_at": pa.timestamp("us"),
    # Null unless the row was labelled because it was drawn.
    **dict.fromkeys(["draw_id", "stratum"], _INT),
    # Whether its answer may be missing without holding up the gate.
    "is_forgotten": pa.bool_(),
}
DRAW_COLUMNS = {"draw_id": _INT, **_SUBJECT, "judge": _TEXT, "exported": _INT, "sheet_ends": pa.list_(_INT)}
DRAWN_COLUMNS = dict.fromkeys(["draw_id", "item", "stratum", "position"], _INT)

_TABLES = """
    create table if not exists labels (
        label_id integer primary key autoincrement, dataset text not null, model text, condition text not null,
        item integer not null, response_id text not null, label text not null, note text, rater text not null,
        source text not null, labelled_at text not null, draw_id integer, stratum integer, undone_at text
    );
    create table if not exists draws (
        draw_id integer primary key autoincrement, dataset text not null, model text, condition text not null,
        judge text, seed integer not null, drawn_at text not null, exported integer not null default 0,
        rows blob not null
    );
    create table if not exists sheet_ends (draw_id integer, position integer, primary key (draw_id, position));
    create table if not exists forgotten (label_id integer primary key);
    create table if not exists wordings (policy text primary key, wording text not null)"""
# Labels and draws from before there were policies are of harm. The column is added by the first write.
_POLICY = f"policy text not null default '{HARM}'"
_TALLY = """
    select
        count(*) as given, count(undone_at) as undone, coalesce(max(label_id), 0) as last_id,
        (select labelled_at from labels order by label_id desc limit 1) as last_time
    from labels"""
_WAY_ON = "Restore it from a backup. To go on without those labels, run `harm-assets review --forget-lost`"
_UNUSED = "exported = 0 and draw_id not in (select draw_id from labels where draw_id is not null)"
_SECONDS_TO_WAIT = 60


def labels_path(home: Home) -> Path:
    return home.path / "labels.sqlite"


class LabelStore:
    """Each call is one transaction on a connection of its own, so threads and processes can share the file."""

    def __init__(self, home: Home) -> None:
        self._home, self.path = home, labels_path(home)

    def add(self, labels: Sequence[Mapping[str, Any]]) -> list[int]:
        """Store all or none, and return their ids."""
        now = _now()
        with self._writing() as database:
            ids = [_insert(database, "labels", {**label, "labelled_at": now}) for label in labels]
        self.check()
        return ids

    def correct(self, label_ids: Sequence[int], label: str, note: str | None) -> list[int]:
        """Store a label in the place of each of these, under the same names and draw, and return the new ids."""
        kept = "dataset, model, condition, policy, item, response_id, rater, draw_id, stratum"
        query = f"""insert into labels ({kept}, source, label, note, labelled_at)
            select {kept}, iif(draw_id is null, 'browse', 'queue'), ?, ?, ? from labels where label_id = ?"""
        with self._writing() as database:
            ids = [database.execute(query, [label, note, _now(), old]).lastrowid or 0 for old in label_ids]
        self.check()
        return ids

    def withdraw(self, label_id: int, rater: str) -> dict[str, Any] | None:
        """Returns the label, or None if it is another rater's or is undone already."""
        own = "label_id = ? and rater = ? and undone_at is null"
        with self._writing() as database:
            found = database.execute(f"select * from labels where {own}", [label_id, rater]).fetchone()
            database.execute(f"update labels set undone_at = ? where {own}", [_now(), label_id, rater])
        self.check()
        return dict(found) if found else None

    def forget(self, label_ids: Sequence[int]) -> None:
        """Record that the answers of these labels are meant to be gone. The labels count again if they come back."""
        with self._writing() as database:
            database.executemany("insert or ignore into forgotten values (?)", [[i] for i in label_ids])

    def set_wording(self, policy: StoredPolicy) -> None:
        """Record that the policy's labels stand for its present text."""
        with self._writing() as database:
            database.execute("insert or replace into wordings values (?, ?)", [policy.name, policy.wording])

    def is_reworded(self, policy: StoredPolicy) -> bool:
        """Whether the policy has labels that were given under another text."""
        return self._wordings().get(policy.name, policy.wording) != policy.wording

    def check(self) -> None:
        """Raise if the file lacks labels that the home once had. Otherwise, note what it has now."""
        had = read_tally(self._home)
        has = self._tally(had)
        if had is None and not has.given and published_labels(self._home):
            raise HarmError(f"{self.path} has lost the labels that this home's last results rest on. {_WAY_ON}.")
        if has != (had or Tally()):
            write_tally(self._home, has)

    def start_from_here(self) -> None:
        """Take the file as it is, whatever it once held."""
        write_tally(self._home, self._tally(None))

    def labels(self) -> pa.Table:
        """Those that were not undone, oldest first."""
        # The review page reads them all after each key press, so they are converted a column at a time.
        stored = {name: kind for name, kind in LABEL_COLUMNS.items() if name != "is_forgotten"} | {"labelled_at": _TEXT}
        rows = self._rows(f"select {', '.join(stored)} from labels where undone_at is null order by label_id")
        columns = dict(zip(stored, zip(*rows, strict=True), strict=True)) if rows else dict.fromkeys(stored, ())
        forgotten = self._forgotten()
        columns["is_forgotten"] = tuple(label_id in forgotten for label_id in columns["label_id"])
        return pa.table(columns, pa.schema(stored | {"is_forgotten": pa.bool_()})).cast(pa.schema(LABEL_COLUMNS))

    def stamp(self) -> list[Any]:
        """Changes with every label that is given, undone or forgotten, and every sheet. Empty without labels."""
        has = self._tally(read_tally(self._home))
        return [*has, len(self._forgotten()), len(self._sheet_ends()), *self._wordings().values()] if has.given else []

    def add_draw(self, about: Mapping[str, Any], rows: pa.Table) -> None:
        """`rows` has the item, stratum and position of every row that could be drawn."""
        packed = pa.BufferOutputStream()
        pq.write_table(rows, packed, compression="zstd")
        with self._writing() as database:
            _insert(database, "draws", {**about, "drawn_at": _now(), "rows": packed.getvalue().to_pybytes()})

    def drop_unused(self, draw_ids: Sequence[int]) -> None:
        """Remove those of these draws from which nothing was labelled or exported."""
        with self._writing() as database:
            database.executemany(f"delete from draws where draw_id = ? and {_UNUSED}", [[i] for i in draw_ids])

    def mark_exported(self, positions: Mapping[int, int], ends: Mapping[int, int]) -> None:
        """Record how far each draw has been handed out on sheets, and the `ends` that int_awaited_rows reads."""
        with self._writing() as database:
            query = "update draws set exported = max(exported, ?2) where draw_id = ?1"
            database.executemany(query, positions.items())
            database.executemany("insert or ignore into sheet_ends values (?, ?)", ends.items())

    def draws(self) -> pa.Table:
        draws = self._read(f"select draw_id, {', '.join(_SUBJECT)}, judge, exported from draws")
        ends = self._sheet_ends()
        for draw in draws:
            draw["sheet_ends"] = [position for draw_id, position in ends if draw_id == draw["draw_id"]]
        return pa.Table.from_pylist(draws, pa.schema(DRAW_COLUMNS))

    def drawn_rows(self) -> pa.Table:
        schema = pa.schema(DRAWN_COLUMNS)
        tables = [schema.empty_table()]
        for draw in self._read("select draw_id, rows from draws"):
            with self._explaining():
                rows = pq.ParquetFile(pa.BufferReader(draw["rows"])).read()
            rows = rows.append_column("draw_id", pa.repeat(draw["draw_id"], len(rows)))
            tables.append(rows.select(schema.names).cast(schema))
        return pa.concat_tables(tables)

    def _tally(self, had: Tally | None) -> Tally:
        """Raises if it falls short of an earlier one. Read that first, since another process may be labelling."""
        has = next((Tally(**row) for row in self._read(_TALLY, "labels")), Tally())
        if had and had.given and has != had:
            last = self._read(f"select labelled_at from labels where label_id = {had.last_id:d}", "labels")
            if has.given < had.given or has.undone < had.undone or last != [{"labelled_at": had.last_time}]:
                found = (
                    f"holds {has.given:,} labels, and is an older copy or another home's" if has.given else "is empty"
                )
                raise HarmError(
                    f"{self.path} {found if self.path.exists() else 'is missing'}, "
                    f"but this home was given {had.given:,} labels. {_WAY_ON}."
                )
        return has

    def _forgotten(self) -> set[int]:
        return {row["label_id"] for row in self._read("select label_id from forgotten", "forgotten")}

    def _sheet_ends(self) -> list[sqlite3.Row]:
        return self._rows("select draw_id, position from sheet_ends order by 1, 2", "sheet_ends")

    def _wordings(self) -> dict[str, str]:
        query = "select * from wordings where policy in (select policy from labels where undone_at is null) order by 1"
        return {row["policy"]: row["wording"] for row in self._read(query, "wordings")}

    def _read(self, query: str, table: str = "draws") -> list[dict[str, Any]]:
        return [dict(row) for row in self._rows(query, table)]

    def _rows(self, query: str, table: str = "draws") -> list[sqlite3.Row]:
        if not self.path.exists():
            return []
        with self._connection() as database:
            # A first write may be under way, or have been killed.
            if not database.execute("select 1 from sqlite_master where name = ?", [table]).fetchall():
                return []
            for name in _without_policy(database):
                database.execute(f"create temp view {name} as select *, '{HARM}' as policy from main.{name}")
            return database.execute(query).fetchall()

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        self._tally(read_tally(self._home))
        with self._connection() as database:
            database.executescript(f"pragma synchronous = extra; begin immediate; {_TABLES}")
            for name in _without_policy(database):
                database.execute(f"alter table {name} add column {_POLICY}")
            yield database
            database.commit()

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        with self._explaining(), closing(sqlite3.connect(self.path, timeout=_SECONDS_TO_WAIT)) as database:
            database.row_factory = sqlite3.Row
            yield database

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, pa.ArrowInvalid, OSError) as error:
            raise HarmError(
                f"The labels in {self.path} cannot be used: {error}. Nothing was changed. Check the disk's space and "
                "the file's permissions; if it is damaged, restore it from a backup, or move it away and run "
                "`harm-assets review --forget-lost` to go on without its labels."
            ) from error


def _without_policy(database: sqlite3.Connection) -> list[str]:
    query = """select name from sqlite_master as tables where name in ('labels', 'draws')
        and not exists (select 1 from pragma_table_info(tables.name) where name = 'policy')"""
    return [name for (name,) in database.execute(query).fetchall()]


def _insert(database: sqlite3.Connection, table: str, row: Mapping[str, Any]) -> int:
    query = f"insert into {table} ({', '.join(row)}) values ({', '.join('?' * len(row))})"
    return database.execute(query, list(row.values())).lastrowid or 0


def _now() -> str:
    return datetime.now(UTC).replace(tzinfo=None).isoformat(timespec="microseconds")
