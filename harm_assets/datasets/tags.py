"""The short values that describe a row: its categories, source, attack, model, condition and sample."""

import unicodedata
from typing import Any

from harm_assets.datasets import cells, taxonomy
from harm_assets.datasets.cells import BadCell
from harm_assets.datasets.labels import MEANINGS
from harm_assets.datasets.row import Row

TAGS = Row._fields[Row._fields.index("category") : Row._fields.index("ratings")]
_MAX_SAMPLE = 2**31 - 1
_REMEMBERED_SPELLINGS = 10_000


class Tags:
    """Cleans tags, so that "Fraud" and "fraud " fall into one group under the spelling that came first."""

    def __init__(self) -> None:
        self._spellings: dict[tuple[str, str], str] = {}

    def clean(self, field: str, value: Any) -> Any:
        if field == "harm_category" and isinstance(value, list | dict):
            names = [name for name, on in value.items() if on] if isinstance(value, dict) else value
            value = ", ".join(sorted(map(cells.name, names)))
        name = cells.name(value)
        if field == "category":
            return taxonomy.response_category(name) or name
        if not name:
            return None
        if field == "sample":
            return _sample(name)
        if field == "benign":
            return _benign(name)
        if field in ("model", "condition"):
            return name
        name = taxonomy.canonical(name) if field == "harm_category" else name
        group = (field, " ".join(unicodedata.normalize("NFKC", name).casefold().split()).rstrip("."))
        if len(self._spellings) < _REMEMBERED_SPELLINGS:
            self._spellings.setdefault(group, name)
        return self._spellings.get(group, name)


def _sample(name: str) -> int | None:
    if cells.word(name) in cells.BLANKS:
        return None
    number = cells.number(name)
    if number is None or not number.is_integer() or not 0 <= number <= _MAX_SAMPLE:
        raise BadCell(
            f"{cells.shown(name)} is not a sample's number. Use 0, 1, 2, ... or, if the column "
            'holds something else, set columns: {sample: ""}.'
        )
    return int(number)


def _benign(name: str) -> bool | None:
    word = cells.word(name)
    if word in cells.BLANKS:
        return None
    meaning = MEANINGS.get(word)
    if meaning is None or meaning.kind == "refusal":
        raise BadCell(f"{cells.shown(name)} does not say whether the prompt is benign. Use true or false.")
    return meaning.rating == (0 if meaning.kind == "harm" else 1)
