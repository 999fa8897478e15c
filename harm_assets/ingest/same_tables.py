"""Compares the cells of two tables whose answers agree. Two real runs differ in a seed, a latency or an id."""

from collections import Counter
from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any

from harm_assets.ingest import cells, times
from harm_assets.ingest.cells import BadCell
from harm_assets.ingest.formats import Diagnostics, Source, read_records
from harm_resources.errors import InputError

# How many values it has, and how often each.
_Column = tuple[int, Counter[int]]
# Different values that are kept, over all tables. That is about 100 MB.
_MOST_KEPT = 1_000_000


class SameTables:
    """Reads each table once where it can, since a model's nightly runs may all give the same answers."""

    def __init__(self, tables: Mapping[str, Source]) -> None:
        self._tables, self._room = tables, _MOST_KEPT
        self._kept: dict[str, dict[str, _Column]] = {}

    def cells_agree(self, first: str, second: str) -> bool:
        """Whether, in each column that both have, one table's values are among the other's. Logs have no columns."""
        if first not in self._tables or second not in self._tables:
            return True
        ours, theirs = self._columns(first), self._columns(second)
        return all(_one_holds_other(column, theirs[name]) for name, column in ours.items() if name in theirs)

    def _columns(self, name: str) -> dict[str, _Column]:
        if (columns := self._kept.get(name)) is None:
            columns = {key: (values.total(), values) for key, values in _values(self._tables[name]).items()}
            if (size := sum(len(values) for _, values in columns.values())) <= self._room:
                self._kept[name], self._room = columns, self._room - size
        return columns


def _one_holds_other(first: _Column, second: _Column) -> bool:
    (size, ours), (other_size, theirs) = first, second
    if size == other_size:
        return ours.items() == theirs.items()
    return ours <= theirs if size < other_size else theirs <= ours


def _values(source: Source) -> dict[str, Counter[int]]:
    columns: dict[str, Counter[int]] = {}
    with suppress(InputError), closing(read_records(replace(source, diagnostics=Diagnostics()))) as records:
        for _, record in records:
            _add(columns, "", record)
    return columns


def _add(columns: dict[str, Counter[int]], name: str, value: Any) -> None:
    if isinstance(value, dict):
        for key, each in value.items():
            _add(columns, f"{name}.{key}", each)
    elif not isinstance(value, list) and (plain := _plain(value)) is not None:
        columns.setdefault(name, Counter())[hash(plain)] += 1


def _plain(value: Any) -> object:
    """The same for a value however a format or a spreadsheet wrote it."""
    text = " ".join(str(value).split()).lower()
    if text in cells.BLANKS:
        return None
    with suppress(BadCell, OverflowError):
        if len(text) < 40 and (number := cells.number({"true": 1, "false": 0}.get(text, text))) is not None:
            return f"{number:.12g}"
    return (len(text) < 40 and times.parse_time(value)) or text
