"""Reading the marts. Every query is plain text, so that the page can show exactly what ran."""

import math
from collections.abc import Iterable
from functools import cached_property
from inspect import cleandoc
from typing import Any

import duckdb

from harm_resources.store.sql import literal, records

Row = dict[str, Any]

MOST_DATASETS = 6


class Marts:
    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self._connection = connection

    def rows(self, sql: str) -> list[Row]:
        return [
            {key: None if isinstance(v, float) and not math.isfinite(v) else v for key, v in row.items()}
            for row in records(self._connection, sql)
        ]

    def datasets(self, source: str, size: str = "prompts") -> list[str]:
        """The datasets in a table, which may be followed by a `where` clause. The largest comes first."""
        sql = f"select dataset from {source} group by dataset order by max({size}) desc, dataset"
        return [row["dataset"] for row in self.rows(sql)]

    @cached_property
    def signatures(self) -> dict[str, str]:
        return {row["metric"]: row["signature"] for row in self.rows("select metric, signature from scorecard")}


def query(sql: str, dataset: str = "") -> str:
    """The text without its indentation, and with the dataset's name in place of `$dataset`."""
    return cleandoc(sql).replace("$dataset", literal(dataset))


def grouped(rows: Iterable[Row], *keys: str) -> dict[tuple[Any, ...], list[Row]]:
    groups: dict[tuple[Any, ...], list[Row]] = {}
    for row in rows:
        groups.setdefault(tuple(row[key] for key in keys), []).append(row)
    return groups


def distinct(rows: Iterable[Row], key: str) -> list[Any]:
    return list(dict.fromkeys(row[key] for row in rows))


def having(rows: Iterable[Row], *keys: str) -> list[Row]:
    return [row for row in rows if all(row[key] is not None for key in keys)]
