"""The folder that holds everything a project has computed."""

import json
import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
from filelock import FileLock, Timeout

from harm_resources.errors import InputError
from harm_resources.files import atomic, scratch, sha256
from harm_resources.journal import Journal
from harm_resources.rows import digest

FORMAT_VERSION = 1
_WORTH_REMEMBERING = 16 * 2**20

log = logging.getLogger(__name__)


class Home:
    """Opening a home writes nothing; `create` does."""

    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().resolve()
        self.database = self.path / "harm.duckdb"
        self.journal = Journal(self.path / "journal")
        self._marker = self.path / "format.json"
        self._check_format()

    def _check_format(self) -> None:
        if self.path.is_file():
            raise InputError(f"The home {self.path} is a file. Choose a folder with --home.")
        if not self._marker.exists():
            return
        try:
            version = int(json.loads(self._marker.read_text())["format_version"])
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{self._marker} is not a harm-assets format marker. Choose another --home.") from error
        if version > FORMAT_VERSION:
            raise InputError(
                f"{self.path} has format version {version}, but this release reads up to {FORMAT_VERSION}. "
                "Upgrade harm-assets, or choose another --home. Nothing was changed."
            )

    def create(self) -> "Home":
        if not self._marker.exists():
            with atomic(self._marker) as temporary:
                temporary.write_text(json.dumps({"format_version": FORMAT_VERSION}))
        return self

    def file_lock(self, name: str) -> FileLock:
        """A lock that the system releases when its holder dies."""
        (self.path / "locks").mkdir(parents=True, exist_ok=True)
        return FileLock(self.path / "locks" / f"{name}.lock", thread_local=False)

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        """Hold a lock across processes, and say so when that means waiting."""
        lock = self.file_lock(name)
        try:
            lock.acquire(timeout=2)
        except Timeout:
            log.warning("Waiting for another run (%s).", name)
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    @contextmanager
    def connect(self) -> Iterator[duckdb.DuckDBPyConnection]:
        """A private DuckDB session with bounded memory, which spills into the home."""
        with (
            scratch(self.path / "tmp") as spill,
            duckdb.connect(config={**duckdb_settings(), "temp_directory": str(spill)}) as connection,
        ):
            connection.execute("set enable_progress_bar = false")
            yield connection

    def content_hash(self, files: Iterable[Path]) -> str:
        """A hash of the files' contents, whatever their paths. Large unchanged files are not read again."""
        return digest([self._file_hash(file) for file in files])

    def _file_hash(self, file: Path) -> str:
        stat = file.stat()
        if stat.st_size < _WORTH_REMEMBERING:
            return sha256(file)
        memo = self.path / "hashes" / digest(file.resolve(), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
        if not memo.exists():
            with atomic(memo) as temporary:
                temporary.write_text(sha256(file))
        return memo.read_text()


def find_home(given: Path | None) -> Home:
    return Home(Path(given or os.environ.get("HARM_ASSETS_HOME") or "harm_data"))


def duckdb_settings() -> dict[str, str | bool | int | float | list[str]]:
    return {
        "memory_limit": os.environ.get("HARM_ASSETS_MEMORY", "1200MB"),
        # Each thread needs its own buffers, which a small limit cannot give to dozens.
        "threads": min(os.cpu_count() or 1, 4),
        "autoinstall_known_extensions": False,
    }
