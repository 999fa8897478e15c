"""A cache for functions of one word, bounded in entries and in the length of a key."""

from collections.abc import Callable
from typing import TypeVar

MAX_ENTRIES = 100_000
MAX_KEY_LENGTH = 64

Key = TypeVar("Key", str, int)
Value = TypeVar("Value")


class Memo(dict[Key, Value]):
    """`memo[key]` is `compute(key)`. It empties when full, so a hit costs no more than a dict's."""

    def __init__(self, compute: Callable[[Key], Value]) -> None:
        self._compute: Callable[[Key], Value] = compute

    def __missing__(self, key: Key) -> Value:
        value = self._compute(key)
        if isinstance(key, int) or len(key) <= MAX_KEY_LENGTH:
            if len(self) >= MAX_ENTRIES:
                self.clear()
            self[key] = value
        return value
