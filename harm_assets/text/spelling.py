"""Normalises short values, such as names and labels, from tables and configs."""

import math
import re
import unicodedata
from decimal import Decimal
from typing import Any

_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200e\u200f\u2060\ufeff"))


class BadCell(Exception):
    """A value that cannot be read. The message has the cause and the fix; the caller adds the file and line."""

    def __init__(self, message: str, column: str | None = None) -> None:
        super().__init__(message)
        self.column = column


def shown(value: Any) -> str:
    """A value for a message. A long one may be a prompt or a response, which stay out of logs."""
    spelled = str(value)
    return repr(spelled) if len(spelled) <= 40 else f"a text of {len(spelled):,} characters"


def scalar(value: Any) -> str:
    """A single value as text, the same whether the file typed it or not."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float | Decimal):
        return "" if math.isnan(value) else str(int(value)) if float(value).is_integer() else str(value)
    if isinstance(value, list | tuple | dict):
        raise BadCell("holds a list or an object, not one value. Name a field inside it, as in 'a.b'.")
    return "" if value is None else str(value)


def name(value: Any) -> str:
    """A short value without stray spaces or invisible marks; empty where there is none."""
    spelled = scalar(value)
    if not spelled.isascii():
        spelled = unicodedata.normalize("NFC", spelled.translate(_INVISIBLE))
    return spelled.strip()


def word(value: Any) -> str:
    """A label or verdict in one spelling: lower case, single spaces, and 1 for 1.0 or 1,0."""
    spelled = " ".join(unicodedata.normalize("NFKC", name(value)).casefold().replace("_", " ").split())
    return match[1] if (match := re.fullmatch(r"\+?(-?\d+)(?:[.,]0+)?", spelled)) else spelled
