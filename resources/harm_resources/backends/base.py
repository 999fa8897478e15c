"""What every backend takes and returns. All of it can be pickled, and it needs only the standard library."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

from harm_resources.rows import digest

if TYPE_CHECKING:
    from harm_resources.backends.settings import BackendSettings, Price

# The most alternatives that OpenAI and vLLM return for a token. All backends keep to it, so they agree.
TOP_TOKENS = 20

Task = Literal["complete", "classify", "embed"]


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
    price: "Price | None" = field(default=None, compare=False)


class Message(NamedTuple):
    """`parts` alternate between our own text and data, ours first. Data never becomes a control token."""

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
    """One question for a model. To classify or embed, only the first message's text is read."""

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

    @property
    def key(self) -> str:
        return digest([(message.role, message.text()) for message in self.messages], *self[1:])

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


class Backend(Protocol):
    def run(self, model: ModelRef, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        """Each request's index and reply, as they finish. The requests of one call have one task.

        A fault of one request is a reply that finishes with `error`; one that stops them all raises
        HarmError. The model loads on first use and stays until another is asked for.
        """

    def close(self) -> None:
        """Free the model or the connections."""


def create_backend(settings: "BackendSettings") -> Backend:
    """Nothing is loaded or contacted until the first request."""
    if settings.kind == "openai":
        from harm_resources.backends.openai import OpenAIBackend

        return OpenAIBackend(settings)
    if settings.kind == "vllm":
        from harm_resources.backends.vllm import VllmBackend

        return VllmBackend(settings)
    from harm_resources.backends.transformers import TransformersBackend

    return TransformersBackend(settings)
