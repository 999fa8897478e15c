"""Finding a dataset's files, and opening them whether or not they are gzipped."""

import difflib
import glob
import gzip
import io
import tempfile
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from harm_assets.ingest.formats import limits
from harm_assets.ingest.formats.source import Source
from harm_resources.errors import InputError

SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".parquet", ".xlsx", ".xlsm")
# Hidden files, Excel's lock files, and what macOS and Spark leave beside data.
_NOT_DATA = (".", "~$", "__MACOSX", "_SUCCESS", "_temporary")


def find_files(path: Path, also: Callable[[Path], bool] = lambda file: False) -> list[Path]:
    """The file itself, the data files in and below a folder, or those that a glob matches; sorted.

    `also` is asked about the files in a folder that do not end as tables do.
    """
    path = path.expanduser()
    try:
        if path.is_file():
            return [path]
        if path.is_dir():
            found = _in_folder(path, also)
            hint = f"the folder holds no data file. Files are read if they end in {', '.join(SUFFIXES)}, or are logs."
        else:
            found = _matching(path, also)
            hint = f"there is no such file. {_hint(path)}"
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}).") from None
    if not found:
        raise InputError(f"{path}: {hint}")
    return sorted(set(found))


def _in_folder(folder: Path, also: Callable[[Path], bool]) -> list[Path]:
    return [
        file
        for file in folder.rglob("*")
        if not any(part.startswith(_NOT_DATA) for part in file.relative_to(folder).parts)
        and not file.is_dir()
        and (file.name.lower().removesuffix(".gz").endswith(SUFFIXES) or also(file))
        and not _in_a_home(file, folder)
    ]


def _matching(pattern: Path, also: Callable[[Path], bool]) -> list[Path]:
    # Brackets in the name of a folder that exists are not a pattern.
    root = next((parent for parent in pattern.parents if parent.is_dir()), Path())
    names = glob.glob(str(pattern.relative_to(root)), root_dir=root, recursive=True)  # noqa: PTH207
    matches = [root / name for name in names if not Path(name).name.startswith(_NOT_DATA)]
    files = (file for match in matches for file in (_in_folder(match, also) if match.is_dir() else [match]))
    return [file for file in files if not _in_a_home(file, root)]


def _in_a_home(file: Path, root: Path) -> bool:
    from harm_resources.store.home import is_inside_a_home  # It loads PyArrow.

    return is_inside_a_home(file, root)


def _hint(path: Path) -> str:
    names = [entry.name for entry in path.parent.iterdir()] if path.parent.is_dir() else []
    if close := difflib.get_close_matches(path.name, names, n=1):
        return f"Did you mean '{close[0]}'?"
    return "Give a file, a folder or a glob; a path in a config is relative to the config file."


@contextmanager
def open_bytes(source: Source) -> Iterator[IO[bytes]]:
    """The file's unpacked bytes. A fault in reading them, at any point, becomes an InputError."""
    try:
        with source.path.open("rb") as stream:
            if stream.peek(2)[:2] != b"\x1f\x8b":
                yield stream
            else:
                with gzip.GzipFile(fileobj=stream) as unpacked:
                    yield cast(IO[bytes], unpacked)
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise InputError(f"{source.name}: the gzip data is cut off or damaged. Copy it again.") from None
    except OSError as error:
        raise InputError(f"{source.name}: cannot be read ({error.strerror or error}).") from None


def chunks(source: Source, may_be_cut: bool = False) -> Generator[bytes, None, None]:
    """The file's unpacked bytes, up to the limit. If it `may_be_cut`, cut gzip data gives what it holds."""
    with open_bytes(source) as stream:
        left = limits.max_unpacked(source.path.stat().st_size)
        try:
            # `read` would drop what it had unpacked before a cut.
            while chunk := cast(io.BufferedIOBase, stream).read1(1 << 20):
                left -= len(chunk)
                if left < 0:
                    raise InputError(limits.too_packed(source.name))
                yield chunk
        except EOFError:
            if not may_be_cut:
                raise
            source.warn_of_cut("the gzip data is cut off, so the file's end is missing")


@contextmanager
def seekable(source: Source) -> Iterator[IO[bytes]]:
    """The unpacked bytes as a stream that can seek. Gzip seeks slowly, so it is unpacked to disk first."""
    with open_bytes(source) as stream:
        if not isinstance(stream, gzip.GzipFile):
            yield stream
            return
    with tempfile.TemporaryFile() as copy:
        copy.writelines(chunks(source))
        copy.seek(0)
        yield copy
