"""An append-only log of small facts about a home, in Parquet files."""

import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from harm_resources.errors import HarmError
from harm_resources.store.compaction import still_needed
from harm_resources.store.entries import Body, Entry, Fact
from harm_resources.store.files import append_parquet, atomic, unique_name
from harm_resources.store.migrations import from_format_1

SCHEMA = pa.schema(
    [("kind", pa.string()), ("key", pa.string()), ("written_at", pa.timestamp("us")), ("body", pa.string())],
    # Files without it are of format 1.
    metadata={"format_version": "2"},
)


# With more files than this, they are compacted into one, which sorts before all others.
_MOST_FILES = 64
_FIRST = "0" * 20


class _File(NamedTuple):
    is_old: bool
    entries: list[Entry]
    # The files that were compacted into this one.
    replaces: list[str]


class Journal:
    """The last entry for a kind and key is its current state; a body of None retires it."""

    def __init__(self, folder: Path, read_only: bool, before_write: Callable[[], object]) -> None:
        """A read-only journal keeps what it is told in memory."""
        self._folder, self._read_only, self._before_write = folder, read_only, before_write
        self._unwritten: list[Entry] = []
        self._files: dict[str, _File] = {}
        self._entries: list[Entry] = []
        self._current: dict[str, dict[str, Body]] = {}

    def entries(self, kind: str | None = None) -> list[Entry]:
        """Every entry, oldest first, including those that other processes have just written."""
        self._refresh()
        return [entry for entry in self._entries if kind in (None, entry.kind)]

    def current(self, kind: str) -> dict[str, Body]:
        self._refresh()
        return dict(self._current.get(kind, {}))

    def get(self, kind: str, key: str) -> Body | None:
        self._refresh()
        return self._current.get(kind, {}).get(key)

    def put(self, kind: str, key: str, body: Body | None) -> None:
        self.write([(kind, key, body)])

    def news(self, facts: Iterable[Fact]) -> list[Fact]:
        """The facts that differ from the current state."""
        facts = list(facts)
        self._refresh()
        return [
            (kind, key, body)
            for kind, key, body in facts
            if json.loads(json.dumps(body, allow_nan=False)) != self._current.get(kind, {}).get(key)
        ]

    def write(self, facts: Iterable[Fact]) -> None:
        """Add facts, all or none. One that repeats the current state is not written again."""
        now = datetime.now(UTC).replace(tzinfo=None)
        if not (news := self.news(facts)):
            return
        if self._read_only:
            self._unwritten += [Entry(kind, key, now, body) for kind, key, body in news]
            self._index()
            return
        self._before_write()
        append_parquet(self._folder, _table([Entry(kind, key, now, body) for kind, key, body in news]))

    def latest(self) -> list[Entry]:
        """The last entry of each kind and key, also where it retires the key."""
        return list({(entry.kind, entry.key): entry for entry in self.entries()}.values())

    def compact(self) -> None:
        """Keep the cost of reading the journal from growing. Others may read and write meanwhile, but not compact."""
        self._refresh()
        if len(self._files) <= _MOST_FILES or self._read_only:
            return
        replaced = list(self._files)
        table = _table(still_needed(self._entries))
        table = table.replace_schema_metadata({**table.schema.metadata, b"replaces": json.dumps(replaced)})
        self._before_write()
        with atomic(self._folder / f"{_FIRST}-{unique_name()}.parquet") as temporary:
            pq.write_table(table, temporary, compression="zstd")
        for name in replaced:
            (self._folder / name).unlink(missing_ok=True)

    def _refresh(self) -> None:
        while (names := self._listing()) != list(self._files):
            with suppress(FileNotFoundError):  # It was compacted a moment ago.
                self._files = {name: self._files.get(name) or _read(self._folder / name) for name in names}
                self._index()

    def _listing(self) -> list[str]:
        names = os.listdir(self._folder) if self._folder.is_dir() else []  # noqa: PTH208
        return sorted(name for name in names if name.endswith(".parquet"))

    def _index(self) -> None:
        replaced = {name for file in self._files.values() for name in file.replaces}
        files = [file for name, file in self._files.items() if name not in replaced]
        entries = from_format_1([entry for file in files if file.is_old for entry in file.entries])
        entries += [entry for file in files if not file.is_old for entry in file.entries]
        entries += self._unwritten
        latest: dict[str, dict[str, Body | None]] = defaultdict(dict)
        for entry in entries:
            latest[entry.kind][entry.key] = entry.body
        self._entries = entries
        self._current = {kind: {k: b for k, b in bodies.items() if b is not None} for kind, bodies in latest.items()}


def _table(entries: Iterable[Entry]) -> pa.Table:
    rows = [{**entry._asdict(), "body": None if entry.body is None else json.dumps(entry.body)} for entry in entries]
    return pa.Table.from_pylist(rows, SCHEMA)


def _read(path: Path) -> _File:
    try:
        table = pq.ParquetFile(path).read(use_threads=False)
    except (pa.ArrowInvalid, OSError) as error:
        if not os.path.lexists(path):
            raise FileNotFoundError(path) from error
        raise HarmError(f"{path} is damaged ({error}). Restore it, or move it away and run again.") from error
    metadata = table.schema.metadata or {}
    entries = [Entry(**{**row, "body": row["body"] and json.loads(row["body"])}) for row in table.to_pylist()]
    return _File(b"format_version" not in metadata, entries, json.loads(metadata.get(b"replaces", b"[]")))
