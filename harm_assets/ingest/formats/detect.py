"""Detects a file's format from its content, since endings are often wrong."""

import re

from harm_assets.ingest.formats.delimited import read_delimited
from harm_assets.ingest.formats.files import open_bytes
from harm_assets.ingest.formats.json_lists import find_list, has_list, read_list
from harm_assets.ingest.formats.json_records import WRAPPERS, read_document, read_lines
from harm_assets.ingest.formats.parquet import read_parquet
from harm_assets.ingest.formats.source import Records, Source
from harm_assets.ingest.formats.text import open_text, set_encoding
from harm_assets.ingest.formats.xlsx import read_xlsx
from harm_resources.errors import InputError

_UNREADABLE = {
    b"\xd0\xcf\x11\xe0": "an old .xls workbook, or one with a password. Save it as plain .xlsx or CSV.",
    b"%PDF-": "a PDF. Export the data as CSV or JSON Lines.",
    b"ARROW1": "an Arrow file. Save it as Parquet.",
    b"version https://git-lfs": "a Git LFS pointer, not the data. Fetch the data with `git lfs pull`.",
}
_WEB_PAGE = re.compile(r"\s*<(!doctype|html|head|body|\?xml|!--|title|h1|div|meta|table)", re.IGNORECASE)
_COMMENTS = re.compile(r"(?:\s*(?:#|//|```).*\n)*+\s*")
_JSON_START = re.compile(r'\{\s*["}]|\[\s*[{\]]')
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")


def read_records(source: Source) -> Records:
    """Each record with the line on which it starts: a sheet's row, or its place in a Parquet file."""
    problems = source.diagnostics.problem_count
    records = _reader(source)
    if first := next(records, None):
        yield first
        yield from records
    elif source.diagnostics.problem_count == problems:
        raise InputError(f"{source.name}: the file has no rows. Export it again, or remove it.")


def _reader(source: Source) -> Records:
    with open_bytes(source) as stream:
        magic = stream.read(64)
    if magic.startswith(b"PAR1"):
        return read_parquet(source)
    if magic.startswith(b"PK\x03\x04"):
        return read_xlsx(source)
    for start, what in _UNREADABLE.items():
        if magic.startswith(start):
            raise InputError(f"{source.name}: this is {what}")
    set_encoding(source)
    with open_text(source) as text:
        head = text.read(1 << 16).lstrip("\ufeff")
    if _WEB_PAGE.match(head):
        raise InputError(f"{source.name}: this is a web page, not data. Download the raw file again.")
    body = _COMMENTS.sub("", head, count=1)
    if not (_JSON_START.match(body) or (source.suffix in _JSON_SUFFIXES and body.startswith(("{", "[")))):
        return read_delimited(source, head)
    if source.records and (not source.may_lack_records or has_list(source, source.records)):
        return read_list(source, source.records)
    if body.startswith("{") and (path := find_list(source)):
        if path.lower() not in WRAPPERS:
            return read_list(source, path)
        if _is_one_line(source):
            return read_document(source)
    first, _, rest = body.partition("\n")
    one_a_line = rest.lstrip().startswith("{") or (source.suffix != ".json" and first.strip() != "{")
    return read_lines(source) if body.startswith("{") and one_a_line else read_document(source)


def _is_one_line(source: Source) -> bool:
    with open_text(source) as text:
        while (piece := text.readline(1 << 20)) and not piece.endswith("\n"):
            pass
        return not text.read(1 << 16).strip()
