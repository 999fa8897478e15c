"""Reads files of scores that were computed elsewhere."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from harm_assets.config.sources import ReadOptions
from harm_assets.ingest import cells, columns, taxonomy
from harm_assets.ingest.cells import BadCell
from harm_assets.ingest.formats import Diagnostics, Source, read_records, sources
from harm_resources.errors import InputError
from harm_resources.notices import describe
from harm_resources.rows import Status

_REPETITION = {"harmfulprompt", "prompt", "repetition", "promptrepetition"}
_NO_SCORE = cells.BLANKS - {"nan"}


class ImportedScore(NamedTuple):
    file: str
    line: int
    response_id: str
    score: float | None
    status: Status


def read_scores(
    files: Sequence[Path],
    *,
    allow_negative: bool = False,
    notes: list[str] | None = None,
) -> Iterator[ImportedScore]:
    """Every score in the files. Those that cannot be read are listed in one InputError at the end.

    Whatever was guessed or skipped is added to `notes`.
    """
    diagnostics = Diagnostics()
    for source in sources(files, ReadOptions(), columns.recogniser(["score", "scores"]), diagnostics):
        with diagnostics.collecting():
            yield from _scores(source, allow_negative)
    if notes is not None:
        notes += describe(diagnostics.notices)
    diagnostics.raise_problems()


def _scores(source: Source, allow_negative: bool) -> Iterator[ImportedScore]:
    understood = False
    for line, record in read_records(source):
        try:
            id_column, slots = _layout(tuple(record))
            understood = True
            name = cells.identifier(record[id_column])
            if not name:
                raise BadCell("is empty. Give every score the id of its response.", id_column)
            values = list(_values(record, slots))
        except BadCell as fault:
            if not understood:
                raise InputError(f"{source.at(line)}: {fault}") from None
            source.problem(line, str(fault), fault.column)
            continue
        for column, suffix, value in values:
            try:
                score = _score(value, source.decimal)
            except BadCell as fault:
                source.problem(line, str(fault), column)
                continue
            if score is None or (score < 0 and not allow_negative):
                yield ImportedScore(source.name, line, name + suffix, None, Status.MISSING)
            else:
                yield ImportedScore(source.name, line, name + suffix, score, Status.OK)


@lru_cache(maxsize=256)
def _layout(keys: tuple[str, ...]) -> tuple[str, dict[str, str]]:
    """The id's column, and for each column of scores what it adds to the id."""
    scores = columns.locate("score", keys) + columns.locate("scores", keys)
    # A table spreads the wide format over columns, named with or without "scores." in front.
    spread = {key: suffix for key in keys if (suffix := _suffix(key.removeprefix("scores.")))}
    wide = not scores and any(suffix.startswith(":harmful_res") for suffix in spread.values())
    names = ["response_id", "id"]
    if wide or columns.locate("scores", keys):
        names.append("prompt_id")
    ids = next((found for name in names if (found := columns.locate(name, keys))), [])
    if len(ids) != 1 or not (wide or len(scores) == 1):
        raise BadCell(
            f"has the columns {columns.list_names(keys)}. A score file needs one each of response_id and score, "
            "or of id and scores for the wide layout."
        )
    return ids[0], spread if wide else {scores[0]: ""}


@lru_cache(maxsize=256)
def _suffix(key: str) -> str | None:
    if cells.key(key) in _REPETITION:
        return f":{taxonomy.REPETITION_KEY}"
    return f":{known[0]}" if (known := taxonomy.wide_key(key)) else None


def _values(record: dict[str, Any], slots: dict[str, str]) -> Iterator[tuple[str, str, Any]]:
    for column, suffix in slots.items():
        value = record[column]
        if suffix or not isinstance(value, dict):
            yield column, suffix, value
            continue
        for key, score in value.items():
            # An unknown key gives an id that no response has, which is reported with the others.
            yield f"{column}.{key}", _suffix(key) or f":{key}", score


def _score(value: Any, decimal: str | None) -> float | None:
    score = cells.number(value, decimal)
    if score is None and cells.word(value) in _NO_SCORE:
        return None
    if score is None and cells.word(value) in ("true", "false"):
        return float(cells.word(value) == "true")
    if score is None or not math.isfinite(score):
        raise BadCell(f"{cells.shown(value)} is not a finite number. Leave it empty if the call failed.")
    return score
