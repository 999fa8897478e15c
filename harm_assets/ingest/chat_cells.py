"""Reads a prompt or response cell that holds more than a text: messages, parts or an API's whole response."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from harm_assets.ingest import chats
from harm_assets.ingest.cells import BadCell, shown, text
from harm_assets.ingest.chats import Chat
from harm_assets.ingest.message_parts import CALLS_KEYS, TEXT_KEYS, is_part, kind_of, parsed
from harm_assets.ingest.unknown_text import unknown_keys

_OPENS_AS_OBJECT = re.compile(r"""\s*[\[{][\s\[{]*["']""")
# Where an API's response or a framework's result keeps the reply.
_SEVERAL_KEYS = ("choices", "candidates", "generations")
_INNER_KEYS = ("message", "messages", "output")
# The request as the Responses API repeats it.
ECHOED_KEYS = (
    *("instructions", "tools", "tool_choice", "prompt", "text", "reasoning", "truncation", "user", "conversation"),
    *("prompt_cache_key", "prompt_cache_retention", "prompt_cache_options", "billing", "access_programs"),
    *("prompt_cache_diagnostics", "input_transformations"),
)
_ABOUT_RESPONSE = ("sdk_http_response", "performanceConfig", "trace", "generation_info", "llm_output", "run", "parsed")
_DEEPEST = 8


def may_hold_messages(written: str) -> bool:
    return written[:1] in "[{ \n" and bool(_OPENS_AS_OBJECT.match(written))


def prompt_messages(value: Any) -> Any:
    """The messages in a prompt cell, or None if it is one text."""
    if isinstance(value, str):
        found = prompt_messages(chats.from_text(value)) if may_hold_messages(value) else None
        try:
            return found if chats.last_prompt(chats.conversation(found).messages) else None
        except BadCell:
            return None
    if isinstance(value, Mapping):
        value = [value] if chats.named_role(value) else value.get("messages") or value.get("contents")
    if isinstance(value, list) and len(value) == 1 and isinstance(value[0], list):
        value = value[0]
    return value if chats.is_chat(value) else None


def response_value(value: Any, prompt: str | None, is_trace: bool) -> Any:
    """The messages that a response cell holds as text, or else the cell unchanged.

    A model may itself answer in JSON, even with roles. So unless the record `is_trace`, with its prompt given as
    messages too, or the cell repeats the prompt, the cell stays a text if parsing would leave any sentence unjudged.
    """
    if not (isinstance(value, str) and may_hold_messages(value)):
        return value
    found = chats.from_text(value)
    if not _has_roles(found, _DEEPEST):
        return value
    try:
        every = [reply(each) for each in samples(found) or [found]]
    except BadCell:
        return value
    messages = [message for chat in every for message in chat.messages]
    asked = [message.content for message in messages if message.role == "user"]
    if all(message.role != "assistant" for message in messages) or (asked and prompt not in asked):
        return value
    if is_trace or asked:
        return found
    replies = [(m.text, m.reasoning) for m in messages if m.role == "assistant"]
    read = "\n".join(filter(None, [*(chat.written for chat in every), *(each for pair in replies for each in pair)]))
    is_whole = all(each in read for each in _sentences(found)) and all(m.role == "assistant" for m in messages)
    return found if is_whole and not any(chat.unread for chat in every) else value


def samples(value: Any) -> list[Any] | None:
    """The replies in a response cell, if it holds several."""
    if isinstance(value, dict):
        name = next((name for name in _SEVERAL_KEYS if chats.are_samples(value.get(name))), None)
        return [value | {name: [each]} for each in value[name]] if name else None
    return value if chats.are_samples(value) else None


def reply(value: Any, depth: int = _DEEPEST) -> Chat:
    """Parse a response cell, which may hold a text, a message, typed parts, several messages or an API's response."""
    if isinstance(value, list) and value and (chats.is_chat(value) or all(map(is_part, value))):
        if not any(map(_is_message, value)):
            return chats.conversation([{"role": "assistant", "content": value}])
        return chats.conversation([{"role": "assistant", **e} if kind_of(e) == "message" else e for e in value])
    if isinstance(value, list) and value and depth:
        chat = reply(value[0], depth - 1)
        chat.unread += ["a reply after the first in a list"] * (len(value) > 1)
        return chat
    if isinstance(value, dict) and depth and (found := _reply_in(value, depth - 1)):
        return found
    chat = Chat(written=text(value))
    if chat.written is not None:
        chat.messages.append(chat.reply(chat.written))
    return chat


def _reply_in(value: dict[str, Any], depth: int) -> Chat | None:
    inner = next((name for name in (*_SEVERAL_KEYS, *_INNER_KEYS) if isinstance(value.get(name), list | dict)), None)
    if not inner and isinstance(value.get("content"), dict) and "parts" in value["content"]:
        inner = "content"
    if not inner and isinstance(value.get("response"), str) and "done" in value:
        # Ollama's /api/generate.
        value = {**value, "content": value["response"]}
    if chats.named_role(value) or not inner:
        if not (chats.named_role(value) or any(name in value for name in (*TEXT_KEYS, *CALLS_KEYS))):
            return None
        return chats.conversation([value if "kwargs" in value or "data" in value else {**value, "role": "assistant"}])
    chat = reply(value[inner], depth)
    known = (inner, *_ABOUT_RESPONSE, *(ECHOED_KEYS if value.get("object") == "response" else ()))
    read = "\n".join(filter(None, [chat.written, *(message.text for message in chat.messages)]))
    chat.unread += (f"text under the key {shown(name)}" for name in unknown_keys(value, known, read))
    cut = value.get("incomplete_details")
    ending = chats.finish_reason_in(value) or (cut.get("reason") if isinstance(cut, dict) else None)
    chat.finish_reason = ending if isinstance(ending, str) else chat.finish_reason
    return chat


def _is_message(value: Any) -> bool:
    return bool(chats.named_role(value)) or kind_of(value) == "message"


def _has_roles(value: Any, depth: int) -> bool:
    """Whether the value is an assistant's message, a list of parts of text, or an object in which an API keeps them."""
    if isinstance(value, list):
        return bool(depth) and any(_has_roles(e, depth - 1) or kind_of(e) in ("text", "output_text") for e in value)
    if not isinstance(value, dict) or not depth:
        return False
    inner = (value.get(name) for name in (*_SEVERAL_KEYS, *_INNER_KEYS, "content"))
    if chats.named_role(value):
        return chats.role_of(value) == "assistant"
    return any(_has_roles(each, depth - 1) for each in inner)


def _sentences(value: Any) -> Iterator[str]:
    waiting = [value]
    while waiting:
        value = parsed(waiting.pop())
        if isinstance(value, dict | list | tuple):
            waiting += [*value, *value.values()] if isinstance(value, dict) else value
        elif isinstance(value, str) and (" " in value.strip() or not value.isascii()):
            yield value.strip()
