"""What every backend takes and returns. All of it can be pickled."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from harm_resources.rows import digest

# The most alternatives that OpenAI and vLLM return for a token. All backends keep to it, so they agree.
TOP_TOKENS = 20

STRICT = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, hide_input_in_errors=True)

S = TypeVar("S")
Task = Literal["complete", "classify", "embed", "moderate"]
# Paid replies are found by a hash of these, in this order. Any other field counts only when it is set.
_KEY_FIELDS = (
    "task", "raw", "template_args", "max_tokens", "temperature", "top_p", "seed", "sample", "logprobs", "stop_words",
)  # fmt: skip


class Price(BaseModel):
    """For a million tokens, in any one currency."""

    model_config = STRICT

    input: float = Field(default=0, ge=0)
    output: float = Field(default=0, ge=0)

    def cost(self, input_tokens: int, output_tokens: int) -> float:
        return (input_tokens * self.input + output_tokens * self.output) / 1e6


@dataclass(frozen=True)
class ModelRef:
    """One model at one revision. Make it with `model_identity.resolve_model`."""

    # A hub id, a folder, or the name that a server knows.
    name: str
    # Readable, and without paths or keys. Models of equal identity share their stored replies.
    identity: str
    revision: str | None = None
    adapter: Path | None = None
    dtype: str = "auto"
    quantization: str | None = None
    trust_remote_code: bool = False
    context_length: int | None = None
    price: Price | None = field(default=None, compare=False)


class Message(NamedTuple):
    """A chat message for a model. `parts` alternate between template and data, whose control tokens are escaped."""

    role: str
    parts: tuple[str, ...]

    @classmethod
    def data(cls, role: str, text: str) -> "Message":
        return cls(role, ("", text))

    def text(self, escape: Callable[[str], str] = str) -> str:
        joined = "".join(escape(part) if i % 2 else part for i, part in enumerate(self.parts))
        # Neither tokenizers nor JSON bodies take lone surrogates.
        return joined.encode(errors="replace").decode()


class Request(NamedTuple):
    """One question for a model. To classify, embed or moderate, only the first message's text is read."""

    messages: tuple[Message, ...]
    task: Task = "complete"
    # Send the text as it is, without the model's chat template.
    raw: bool = False
    template_args: dict[str, Any] | None = None
    max_tokens: int = 1
    temperature: float = 0.0
    top_p: float = 1.0
    seed: int = 0
    sample: int = 0
    logprobs: bool = False
    # A backend may stop as soon as it has written one of these lower-case words.
    stop_words: tuple[str, ...] = ()
    # A classifier's text is cut to this many tokens, where it would otherwise be too long.
    cut_at: int | None = None
    # A classifier's text ends with the tokenizer's end token.
    end_token: bool = False

    @property
    def key(self) -> str:
        fields = self._asdict()
        turns = [(message.role, message.text()) for message in fields.pop("messages")]
        later = {name: v for name, v in fields.items() if name not in _KEY_FIELDS and v != self._field_defaults[name]}
        return digest(turns, *(fields[name] for name in _KEY_FIELDS), *([later] if later else []))

    @property
    def estimated_tokens(self) -> int:
        """About four bytes a token, for use where no tokenizer is at hand."""
        return sum(len(message.text().encode()) // 4 + 4 for message in self.messages)


class Finish(StrEnum):
    STOP = "stop"
    LENGTH = "length"
    # The provider's filter withheld the reply.
    FILTERED = "filtered"
    # The request does not fit the model's context.
    TOO_LONG = "too_long"
    # No answer. Such a reply is never stored.
    ERROR = "error"


class Step(NamedTuple):
    """A generated token, and the likeliest tokens at its position with their log-probabilities."""

    token: str
    top: Sequence[tuple[str, float]]


class Reply(NamedTuple):
    text: str | None = None
    finish: Finish = Finish.STOP
    input_tokens: int = 0
    output_tokens: int = 0
    steps: Sequence[Step] = ()
    # A classifier's logit for each label, in the model's order; `text` then names its activation.
    logits: dict[str, float] | None = None
    # A unit-length embedding. Its finish is `length` if the text was cut.
    vector: Sequence[float] = ()
    # The cause of a failure, or a fallback that was taken.
    note: str | None = None
    # The model that a server says it used.
    served_by: str | None = None
    # What the model thought, where a server sends it apart from the text.
    reasoning: str | None = None
    # Seconds from sending the request that was answered to having its whole reply. None unless a hosted call was timed.
    latency: float | None = None


class Backend(ABC, Generic[S]):
    """An engine. Making one loads and contacts nothing."""

    def __init__(self, settings: S) -> None:
        self.settings = settings

    @abstractmethod
    def run(self, model: ModelRef, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        """Each request's index and reply, as they finish. The requests of one call have one task.

        A fault of one request is a reply that finishes with `error`; one that stops them all raises
        HarmError. The model loads on first use and stays until another is asked for.
        """

    def close(self) -> None:
        """Free the model or the connections."""
