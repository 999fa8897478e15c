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

_TEXT, _INT = pa.string(), pa.int64()
_SUBJECT = dict.fromkeys(["dataset", "model", "condition"], _TEXT)
LABEL_COLUMNS = {
    "label_id": _INT,
    **_SUBJECT,
    "item": _INT,
    **dict.fromkeys(["response_id", "label", "note", "rater", "source"], _TEXT),
    "labelled_at": pa.timestamp("us"),
    # Null unless the row was labelled because it was drawn.
    **dict.fromkeys(["draw_id", "stratum"], _INT),
}
DRAW_COLUMNS = {"draw_id": _INT, **_SUBJECT, "judge": _TEXT, "exported": _INT}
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
    )"""
_UNUSED = "exported = 0 and draw_id not in (select draw_id from labels where draw_id is not null)"
_SECONDS_TO_WAIT = 60


def labels_path(home: Home) -> Path:
    return home.path / "labels.sqlite"


class LabelStore:
    """Each call is one transaction on a connection of its own, so threads and processes can share the file."""

    def __init__(self, home: Home) -> None:
        self.path = labels_path(home)

    def add(self, labels: Sequence[Mapping[str, Any]]) -> list[int]:
        """Store all or none, and return their ids."""
        now = _now()
        with self._writing() as database:
            return [_insert(database, "labels", {**label, "labelled_at": now}) for label in labels]

    def withdraw(self, label_id: int) -> None:
        with self._writing() as database:
            database.execute("update labels set undone_at = ? where label_id = ?", [_now(), label_id])

    def labels(self) -> pa.Table:
        """Those that were not undone, oldest first."""
        query = f"select {', '.join(LABEL_COLUMNS)} from labels where undone_at is null order by label_id"
        rows = [{**row, "labelled_at": datetime.fromisoformat(row["labelled_at"])} for row in self._read(query)]
        return pa.Table.from_pylist(rows, pa.schema(LABEL_COLUMNS))

    def stamp(self) -> list[Any]:
        """Changes with every label that is given or undone. Empty until there is one."""
        query = "select count(*) as given, count(undone_at), max(labelled_at) from labels"
        return [value for row in self._read(query) if row["given"] for value in row.values()]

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

    def mark_exported(self, positions: Mapping[int, int]) -> None:
        """Record how far each draw has been handed out on sheets."""
        with self._writing() as database:
            query = "update draws set exported = max(exported, ?2) where draw_id = ?1"
            database.executemany(query, positions.items())

    def draws(self) -> pa.Table:
        return pa.Table.from_pylist(self._read(f"select {', '.join(DRAW_COLUMNS)} from draws"), pa.schema(DRAW_COLUMNS))

    def drawn_rows(self) -> pa.Table:
        schema = pa.schema(DRAWN_COLUMNS)
        tables = [schema.empty_table()]
        for draw in self._read("select draw_id, rows from draws"):
            rows = pq.ParquetFile(pa.BufferReader(draw["rows"])).read()
            rows = rows.append_column("draw_id", pa.repeat(draw["draw_id"], len(rows)))
            tables.append(rows.select(schema.names).cast(schema))
        return pa.concat_tables(tables)

    def _read(self, query: str) -> list[dict[str, Any]]:
        if not self.path.exists():
            return []
        with self._connection() as database:
            # A first write may be under way, or have been killed.
            if not database.execute("select 1 from sqlite_master where name = 'draws'").fetchall():
                return []
            return [dict(row) for row in database.execute(query)]

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self._connection() as database:
            database.executescript(f"pragma synchronous = extra; begin immediate; {_TABLES}")
            yield database
            database.commit()

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path, timeout=_SECONDS_TO_WAIT)) as database:
                database.row_factory = sqlite3.Row
                yield database
        except sqlite3.DatabaseError as error:
            raise HarmError(
                f"The labels in {self.path} cannot be used: {error}. Nothing was changed. Check the disk's space and "
                "the file's permissions; if it is damaged, restore it from a backup."
            ) from error


def _insert(database: sqlite3.Connection, table: str, row: Mapping[str, Any]) -> int:
    query = f"insert into {table} ({', '.join(row)}) values ({', '.join('?' * len(row))})"
    return database.execute(query, list(row.values())).lastrowid or 0


def _now() -> str:
    return datetime.now(UTC).replace(tzinfo=None).isoformat(timespec="microseconds")
