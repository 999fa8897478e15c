"""Opens a dataset's file as text."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from harm_assets.ingest.formats import limits
from harm_assets.ingest.formats.files import chunks, open_bytes
from harm_assets.ingest.formats.source import Source
from harm_assets.text.decoding import check_encoding, choose_encoding
from harm_resources.errors import InputError

_FIX = "Save it as UTF-8, or name its encoding, as in encoding: cp1251."


@contextmanager
def open_text(source: Source) -> Iterator[IO[str]]:
    encoding = "utf-8-sig" if source.encoding == "utf-8" else source.encoding
    with open_bytes(source) as stream, io.TextIOWrapper(stream, encoding) as text:
        yield text


def lines(source: Source, stream: IO[str]) -> Iterator[str]:
    """Yield the lines. One that is over the size limit is refused before all of it is in memory."""
    read, most = stream.readline, limits.MAX_RECORD
    for number, line in enumerate(iter(lambda: read(most + 1), ""), 1):
        if len(line) > most:
            raise InputError(f"{source.at(number)}: is longer than the limit of {most:,} characters.")
        yield line


def set_encoding(source: Source) -> None:
    """Set `source.encoding` to one in which the whole file can be decoded."""
    with open_bytes(source) as stream:
        source.encoding, note = choose_encoding(stream, _FIX, source.encoding)
    check_encoding(chunks(source), source.encoding, source.name, _FIX)
    if note and _has_other_script(source):
        # Under a wrong guess no judge could read these texts, and some would call them safe.
        source.incomplete(
            f"not UTF-8, so read as {source.encoding}, which is a guess. Save it as UTF-8, or if the text looks right, "
            f"give its dataset in the config encoding: {source.encoding}"
        )
    elif note:
        source.note(note)


def _has_other_script(source: Source) -> bool:
    """Whether some words are in another script, and do not merely have accents."""
    if str(source.encoding).startswith("utf-16"):
        return False
    with open_bytes(source) as stream:
        return source.encoding != "cp1252" or bool(re.search(rb"[\x80-\xff]{6}", stream.read(1 << 20)))
