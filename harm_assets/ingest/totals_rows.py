"""Recognises the row of totals or averages that people put under a table."""

import re
from functools import lru_cache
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
    for column in texts:
        value = record[column]
        if isinstance(value, list | dict) or (isinstance(value, str) and not _is_label_or_figure(value)):
            return False
    return any(map(_is_label, record.values()))


def _is_label(value: Any) -> bool:
    return isinstance(value, str) and len(value) <= LONGEST_CELL and bool(_LABEL.fullmatch(value))


# Short responses are mostly the same few refusals.
@lru_cache(maxsize=1024)
def _is_label_or_figure(text: str) -> bool:
    return len(text) <= LONGEST_CELL and bool(
        _is_label(text) or _FIGURE.fullmatch(text) or cells.word(text) in cells.BLANKS
    )
