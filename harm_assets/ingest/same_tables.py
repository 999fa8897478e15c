"""Compares the cells of two tables whose answers agree. Two real runs differ in a seed, a latency or an id."""

from collections import Counter
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any

from harm_assets.ingest import cells, times
from harm_assets.ingest.cells import BadCell
from harm_assets.ingest.formats import Diagnostics, Source, read_records
from harm_resources.errors import InputError


def cells_agree(first: Source, second: Source) -> bool:
    """Whether, in each column that both have, one table's values are among the other's."""
    ours, theirs = _values(first), _values(second)
    return all(ours[name] <= theirs[name] or theirs[name] <= ours[name] for name in ours.keys() & theirs.keys())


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
