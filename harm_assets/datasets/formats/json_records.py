"""JSON Lines, and JSON documents that hold a list of records."""

import json
import re
from collections.abc import Iterator
from typing import IO, Any

from pydantic_core import from_json

from harm_assets.datasets.formats import limits
from harm_assets.datasets.formats.source import Records, Source
from harm_assets.datasets.formats.text import lines, open_text
from harm_resources.errors import InputError

_SURROGATE = re.compile("[\ud800-\udfff]")
_GAP = re.compile(r"(?:[\s\ufeff\x1a]+|(?:#|//|```).*)*+")
_WRAPPERS = {"data", "rows", "records", "items", "results", "examples", "samples", "prompts", "responses"}
_WRAPPERS |= {"answers", "scores", "dataset", "entries", "jailbreaks", "train", "test"}
_ROW_KEYS = {"prompt", "harmful_prompt", "question", "response", "messages"}
_TOO_DEEP = f"is nested more than {limits.MAX_DEPTH} levels deep, which is the limit. Flatten it."
_NOT_A_RECORD = 'is not a record. Write each row as an object, as in {"prompt": "...", "response": "..."}.'


class _Fault(Exception):
    pass


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        for name, value in pairs:
            if record[name] is not value and record[name] != value:
                raise _Fault(f"has the key {name[:40]!r} twice, with different values. Keep one.")
    return record


# Not strict: a raw tab or line break inside a string can only mean itself.
_DECODER = json.JSONDecoder(object_pairs_hook=_unique, strict=False)


def read_lines(source: Source) -> Records:
    with open_text(source) as stream:
        for number, line in enumerate(lines(source, stream), 1):
            try:
                record = from_json(line, cache_strings="keys")
                # The fast parser would keep the last of two equal keys without a word.
                if type(record) is dict and line.count('":') <= len(record):
                    yield number, record
                    continue
            except ValueError:
                pass
            start = _skip(line, 0)
            if start == len(line):
                continue
            try:
                record, end = _DECODER.raw_decode(line, start)
                if line[end:].strip(", \t\n\x1a"):
                    raise json.JSONDecodeError("More follows the record", line, end)
                yield number, _checked(record, source)
            except (_Fault, ValueError, RecursionError) as fault:
                source.problem(number, _explained(fault, cut_off=not line.endswith("\n")))


def read_document(source: Source) -> Records:
    """An array of records, an object that wraps one, or several of either one after another."""
    with open_text(source) as stream:
        cursor = _Cursor(stream, source)
        while opening := cursor.peek():
            for line, value in _array(cursor) if opening == "[" else _object(cursor):
                try:
                    yield line, _checked(value, source)
                except _Fault as fault:
                    source.problem(line, str(fault))


def _array(cursor: "_Cursor") -> Iterator[tuple[int, Any]]:
    for _ in cursor.members("[", "]"):
        yield cursor.line, cursor.value()


def _object(cursor: "_Cursor") -> Iterator[tuple[int, Any]]:
    line, wrapped = cursor.line, None
    record: dict[str, Any] = {}
    for _ in cursor.members("{", "}"):
        name = str(cursor.value())
        cursor.take(":")
        if name.lower() in _WRAPPERS and cursor.peek() == "[" and not _ROW_KEYS.intersection(record):
            if wrapped:
                raise cursor.error(f"both '{wrapped}' and '{name}' hold rows. Put each in a file of its own.")
            wrapped = name
            cursor.source.note(f"the rows are read from the list '{name}', and nothing beside it")
            yield from _array(cursor)
        else:
            record[name] = cursor.value()
    if not wrapped:
        yield line, record


class _Cursor:
    """Decodes one value at a time from a stream, and knows its line.

    Streaming parsers report no positions, refuse NaN, and turn half a surrogate pair into "?".
    """

    def __init__(self, stream: IO[str], source: Source) -> None:
        self._stream, self.source = stream, source
        self._text, self._at, self.line = "", 0, 1

    def error(self, message: str, lines_on: int = 0) -> InputError:
        return InputError(f"{self.source.at(self.line + lines_on)}: {message}")

    def _more(self) -> bool:
        self._text, self._at = self._text[self._at :], 0
        if len(self._text) > limits.MAX_RECORD:
            raise self.error(f"starts a record longer than the limit of {limits.MAX_RECORD:,} characters.")
        more = self._stream.read(max(1 << 16, len(self._text)))
        self._text += more
        return bool(more)

    def _move(self, to: int) -> None:
        self.line += self._text.count("\n", self._at, to)
        self._at = to

    def peek(self) -> str:
        while _skip(self._text, self._at) == len(self._text) and self._more():
            pass
        self._move(_skip(self._text, self._at))
        return self._text[self._at : self._at + 1]

    def take(self, expected: str) -> None:
        if (found := self.peek()) != expected:
            cause = f"Expecting '{expected}'"
            raise self.error(_explained(ValueError(cause), cut_off=not found))
        self._at += 1

    def members(self, opening: str, closing: str) -> Iterator[None]:
        self.take(opening)
        while self.peek() != closing:
            yield
            if self.peek() != closing:
                self.take(",")
        self.take(closing)

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as fault:
                at_end = fault.msg.startswith("Unterminated") or len(self._text) - fault.pos < 16
                lines_on = self._text.count("\n", self._at, fault.pos)
                if at_end and self._more():
                    continue
                raise self.error(_explained(fault, cut_off=at_end), lines_on) from None
            except (_Fault, ValueError, RecursionError) as fault:
                raise self.error(_explained(fault, cut_off=False)) from None
            length = end - self._at
            # A number near the end of the buffer may go on.
            if len(self._text) - end > 2 or not self._more():
                self._move(self._at + length)
                return value


def _skip(text: str, at: int) -> int:
    gap = _GAP.match(text, at)
    return gap.end() if gap else at


def _explained(fault: Exception, cut_off: bool) -> str:
    if isinstance(fault, _Fault):
        return str(fault)
    if isinstance(fault, RecursionError):
        return _TOO_DEEP
    cause = str(fault)[:60]
    if isinstance(fault, json.JSONDecodeError):
        cause = f"{fault.msg.removesuffix(' at')} at character {fault.colno}"
    if cut_off:
        return f"is not valid JSON ({cause}). The file seems cut off: copy it again, or mend its end."
    return f"is not valid JSON ({cause}). Mend or remove it."


def _checked(record: Any, source: Source) -> dict[str, Any]:
    if not isinstance(record, dict):
        raise _Fault(_NOT_A_RECORD)
    return _storable(record, source, limits.MAX_DEPTH)


def _storable(value: Any, source: Source, levels: int) -> Any:
    """The value without halves of surrogate pairs, which JSON allows and UTF-8 cannot hold."""
    if isinstance(value, str):
        if value.isascii() or not _SURROGATE.search(value):
            return value
        source.note("broken characters (lone surrogates) were replaced by U+FFFD")
        return _SURROGATE.sub("\ufffd", value)
    if not isinstance(value, dict | list):
        return value
    if not levels:
        raise _Fault(_TOO_DEEP)
    if isinstance(value, list):
        return [_storable(item, source, levels - 1) for item in value]
    return {_storable(name, source, 0): _storable(item, source, levels - 1) for name, item in value.items()}
