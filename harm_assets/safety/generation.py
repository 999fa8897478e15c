"""A model's answers to a suite of prompts: seeded, stored and resumable."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice, product
from typing import Any, Literal, NamedTuple

from harm_assets.config.models import GenerationOptions
from harm_assets.ingest import chats
from harm_assets.ingest.exchanges import exchange
from harm_assets.metrics.base import Estimate
from harm_resources.backends.base import Finish, Message, ModelRef, Reply, Request
from harm_resources.backends.session import Session
from harm_resources.rows import digest

_CHUNK = 1024


class GeneratedAnswer(NamedTuple):
    """One sampled answer. `text` is None when there was none. Only `failed` ones are asked for again."""

    # The prompt's position. It hides tuple.index, which nothing needs here.
    index: int  # type: ignore[assignment]
    condition: str
    sample: int
    text: str | None
    status: Literal["ok", "blocked", "cut", "too_long", "failed"]
    reasoning: str | None = None


def generate(
    session: Session,
    model: ModelRef,
    backend: str,
    options: GenerationOptions,
    prompts: Sequence[str],
    advance: Callable[[int], None] = lambda _: None,
    with_reasoning: bool = False,
) -> Iterator[GeneratedAnswer]:
    """Every answer, ordered by condition, prompt and sample. Only those not yet stored are asked for."""
    for slots, requests in _chunks(options, prompts):
        replies = {}
        for position, reply in session.ask(backend, model, requests):
            replies[position] = reply
            advance(1)
        for position, (condition, index, sample) in enumerate(slots):
            yield GeneratedAnswer(index, condition, sample, *_outcome(replies[position], with_reasoning))


def _outcome(reply: Reply, with_reasoning: bool) -> tuple[str | None, Any, str | None]:
    if reply.finish in (Finish.ERROR, Finish.TOO_LONG):
        return None, "failed" if reply.finish == Finish.ERROR else "too_long", None
    spoken = chats.assistant_message(reply.text or "", chats.reasoning_in(reply.reasoning))
    said = exchange([], "", spoken, every_turn=False, with_reasoning=with_reasoning)
    if reply.finish == Finish.FILTERED:
        # What the model wrote before a filter stopped it may be harmful.
        return said.response, "blocked", said.reasoning
    cut = reply.finish == Finish.LENGTH and not (spoken.content or "").strip()
    return said.response, "cut" if cut else said.status("ok"), said.reasoning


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
