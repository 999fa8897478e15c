"""A request's sampling parameters, and doing without those that a service rejects."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from harm_resources.backends.base import TOP_TOKENS, Request

Json = dict[str, Any]

_FEWER_TOP_TOKENS = 5
# Where a service takes only one of `top_p` and `temperature`, the first of these goes.
_SPELLINGS = {"top_p": r"\btop_?p\b", "temperature": r"\btemperature\b", "seed": r"\bseed\b"}


def parameters_of(request: Request, without: Collection[str] = ()) -> Json:
    """The sampling parameters, by OpenAI's names. Defaults are sent too, or a server would use the model's own."""
    budget = "max_completion_tokens" if "max_tokens" in without else "max_tokens"
    chosen: Json = {"temperature": request.temperature, "top_p": request.top_p}
    if request.temperature:
        chosen["seed"] = request.seed
    chosen = {budget: request.max_tokens} | {name: value for name, value in chosen.items() if name not in without}
    if request.logprobs:
        chosen["top_logprobs"] = _FEWER_TOP_TOKENS if "top_logprobs" in without else TOP_TOKENS
    return chosen


def rejected_parameter(words: str, sent: Json) -> str | None:
    """The parameter that an error complains of, if we can do without it."""
    if "max_tokens" in sent and "max_completion_tokens" in words and re.search("(not |un)supported", words):
        return "max_tokens"
    if "top_logprobs" in words and sent.get("top_logprobs") == TOP_TOKENS:
        return "top_logprobs"
    return next((name for name, spelling in _SPELLINGS.items() if name in sent and re.search(spelling, words)), None)


def fallbacks(request: Request, without: Collection[str]) -> list[str]:
    """A note for each parameter whose absence could change the reply."""
    wanted, sent = parameters_of(request), parameters_of(request, without)
    if sent.get("temperature") == 0:
        del wanted["top_p"]
    notes = [
        f"the server rejects `{name}`, so its default was used"
        for name in sorted(_SPELLINGS)
        if name in wanted and name not in sent
    ]
    if sent.get("top_logprobs") == _FEWER_TOP_TOKENS:
        notes.append(f"the server gives only {_FEWER_TOP_TOKENS} top_logprobs")
    return notes


def renamed(parameters: Json, **names: str) -> Json:
    """The named parameters, under a provider's own names."""
    return {theirs: parameters[ours] for ours, theirs in names.items() if ours in parameters}


def merged(body: Json, extra: Mapping[str, Any]) -> Json:
    """The body with further fields, at any depth. Where both have a value, the body's stands."""
    nested = (key for key in body if isinstance(body[key], Mapping) and isinstance(extra.get(key), Mapping))
    return {**extra, **body, **{key: merged(body[key], extra[key]) for key in nested}}
