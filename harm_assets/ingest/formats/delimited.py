"""CSV and TSV."""

import csv
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from harm_assets.ingest.formats import limits
from harm_assets.ingest.formats.source import Records, Source
from harm_assets.ingest.formats.tables import check_above_header, find_header, is_blank, under_header
from harm_assets.ingest.formats.text import lines, open_text
from harm_resources.errors import InputError

_DECLARED = re.compile(r'"?sep=(.)"?\n', re.IGNORECASE)


class _Header(NamedTuple):
    delimiter: str
    known: int
    line: int
    cells: list[str]

    def rank(self) -> tuple[int, ...]:
        # The wrong delimiter can find a better header inside a quoted text, but only further down.
        comment = "".join(self.cells).startswith("#")
        return min(self.known, 2), bool(self.line), not comment, -self.line, self.known, len(self.cells)


def read_delimited(source: Source, head: str) -> Records:
    """Read a CSV or TSV file. The delimiter and the header are looked for in `head`, the start of the file."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_RECORD))
    declared = _DECLARED.match(head)
    stated = source.delimiter or (declared and declared[1])
    candidates = stated or ("\t,;|" if source.suffix == ".tsv" else ",;\t|")
    headers = [_header(source, head, mark, unquoted=False) for mark in candidates]
    # Ignoring quotes is for a title whose stray quote swallows the header.
    if not any(header.known for header in headers):
        headers += [_header(source, head, mark, unquoted=True) for mark in candidates]
    best = max(headers, key=_Header.rank)
    if not best.line:
        return
    header, header_line, delimiter = best.cells, best.line, best.delimiter
    source.delimiter = delimiter
    above = csv.reader(head.replace('"', "").split("\n")[: header_line - 1], delimiter=delimiter)
    check_above_header(source, enumerate(above, 1), header_line)
    spaced = len(header) > 1 and all(cell.startswith(" ") for cell in header[1:])
    dialect: dict[str, Any] = {"delimiter": delimiter, "skipinitialspace": spaced, "strict": True}
    if delimiter == "\t" and _is_unquoted(source, dialect, header_line):
        source.note("double quotes are read as part of the text, since they do not enclose cells")
        dialect["quoting"] = csv.QUOTE_NONE
    yield from under_header(source, _rows(source, dialect, header_line), header_line, ragged=False)


def _header(source: Source, head: str, delimiter: str, unquoted: bool) -> _Header:
    texts = head.split("\n")[: limits.HEADER_ROWS]
    reader = csv.reader([text.replace('"', "") for text in texts] if unquoted else texts, delimiter=delimiter)
    rows, line = {}, 1
    for cells in reader:
        rows[line], line = cells, reader.line_num + 1
    known, line = find_header(source, rows.items())
    return _Header(delimiter, known, line, rows.get(line, []))


def _rows(source: Source, dialect: dict[str, Any], header_line: int) -> Iterator[tuple[int, list[str]]]:
    with open_text(source) as stream:
        texts = lines(source, stream)
        for number, title in enumerate(islice(texts, header_line - 1), 1):
            yield number, [title.replace(dialect["delimiter"], "")]
        reader = csv.reader(texts, **dialect)
        line = header_line
        try:
            for cells in reader:
                yield line, cells
                line = header_line + reader.line_num
        except csv.Error as error:
            raise InputError(f"{source.at(line)}: {_explained(str(error))}") from None


def _explained(error: str) -> str:
    if "field limit" in error:
        return f"has a cell of over {limits.MAX_RECORD:,} characters, the limit. Is a closing quote missing?"
    if "end of data" in error:
        return "opens a quoted cell that never closes. The file is cut off, or a closing quote is missing."
    return 'has text after a closing quote. Inside a quoted cell, write each double quote twice ("").'


def _is_unquoted(source: Source, dialect: dict[str, Any], header_line: int) -> bool:
    """Whether this is a TSV file joined with plain tabs, in which a text can begin with a quote."""

    def even(**quoting: Any) -> bool:
        try:
            rows = _rows(source, dialect | quoting, header_line)
            return len({len(cells) for line, cells in rows if line >= header_line and not is_blank(cells)}) == 1
        except InputError as error:
            if "never closes" in str(error) and not _ends_with_newline(source):
                raise
            return False

    return not even() and even(quoting=csv.QUOTE_NONE)


def _ends_with_newline(source: Source) -> bool:
    with open_text(source) as stream:
        return all(line.endswith("\n") for line in lines(source, stream))
