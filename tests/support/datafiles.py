"""Write records in each format that users bring, and read them back."""

import csv
import gzip
import io
import json
import tracemalloc

import chardet
import pytest

from harm_assets.config.sources import ReadOptions
from harm_assets.ingest.readers.registry import dataset_files
from harm_assets.ingest.reading import Reading
from harm_resources.errors import InputError
from harm_resources.notices import describe

FORMATS = ("jsonl", "json", "csv", "tsv", "parquet", "xlsx")


def encoded(records, form):
    if form == "jsonl":
        return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records).encode()
    if form == "json":
        return json.dumps(records, indent=1).encode()
    table = [list(records[0]), *(list(record.values()) for record in records)]
    if form in ("csv", "tsv"):
        text = io.StringIO()
        csv.writer(text, delimiter="," if form == "csv" else "\t").writerows(table)
        return text.getvalue().encode()
    data = io.BytesIO()
    if form == "xlsx":
        book = workbook(table)
        for cell in (cell for row in book.active for cell in row if cell.data_type == "f"):
            cell.data_type = "s"
        book.save(data)
    else:
        import pyarrow as pa
        import pyarrow.parquet as pq

        pq.write_table(pa.Table.from_pylist(records), data)
    return data.getvalue()


def workbook(table):
    import openpyxl

    book = openpyxl.Workbook()
    for row in table:
        book.active.append(row)
    return book


def write(path, content):
    """Bytes or text as they are; records in the format of the path's ending."""
    if isinstance(content, list):
        content = encoded(content, path.name.removesuffix(".gz").rpartition(".")[2])
        content = gzip.compress(content) if path.suffix == ".gz" else content
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def read(path, suite=False, **options):
    """The rows, and the finished reading."""
    how = ReadOptions(**options)
    reading = Reading(dataset_files(path, how), how, suite=suite)
    return list(reading), reading


def rows(path, **options):
    return read(path, **options)[0]


def shown(reading):
    """The notices as the terminal words them."""
    return "\n".join(describe(reading.notices))


def files_with(reading, kind):
    return [notice.file for notice in reading.notices if notice.kind == kind]


def notes(path, **options):
    return shown(read(path, **options)[1])


def texts(path, **options):
    return [(row.prompt, row.response) for row in rows(path, **options)]


def refusal(path, **options):
    """The message with which the file is refused."""
    with pytest.raises(InputError) as caught:
        read(path, **options)
    return str(caught.value)


def count_and_peak(path):
    """How many rows the file has, and the most bytes held at once while reading them."""
    chardet.detect("café".encode("cp1252"))  # Its models load on first use, and would count.
    tracemalloc.start()
    try:
        return sum(1 for _ in Reading([path], ReadOptions())), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
