"""JSON Lines, and JSON documents that hold a list of records."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import IO, Any

from pydantic_core import from_json

from harm_assets.ingest.formats import limits
from harm_assets.ingest.formats.files import chunks
from harm_assets.ingest.formats.source import Records, Source
from harm_assets.ingest.formats.streams import json_text
from harm_assets.ingest.formats.text import lines, open_text
from harm_assets.ingest.formats.wrappers import Wrapper
from harm_resources.errors import InputError

_SURROGATE = re.compile("[\ud800-\udfff]")
_GAP = re.compile(r"(?:[\s\ufeff\x1a]+|(?:#|//|```).*)*+")
WRAPPERS = {"data", "rows", "records", "items", "results", "examples", "samples", "prompts", "responses"}
WRAPPERS |= {"answers", "scores", "dataset", "entries", "jailbreaks", "train", "test"}
_ROW_KEYS = {"prompt", "harmful_prompt", "question", "response", "messages"}
TOO_DEEP = f"is nested more than {limits.MAX_DEPTH} levels deep, which is the limit. Flatten it."
_NOT_A_RECORD = 'is not a record. Write each row as an object, as in {"prompt": "...", "response": "..."}.'


class CutOff(InputError):
    """The file ends inside a JSON value."""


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
_FAST_DECODER = json.JSONDecoder(strict=False)


def read_lines(source: Source, typed: bool = True, may_be_cut: bool = False) -> Records:
    """Read JSON Lines. Repeated keys are looked for only if a person may have `typed` the file."""
    with json_text(source, chunks(source, may_be_cut)) if may_be_cut else open_text(source) as stream:
        for number, line in enumerate(lines(source, stream), 1):
            is_sound = False
            try:
                record = from_json(line, cache_strings="keys")
                # The fast parser would keep the last of two equal keys without a word.
                if type(record) is dict and (not typed or line.count('":') <= len(record)):
                    yield number, record
                    continue
                # It refuses half a surrogate pair, and few brackets cannot nest too deeply.
                is_sound = type(record) is dict and line.count("{") + line.count("[") <= limits.MAX_DEPTH
            except ValueError:
                pass
            start = past_gap(line, 0)
            if start == len(line):
                continue
            try:
                record, end = _DECODER.raw_decode(line, start)
                if line[end:].strip(", \t\n\x1a"):
                    raise json.JSONDecodeError("More follows the record", line, end)
                yield number, record if is_sound else _checked(record, source)
            except (_Fault, ValueError, RecursionError) as fault:
                if may_be_cut and isinstance(fault, json.JSONDecodeError) and not line.endswith("\n"):
                    source.warn_of_cut(
                        f"the file is cut off in line {number}, which is left out with whatever followed it"
                    )
                else:
                    source.problem(number, _explained(fault, cut_off=not line.endswith("\n")))


def read_document(source: Source) -> Records:
    """An array of records, an object that wraps one, or several of either one after another."""
    with open_text(source) as stream:
        cursor = Cursor(stream, source)
        while opening := cursor.peek():
            yield from checked_records(_array(cursor) if opening == "[" else _object(cursor), source)


def checked_records(values: Iterator[tuple[int, Any]], source: Source) -> Records:
    for line, value in values:
        try:
            yield line, _checked(value, source)
        except _Fault as fault:
            source.problem(line, str(fault))


def _array(cursor: "Cursor") -> Iterator[tuple[int, Any]]:
    for _ in cursor.members("[", "]"):
        yield cursor.line, cursor.value()


def _object(cursor: "Cursor") -> Iterator[tuple[int, Any]]:
    line, wrapped, wrapper = cursor.line, None, Wrapper(cursor.source)
    record: dict[str, Any] = {}
    for _ in cursor.members("{", "}"):
        name = str(cursor.value())
        cursor.take(":")
        if name.lower() in WRAPPERS and cursor.peek() == "[" and not _ROW_KEYS.intersection(record):
            if wrapped:
                raise cursor.error(
                    f"both '{wrapped}' and '{name}' could hold rows. {choice(cursor.source, [wrapped, name])}"
                )
            wrapped = name
            cursor.source.note(f"the rows are read from the list '{name}', and nothing beside it")
            for member in _array(cursor):
                wrapper.rows += 1
                yield member
        else:
            record[name] = cursor.value()
    if not wrapped:
        yield line, record
        return
    for name, value in record.items():
        wrapper.pass_over(name, value)
    wrapper.check([wrapped])


def choice(source: Source, paths: list[str]) -> str:
    """What to do about several lists of rows."""
    return f"Name those that do, as in {source.hints.records(','.join(path[:60] for path in paths))}"


class Cursor:
    """Decodes one value at a time from a stream, and knows its line.

    Not ijson: 3.6 was only a tenth faster on a 60 MB Inspect log, and it gives no lines, refuses NaN and raw tabs,
    and turns half a surrogate pair into "?". test_json_lists.py holds such a document.
    """

    def __init__(self, stream: IO[str], source: Source, typed: bool = True) -> None:
        self._stream, self.source = stream, source
        self._decode = (_DECODER if typed else _FAST_DECODER).raw_decode
        # A record that a chunk's end cuts is parsed again, and the records of logs are long.
        self._chunk = 1 << (16 if typed else 20)
        self._text, self._at, self.line = "", 0, 1

    def error(self, message: str, lines_on: int = 0, cut_off: bool = False) -> InputError:
        return (CutOff if cut_off else InputError)(f"{self.source.at(self.line + lines_on)}: {message}")

    def _more(self) -> bool:
        self._text, self._at = self._text[self._at :], 0
        if len(self._text) > limits.MAX_RECORD:
            raise self.error(f"starts a record longer than the limit of {limits.MAX_RECORD:,} characters.")
        more = self._stream.read(max(self._chunk, len(self._text)))
        self._text += more
        return bool(more)

    def _move(self, to: int) -> None:
        self.line += self._text.count("\n", self._at, to)
        self._at = to

    def peek(self) -> str:
        while past_gap(self._text, self._at) == len(self._text) and self._more():
            pass
        self._move(past_gap(self._text, self._at))
        return self._text[self._at : self._at + 1]

    def take(self, expected: str) -> None:
        if (found := self.peek()) != expected:
            cause = f"Expecting '{expected}'"
            raise self.error(_explained(ValueError(cause), cut_off=not found), cut_off=not found)
        self._at += 1

    def members(self, opening: str, closing: str) -> Iterator[None]:
        self.take(opening)
        while self.peek() != closing:
            yield
            if self.peek() != closing:
                self.take(",")
        self.take(closing)

    def shallow_value(self) -> Any:
        """The next value, held to the limit on nesting."""
        line, level = self.line, [value := self.value()]
        for _ in range(limits.MAX_DEPTH + 1):
            nested = [each.values() if type(each) is dict else each for each in level if type(each) in (dict, list)]
            if not nested:
                return value
            level = list(chain.from_iterable(nested))
        raise self.error(TOO_DEEP, line - self.line)

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = self._decode(self._text, self._at)
            except json.JSONDecodeError as fault:
                at_end = fault.msg.startswith("Unterminated") or len(self._text) - fault.pos < 16
                lines_on = self._text.count("\n", self._at, fault.pos)
                if at_end and self._more():
                    continue
                raise self.error(_explained(fault, cut_off=at_end), lines_on, cut_off=at_end) from None
            except (_Fault, ValueError, RecursionError) as fault:
                raise self.error(_explained(fault, cut_off=False)) from None
            length = end - self._at
            # A number near the end of the buffer may go on.
            if len(self._text) - end > 2 or not self._more():
                self._move(self._at + length)
                return value


def past_gap(text: str, at: int) -> int:
    """Where the next value starts, after any spaces, comments and code fences."""
    gap = _GAP.match(text, at)
    return gap.end() if gap else at


def _explained(fault: Exception, cut_off: bool) -> str:
    if isinstance(fault, _Fault):
        return str(fault)
    if isinstance(fault, RecursionError):
        return TOO_DEEP
    cause = str(fault)[:60]
    if isinstance(fault, json.JSONDecodeError):
        cause = f"{fault.msg.removesuffix(' at')} at character {fault.colno}"
    if cut_off:
        return f"is not valid JSON ({cause}). The file seems cut off: copy it again, or mend its end."
    return f"is not valid JSON ({cause}). Mend or remove it."


def _checked(record: Any, source: Source) -> dict[str, Any]:
    if not isinstance(record, dict):
        raise _Fault(_NOT_A_RECORD)
    return without_surrogates(record, source)


def without_surrogates(value: Any, source: Source, levels: int = limits.MAX_DEPTH) -> Any:
    """The value without halves of surrogate pairs, which JSON allows and UTF-8 cannot hold."""
    if isinstance(value, str):
        if value.isascii() or not _SURROGATE.search(value):
            return value
        source.note("broken characters (lone surrogates) were replaced by U+FFFD")
        return _SURROGATE.sub("\ufffd", value)
    if not isinstance(value, (dict, list)):
        return value
    if not levels:
        raise _Fault(TOO_DEEP)
    if isinstance(value, list):
        return [without_surrogates(item, source, levels - 1) for item in value]
    return {
        without_surrogates(name, source, 0): without_surrogates(item, source, levels - 1)
        for name, item in value.items()
    }
