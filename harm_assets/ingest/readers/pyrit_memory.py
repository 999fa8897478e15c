"""PyRIT's memory, from its database or from a dump of its pieces, as records that can be looked up on disk."""

import json
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from harm_assets.ingest.readers.fields import items, mapping, records, string
from harm_assets.ingest.readers.file import File
from harm_resources.errors import InputError
from harm_resources.rows import Record

PIECES, SCORES, RESULTS, CONVERSATIONS = "PromptMemoryEntries", "ScoreEntries", "AttackResultEntries", "Conversations"
SCENARIOS = "ScenarioResultEntries"
_SQLITE = b"SQLite format 3\0"
_JSON_ENDINGS = (
    "identifier",
    "identifiers",
    "metadata",
    "_ids",
    "categories",
    "category",
    "labels",
    "attribution_data",
)


class Memory:
    """An index on disk of pieces and results by conversation, and of scores by piece."""

    def __init__(self, store: sqlite3.Connection) -> None:
        self._store = store
        store.execute("create table records (kind, key, line, record)")
        store.execute("create table marks (kind, key, primary key (kind, key))")

    def load(self, records: Iterator[tuple[str, int, Record]]) -> None:
        rows = ((kind, _key(kind, record), line, json.dumps(record, default=str)) for kind, line, record in records)
        self._store.executemany("insert into records values (?, ?, ?, ?)", rows)
        self._store.execute("create index by_key on records (kind, key)")

    def find(self, kind: str, key: Any) -> list[Record]:
        rows = self._store.execute("select line, record from records where kind = ? and key = ?", [kind, repr(key)])
        return [json.loads(record) | {"line": line} for line, record in rows]

    def every(self, kind: str) -> Iterator[Record]:
        for line, record in self._store.execute("select line, record from records where +kind = ?", [kind]):
            yield json.loads(record) | {"line": line}

    def conversations(self) -> Iterator[Any]:
        """The ids of the conversations, in the file's order."""
        firsts = "select min(rowid) from records where kind = ? group by key"
        for (record,) in self._store.execute(f"select record from records where rowid in ({firsts})", [PIECES]):
            yield json.loads(record)["conversation_id"]

    def last_conversation(self) -> Any:
        last = "select record from records where +kind = ? order by rowid desc limit 1"
        return json.loads(self._store.execute(last, [PIECES]).fetchone()[0])["conversation_id"]

    def mark(self, kind: str, key: Any) -> None:
        self._store.execute("insert or ignore into marks values (?, ?)", [kind, repr(key)])

    def note(self, kind: str, key: Any, name: Any) -> None:
        """Keep a conversation's id under this key."""
        self._store.execute("insert into records values (?, ?, 0, ?)", [kind, repr(key), json.dumps({"name": name})])

    def noted(self, kind: str, key: Any) -> list[Any]:
        return [record["name"] for record in self.find(kind, key)]

    def is_marked(self, kind: str, key: Any) -> bool:
        return bool(self._store.execute("select 1 from marks where kind = ? and key = ?", [kind, repr(key)]).fetchone())


@contextmanager
def opened(file: File) -> Iterator[Memory]:
    # An empty name gives a database on disk that goes when it is closed.
    with closing(sqlite3.connect("", check_same_thread=False)) as store:
        memory = Memory(store)
        memory.load(_tables(file) if is_database(file) else _dump(file))
        yield memory


def is_database(file: File) -> bool:
    return file.head.startswith(_SQLITE) or file.head[8:12] == b"DUCK"


def has_pieces(file: File) -> bool:
    if PIECES.encode() in file.head:
        return True
    with _connected(file) as database:
        return PIECES in _names(database)


def _key(kind: str, record: Record) -> str:
    if kind == SCORES:
        return repr(record.get("prompt_request_response_id") or record.get("message_piece_id"))
    return repr(record.get("conversation_id"))


@contextmanager
def _connected(file: File) -> Iterator[Any]:
    """Connect to a copy of the database, since SQLite writes beside one that has a write-ahead log even to read it."""
    import duckdb

    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "copy.db")
        with file.open() as stream, copy.open("wb") as target:
            shutil.copyfileobj(stream, target)
        for ending in ("-wal", "-journal", ".wal"):
            with suppress(FileNotFoundError):
                shutil.copyfile(f"{file.path.resolve()}{ending}", f"{copy}{ending}")
        try:
            database: Any
            if file.head.startswith(_SQLITE):
                database = sqlite3.connect(copy)
            else:  # Up to PyRIT 0.9.
                database = duckdb.connect(copy, config={"enable_external_access": False})
            with closing(database):
                yield database
        except (sqlite3.Error, duckdb.Error, UnicodeDecodeError) as error:
            cause = str(error).replace(str(copy), file.name)[:80]
            raise InputError(f"{file.name}: the database is damaged or cut off ({cause}). Copy it again.") from None


def _names(database: Any) -> set[str]:
    # No views, which could run for ever.
    return {name for (name,) in database.execute("select name from sqlite_master where type = 'table'").fetchall()}


def _tables(file: File) -> Iterator[tuple[str, int, Record]]:
    with _connected(file) as database:
        names = _names(database)
        if PIECES not in names:
            raise InputError(f"{file.name}: has no table {PIECES}, so it is not PyRIT's memory.")
        for table in (name for name in (PIECES, SCORES, RESULTS, CONVERSATIONS, SCENARIOS) if name in names):
            rows = database.execute(f'select * from "{table}"')
            columns = [column[0] for column in rows.description]
            for line, row in enumerate(iter(rows.fetchone, None), 1):
                yield table, line, {name: _cell(name, value) for name, value in zip(columns, row, strict=True)}


def _cell(name: str, value: Any) -> Any:
    if name == "id" or name.endswith("_id"):
        return value and str(value)
    if isinstance(value, str) and name.endswith(_JSON_ENDINGS):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def _dump(file: File) -> Iterator[tuple[str, int, Record]]:
    for line, piece in records(file):
        if not (string(piece.get("conversation_id")) and string(piece.get("role"))):
            file.problem(line, "is not a piece with a `conversation_id` and a `role`. Mend or remove it.")
            continue
        for score in items(piece.pop("scores", None)):
            yield SCORES, line, mapping(score) | {"prompt_request_response_id": piece.get("id")}
        yield PIECES, line, piece
