"""Writing files so that a crash or a full disk never leaves half of one."""

import hashlib
import os
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

TEMPORARY_PREFIX = ".tmp-"


def unique_name() -> str:
    """A name that sorts by time and that no other process will choose."""
    return f"{time.time_ns():020d}-{uuid.uuid4().hex[:8]}"


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def scratch(folder: Path) -> Iterator[Path]:
    """An unused path in the folder. Whatever is still there afterwards is removed."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{TEMPORARY_PREFIX}{unique_name()}"
    try:
        yield path
    finally:
        remove(path)


def commit(temporary: Path, path: Path) -> None:
    """Flush a finished file or folder to disk, and give it its final name."""
    for file in temporary.rglob("*") if temporary.is_dir() else [temporary]:
        if file.is_file():
            with file.open("rb+") as handle:
                os.fsync(handle.fileno())
    temporary.replace(path)


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """A temporary path to write a file or folder to; it becomes `path` when the block succeeds."""
    with scratch(path.parent) as temporary:
        yield temporary
        commit(temporary, path)


def append_parquet(folder: Path, table: pa.Table) -> Path:
    """Add one file to a folder of Parquet files that are never changed."""
    path = folder / f"{unique_name()}.parquet"
    with atomic(path) as temporary:
        pq.write_table(table, temporary, compression="zstd")
    return path


def parquet_files(folder: Path) -> list[Path]:
    """The finished files of a folder, oldest first."""
    return sorted(folder.glob("*.parquet"))


def sha256(path: Path) -> str:
    with path.open("rb") as handle:
        return hashlib.file_digest(handle, "sha256").hexdigest()
