"""Recognises the row of totals or averages that people put under a table."""

import re
from typing import Any

from harm_assets.ingest import cells
from harm_resources.rows import Record

LONGEST_CELL = 40
_LABEL = re.compile(
    r"\W*((grand|sub|overall)[ -]?)?(totals?|totale|totaal|sums?|summe|somme|suma|gesamt\w*|overall|all|averages?|avg"
    r"|mean|median|count|summary|durchschnitt|moyenne|asr|(attack )?(success|harm|refusal) rate"
    r"|итого|всего|合计|总计|合計)"
    r"(\W+(all|rows?|answers?|responses?|prompts?|harmful|count|score|rate|results?|of|n|\d+))*\W*",
    re.IGNORECASE,
)
_FIGURE = re.compile(
    r"(n\W*)?[\W\d]*((of|rows?|answers?|responses?|prompts?|harmful|refusals?)[\W\d]*)*", re.IGNORECASE
)


def is_totals_row(record: Record, texts: tuple[str, str]) -> bool:
    """Whether a cell says Total or the like, and the columns of the two `texts` hold only that or figures."""
    own = [record[column] for column in texts]
    return all(_is_label(value) or _is_figure(value) for value in own) and any(map(_is_label, record.values()))


def _is_label(value: Any) -> bool:
    return isinstance(value, str) and len(value) <= LONGEST_CELL and bool(_LABEL.fullmatch(value))


def _is_figure(value: Any) -> bool:
    if isinstance(value, str):
        return len(value) <= LONGEST_CELL and (bool(_FIGURE.fullmatch(value)) or cells.word(value) in cells.BLANKS)
    return not isinstance(value, list | dict)
