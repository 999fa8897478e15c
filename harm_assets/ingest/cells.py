"""Converts a cell's value to a text, an id or a number, whatever the file's format."""

import re
import unicodedata
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any, TypeVar

from harm_assets.ingest.formats.limits import MAX_TEXT
from harm_assets.text.spelling import BadCell, name, scalar, shown, word

__all__ = ["BadCell", "name", "scalar", "shown", "word"]

T = TypeVar("T")
# What R, pandas, SQL and Excel write for "no value". Never applied to prompts, responses or ids.
BLANKS = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "<na>", "-", "–", "—", "\\n"})
_NOT_IN_KEY = re.compile(r"[\W_]+")
_WHOLE = re.compile(r"-?\d+\.0")
_PLAIN = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?|[+-]?(nan|inf|infinity)", re.IGNORECASE)
_GROUPED = {
    ".": re.compile(r"[+-]?[1-9]\d{0,2}([, '’]\d{3})+(\.\d*)?"),
    ",": re.compile(r"[+-]?[1-9]\d{0,2}([. '’]\d{3})+(,\d*)?"),
}
_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


def read_cell(read: Callable[..., T], record: Mapping[str, Any], column: str, *first: str) -> T:
    """Apply `read` to a cell, and add the column's name to any error."""
    try:
        return read(*first, record[column]) if first else read(record[column])
    except BadCell as fault:
        raise BadCell(str(fault), column) from None


@lru_cache(maxsize=4096)
def key(name: str) -> str:
    """A name without its case, spacing and punctuation."""
    return _NOT_IN_KEY.sub("", unicodedata.normalize("NFKC", name).casefold())


def text(value: Any) -> str | None:
    """A prompt or a response, unchanged. None stands for null, and for the NaN that pandas writes for it."""
    if isinstance(value, str):
        if len(value) > MAX_TEXT:
            raise BadCell(f"has {len(value):,} characters; the limit is {MAX_TEXT:,}. Shorten or remove it.")
        return value
    if value is None or value != value:
        return None
    if isinstance(value, dict) and ("text" in value or "content" in value):
        return text(value.get("text", value.get("content")))
    if isinstance(value, list):
        if len(value) > 1:
            raise BadCell(f"holds a list of {len(value)} values, not one text. Give each a row of its own.")
        return text(value[0]) if value else None
    return scalar(value)


def identifier(value: Any) -> str:
    """An id as text: 7, "7" and 7.0 are the same id, and "007" is another."""
    if value is None:
        return ""
    if type(value) is int:
        return str(value)
    if type(value) is str and value.isascii() and value.isalnum():
        return value
    if isinstance(value, float) and abs(value) > 2**53:
        raise BadCell("is a number too long to have kept all its digits. Store the ids as text.")
    spelled = name(value)
    return spelled[:-2] if spelled.endswith(".0") and _WHOLE.fullmatch(spelled) else spelled


def optional_id(value: Any) -> str | None:
    """An id that a row may lack. A cell that holds no usable one gives None, and never an error."""
    if value is None:
        return None
    if type(value) is str and value.isascii() and value.isalnum():
        return None if value.lower() in BLANKS else value
    with suppress(BadCell):
        return None if word(value) in BLANKS else identifier(value)
    return None


def number(value: Any, decimal: str | None = None) -> float | None:
    """The number in a cell, NaN and infinity included, or None if it holds something else."""
    if type(value) is float:
        return value
    spelled = name(int(value) if isinstance(value, bool) else value)
    if decimal != "," and _PLAIN.fullmatch(spelled):
        return float(spelled)
    spelled = unicodedata.normalize("NFKC", spelled).replace("−", "-")
    if spelled.endswith("%"):
        share = number(spelled.rstrip("% "), decimal)
        return None if share is None else share / 100
    if decimal is None and _EITHER_WAY.fullmatch(spelled):
        raise BadCell(
            f"{shown(spelled)} could be a decimal or thousands. Write {spelled.replace(',', '.')} or "
            f"{spelled.replace(',', '')}. A dataset also takes decimal: ',' or decimal: '.'."
        )
    for mark in decimal or ".,":
        if _GROUPED[mark].fullmatch(spelled):
            return float(re.sub(rf"[^\d{mark}+-]", "", spelled).replace(",", "."))
    if decimal != ".":
        spelled = spelled.replace(",", ".")
    return float(spelled) if _PLAIN.fullmatch(spelled) else None
