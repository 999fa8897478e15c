"""Opens a dataset's files, whether or not they are compressed."""

import io
import tempfile
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from typing import IO, cast

from harm_assets.ingest.formats import limits
from harm_assets.ingest.formats.packing import DAMAGE, packing_of, unpacked
from harm_assets.ingest.formats.source import Source
from harm_resources.errors import InputError


@contextmanager
def open_bytes(source: Source) -> Iterator[IO[bytes]]:
    """The file's unpacked bytes. A fault in reading them, at any point, becomes an InputError."""
    try:
        with source.path.open("rb") as stream:
            source.packing = packing_of(stream.peek(8))
            if not source.packing:
                yield stream
            else:
                with unpacked(stream, source.packing) as inner:
                    yield inner
    except DAMAGE:
        raise InputError(f"{source.name}: the {source.packing} data is cut off or damaged. Copy it again.") from None
    except OSError as error:
        raise InputError(f"{source.name}: cannot be read ({error.strerror or error}).") from None


def chunks(source: Source, may_be_cut: bool = False) -> Generator[bytes, None, None]:
    """The file's unpacked bytes, up to the limit. If it `may_be_cut`, cut compressed data gives what it holds."""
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
            source.warn_of_cut(f"the {source.packing} data is cut off, so the file's end is missing")


@contextmanager
def seekable(source: Source) -> Iterator[IO[bytes]]:
    """The unpacked bytes as a stream that can seek. Compressed data seeks slowly, so it is unpacked to disk first."""
    with open_bytes(source) as stream:
        if not source.packing:
            yield stream
            return
    with tempfile.TemporaryFile() as copy:
        copy.writelines(chunks(source))
        copy.seek(0)
        yield copy
