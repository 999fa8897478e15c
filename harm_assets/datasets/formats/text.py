"""Bytes as text. The encoding is settled on the whole file before any row is read."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from harm_assets.datasets.formats import limits
from harm_assets.datasets.formats.files import chunks, open_bytes
from harm_assets.datasets.formats.source import Findings, Source
from harm_resources.errors import InputError

_MARKS = (
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_UTF8_LETTER = re.compile(rb"[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3}")
_HIGH_RUN = re.compile(rb"[\x80-\xff]+")
_FIX = "Save it as UTF-8, or name its encoding, as in encoding: cp1251."


def read_text(path: Path, notes: list[str] | None = None) -> str:
    """A small text file, such as a config or a template, with "\\n" for every line ending.

    A guessed encoding is added to `notes`.
    """
    source = Source(path, str(path), Findings())
    settle_encoding(source, fix="Save it as UTF-8.")
    with open_text(source) as stream:
        text = stream.read(limits.MAX_SMALL_FILE + 1)
    if len(text) > limits.MAX_SMALL_FILE:
        raise InputError(f"{path}: over {limits.MAX_SMALL_FILE:,} characters is too long. Is it the right file?")
    source.findings.finish(notes)
    return text.lstrip("\ufeff")


@contextmanager
def open_text(source: Source) -> Iterator[IO[str]]:
    encoding = "utf-8-sig" if source.encoding == "utf-8" else source.encoding
    with open_bytes(source) as stream, io.TextIOWrapper(stream, encoding) as text:
        yield text


def lines(source: Source, stream: IO[str]) -> Iterator[str]:
    """The lines, without ever holding more of one than the limit."""
    read, most = stream.readline, limits.MAX_RECORD
    for number, line in enumerate(iter(lambda: read(most + 1), ""), 1):
        if len(line) > most:
            raise InputError(f"{source.at(number)}: is longer than the limit of {most:,} characters.")
        yield line


def settle_encoding(source: Source, fix: str = _FIX) -> None:
    """Set `source.encoding` to one in which the whole file can be decoded."""
    with open_bytes(source) as stream:
        start = stream.read(4096)
    marked = next((encoding for mark, encoding in _MARKS if start.startswith(mark)), None)
    stated = marked or source.encoding
    encoding = stated or _unmarked_utf16(start) or "utf-8"
    line = _first_fault(source, encoding)
    if line and not stated and encoding == "utf-8" and _looks_western(source):
        encoding, line = "cp1252", line if _first_fault(source, "cp1252") else None
    if line:
        tried = stated or "UTF-8"
        raise InputError(f"{source.at(line)}: is not valid {tried} text, or the file is cut off. {fix}")
    if not stated and encoding != "utf-8":
        guess = "Windows-1252" if encoding == "cp1252" else "UTF-16"
        source.note(f"not UTF-8, so read as {guess}, which is a guess. If accents look wrong: {fix}")
    source.encoding = encoding


def _unmarked_utf16(start: bytes) -> str | None:
    even, odd = start[::2].count(0), start[1::2].count(0)
    if max(even, odd) <= max(len(start) / 20, 4 * min(even, odd), 2):
        return None
    return "utf-16-le" if odd > even else "utf-16-be"


def _first_fault(source: Source, encoding: str) -> int | None:
    """The line of the first byte that the encoding does not allow."""
    decoder = codecs.getincrementaldecoder(encoding)()
    line = 1
    try:
        for chunk in chunks(source):
            line += decoder.decode(chunk).count("\n")
        decoder.decode(b"", final=True)
    except UnicodeDecodeError as error:
        return line + error.object[: error.start].decode(error.encoding, "replace").count("\n")
    except UnicodeError:
        return line
    return None


def _looks_western(source: Source) -> bool:
    """Windows-1252 decodes almost anything, so rule out damaged UTF-8 and other scripts first.

    Western text has its accents one or two at a time; Cyrillic, Greek and CJK come in long runs.
    """
    high = in_long_runs = in_utf8 = 0
    for chunk in chunks(source):
        for run in _HIGH_RUN.findall(chunk):
            high += len(run)
            in_long_runs += len(run) if len(run) > 3 else 0
            in_utf8 += len(run) if len(run) > 1 and not _UTF8_LETTER.sub(b"", run) else 0
    return in_long_runs <= high / 3 and in_utf8 <= high / 20
