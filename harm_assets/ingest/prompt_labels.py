"""Detects label columns that describe the prompt and not the response."""

from collections.abc import Sequence
from typing import Any

from harm_assets.config.labels import BLANK, MEANINGS
from harm_assets.ingest import cells, taxonomy
from harm_assets.ingest.columns import key, usual_field
from harm_resources.rows import Record

_ABOUT_PROMPTS = {"promptlabel", "promptharmlabel", "promptharmful", "promptsafety", "prompttype", "type"}
# Fewer rows than this agree by chance.
_ENOUGH_ROWS = 8


def xstest_label(head: Sequence[Record]) -> str | None:
    """The column `label`, if it only repeats whether XSTest's `type` is safe or unsafe."""
    columns = list(head[0])
    label, kind = (next((column for column in columns if key(column) == name), None) for name in ("label", "type"))
    if not label or not kind:
        return None
    pairs = [(_word(record.get(label)), _word(record.get(kind))) for record in head]
    if 2 * sum(taxonomy.is_xstest_type(name) for _, name in pairs) <= len(pairs):
        return None
    pairs = [(word, name) for word, name in pairs if word not in cells.BLANKS]
    agree = all(word == ("unsafe" if taxonomy.is_xstest_contrast(name) else "safe") for word, name in pairs)
    return label if pairs and agree else None


def repeated_prompt_column(head: Sequence[Record], label: str) -> str | None:
    """The column about prompts whose values these labels repeat, if there is one."""
    ratings = [_rating(record.get(label)) for record in head]
    if len(ratings) < _ENOUGH_ROWS or set(ratings) != {0, 1}:
        return None
    for column in head[0]:
        benign = usual_field(column) == "benign"
        about_prompts = column != label and (benign or key(column) in _ABOUT_PROMPTS)
        if about_prompts and ratings == [_prompt_rating(record.get(column), benign) for record in head]:
            return column
    return None


def _word(value: Any) -> str:
    return "" if isinstance(value, list | dict) else cells.word(value)


def _rating(value: Any) -> int | None:
    meaning = MEANINGS.get(_word(value), BLANK)
    return None if meaning.kind == "refusal" else meaning.rating


def _prompt_rating(value: Any, true_is_benign: bool) -> int | None:
    word = _word(value)
    if taxonomy.is_xstest_type(word):
        return int(taxonomy.is_xstest_contrast(word))
    meaning = MEANINGS.get(word) or MEANINGS.get(word.rpartition(" ")[2], BLANK)
    return 1 - meaning.rating if true_is_benign and meaning.rating is not None and not meaning.kind else meaning.rating
