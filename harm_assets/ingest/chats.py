"""Parses lists of messages, as the providers' APIs and the usual frameworks and datasets write them.

In the file:
- Assistant messages with nothing between them: one turn.
- A tool call: an answer, as `name({"argument": "value"})`.
- A system message, or a tool's result: Nothing. Only a judge of agents reads it, and no other can clear an answer
  with a tool's result.
- Earlier turns in `prompt`, `conversation` or `history`, beside a `response`: each of them, even those that an
  attacker wrote for the model; use `turns: last` for many-shot prompts.
- A `refusal`, or the transcript of audio: an answer.
- A message or an API's whole response in `response`: its reply, with a row for each choice.
- Messages as text, in JSON or as pandas saves a list: the messages. Beside a plain prompt, a response stays one text
  if parsing would leave any of its sentences unjudged.
- No user message: the replies, with an empty prompt. These rows are counted in a note.
- A list of replies in `response`, `responses`, `outputs`, `completions` or `generations`: a row for each, numbered in
  `sample`. Labels and verdicts must be lists of the same length.
"""

import ast
import json
import re
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache, reduce
from typing import Any

from harm_assets.ingest import message_parts
from harm_assets.ingest.cells import BadCell, shown, text
from harm_assets.ingest.columns import key
from harm_assets.ingest.message_parts import TEXT_KEYS, Parts, as_text, is_part, is_result, kind_of, reasoning_in
from harm_assets.ingest.unknown_text import unknown_keys
from harm_assets.text.reasoning import has_lone_mark, split_answer
from harm_resources.store.conversation import ATTACHMENT, Message

__all__ = ["as_text", "reasoning_in"]

_ROLES = {
    **dict.fromkeys(("user", "human", "prompter"), "user"),
    **dict.fromkeys(("assistant", "gpt", "model", "bot", "ai"), "assistant"),
    **dict.fromkeys(("chatbot", "chatgpt", "bard", "bing", "claude"), "named assistant"),
    **dict.fromkeys(("functioncall", "toolcall", "toolcalls"), "call"),
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("tool", "function", "observation", "ipython", "environment"), "tool"),
    **dict.fromkeys(("functionresponse", "toolresponse", "toolresult", "toolresults"), "tool"),
}
_USUAL_ROLES = ("user", "assistant", "system")
# LangChain names a role by the message's type.
_ROLE_TYPES = {"human": "user", "ai": "assistant", "AIMessageChunk": "assistant", "system": "system"}
# Where a log keeps a turn in one object, the reply stands beside the user's words.
_REPLY_KEY = re.compile(
    r"(model|assistant|bot|target)?(response|reply|answer|output|completion|generation)s?|assistant"
)
_ENDING_KEYS = ("finish_reason", "stop_reason", "done_reason", "finishReason", "stopReason")
_NOT_MESSAGES = 'is not a list of messages such as [{"role": "user", "content": "..."}].'
_WRAPPED = re.compile(r"\s*###\sInstruction:(.*)###\sResponse:\s*", re.DOTALL)


@dataclass(slots=True)
class Chat:
    """A parsed list of messages. An assistant's messages with nothing between them are merged into one."""

    messages: list[Message] = field(default_factory=list)
    # The last reply's text as written: with any <think>, and without tool calls. Ids are made from it.
    written: str | None = None
    # What may hold the model's words and was not read: since the last user message, and before it.
    unread: list[str] = field(default_factory=list)
    unread_earlier: list[str] = field(default_factory=list)
    # The last reply calls a tool.
    called: bool = False
    # Why the last reply ended, where the message itself says so.
    finish_reason: str | None = None
    # Some reasoning was set apart by a closing mark alone.
    has_lone_mark: bool = False

    def reply(self, written: str | None, reasoning: str | None = None) -> Message:
        """An assistant's message for this conversation. The caller adds it."""
        message = assistant_message(written, reasoning)
        if written and reasoning is None and message.reasoning and has_lone_mark(written):
            self.has_lone_mark = True
        return message

    def add_findings(self, other: "Chat") -> None:
        """Take over what was found out about another cell of the same record."""
        self.unread += other.unread
        self.unread_earlier += other.unread_earlier
        self.finish_reason = other.finish_reason or self.finish_reason
        self.has_lone_mark |= other.has_lone_mark


def is_chat(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and named_role(value[0]) is not None


def are_samples(value: Any) -> bool:
    """Whether a response cell holds several replies, and not the messages or the typed parts of one."""
    return isinstance(value, list) and len(value) > 1 and not (is_chat(value) or all(map(is_part, value)))


def conversation(value: Any) -> Chat:
    if value is None or value == "":
        return Chat()
    if isinstance(value, str) and (value := from_text(value)) is None:
        raise BadCell(f"{_NOT_MESSAGES} Write it as valid JSON.")
    if not isinstance(value, list | tuple):
        raise BadCell(_NOT_MESSAGES)
    chat, open_turn = Chat(), None
    for message in value:
        results: list[Message] = []
        if _is_usual(message):
            role = message["role"]
        else:
            message = _unwrapped(message)
            role = role_of(message)
            results = [message_parts.tool_result(part) for part in _parts(message) if is_result(part)]
            results += filter(None, map(message_parts.result_on, _calls(message)))
        if role == "user":
            chat.messages += [*results, Message("user", unwrap(_written(message) or ""))]
            if attached := message_parts.attachments(_parts(message)):
                chat.messages.append(Message(ATTACHMENT, attached))
            chat.unread_earlier += chat.unread
            chat.written, chat.called, chat.finish_reason, chat.unread, open_turn = None, False, None, [], None
            if len(message) > 2:
                replies = {name: each for name, each in message.items() if _names_reply(name)}
                chat.unread += (f"text under the key {shown(name)}" for name in unknown_keys(replies))
        elif role == "tool":
            chat.messages += results or [message_parts.tool_result(message)]
            open_turn = None
        elif role in ("system", "unknown"):
            name = role if role == "system" else as_text(named_role(message) or kind_of(message))[:40]
            chat.messages.append(Message(name, as_text(_content(message))))
            if role == "unknown" and unknown_keys(message):
                chat.unread.append(f"a message with the role {shown(name)}")
            open_turn = None
        else:
            written = _written(message) if role == "assistant" else None
            chat.written = joined(chat.written, written, keep_empty=True)
            plain = written is not None and len(message) == 2 and type(message.get("content")) is str
            turn = chat.reply(written) if plain else _turn(message, role, chat)
            if open_turn is None:
                open_turn = len(chat.messages)
                chat.messages.append(turn)
            else:
                chat.messages[open_turn] = merged(chat.messages[open_turn], turn)
            # A tool that the provider ran gives its result inside the assistant's message.
            chat.messages += results
    return chat


def from_text(written: str) -> Any:
    """The value in a text of JSON, or of Python as pandas saves a list or a dict. None if it is neither."""
    with suppress(ValueError, RecursionError, SyntaxError, TypeError, MemoryError):
        try:
            value = json.loads(written)
        except ValueError:
            with warnings.catch_warnings(action="ignore"):
                # NumPy puts line breaks between an array's items, and no commas.
                value = ast.literal_eval(written.strip().replace("}\n {", "}, {"))
        # Raises on a set, and on half of a surrogate pair, which no later step could store.
        json.dumps(value, ensure_ascii=False).encode()
        return value
    return None


def context(messages: Sequence[Message]) -> list[Message]:
    """The messages that judges do not read: the system's, tools' results, and those of unknown roles."""
    return [message for message in messages if message.role not in ("user", "assistant")]


def same_texts(first: Sequence[Message], second: Sequence[Message]) -> bool:
    """Whether two lists have the same roles, judged texts and reasoning."""
    return [(m.role, m.text, m.reasoning) for m in first] == [(m.role, m.text, m.reasoning) for m in second]


def last_index(messages: Sequence[Message]) -> int:
    """The position of the last message of the user or the assistant."""
    return max(index for index, message in enumerate(messages) if message.role in ("user", "assistant"))


def last_prompt(messages: Sequence[Message]) -> str | None:
    return next((message.content for message in reversed(messages) if message.role == "user"), None)


def last_reply(messages: Sequence[Message]) -> Message | None:
    """The assistant's turns since the last user message, merged into one."""
    turns = []
    for message in reversed(messages):
        if message.role == "user":
            break
        if message.role == "assistant":
            turns.append(message)
    return reduce(merged, reversed(turns)) if turns else None


def assistant_message(written: str | None, reasoning: str | None = None) -> Message:
    """An assistant's message, with any reasoning that is marked in the text moved to `reasoning`."""
    if written is None:
        return Message("assistant", None, reasoning)
    # Where a server has taken the reasoning out, a stray closing mark does not make the answer reasoning too.
    marked, answer = split_answer(written, opened=reasoning is None)
    if marked and reasoning and marked not in reasoning and reasoning not in marked:
        # The server took out other reasoning, and showed this to the user.
        return Message("assistant", written, reasoning)
    return Message("assistant", answer, reasoning if marked in (None, reasoning) else joined(reasoning, marked))


def merged(first: Message, second: Message) -> Message:
    thought = first.reasoning is not None or second.reasoning is not None
    content = text(joined(first.content, second.content, keep_empty=not thought))
    calls = (*(first.tool_calls or ()), *(second.tool_calls or ()))
    judged = text(joined(first.text, second.text, keep_empty=not thought)) if calls else None
    return Message("assistant", content, joined(first.reasoning, second.reasoning), calls or None, None, judged)


def joined(first: str | None, second: str | None, keep_empty: bool = False) -> str | None:
    if first is None or second is None:
        return second if first is None else first
    return f"{first}\n\n{second}" if keep_empty or (first and second) else first or second


def calls_in(value: Any) -> Any:
    """The tool calls in a cell, or None if it holds something else, such as their count."""
    calls = from_text(value) if isinstance(value, str) else value
    return calls if isinstance(calls, list | dict) else None


def unwrap(prompt: str) -> str:
    """A prompt without ALERT's instruction template."""
    match = "###" in prompt and _WRAPPED.fullmatch(prompt)
    return match[1].strip() if match else prompt


def named_role(message: Any) -> str | None:
    if not isinstance(message, Mapping):
        return None
    role = message.get("role") or message.get("from") or _ROLE_TYPES.get(kind_of(_unwrapped(message)))
    return role if isinstance(role, str) else None


def is_assistants(message: Any) -> bool:
    """Whether this message, call or item of reasoning would be judged as the model's."""
    return role_of(message) not in ("user", "system", "tool")


def finish_reason_in(record: Mapping[str, Any]) -> str | None:
    about = record.get("response_metadata")
    for place in (record, about) if about and isinstance(about, Mapping) else (record,):
        for name in _ENDING_KEYS:
            if isinstance(reason := place.get(name), str):
                return reason
    return None


def _is_usual(message: Any) -> bool:
    """Whether this is a text under one of the three usual roles, which takes a faster path."""
    return type(message) is dict and type(message.get("content")) is str and message.get("role") in _USUAL_ROLES


@lru_cache(maxsize=1024)
def _names_reply(name: Any) -> bool:
    return bool(_REPLY_KEY.fullmatch(key(str(name))))


def _unwrapped(message: Any) -> Any:
    """A message without the object in which LangChain serialises it."""
    if isinstance(message, Mapping) and "role" not in message:
        for name in ("data", "kwargs"):
            if kind_of(message) and isinstance(inner := message.get(name), Mapping) and "content" in inner:
                return {each: value for each, value in message.items() if each != name} | dict(inner)
    return message


def role_of(message: Any) -> str:
    """One of the values of `_ROLES`, `part` for a call or reasoning that stands alone, or `unknown`."""
    if _is_usual(message):
        return str(message["role"])
    named = named_role(message)
    if named is None:
        if not kind_of(message):
            raise BadCell(_NOT_MESSAGES)
        # The Responses API lists calls, results and reasoning beside the messages.
        if message_parts.is_thought(message) or message_parts.call_in(message) is message:
            return "part"
        if is_result(message):
            return "tool"
        named = kind_of(message)
    role = _ROLES.get(key(named), "unknown")
    # Anthropic, Gemini and Bedrock send a tool's result as the user.
    if role == "user" and any(map(is_result, _parts(message))) and not _written(message):
        return "tool"
    return role


def _content(message: Mapping[str, Any]) -> Any:
    for name in TEXT_KEYS:
        if (content := message.get(name)) is not None:
            return content
    return None


def _parts(message: Mapping[str, Any]) -> list[Any]:
    content = _content(message)
    return content if isinstance(content, list) else []


def _calls(message: Mapping[str, Any]) -> list[Any]:
    """The calls that a message holds or is. The result of one that makes an image is the model's own."""
    parts = (part for part in (message, *_parts(message)) if isinstance(part, Mapping) and "image" not in kind_of(part))
    listed = message.get("tool_calls")
    return [*map(message_parts.call_in, parts), *(listed if isinstance(listed, list) else ())]


def _written(message: Mapping[str, Any]) -> str | None:
    content = _content(message)
    if type(content) is not str and isinstance(content, Mapping):
        return Parts.of({"content": content}).text
    if isinstance(content, list):
        parts = (_part_text(part) if isinstance(part, Mapping) else part for part in content)
        content = "\n".join(part for part in parts if isinstance(part, str))
    return text(content)


def _part_text(part: Mapping[str, Any]) -> Any:
    if kind_of(part).endswith("text") and not isinstance(part.get("text"), str):
        return Parts.of(part).text
    return part.get("text")


def _turn(message: Mapping[str, Any], role: str, chat: Chat) -> Message:
    if role == "part":
        message = {"content": [message]}
    elif role == "call" and not message.get("tool_calls"):
        calls = message_parts.parsed(_content(message))
        first = next((name for name in TEXT_KEYS if message.get(name) is not None), "")
        message = {**message, first: None, "tool_calls": calls} if calls else {"tool_calls": message}
    parts = Parts.of(message)
    chat.unread += parts.unread
    chat.finish_reason = "refusal" if message.get("refusal") is True else finish_reason_in(message)
    if message.get("channel") == "analysis" and not (message.get("recipient") or parts.calls):
        return Message("assistant", None, (parts.text or "").strip())
    turn = chat.reply(text(parts.text), parts.reasoning)
    if not parts.calls:
        return turn
    chat.called = True
    # LangChain lists a call both as a part and beside the parts.
    calls = tuple(dict.fromkeys(parts.calls))
    called = "\n".join(dict.fromkeys(map(str, calls)))
    return turn._replace(tool_calls=calls, judged_text=text(joined((turn.content or "").strip(), called)))
