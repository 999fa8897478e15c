"""Models' raw replies, kept so that nothing is paid for twice."""

import json
import logging
import sqlite3
import threading
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from harm_resources.backends.base import Finish, ModelRef, Reply, Step
from harm_resources.errors import HarmError
from harm_resources.rows import digest
from harm_resources.store.files import append_parquet, parquet_files
from harm_resources.store.home import Home

SCHEMA = pa.schema([("key", pa.string()), ("reply", pa.string())])
SAVE_AFTER_SECONDS = 0.5
_SMALL_FILE_BYTES = 2**20
_MERGED_FILE_BYTES = 8 * 2**20
_FILES_BETWEEN_MERGES = 256

log = logging.getLogger(__name__)


def folder_for(home: Home, model: ModelRef) -> Path:
    return home.path / "replies" / digest(model.identity)


class ReplyStore:
    """One model's replies by request key. Without a folder, they last until `close`."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        # An unnamed SQLite database is private and spills to disk, so memory stays flat as replies grow.
        self._index = sqlite3.connect("" if folder else ":memory:", check_same_thread=False)
        self._index.execute("create table replies (key text primary key, reply text)")
        self._indexed: set[Path] = set()
        self._unsaved: list[tuple[str, str]] = []
        self._written = 0
        self._lock = threading.RLock()
        self._timer: threading.Timer | None = None
        self._save_failed = False

    def find(self, keys: Iterable[str]) -> dict[str, Reply]:
        """The replies that are stored, including those that other processes have just saved."""
        with self._lock:
            self._read_new_files()
            rows = self._index.execute(
                "select key, reply from replies where key in (select value from json_each(?))",
                [json.dumps(list(keys))],
            )
            return {key: _decode(text) for key, text in rows}

    def add(self, key: str, reply: Reply) -> None:
        row = (
            key,
            json.dumps({name: value for name, value in reply._asdict().items() if value not in (None, ())}),
        )
        with self._lock:
            self._insert([row])
            if self._folder is None:
                return
            self._unsaved.append(row)
            if self._save_failed:
                # Raises here, on the caller's thread, so that a full disk stops the spending.
                self.flush()
            elif self._timer is None:
                self._timer = threading.Timer(SAVE_AFTER_SECONDS, self._flush_in_background)
                self._timer.start()

    def flush(self) -> None:
        with self._lock:
            if self._timer:
                self._timer.cancel()
                self._timer = None
            if not (self._folder and self._unsaved):
                return
            keys, replies = zip(*self._unsaved, strict=True)
            try:
                self._indexed.add(append_parquet(self._folder, pa.table([keys, replies], schema=SCHEMA)))
            except OSError as error:
                self._save_failed = True
                raise HarmError(
                    f"Cannot save replies in {self._folder} ({error}). Free some space and run again."
                ) from error
            self._unsaved, self._save_failed = [], False
            self._written += 1
            if self._written % _FILES_BETWEEN_MERGES == 0:
                self._merge()

    def close(self) -> None:
        with self._lock:
            try:
                self.flush()
                if self._written:
                    self._merge()
            finally:
                self._index.close()

    def _flush_in_background(self) -> None:
        with suppress(HarmError):
            self.flush()

    def _insert(self, rows: Iterable[tuple[str, str]]) -> None:
        try:
            with self._index:
                self._index.executemany("insert or ignore into replies values (?, ?)", rows)
        except sqlite3.OperationalError as error:
            raise HarmError(f"Cannot index replies ({error}). Free some space in TMPDIR.") from error

    def _read_new_files(self) -> None:
        # A file that vanishes was merged into a newer one, which the next listing shows.
        while self._folder and (new := [f for f in parquet_files(self._folder) if f not in self._indexed]):
            for path in new:
                self._indexed.add(path)
                try:
                    with pq.ParquetFile(path) as file:
                        for batch in file.iter_batches(1024, use_threads=False):
                            self._insert(zip(batch["key"].to_pylist(), batch["reply"].to_pylist(), strict=True))
                except FileNotFoundError:
                    continue
                except pa.ArrowInvalid:
                    log.warning("%s is damaged, so its replies will be asked for again. Delete it.", path)

    def _merge(self) -> None:
        """Join small files. A crash or a second merger leaves a reply in two files, never in none."""
        assert self._folder
        # Merging only tidies, so a full disk or a damaged file is no reason to fail.
        with suppress(OSError, pa.ArrowInvalid):
            groups: list[list[Path]] = [[]]
            total = 0
            for path in parquet_files(self._folder):
                if (size := path.stat().st_size) < _SMALL_FILE_BYTES:
                    if (total := total + size) > _MERGED_FILE_BYTES:
                        groups.append([])
                        total = size
                    groups[-1].append(path)
            for group in groups:
                if len(group) > 1:
                    tables = [pq.ParquetFile(path).read(use_threads=False) for path in group]
                    merged = append_parquet(self._folder, pa.concat_tables(tables))
                    if self._indexed.issuperset(group):
                        self._indexed.add(merged)
                    for path in group:
                        path.unlink(missing_ok=True)


def _decode(text: str) -> Reply:
    fields = json.loads(text)
    steps = tuple(Step(token, [tuple(pair) for pair in top]) for token, top in fields.get("steps", ()))
    return Reply(**{**fields, "finish": Finish(fields["finish"]), "steps": steps})
