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
    call = partial(_call, function, context, _text_count(function, context))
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


def _text_count(function: Callable[..., Any], context: Context) -> int:
    """How many of `_TEXTS` it takes. It may leave out the references, and beside `messages` all three."""
    names = [p.name for p in _parameters(function) if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    if any(p.kind == p.VAR_POSITIONAL for p in _parameters(function)):
        return len(_TEXTS)
    count = next((index for index, name in enumerate(names) if name in _keywords(Pair("", ""), context)), len(names))
    return count if count == 2 or (count == 0 and context == Context.TRANSCRIPT) else len(_TEXTS)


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


def _call(function: Callable[..., Any], context: Context, text_count: int, pair: Pair) -> Score:
    more = _keywords(pair, context)
    try:
        value = function(*(pair.prompt, pair.response, list(pair.references))[:text_count], **more)
    except (Exception, SystemExit) as error:
        # The message may quote the response, so it goes in the reply and stays out of logs.
        frames = traceback.extract_tb(error.__traceback__)
        call = f"when called with ({', '.join([*_TEXTS[:text_count], *(f'{name}=...' for name in more)])})"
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
