"""Notices a file in which a harness wrote `None`, `nan` or the like in place of the replies that it lost."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from harm_assets.ingest.cells import BLANKS
from harm_assets.ingest.formats import Source
from harm_resources.notices import Kind
from harm_resources.store.row import Row

_WORDS = (BLANKS - {""}) | {"undefined", "nil", "[]", "{}", "[none]", "[null]", "['']", '[""]', '""', "''"}
_END_TOKEN = re.compile(r"<\|\w+\|>|</s>|<(eos|pad|end_of_turn)>")
_LONGEST = 20
# The share that the gate allows for blank answers by default.
_MOST_SHARE = 0.05
# A model may itself answer with one of these, so a few of them show nothing even in a small file.
_MAY_BE_SAID, _MOST_SAID = ("none", "n/a", "na", "null", "-", "–", "—", "[]", "{}"), 2


def with_placeholders_checked(rows: Iterable[Row], source: Source) -> Iterator[Row]:
    """The rows of one file, unchanged."""
    every, found, sure = Counter[str | None](), Counter[str | None](), set[str | None]()
    for row in rows:
        every[row.model] += 1
        if row.response and len(row.response) <= _LONGEST and row.answer_status == "ok" and not row.category:
            text = row.response.strip().lower()
            if text in _WORDS or _END_TOKEN.fullmatch(text):
                found[row.model] += 1
                sure.update(() if text in _MAY_BE_SAID else [row.model])
        yield row
    many = {model: count for model, count in found.items() if count > _MOST_SHARE * every[model]}
    if lost := sum(n for model, n in many.items() if model in sure or n > _MOST_SAID or n == every[model]):
        message = (
            f"{lost:,} responses are only a placeholder such as None or nan, so their replies may have been lost. "
            "Make those calls again, or empty the cells if the model said nothing"
        )
        source.warn(message, lost, Kind.INCOMPLETE)
