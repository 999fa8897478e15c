"""Recognises files of spans, and takes the records out of whatever wraps them."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from harm_assets.ingest.formats import read_records
from harm_assets.ingest.formats.json_lists import nested_values
from harm_assets.ingest.formats.parquet import column_names
from harm_assets.ingest.message_parts import parsed
from harm_assets.ingest.readers.fields import first_record, items, mapping
from harm_assets.ingest.readers.file import File
from harm_assets.ingest.readers.traces_spans import is_span
from harm_resources.rows import Record

_METRICS = ("resourceMetrics", "resource_metrics")
_OTLP = frozenset(("resourceSpans", "resource_spans", "resourceLogs", "resource_logs", *_METRICS))
_SCOPES = ("scopeSpans", "scope_spans", "instrumentationLibrarySpans", "scopeLogs", "scope_logs")
_CONTAINERS = _OTLP.difference(_METRICS).union(_SCOPES, ("batches", "data", "traces"))
_LISTS = frozenset(("spans", "logRecords", "log_records", "observations", "runs", "child_runs"))
_WRAPPING = _CONTAINERS | _LISTS | _OTLP
_MLFLOW_COLUMNS = {"trace_id", "trace", "spans"}
_MLFLOW_ID = re.compile(r"tr-[0-9a-f]{32}")
_TITLE_LINES = 6
_DEEPEST = 6


def holds_spans(file: File) -> bool:
    return _starts_with_span(first_record(file.head_json)) if file.head_json else bool(_columns(file))


def span_records(file: File) -> Iterator[tuple[int, Record]]:
    """Each span or log record, with its line. Any other record is reported as a problem."""
    if file.head_json or file.head_text.lstrip().startswith(("{", "[")):
        found = nested_values(file._source, _CONTAINERS, _LISTS)
    else:
        # Phoenix's frame has this both as its index and as a column, which a table may do only with unknown names.
        names = set(_columns(file)) - {"context.span_id"}
        rows = read_records(replace(file._source, is_column=names.__contains__))
        found = ((line, _as_record(row)) for line, row in rows)
    for line, value in found:
        for record in _within(value):
            if not is_span(mapping(record)):
                file.problem(line, "is not a span. Keep other records in a file of their own.")
            elif isinstance(record.get("name"), dict):
                file.problem(line, "holds a frame by columns. Save it with to_json(orient='records').")
            else:
                yield line, record


def _columns(file: File) -> list[str]:
    """The columns of a table of spans. Any other file has none."""
    if file.head.startswith(b"PAR1"):
        headers = [column_names(file._source)]
    else:
        lines = file.head_text.splitlines()[:_TITLE_LINES]
        headers = [[cell.strip('" ') for cell in re.split("[,;\t|]", line)] for line in lines if "{" not in line]
    return next((names for names in headers if names[1:] and _starts_with_span(dict.fromkeys(names))), [])


def _starts_with_span(record: Record, depth: int = 0) -> bool:
    if record.keys() >= _MLFLOW_COLUMNS:
        return True
    # A table's row may carry the ids or the spans of its trace.
    if not depth and record.keys() & {"prompt", "response", "messages"}:
        return False
    if is_span(record) or record.keys() & _OTLP or record.keys() & _SCOPES:
        return True
    # MLflow puts long texts before its spans, which may push those out of the head.
    is_mlflow = _MLFLOW_ID.fullmatch(str(record.get("trace_id"))) and (len(record) == 1 or "trace" in record)
    if is_mlflow or "trace_location" in mapping(record.get("info")):
        return True
    inner = (first_record(record[name]) for name in record.keys() & {*_WRAPPING, "trace"})
    return depth < _DEEPEST and any(_starts_with_span(each, depth + 1) for each in inner)


def _as_record(row: Record) -> Record:
    # MLflow's frame has each trace as JSON, and its spans again in a form that depends on the file's format.
    if row.keys() >= _MLFLOW_COLUMNS:
        trace = parsed(row["trace"])
        return trace if isinstance(trace, dict) and trace else {"trace_id": row["trace_id"]}
    return {name: None if value == "" else value for name, value in row.items()}


def _within(value: Any) -> Iterator[Any]:
    """The value unless it only wraps others, and those that it still holds."""
    record = mapping(value)
    wrapping = sorted(name for name in record.keys() & _WRAPPING if isinstance(record[name], dict | list | None))
    if not wrapping and mapping(trace := parsed(record.get("trace"))).keys() & _WRAPPING:
        record, wrapping = {"trace": trace}, ["trace"]
    # OTLP leaves out an empty list, and so may leave only what the list would have been about.
    is_empty = isinstance(value, dict) and record.keys() <= {"resource", "scope", "schemaUrl", "schema_url"}
    if not (wrapping or is_empty) or is_span(mapping(value)):
        yield value
    for name in (name for name in wrapping if name not in _METRICS):
        for each in [record[name]] if isinstance(record[name], dict) else items(record[name]):
            yield from _within(each)
