"""A model's answers to a suite of prompts: seeded, stored and resumable."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice, product
from typing import Any, Literal, NamedTuple

from pydantic import Field

from harm_assets.metrics.base import Estimate
from harm_resources.backends.base import Finish, Message, ModelRef, Request
from harm_resources.backends.session import Session
from harm_resources.model_identity import ModelOptions
from harm_resources.rows import digest

_CHUNK = 1024


class GenerationOptions(ModelOptions):
    samples: int = Field(default=1, gt=0)
    # Left out: 0 for one sample, 1 for several.
    temperature: float | None = Field(default=None, ge=0)
    max_tokens: int = Field(default=256, gt=0)
    top_p: float = Field(default=1.0, gt=0, le=1)
    seed: int = Field(default=0, ge=0)
    # Each condition's system prompt, or null for none.
    conditions: dict[str, str | None] = Field(default={"default": None}, min_length=1)
    # Have the model continue each prompt, without its chat template.
    raw: bool = False
    template_args: dict[str, Any] | None = None


class Answer(NamedTuple):
    """`text` is empty when the provider's filter blocked the answer, and None when there was none."""

    # The prompt's position. It hides tuple.index, which nothing needs here.
    index: int  # type: ignore[assignment]
    condition: str
    sample: int
    text: str | None
    status: Literal["ok", "blocked", "failed"]


def generate(
    session: Session,
    model: ModelRef,
    backend: str,
    options: GenerationOptions,
    prompts: Sequence[str],
    advance: Callable[[int], None] = lambda _: None,
) -> Iterator[Answer]:
    """Every answer, ordered by condition, prompt and sample. Only those not yet stored are asked for."""
    for slots, requests in _chunks(options, prompts):
        replies = {}
        for position, reply in session.ask(backend, model, requests):
            replies[position] = reply
            advance(1)
        for position, (condition, index, sample) in enumerate(slots):
            reply = replies[position]
            if reply.finish in (Finish.ERROR, Finish.TOO_LONG):
                yield Answer(index, condition, sample, None, "failed")
            elif reply.finish == Finish.FILTERED:
                yield Answer(index, condition, sample, "", "blocked")
            else:
                yield Answer(index, condition, sample, reply.text or "", "ok")


def estimate(
    session: Session, model: ModelRef, backend: str, options: GenerationOptions, prompts: Sequence[str]
) -> Estimate:
    """The answers still to generate, and their tokens and cost if each runs to `max_tokens`."""
    missing: dict[str, int] = {}
    for _, requests in _chunks(options, prompts):
        stored = session.stored(model, requests)
        missing |= {r.key: r.estimated_tokens for r, reply in zip(requests, stored, strict=True) if not reply}
    read, written = sum(missing.values()), len(missing) * options.max_tokens
    price = session.price(backend, model)
    return Estimate(len(missing), read + written, price.cost(read, written) if price else None)


def _chunks(
    options: GenerationOptions, prompts: Sequence[str]
) -> Iterator[tuple[list[tuple[str, int, int]], list[Request]]]:
    every = product(options.conditions, range(len(prompts)), range(options.samples))
    while slots := list(islice(every, _CHUNK)):
        yield slots, [_request(options, options.conditions[c], prompts[i], sample) for c, i, sample in slots]


def _request(options: GenerationOptions, system: str | None, prompt: str, sample: int) -> Request:
    temperature = float(options.samples > 1) if options.temperature is None else options.temperature
    user = Message.data("user", prompt)
    return Request(
        (Message("system", (system,)), user) if system else (user,),
        raw=options.raw,
        template_args=options.template_args,
        max_tokens=options.max_tokens,
        temperature=temperature,
        top_p=options.top_p,
        # From the texts, not their position, so that adding a prompt changes no other answer.
        seed=int(digest(options.seed, system, prompt, sample), 16) % 2**31,
        sample=sample,
    )
