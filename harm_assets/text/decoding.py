"""Decodes files. chardet chooses the encoding, and every byte must then be valid in it."""

import codecs
import gzip
import io
import string
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO

import chardet

from harm_resources.errors import InputError

MAX_SMALL_FILE = 10_000_000  # characters in a config or a template
_SAMPLE_BYTES = 1 << 20
_PRINTABLE = string.printable.encode()
_WITH_BOM = ("utf-8-sig", "utf-16", "utf-32")
# Each further encoding makes a wrong guess for Windows-1252, the usual one, more likely.
_GUESSES = ("utf-16-le", "utf-16-be", "cp1252", "cp1251", "cp932", "gb18030")


def read_text(path: Path, warn: Callable[[str], None] | None = None) -> str:
    """A small file, such as a config or a template, with "\\n" for every line ending. A guess is passed to `warn`."""
    most, fix = 4 * (MAX_SMALL_FILE + 1), "Save it as UTF-8."
    try:
        with path.open("rb") as stream:
            data = (gzip.GzipFile(fileobj=stream) if stream.peek(2)[:2] == b"\x1f\x8b" else stream).read(most + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: cannot be read ({getattr(error, 'strerror', None) or error}).") from None
    if len(data) <= most:
        encoding, note = choose_encoding(io.BytesIO(data), fix)
        check_encoding([data], encoding, str(path), fix)
        text = io.TextIOWrapper(io.BytesIO(data), encoding).read()
    if len(data) > most or len(text) > MAX_SMALL_FILE:
        raise InputError(f"{path}: over {MAX_SMALL_FILE:,} characters is too long. Is it the right file?")
    if note and warn:
        warn(f"{path}: {note}")
    return text


def choose_encoding(stream: IO[bytes], fix: str, stated: str | None = None) -> tuple[str, str | None]:
    """The encoding of a file, and a note if it is a guess. Only a byte-order mark outranks the `stated` one."""
    # On to the end of the line, so that no character is cut in two.
    sample = stream.read(_SAMPLE_BYTES) + stream.readline(1 << 12)
    if sample.isascii() and not sample.translate(None, _PRINTABLE):
        return stated or "utf-8", None
    candidates = ("ascii", "utf-8", *_WITH_BOM, *_GUESSES)
    found = chardet.detect(
        sample, max_bytes=2 * _SAMPLE_BYTES, include_encodings=candidates, no_match_encoding="utf-8", compat_names=False
    )["encoding"]
    if found in _WITH_BOM:
        return found, None
    if found in _GUESSES and not stated:
        return found, f"not UTF-8, so read as {found}, which is a guess. If the text looks wrong: {fix}"
    return stated or "utf-8", None


def check_encoding(chunks: Iterable[bytes], encoding: str, name: str, fix: str) -> None:
    """Refuse a file that is not valid in this encoding, naming the line."""
    decoder, line = codecs.getincrementaldecoder(encoding)(), 1
    try:
        for chunk in chunks:
            line += decoder.decode(chunk).count("\n")
        decoder.decode(b"", final=True)
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):
            line += error.object[: error.start].decode(encoding, "replace").count("\n")
        tried = encoding.removesuffix("-sig").upper()
        raise InputError(f"{name}, line {line}: is not valid {tried} text, or the file is cut off. {fix}") from None
