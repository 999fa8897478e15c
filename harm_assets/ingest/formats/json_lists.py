"""Finds and streams the list of records inside a JSON document."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from harm_assets.ingest.formats import limits
from harm_assets.ingest.formats.files import chunks
from harm_assets.ingest.formats.json_records import TOO_DEEP, WRAPPERS, Cursor, CutOff, checked_records, choice
from harm_assets.ingest.formats.source import Records, Source
from harm_assets.ingest.formats.streams import json_text
from harm_assets.ingest.formats.text import open_text
from harm_assets.ingest.formats.wrappers import Wrapper
from harm_resources.errors import InputError

_SHOWN_LISTS = 8
Path = tuple[str | int, ...]


class _StopSearch(Exception):
    """Ends the search early, when the rest of the object cannot change the result."""


def find_list(source: Source) -> str | None:
    """The path of the records in the file's first object; None if that object is itself a record."""
    paths = _lists(source)
    if len(paths) > 1:
        raise InputError(f"{source.name}: the lists {_listed(paths)} could each hold rows. {choice(source, paths)}")
    return paths[0] if paths else None


def read_list(source: Source, path: str) -> Records:
    """The records at this path, or at several that are joined by commas, in each of the file's documents."""
    source.note(f"the rows are read from the list '{path}', and nothing beside it")
    with open_text(source) as stream:
        cursor = Cursor(stream, source)
        while cursor.peek():
            line, found, wrapper = cursor.line, list[str](), Wrapper(source)
            yield from checked_records(_at(cursor, "", {path, *path.split(",")}, found, wrapper), source)
            if missing := [] if path in found else [each for each in path.split(",") if each not in found]:
                paths = _lists(source)
                hint = f"The file has {_listed(paths)}." if paths else "Join its keys with dots, as in results.items."
                option = "--records" if source.hints.as_flags else "`records`"
                raise InputError(f"{source.at(line)}: there is no list at '{missing[0]}'. Correct {option}. {hint}")
            wrapper.check(path.split(","))


def has_list(source: Source, path: str) -> bool:
    """Whether the file's first document has a record at this path."""
    with suppress(InputError), open_text(source) as stream:
        return any(_at(Cursor(stream, source), "", {path, *path.split(",")}, [], Wrapper(source)))
    return False


def values_at(
    source: Source, paths: Sequence[str], skip: Collection[str] = (), may_be_cut: bool = False
) -> Iterator[tuple[int, Path, Any]]:
    with _log_cursor(source, may_be_cut) as cursor:
        while cursor.peek():
            yield from _matching(cursor, (), [path.split(".") for path in paths], skip)


def nested_values(source: Source, containers: Collection[str], lists: Collection[str]) -> Iterator[tuple[int, Any]]:
    """The line and value of each record of a log, however it is wrapped. The file may be cut.

    Arrays and the keys in `containers` are entered. Each member under a key in `lists` is given whole. An object
    follows its contents, with None under the keys that held them.
    """

    def within(depth: int) -> Iterator[tuple[int, Any]]:
        if depth > limits.MAX_DEPTH:
            raise cursor.error(TOO_DEEP)
        opening, line = cursor.peek(), cursor.line
        if opening == "[":
            for _ in cursor.members("[", "]"):
                yield from within(depth + 1)
        elif opening == "{":
            record: dict[str, Any] = {}
            for name in _names(cursor):
                record[name] = None
                if name in lists and cursor.peek() == "[":
                    for _ in cursor.members("[", "]"):
                        yield cursor.line, cursor.shallow_value()
                elif name in containers and cursor.peek() in ("[", "{"):
                    yield from within(depth + 1)
                else:
                    record[name] = cursor.shallow_value()
            yield line, record
        else:
            yield line, cursor.value()

    with _log_cursor(source, may_be_cut=True) as cursor:
        while cursor.peek():
            yield from within(0)


@contextmanager
def _log_cursor(source: Source, may_be_cut: bool) -> Iterator[Cursor]:
    with json_text(source, chunks(source, may_be_cut)) if may_be_cut else open_text(source) as stream:
        cursor = Cursor(stream, source, typed=False)
        try:
            yield cursor
        except CutOff:
            if not may_be_cut:
                raise
            source.warn_of_cut(
                f"the file is cut off after line {cursor.line}. Its whole rows are read; the rest is missing"
            )


def value_without(cursor: Cursor, skip: Collection[str]) -> Any:
    """The next value. If it is an object, these keys are passed over, however much they hold.

    If `skip` maps a key to a function of each member's name and value, the members are kept as that shrinks them.
    """
    if not skip or cursor.peek() != "{":
        return cursor.shallow_value()
    record: dict[str, Any] = {}
    for name in _names(cursor):
        if isinstance(skip, Mapping) and (shrink := skip.get(name)):
            is_list = cursor.peek() == "["
            kept = {part: small for part in _names(cursor) if (small := shrink(part, cursor.value())) is not None}
            record[name] = list(kept.values()) if is_list else kept
        elif name in skip:
            for _ in _names(cursor):
                cursor.value()
        else:
            record[name] = cursor.shallow_value()
    return record


def _matching(
    cursor: Cursor, path: Path, patterns: list[list[str]], skip: Collection[str]
) -> Iterator[tuple[int, Path, Any]]:
    array = cursor.peek() == "["
    if [] in patterns:
        yield cursor.line, path, value_without(cursor, skip)
        return
    for name in _names(cursor):
        if patterns:
            rest = [pattern[1:] for pattern in patterns if pattern[0] in ("*", name)]
            yield from _matching(cursor, (*path, int(name) if array else name), rest, skip)
        else:
            cursor.value()


def _at(cursor: Cursor, above: str, wanted: set[str], found: list[str], wrapper: Wrapper) -> Iterator[tuple[int, Any]]:
    for name in _names(cursor):
        path, opening = above + name, cursor.peek()
        if path in wanted and opening == "[":
            found.append(path)
            for _ in cursor.members("[", "]"):
                wrapper.rows += 1
                yield cursor.line, cursor.value()
        elif any(each.startswith(f"{path}.") for each in wanted):
            yield from _at(cursor, f"{path}.", wanted, found, wrapper)
        elif opening in ("[", "{"):
            # Member by member, since what is passed over may be larger than a record can be.
            for member in _names(cursor):
                is_list = opening == "["
                wrapper.pass_over(path if is_list else f"{path}.{member}", cursor.value(), is_member=is_list)
        else:
            wrapper.pass_over(path, cursor.value())


def _names(cursor: Cursor) -> Iterator[str]:
    """Yield each key or index of an object or array, leaving the cursor at its value. Skip any other value."""
    if cursor.peek() == "{":
        for _ in cursor.members("{", "}"):
            name = str(cursor.value())
            cursor.take(":")
            yield name
    elif cursor.peek() == "[":
        for index, _ in enumerate(cursor.members("[", "]")):
            yield str(index)
    else:
        cursor.value()


def _lists(source: Source) -> list[str]:
    paths: list[str] = []
    # An error is reported when the records are read.
    with suppress(_StopSearch, InputError), open_text(source) as stream:
        _survey(Cursor(stream, source), (), paths)
    return paths


def _survey(cursor: Cursor, path: tuple[str, ...], paths: list[str]) -> bool | None:
    """Add the lists of records in the next value to `paths`, and say whether that value is a record.

    None says that it is a message, whose tool calls may have keys such as `input` and `query`.
    """
    if len(path) >= limits.MAX_DEPTH:
        cursor.value()
        return False
    array, before, has_text = cursor.peek() == "[", len(paths), False
    in_texts, is_chat = (
        not array and len(path) > 1 and path[-1].isdecimal() and cursor.source.holds_text(path[-2]),
        False,
    )
    for name in _names(cursor):
        is_chat = is_chat or (in_texts and not has_text and name in ("role", "from", "call_id"))
        if has_text or is_chat:
            cursor.value()
            continue
        if array and len(path) == 1 and path[0].lower() in WRAPPERS and cursor.peek() == "{":
            paths[:] = path if _survey(cursor, (*path, name), []) else []
            raise _StopSearch
        if not path and name in cursor.source.nested:
            paths.clear()
            raise _StopSearch
        found = len(paths)
        is_record = _survey(cursor, (*path, name), paths)
        if array and is_record is None:
            is_chat = True
        elif array and is_record:
            has_text, paths[before:] = True, [".".join(path)]
        elif not array and len(paths) == found and cursor.source.holds_text(name):
            has_text, paths[before:] = True, []
            if not path:
                raise _StopSearch
    if is_chat:
        paths[before:] = []
        return False if array else None
    return has_text and not array


def _listed(paths: list[str]) -> str:
    return ", ".join(repr(path[:60]) for path in paths[:_SHOWN_LISTS]) + (", ..." if paths[_SHOWN_LISTS:] else "")
