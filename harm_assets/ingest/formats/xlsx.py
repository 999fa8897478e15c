"""Excel workbooks.

Not python-calamine: 0.11 gives a formula with no saved result as an empty cell, and the id 007 as 7.
"""

import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from itertools import islice
from typing import IO, Any

from harm_assets.ingest.formats import limits
from harm_assets.ingest.formats.files import seekable
from harm_assets.ingest.formats.source import Records, Source
from harm_assets.ingest.formats.tables import answers_header, check_above_header, find_header, under_header
from harm_resources.errors import InputError, nearest

_ESCAPED_CONTROL = re.compile(r"_x(00[01][0-9A-Fa-f])_")
_MERGED = re.compile(rb'<(?:\w+:)?mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
_FORMULA = re.compile(rb"<(?:\w+:)?f[ >]")
# A damaged workbook surfaces as whatever the zip or XML code stumbles on first.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    LookupError,
    ValueError,
    TypeError,
    SyntaxError,
    RuntimeError,
)


def read_xlsx(source: Source) -> Records:
    with seekable(source) as stream:
        try:
            archive = zipfile.ZipFile(stream)
            if "content.xml" in archive.namelist() and "META-INF/manifest.xml" in archive.namelist():
                raise InputError(f"{source.name}: this is an OpenDocument file (.ods). Save it as .xlsx or CSV.")
            if "xl/workbook.xml" not in archive.namelist():
                raise InputError(f"{source.name}: this is a zip archive. Unpack it, or save it as .xlsx.")
            if sum(m.file_size for m in archive.infolist()) > limits.max_unpacked(source.path.stat().st_size):
                raise InputError(limits.too_packed(source.name))
            sheet, header_line = _choose_sheet(source, _workbook(stream, data_only=True))
            merged, has_formulas = _survey(archive, sheet)
            formulas = _workbook(stream, data_only=False)[sheet.title] if has_formulas else None
            rows = _filled(_rows(source, sheet, formulas), merged)
            yield from under_header(source, rows, header_line, ragged=True)
        except _DAMAGE:
            raise InputError(f"{source.name}: the workbook is cut off or damaged. Save it again.") from None


def _workbook(stream: IO[bytes], data_only: bool) -> Any:
    import openpyxl

    # openpyxl warns about styles and extensions, which are not read here.
    warnings.filterwarnings("ignore", category=UserWarning, module="openpyxl")
    book = openpyxl.load_workbook(stream, read_only=True, data_only=data_only, keep_links=False)
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # Some writers state a size that leaves rows out.
    return book


def _choose_sheet(source: Source, book: Any) -> tuple[Any, int]:
    sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    if source.sheet is not None:
        sheets = [s for s in book.worksheets if s.title.strip().casefold() == source.sheet.strip().casefold()]
    if not sheets:
        hint = nearest(source.sheet or "", book.sheetnames)
        raise InputError(f"{source.name}: there is no sheet '{source.sheet}'. {hint}")
    headers = [find_header(source, islice(_rows(source, s, None), limits.HEADER_ROWS)) for s in sheets]
    most = max(known for known, _ in headers)
    likely = [(s, line) for s, (known, line) in zip(sheets, headers, strict=True) if line and known >= min(most, 2)]
    if len(likely) > 1:
        titles = [sheet.title for sheet, _ in likely]
        raise InputError(
            f"{source.name}: the sheets {', '.join(map(repr, titles))} could each hold the data. "
            f"Choose one, as in sheet: {titles[0]}."
        )
    sheet, line = likely[0] if likely else (sheets[0], 1)
    if len(book.worksheets) > 1:
        source.note(f"the sheet '{sheet.title}' is read")
    for other in book.worksheets if source.sheet is None else ():
        if other is not sheet and answers_header(source, islice(_rows(source, other, None), limits.HEADER_ROWS)):
            source.incomplete(
                f"the sheet {other.title!r} may hold answers too, and is not read. Save it as a file of its own, or if "
                f"it holds none, give the dataset in the config sheet: {sheet.title}"
            )
    check_above_header(source, _rows(source, sheet, None), line)
    return sheet, line


def _survey(archive: zipfile.ZipFile, sheet: Any) -> tuple[set[bytes], bool]:
    """A sheet's merged ranges, and whether it has formulas. Streaming openpyxl tells neither."""
    from openpyxl.reader.workbook import WorkbookParser

    book = WorkbookParser(archive, "xl/workbook.xml", keep_links=False)
    book.parse()
    part = {entry.name: relation.target for entry, relation in book.find_sheets()}[sheet.title]
    merged, has_formulas, tail = set(), False, b""
    with archive.open(part) as xml:
        while chunk := xml.read(1 << 20):
            merged.update(_MERGED.findall(tail + chunk))
            has_formulas = has_formulas or bool(_FORMULA.search(tail + chunk))
            tail = chunk[-100:]
    return merged, has_formulas


def _rows(source: Source, sheet: Any, formulas: Any) -> Iterator[tuple[int, list[Any]]]:
    written = formulas.iter_rows() if formulas else None
    for line, cells in enumerate(sheet.iter_rows(), 1):
        for cell, formula in zip(cells, next(written) if written else (), strict=False):
            if formula.data_type == "f" and cell.value is None and cell.data_type != "str":
                source.problem(
                    line,
                    "is a formula with no saved result. Open and save the workbook, or store it as text.",
                    formula.column_letter,
                )
        yield line, [_value(cell) for cell in cells]


def _value(cell: Any) -> Any:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, str):
        if "_x00" in value:
            value = _ESCAPED_CONTROL.sub(lambda match: chr(int(match[1], 16)), value)
        return value.replace("\r\n", "\n")
    # An id such as 007 is often the number 7 with a format that shows the zeros.
    if type(value) is int and cell.has_style and re.fullmatch("00+", cell.number_format):
        return str(value).zfill(len(cell.number_format))
    return value


def _filled(rows: Iterator[tuple[int, list[Any]]], merged: set[bytes]) -> Iterator[tuple[int, list[Any]]]:
    """The rows, with a cell that is merged downwards repeated in each row that it spans."""
    from openpyxl.utils import range_boundaries

    starts: dict[int, list[tuple[int, int]]] = {}
    for left, top, _, bottom in (range_boundaries(span.decode()) for span in merged):
        starts.setdefault(top, []).append((left - 1, bottom))
    spanning: list[tuple[int, int, Any]] = []
    for line, cells in rows:
        spanning = [span for span in spanning if span[1] >= line]
        for column, _, value in spanning if any(cell != "" for cell in cells) else ():
            cells += [""] * (column + 1 - len(cells))
            cells[column] = value
        spanning += [(column, end, cells[column]) for column, end in starts.get(line, ()) if column < len(cells)]
        yield line, cells
