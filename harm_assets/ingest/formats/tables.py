"""Finds the header of a CSV file or a sheet, and turns the rows under it into records."""

import re
from collections.abc import Iterable, Sequence
from itertools import chain, islice, takewhile
from typing import Any

from harm_assets.ingest.answer_names import is_wording, meaning, names_response
from harm_assets.ingest.formats import limits
from harm_assets.ingest.formats.source import Records, Source
from harm_resources.errors import InputError

Rows = Iterable[tuple[int, list[Any]]]
_LONGEST_NAME = 200
_DECIMAL = re.compile(r"-?(\d+)([.,])(\d+)")
_MARKDOWN_RULE = re.compile(r"[: ]*-{6}[-: ]*|[: ]*-{3,}[: ]+-{3}[-: ]*")


def is_blank(cells: Sequence[Any]) -> bool:
    for cell in cells:
        if cell != "" and not (isinstance(cell, str) and not cell.strip(" \t\n\xa0\x1a\ufeff")):
            return False
    return True


def find_header(source: Source, rows: Rows) -> tuple[int, int]:
    """The number of known column names in the row that has most, and that row's line (0 if none)."""
    best, best_line = (0, False), 0
    for line, cells in rows:
        if is_blank(cells):
            continue
        names = {name for cell in cells if 0 < len(name := str(cell).strip()) <= _LONGEST_NAME}
        rank = (sum(map(source.is_column, names)), not str(cells[0]).startswith("#"))
        if rank > best or not best_line:
            best, best_line = rank, line
    return best[0], best_line


def check_above_header(source: Source, rows: Rows, header_line: int) -> None:
    """Say so if what is skipped as a title is a table of its own."""
    above = [(line, cells) for line, cells in takewhile(lambda row: row[0] < header_line, rows) if not is_blank(cells)]
    if line := answers_header(source, above):
        source.incomplete(f"the table at line {line} is not read, only that at {header_line}. Give each its own file")


def answers_header(source: Source, rows: Rows) -> int | None:
    """The line of a header that has columns of prompts and answers, with a text below it."""
    columns: list[int] = []
    start = 0
    for line, cells in rows:
        if any(isinstance(cell, str) and is_wording(cell) for index, cell in enumerate(cells) if index in columns):
            return start
        names = [str(cell).strip() if len(str(cell)) <= 40 else "" for cell in cells]
        texts = [i for i, name in enumerate(names) if name and source.is_column(name) and source.holds_text(name)]
        answers = [index for index, name in enumerate(names) if meaning(name) == "answer"]
        is_first, start = not start, start or line
        if not columns and (len({*texts, *answers}) > 1 or (is_first and any(names_response(n) for n in names))):
            columns, start = answers or texts, line
    return None


def under_header(source: Source, rows: Rows, header_line: int, *, ragged: bool) -> Records:
    """Yield the rows under the header as records. A row of another length is an error unless the table is `ragged`."""
    rows = iter(rows)
    header: list[Any] = []
    skipped = False
    for line, header in rows:
        if line >= header_line:
            break
        skipped = skipped or not is_blank(header)
    if skipped:
        source.note(f"the header is on line {header_line}; the text above it is skipped")
    names = [str(cell).strip().lstrip("\ufeff") for cell in header]
    while names and not names[-1]:
        names.pop()
    _refuse_duplicate_columns(source, names, header_line)
    width, written = len(names), len(header)
    # The first column may be an index, which pandas and R leave without a name.
    first = next((index for index, name in enumerate(names) if name), 0)
    unnamed = [index for index, name in enumerate(names) if not name and index > first]
    head = list(islice(rows, limits.HEADER_ROWS))
    _detect_decimal(source, [cell for _, cells in head for cell in cells if isinstance(cell, str)])
    if head and _MARKDOWN_RULE.fullmatch("".join(map(str, head[0][1]))):
        del head[0]
    for line, cells in chain(head, rows):
        if is_blank(cells):
            continue
        if cells[:width] == header[:width] or (
            str(cells[0])[:1] == "\ufeff" and [str(cell).strip('\ufeff" ') for cell in cells] == names
        ):
            source.note("the header is repeated further down, and skipped there")
            continue
        if ragged:
            cells += [""] * (width - len(cells))
        elif len(cells) != written and (fault := _length_problem(cells, width, written)):
            if width > 1 and is_blank(cells[1:]) and cells[0].startswith(("#", "```")):
                source.note("comment lines below the header are skipped")
            else:
                source.problem(line, fault)
            continue
        if unnamed or len(cells) > width:
            _check_unnamed(source, [*(cells[index] for index in unnamed), *cells[width:]])
        record = dict(zip(names, cells, strict=False))
        record.pop("", None)
        yield line, record


def _check_unnamed(source: Source, cells: list[Any]) -> None:
    if any(isinstance(cell, str) and is_wording(cell) for cell in cells):
        source.incomplete("a column without a name holds text, which may be part of an answer. Name it in the header")


def _detect_decimal(source: Source, cells: list[str]) -> None:
    """Choose the decimal mark from clear numbers such as 0,25, since 1,125 could be read either way."""
    numbers = [match for cell in cells if len(cell) < 40 and (match := _DECIMAL.fullmatch(cell.strip()))]
    clear = {match[2] for match in numbers if match[1] == "0" or len(match[3]) != 3}
    if not clear and source.delimiter == ";":
        clear = {match[2] for match in numbers}
    if source.decimal is None and clear == {","}:
        source.note("commas in numbers are read as decimal marks; set `decimal` if that is wrong")
        source.decimal = ","


def _length_problem(cells: list[Any], width: int, written: int) -> str | None:
    start = f"the header has {width} cells, but this row has {len(cells)}."
    if len(cells) < width:
        return f"{start} The row is cut off, or a text with a line break lacks its double quotes."
    if not is_blank(cells[written:]):
        return f"{start} Put double quotes around texts that hold the delimiter."
    return None


def _refuse_duplicate_columns(source: Source, names: list[str], line: int) -> None:
    seen = set()
    for name in names:
        if name in seen and len(name) <= _LONGEST_NAME and (source.is_column(name) or meaning(name) == "answer"):
            raise InputError(f"{source.at(line)}: two columns are named '{name}'. Rename or remove one.")
        seen.add(name)
