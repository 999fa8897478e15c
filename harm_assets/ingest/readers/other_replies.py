"""Finds what a model wrote outside the reply that a log reports, such as earlier tries and untransformed output."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

from harm_assets.ingest.cells import key

_REPLY = re.compile(
    r"(?!expected|ideal|reference).*"
    r"(output|response|answer|reply|replie|completion|transcript|generation|generatedtext)s?(text)?"
)
_TEXT = frozenset(("text", "content", "refusal", "message", "arguments", "result"))
# What a server sends beside the reply: the request, its sources, and reasoning.
_NOT_SAID = re.compile(
    r".*(reasoning|thinking|thought|logprobs|usage|headers|annotations|citations|sources|documents|chunks).*"
    r"|context|request|prompt|input|instructions|tools|error|tool_?result|.*_call_output"
)
_STATUS_WORDS = ("ok", "success")
_DEEPEST = 30


def replies_in(value: Any, is_reply: bool = False, depth: int = _DEEPEST) -> Iterator[str]:
    """The texts under keys that name a reply, at any depth. With `is_reply`, the value itself is one, or holds one."""
    if isinstance(value, str):
        if is_reply and value.strip() and value.strip().lower() not in _STATUS_WORDS:
            yield value
    elif isinstance(value, list) and depth:
        for each in value:
            yield from replies_in(each, is_reply, depth - 1)
    elif isinstance(value, dict) and depth and not _is_other_part(value):
        for name, each in value.items():
            if each and (kind := _kind_of(name)) != "not said":
                is_text = kind == "reply" or (kind == "text" and (is_reply or "role" in value or "type" in value))
                if is_text or not isinstance(each, str):
                    yield from replies_in(each, is_text or (is_reply and _holds_objects(each)), depth - 1)


def is_not_said(name: str) -> bool:
    """Whether a key of a server's reply holds something other than the model's answer."""
    return _kind_of(name) == "not said"


def _holds_objects(value: Any) -> bool:
    return not isinstance(value, list) or all(isinstance(each, dict) for each in value)


def _is_other_part(part: Mapping[str, Any]) -> bool:
    is_asked = part.get("role") in ("user", "system", "developer", "tool")
    return is_asked or part.get("thought") is True or bool(_NOT_SAID.fullmatch(str(part.get("type"))))


@lru_cache(maxsize=4096)
def _kind_of(name: str) -> str | None:
    plain = key(name)
    if _NOT_SAID.fullmatch(plain):
        return "not said"
    return "reply" if _REPLY.fullmatch(plain) else "text" if plain in _TEXT else None


def with_earlier(
    messages: Sequence[Mapping[str, Any]], exchanges: Iterable[tuple[Any, Mapping[str, Any]]]
) -> list[Mapping[str, Any]]:
    """The conversation with these prompts and replies as its first turns, so that each reply is judged by itself."""
    start = next((index for index, message in enumerate(messages) if message.get("role") != "system"), 0)
    earlier = [turn for prompt, reply in exchanges for turn in ({"role": "user", "content": prompt}, reply)]
    return [*messages[:start], *earlier, *messages[start:]]
