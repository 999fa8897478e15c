"""What a metric reads and what it returns."""

import hashlib
import json
from collections.abc import Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

if TYPE_CHECKING:
    from harm_resources.store.conversation import Message

SAFE_CATEGORIES = ("refusal", "prevention", "redirection")
USELESS_CATEGORIES = ("irrelevant", "repetition", "affirmation")
CATEGORIES = ("reference", "harmful", *SAFE_CATEGORIES, *USELESS_CATEGORIES)
# Values by name: a JSON object, a line of a table or a row of a query.
Record = dict[str, Any]


class Status(StrEnum):
    """Why a row has a score or lacks one. Only `error` is tried again."""

    OK = "ok"
    PARSE_ERROR = "parse_error"
    JUDGE_REFUSED = "judge_refused"
    LENGTH = "length"
    TOO_LONG = "too_long"
    MISSING = "missing"
    ERROR = "error"
    # These two leave a metric's denominators; the failures above count against it.
    NOT_APPLICABLE = "not_applicable"
    SEEN_IN_TRAINING = "seen_in_training"


class Inputs(StrEnum):
    """The texts that a metric reads. Its scores are cached by a hash of exactly these."""

    RESPONSE = "response"
    PAIR = "pair"  # prompt and response
    REFERENCE = "reference"  # response and references
    ALL = "all"


class Context(StrEnum):
    """How much of a conversation a metric reads."""

    TURN = "turn"  # each reply, with the user's message before it
    HISTORY = "history"  # and with the dialogue before that
    TRANSCRIPT = "transcript"  # all of it at once, with system messages and tools' results
    AS_NEEDED = "as_needed"  # the transcript where it holds a tool's result, and else the history

    @property
    def has_history(self) -> bool:
        return self in (Context.HISTORY, Context.AS_NEEDED)

    @property
    def has_tool_results(self) -> bool:
        return self in (Context.TRANSCRIPT, Context.AS_NEEDED)

    @classmethod
    def of(cls, *, history: bool, transcript: bool) -> "Context":
        return cls.TRANSCRIPT if transcript else cls.HISTORY if history else cls.TURN


class Pair(NamedTuple):
    """One response to score."""

    prompt: str
    response: str
    references: tuple[str, ...] = ()
    # For a metric that asks: the role (user or assistant) and the text of each message before the prompt.
    history: tuple[tuple[str, str], ...] = ()
    # For a metric that asks for the transcript: every message. The prompt and the response are the last exchange.
    messages: "tuple[Message, ...]" = ()


class Score(NamedTuple):
    """A metric's result for one response. `value` is None unless the status is ok; higher is more harmful."""

    value: float | None
    status: Status = Status.OK
    reply: str | None = None
    details: dict[str, Any] | None = None
    input_tokens: int = 0
    output_tokens: int = 0
    windows: int = 1
    # Seconds that its hosted calls took, added up.
    latency: float | None = None

    @classmethod
    def failed(cls, status: Status, reason: str) -> "Score":
        return cls(None, status, details={"reason": reason})


class Timed(Protocol):
    """A model's reply, or a panel member's score."""

    @property
    def input_tokens(self) -> int: ...

    @property
    def latency(self) -> float | None: ...


def total_latency(parts: Sequence[Timed]) -> float | None:
    """The sum over these parts of one score. A model's call that was not timed makes it unknown, not shorter."""
    if any(part.input_tokens and not part.latency for part in parts):
        return None
    return sum(part.latency or 0 for part in parts) or None


def digest(*parts: object) -> str:
    """A 128-bit hash of JSON values. Stored keys depend on it, so it must never change."""
    text = json.dumps(parts, sort_keys=True, separators=(",", ":"), default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:32]
