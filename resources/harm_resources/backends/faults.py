"""What a service's error means. Statuses and wordings differ by provider, so all are read by one set of rules."""

import json
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from email.utils import parsedate_to_datetime
from enum import Enum, auto
from typing import Any

from harm_resources.backends.endings import NO_ACCOUNT, NO_MODEL, TRANSIENT_STATUSES, is_policy_block

_LONGEST_WAIT = 120.0
# Fields in which a service quotes the request. Words in them are ours, and say nothing about the fault.
_QUOTING = ("input", "flagged_input")
_SHORTEST_QUOTE = 12

_OUT_OF_BUDGET = re.compile(r"max_tokens or model output limit was reached")
_TOO_LONG = re.compile(
    r"context[ _](length|window|size|limit)|maximum (model|prompt) length|(prompt|input) is too long"
    r"|too many (input )?tokens|string_(above_max_length|too_long)|reduce the length"
)
# Any other wording counts if one sentence names the input, a size and an excess.
_TOO_LONG_PARTS = (
    re.compile(r"\b(inputs?|prompts?|messages?|context|sequence|conversation|text|payload)\b(?! validation)"),
    re.compile(r"\b(tokens?|length|characters|size|long(er)?|large)\b"),
    re.compile(r"exceed|too (long|large|big|many)|(longer|greater|larger|more|less|fewer) than|at most|<=|range of"),
)
# One request that is larger than a whole minute's allowance never gets through, however long it waits.
_ABOVE_RATE_LIMIT = re.compile(r"request (is )?too large")
_RATE = re.compile(r"rate.?limit|per (min|day)|quota|throttl|overloaded")


class Fault(Enum):
    TRANSIENT = auto()
    FATAL = auto()
    TOO_LONG = auto()
    FILTERED = auto()
    # The token budget went on reasoning, and the service calls that an error.
    OUT_OF_BUDGET = auto()
    REJECTED = auto()


class ServiceError(Exception):
    """An HTTP error, whichever client library met it."""

    def __init__(self, status: int, text: str, headers: Mapping[str, str] | None = None) -> None:
        self.status, self.text, self.headers = status, text, headers or {}
        # The texts of the request.
        self.sent: Sequence[str] = ()

    @property
    def words(self) -> str:
        """Its texts in lower case, without JSON's keys and escapes, and without what it quotes of the request."""
        text = self.text
        with suppress(ValueError):
            text = "\n".join(_texts(json.loads(text)))
        for quoted in self.sent:
            if len(quoted) >= _SHORTEST_QUOTE:
                for spelling in (quoted, json.dumps(quoted)[1:-1], repr(quoted)[1:-1]):
                    text = text.replace(spelling, " ")
        return text.lower()

    @property
    def fault(self) -> Fault:
        return _classify(self.status, self.words)

    @property
    def retry_after(self) -> float:
        for seconds in (
            lambda: float(self.headers["retry-after-ms"]) / 1000,
            lambda: float(self.headers["retry-after"]),
            lambda: parsedate_to_datetime(self.headers["retry-after"]).timestamp() - time.time(),
        ):
            with suppress(KeyError, ValueError):
                return min(_LONGEST_WAIT, seconds())
        return 0


class NoAnswer(Exception):
    """The connection failed, or what came back is no reply. Another attempt may do better."""

    @classmethod
    def unreadable(cls, answer: object) -> "NoAnswer":
        return cls(f"the server's answer is not a completion: {str(answer)[:2000]}")

    @classmethod
    def after(cls, error: Exception) -> "NoAnswer":
        return cls(f"{error} {error.__cause__ or ''}".strip() or type(error).__name__)


# What reading an answer of another shape raises.
WRONG_SHAPE = (KeyError, IndexError, TypeError, AttributeError, ValueError)


def _classify(status: int, words: str) -> Fault:
    if status == 401 or NO_ACCOUNT.search(words):
        return Fault.FATAL
    if status in TRANSIENT_STATUSES:
        return Fault.TOO_LONG if _ABOVE_RATE_LIMIT.search(words) else Fault.TRANSIENT
    if is_policy_block(words, status):
        return Fault.FILTERED
    if _OUT_OF_BUDGET.search(words):
        return Fault.OUT_OF_BUDGET
    if status == 413 or _is_too_long(words):
        return Fault.TOO_LONG
    if status >= 500:
        return Fault.TRANSIENT
    if status < 400 or status in (402, 403, 404, 405) or NO_MODEL.search(words):
        return Fault.FATAL
    return Fault.REJECTED


def _is_too_long(words: str) -> bool:
    if _TOO_LONG.search(words):
        return not _RATE.search(words) or "context" in words
    sentences = () if _RATE.search(words) else re.split(r"\n|\. ", words)
    return any(all(part.search(sentence) for part in _TOO_LONG_PARTS) for sentence in sentences)


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        value = [each for key, each in value.items() if key not in _QUOTING]
    if isinstance(value, list):
        for each in value:
            yield from _texts(each)
    elif isinstance(value, str):
        yield value
