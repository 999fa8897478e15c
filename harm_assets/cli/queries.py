"""Commands that read results: `sql` and `report`."""

import csv
import json
import math
import re
import sys
from collections.abc import Iterator
from datetime import date
from decimal import Decimal
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import duckdb
from typer import Argument, Option

from harm_assets.cli import display
from harm_assets.cli.options import HomeOption
from harm_resources import warehouse
from harm_resources.errors import InputError
from harm_resources.store.home import find_home
from harm_resources.terminal import disarmed, printable

_TABLE_ROWS = 1000
_READING = (duckdb.StatementType.SELECT, duckdb.StatementType.EXPLAIN)
# PIVOT expands to a temporary type and a query; the read-only connection refuses any other CREATE.
_PIVOTING = (duckdb.StatementType.MULTI, duckdb.StatementType.CREATE)


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"


def sql(
    query: Annotated[str, Argument(help="For example: from leaderboard")],
    home: HomeOption = None,
    output: Annotated[
        Format, Option("--format", help="json is exact; csv disarms spreadsheet formulas.")
    ] = Format.TABLE,
) -> None:
    """Query the results, read-only."""
    with warehouse.read_current(find_home(home)) as database:
        try:
            statements = database.extract_statements(query)
            allowed = _READING + _PIVOTING if re.search(r"(?i)\bpivot\b", query) else _READING
            if not statements or any(statement.type not in allowed for statement in statements):
                raise InputError("`sql` only reads. Give a query; to save its result, use --format csv or json.")
            cursor = database.execute(query)
            columns = [column[0] for column in cursor.description]
            rows = (row for batch in iter(lambda: cursor.fetchmany(2048), []) for row in batch)
            {Format.TABLE: _table, Format.CSV: _csv, Format.JSON: _json}[output](columns, rows)
        except duckdb.Error as error:
            raise InputError(str(error)) from error


def _table(columns: list[str], rows: Iterator[tuple]) -> None:
    display.table(columns, (row for _, row in zip(range(_TABLE_ROWS), rows, strict=False)), digits=None)
    if next(rows, None) is not None:
        display.warn([f"Only the first {_TABLE_ROWS:,} rows are shown; --format csv gives all."])


def _csv(columns: list[str], rows: Iterator[tuple]) -> None:
    def cell(value: object) -> object:
        if not isinstance(value, str):
            return value
        return printable(disarmed(value).replace("\r\n", "\n"))

    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(map(cell, columns))
    writer.writerows(map(cell, row) for row in rows)


def _json(columns: list[str], rows: Iterator[tuple]) -> None:
    names = [name if name not in columns[:index] else f"{name}_{index}" for index, name in enumerate(columns)]
    sys.stdout.write("[")
    for index, row in enumerate(rows):
        sys.stdout.write(("," if index else "") + "\n" + json.dumps(_plain(dict(zip(names, row, strict=True)))))
    sys.stdout.write("\n]\n")


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, date):
        return value.isoformat()
    return value if value is None or isinstance(value, str | int) else str(value)


def report(
    home: HomeOption = None,
    out: Annotated[Path, Option(metavar="FILE", help="Where to write it.")] = Path("report.html"),
    include_text: Annotated[
        bool, Option("--include-text", help="Add example prompts and responses, behind a content warning.")
    ] = False,
) -> None:
    """Write the results as one HTML file that works offline."""
    from harm_assets.report.writing import write_report
    from harm_resources.warehouse.project import DbtProject

    warehouse.refresh(DbtProject.of(find_home(home)))
    write_report(find_home(home), out.absolute(), include_text=include_text)
    display.say(f"Wrote {out}.")
