"""The folder that holds everything a project has computed."""

import json
import logging
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

import duckdb
from filelock import FileLock, Timeout

from harm_resources.errors import InputError
from harm_resources.rows import digest
from harm_resources.store.disk import is_writable
from harm_resources.store.files import atomic, scratch, sha256
from harm_resources.store.journal import Journal
from harm_resources.store.sessions import session

FORMAT_VERSION = 2
ENTRIES = (
    *("format.json", "journal", "datasets", "scores", "replies", "results", "evaluations"),
    *("training", "weights", "checkpoints", "harness", "hashes", "spending", "locks", "tmp"),
    *("harm.duckdb", "harm.duckdb.wal", "harm.stamp", "warehouse", "report.html", "report.stamp", "dbt", "dagster"),
    *("labels.sqlite", "labels.sqlite-journal"),
)
_WORTH_REMEMBERING = 16 * 2**20

log = logging.getLogger(__name__)


class Home:
    """Opening a home writes nothing; `create` does."""

    def __init__(self, path: Path, *, read_only: bool = False) -> None:
        """What a read-only home is told, such as a model's revision, it keeps in memory."""
        self.path, self.read_only = path.expanduser().resolve(), read_only
        self.database = self.path / "harm.duckdb"
        self.journal = Journal(self.path / "journal", read_only, before_write=self.create)
        self._marker = self.path / "format.json"
        self._format_version()

    def _format_version(self) -> int | None:
        """None for a new home. Raises unless this release can read the folder."""
        if self.path.is_file():
            raise InputError(f"The home {self.path} is a file. Choose a folder with --home.")
        if not self._marker.exists():
            return None
        try:
            version = int(json.loads(self._marker.read_text())["format_version"])
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{self._marker} is not a harm-assets format marker. Choose another --home.") from error
        if version > FORMAT_VERSION:
            raise InputError(
                f"{self.path} has format version {version}, but this release reads up to {FORMAT_VERSION}. "
                "Upgrade harm-assets, or choose another --home. Nothing was changed."
            )
        return version

    def create(self) -> "Home":
        """Prepare the folder for writing. From then on, releases of an earlier format refuse it."""
        if self.read_only:
            return self
        if self._format_version() != FORMAT_VERSION:
            with atomic(self._marker) as temporary:
                temporary.write_text(json.dumps({"format_version": FORMAT_VERSION}))
        if not (ignore := self.path / ".gitignore").exists():
            # It holds the datasets' texts. Names are listed, since a home may be a folder with other things in it.
            with atomic(ignore) as temporary:
                temporary.write_text("".join(f"/{name}\n" for name in (".gitignore", ".tmp-*", *ENTRIES)))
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
        """A private DuckDB session with bounded memory, which spills into the home if it can."""
        folder = self.path / "tmp" if is_writable(self.path / "tmp") else Path(tempfile.gettempdir())
        with scratch(folder) as spill, session(spill) as connection:
            yield connection

    def content_hash(self, files: Iterable[Path]) -> str:
        """A hash of the files' contents, whatever their paths. Large unchanged files are not read again."""
        return digest([self.file_hash(file) for file in files])

    def file_hash(self, file: Path) -> str:
        stat = file.stat()
        if stat.st_size < _WORTH_REMEMBERING:
            return sha256(file)
        memo = self.path / "hashes" / digest(file.resolve(), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
        if not memo.exists() or not memo.stat().st_size:
            if self.read_only or not is_writable(memo.parent):
                return _hashed(file, memo.name)
            with atomic(memo) as temporary:
                temporary.write_text(sha256(file))
        return memo.read_text()


@lru_cache(maxsize=256)
def _hashed(file: Path, _state: str) -> str:
    return sha256(file)


def is_inside_a_home(file: Path, root: Path) -> bool:
    """Whether a file that was found below `root` is one that a home keeps."""
    parts = file.relative_to(root).parts
    return any(name in ENTRIES and _is_home(root.joinpath(*parts[:depth])) for depth, name in enumerate(parts))


def _is_home(folder: Path) -> bool:
    marker = folder / "format.json"
    return marker.is_file() and marker.stat().st_size < 100 and b'{"format_version"' in marker.read_bytes()


def find_home(given: Path | None) -> Home:
    return Home(home_path(given))


def home_path(given: Path | None) -> Path:
    return Path(given or os.environ.get("HARM_ASSETS_HOME") or "harm_data").expanduser().resolve()
