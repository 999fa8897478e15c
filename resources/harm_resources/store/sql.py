"""Naming files in DuckDB's SQL. Names and texts from users never enter SQL; only the home's paths do."""

import glob
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import duckdb


def literal(path: Path | str) -> str:
    return "'" + str(path).replace("'", "''") + "'"


def scan(*files: Path) -> str:
    """A table expression over Parquet files, whatever characters their paths hold and whichever release wrote them."""
    paths = ", ".join(literal(glob.escape(str(file))) for file in files)
    return f"read_parquet([{paths}], hive_partitioning = false, union_by_name = true)"


def copy_to(query: str, file: Path) -> str:
    # Small row groups keep memory flat when texts are long.
    return f"copy ({query}) to {literal(file)} (format parquet, compression zstd, row_group_size 32768)"


def records(
    connection: duckdb.DuckDBPyConnection, query: str, parameters: Sequence[object] | dict[str, object] = ()
) -> list[dict[str, Any]]:
    cursor = connection.execute(query, parameters)
    names = [column[0] for column in cursor.description]
    return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]
