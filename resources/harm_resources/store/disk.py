"""One message for a full disk or a folder that cannot be written, whichever library met it."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from harm_resources.errors import HarmError

# DuckDB, Arrow, SQLite and Dagster keep the system's error only as words.
_FULL = re.compile(r"no space left|disk is full|disk quota exceeded|file too large", re.IGNORECASE)
_READ_ONLY = re.compile(r"read-only file system|permission denied|operation not permitted", re.IGNORECASE)
# SQLite says these of several faults.
_VAGUE = re.compile(r"readonly database|unable to open database file|disk i/o error", re.IGNORECASE)
_LIMITS = {"disk quota exceeded": "your disk quota is used up", "file too large": "a file is too large for this disk"}
_PATH = re.compile(r"['\"](/[^'\"\n]+)['\"]")
_LITTLE_SPACE = 16 * 2**20


class DiskError(HarmError):
    """A folder is full or read-only."""


def is_writable(folder: Path) -> bool:
    """Whether files can be made in the folder, once it has been made itself."""
    return os.access(_existing(folder), os.W_OK)


def require_writable(home: Path) -> None:
    if not is_writable(home):
        raise _read_only(home, home)


@contextmanager
def explaining_disk_errors(home: Path) -> Iterator[None]:
    try:
        yield
    except DiskError:
        raise
    except Exception as error:
        cause: BaseException | None = error
        while cause:
            # Our own messages may quote a file or a server.
            if not isinstance(cause, HarmError) and (explained := disk_error(str(cause), home)):
                raise explained from error
            cause = cause.__cause__ or cause.__context__
        raise


def disk_error(message: str, home: Path) -> DiskError | None:
    """Our error for a library's message, if that is about a full disk or a folder that cannot be written."""
    full, refused, vague = (pattern.search(message) for pattern in (_FULL, _READ_ONLY, _VAGUE))
    if not (full or refused or vague):
        return None
    named = next((Path(path) for path in _PATH.findall(message)), None)
    folder = named.parent if named and not named.is_relative_to(home) else home
    if full or (vague and _is_nearly_full(home)):
        with suppress(OSError):
            if not named and not _is_nearly_full(home) and _is_nearly_full(temporary := Path(tempfile.gettempdir())):
                folder = temporary
        return _full(folder, home, full[0].lower() if full else "")
    if named and named.is_relative_to(home):
        return _read_only(home if not is_writable(home) else _existing(named), home)
    # Elsewhere it may be a file that cannot be read, which its reader explains better.
    return _read_only(home, home) if not named and not is_writable(home) else None


def _full(folder: Path, home: Path, said: str) -> DiskError:
    cause = _LIMITS.get(said, "the disk is full")
    fix = "or move the home and name it with --home" if folder == home else "or set TMPDIR if it is a temporary folder"
    return DiskError(
        f"Cannot write to {folder}: {cause}. Nothing that was saved is lost. Free some space, {fix}, then run again."
    )


def _read_only(path: Path, home: Path) -> DiskError:
    return DiskError(
        f"Cannot write to {path}: it is read-only, or you lack permission. Nothing that was saved is lost. Make it "
        f"writable, or {'copy the home and name the copy with' if home.exists() else 'choose another'} --home."
    )


def _is_nearly_full(folder: Path) -> bool:
    return shutil.disk_usage(_existing(folder)).free < _LITTLE_SPACE


def _existing(path: Path) -> Path:
    return next(each for each in (path, *path.parents) if os.path.lexists(each))
