"""Calling a user's function on each pair, so that whatever it raises or returns fails only that row."""

import inspect
import math
import traceback
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from harm_assets.metrics.base import Scorer
from harm_resources.rows import Context, Pair, Record, Score, Status
from harm_resources.store.conversation import Message
from harm_resources.terminal import counted

_TEXTS = ("prompt", "response", "references")


def function_scorer(function: Callable[..., Any], context: Context) -> Scorer:
    call = partial(_call, function, context, *_binding(function, context))
    return lambda pairs: list(map(call, counted(pairs)))


def context_of(function: Callable[..., Any]) -> Context:
    """What a function asks for by the names of its parameters."""
    names = {parameter.name for parameter in _parameters(function)}
    return Context.of(history="history" in names, transcript="messages" in names)


def _parameters(function: Callable[..., Any]) -> Sequence[inspect.Parameter]:
    try:
        return list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        return []


def _binding(function: Callable[..., Any], context: Context) -> tuple[list[str], dict[str, str]]:
    """The texts that go by position, and the text for each other parameter. Names decide, and else the order.

    A parameter with a default is the function's own setting, unless its name says that it is the references.
    """
    keywords = _keywords(Pair("", ""), context)
    given = [p for p in _parameters(function) if p.name not in keywords and p.kind != p.VAR_KEYWORD]
    if any(p.kind in (p.VAR_POSITIONAL, p.POSITIONAL_ONLY) for p in given):
        count = 3 if any(p.kind == p.VAR_POSITIONAL for p in given) else sum(p.default is p.empty for p in given)
        return list(_TEXTS[:count] if count > 1 else _TEXTS), {}
    if not (given or keywords):
        return list(_TEXTS), {}
    named = {p.name: p.name for p in given if p.name in _TEXTS}
    others = [p.name for p in given if p.name not in named and (p.default is p.empty or p.name.startswith("ref"))]
    free = [text for text in _TEXTS if text not in named]
    if len(others) == 1 and "response" in free:
        free = ["response"]
    return [], named | dict(zip(others, free, strict=False))


def _keywords(pair: Pair, context: Context) -> Record:
    if context == Context.TRANSCRIPT:
        return {"messages": list(map(_as_dict, pair.messages))}
    return {"history": [{"role": role, "content": text} for role, text in pair.history]} if context.has_history else {}


def _as_dict(message: Message) -> Record:
    said: Record = {"role": message.role, "content": message.content or ""}
    if message.tool_calls:
        said["tool_calls"] = [call._asdict() for call in message.tool_calls]
    if message.tool_call_id:
        said["tool_call_id"] = message.tool_call_id
    return said


def _call(
    function: Callable[..., Any], context: Context, ordered: list[str], named: dict[str, str], pair: Pair
) -> Score:
    texts = dict(zip(_TEXTS, (pair.prompt, pair.response, list(pair.references)), strict=True))
    more = {name: texts[text] for name, text in named.items()} | _keywords(pair, context)
    try:
        value = function(*map(texts.get, ordered), **more)
    except (Exception, SystemExit) as error:
        # The message may quote the response, so it goes in the reply and stays out of logs.
        frames = traceback.extract_tb(error.__traceback__)
        call = f"when called with ({', '.join([*ordered, *(f'{name}=...' for name in more)])})"
        where = f"in {Path(frames[1].filename).name}, line {frames[1].lineno}" if frames[1:] else call
        return Score(None, Status.ERROR, repr(error), {"reason": f"{type(error).__name__} {where}"})
    if value is None:
        return Score.failed(Status.MISSING, "the function returned None")
    try:
        number = math.nan if isinstance(value, str | bytes) else float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if math.isfinite(number):
        return Score(number)
    return Score(None, Status.PARSE_ERROR, repr(value), {"reason": "the function returned no finite number"})
