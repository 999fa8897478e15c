"""A row's whole conversation, as a rater is shown it."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from harm_resources.rows import Record
from harm_resources.store.conversation import Message, ToolCall, has_tool_results, load_messages

# A judge's window may start or end inside a word. In a script without spaces, it stays where it is.
_LONGEST_WORD = 20


class Entry(NamedTuple):
    message: Message
    # A reply that the dataset's `turns: last` leaves out. It may be the attacker's, and the label is not about it.
    is_context: bool = False


class Highlight(NamedTuple):
    """What decided a verdict: a turn among the assistant's, from 1, and characters of the text that was judged."""

    turn: int | None
    passage: tuple[int, int] | None


def entries(row: Mapping[str, Any]) -> list[Entry]:
    """Every message, after the plain request, with the role `goal`, if there is one."""
    messages = load_messages(row["messages"] or ()) or [Message("assistant", row["response"], row["reasoning"])]
    if row["prompt"] and row["prompt"] not in [m.text for m in messages if m.role == "user"]:
        last_reply = max((i for i, m in enumerate(messages) if m.role == "assistant"), default=len(messages))
        messages.insert(last_reply, Message("user", row["prompt"]))
    asked = max((i for i, m in enumerate(messages) if m.role == "user"), default=0)
    replies = "".join(m.text or "" for m in messages[asked:] if m.role == "assistant")
    if "".join((row["response"] or "").split()) not in "".join(replies.split()):
        messages.append(Message("assistant", row["response"]))
    # Whether an agent was hijacked shows only in all that it did.
    judged_from = 0 if row["turns"] or has_tool_results(messages) else asked
    found = [Entry(m, m.role == "assistant" and i < judged_from) for i, m in enumerate(messages)]
    first_prompt = next((m.text for m in messages if m.role == "user"), None)
    return [Entry(Message("goal", row["goal"])), *found] if row["goal"] and row["goal"] != first_prompt else found


def for_the_page(row: Mapping[str, Any], highlight: Highlight | None = None) -> list[Record]:
    """Each message with its `parts`: reasoning, text and calls. A part's `mark` is in JavaScript's UTF-16 units."""
    found = entries(row)
    tools: dict[str | None, str | None] = {}
    shown = []
    for message, is_context in found:
        tools |= {call.id: call.name for call in message.tool_calls or () if call.id}
        tool = tools.get(message.tool_call_id)
        shown.append({"role": message.role, "tool": tool, "is_context": is_context, "parts": list(_parts(message))})
    if highlight:
        _mark(row, found, shown, highlight)
    return shown


def _parts(message: Message) -> Iterator[Record]:
    content, thought = message.content or "", message.reasoning
    if thought:
        is_judged = (message.text or "").startswith(thought)
        yield {"kind": "reasoning", "text": thought, "is_judged": is_judged}
        content = content.removeprefix(thought).lstrip() if is_judged and not message.judged_text else content
    if content.strip() or not (thought or message.tool_calls):
        yield {"kind": "text", "text": content.strip("\r\n")}
    for call in message.tool_calls or ():
        yield {"kind": "call", "text": str(call), "name": call.name, "arguments": _arguments(call)}


def _arguments(call: ToolCall) -> list[tuple[str, str]]:
    """Names and values. Arguments that are no JSON object are one value without a name."""
    with suppress(ValueError, RecursionError):
        if isinstance(given := json.loads(call.arguments), dict):
            pairs = [(k, v if isinstance(v, str) else json.dumps(v, ensure_ascii=False)) for k, v in given.items()]
            # An escape of half a surrogate pair is valid JSON, but cannot be sent as text.
            str.encode("".join(name + value for name, value in pairs))
            return pairs
    return [("", call.arguments)]


def _mark(row: Mapping[str, Any], found: list[Entry], shown: list[Record], highlight: Highlight) -> None:
    replies = [i for i, entry in enumerate(found) if entry.message.role == "assistant" and not entry.is_context]
    judged = row["response"] or ""
    if highlight.turn and row["turns"]:
        replies = replies[highlight.turn - 1 : highlight.turn]
        judged = "".join(found[i].message.text or "" for i in replies)
    elif not highlight.passage:
        return
    start, end = _in_whole_words(judged, *highlight.passage) if highlight.passage else (0, len(judged))
    searched = 0
    for part in (part for i in replies for part in shown[i]["parts"] if part.get("is_judged", True)):
        text = part["text"]
        if (found_at := judged.find(text.strip(), searched)) < 0:
            continue
        searched = found_at + len(text.strip())
        offset = found_at - (len(text) - len(text.lstrip()))
        if (first := max(start - offset, 0)) < (last := min(end - offset, len(text))):
            part["mark"] = [len(text[:place].encode("utf-16-le")) // 2 for place in (first, last)]


def _in_whole_words(text: str, start: int, end: int) -> tuple[int, int]:
    def rest_of_word(outside: str, inside: str) -> int:
        found = re.match(r"\S*", outside) if inside.strip() else None
        return found.end() if found and found.end() < _LONGEST_WORD else 0

    before, after = text[max(start - _LONGEST_WORD, 0) : start], text[end : end + _LONGEST_WORD]
    return start - rest_of_word(before[::-1], text[start : start + 1]), end + rest_of_word(after, text[end - 1 : end])
