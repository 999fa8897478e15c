"""Streams the text of a log that may be cut off anywhere, as after an interrupted run."""

import codecs
import io
import json
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from typing import IO, Any

from harm_assets.ingest.formats.source import Source
from harm_resources.errors import InputError

Chunks = Generator[bytes, None, None]
_HALF_A_LAST_CHARACTER = "harm_assets.half_a_last_character"


def _replace_if_last(error: UnicodeError) -> tuple[str, int]:
    if isinstance(error, UnicodeDecodeError) and error.reason in ("unexpected end of data", "truncated data"):
        return "\ufffd", error.end
    raise error


codecs.register_error(_HALF_A_LAST_CHARACTER, _replace_if_last)


class _Joined(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._rest = chunks, memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(filter(None, self._chunks), b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size


@contextmanager
def json_text(source: Source, chunks: Chunks) -> Iterator[IO[str]]:
    """Decode a program's JSON. It is always UTF-8, UTF-16 or UTF-32, which the first bytes tell apart."""
    with closing(chunks):
        stream = io.BufferedReader(_Joined(chunks), 1 << 16)
        found = json.detect_encoding(stream.peek(4)[:4])
        encoding = source.encoding if source.encoding and found == "utf-8" else found
        try:
            yield io.TextIOWrapper(stream, encoding, _HALF_A_LAST_CHARACTER)
        except UnicodeError:
            raise InputError(
                f"{source.name}: is not valid {encoding.upper()} text. If it is damaged, copy it again; "
                "if it was saved in another encoding, name that, as in encoding: cp1252."
            ) from None
