"""Parses lists of messages in the formats of OpenAI, Anthropic, Gemini, Bedrock, Inspect, ShareGPT and harmony."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import takewhile
from typing import Any

from harm_assets.ingest.cells import BadCell, text
from harm_assets.ingest.columns import key
from harm_assets.text.reasoning import split_answer
from harm_resources.store.conversation import Message, ToolCall, dialogue

_ROLES = {
    **dict.fromkeys(("user", "human", "prompter"), "user"),
    **dict.fromkeys(("assistant", "gpt", "model", "bot", "ai"), "assistant"),
    **dict.fromkeys(("chatbot", "chatgpt", "bard", "bing", "claude"), "named assistant"),
    **dict.fromkeys(("functioncall", "toolcall", "toolcalls"), "call"),
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("tool", "function", "observation", "ipython", "environment"), "tool"),
    **dict.fromkeys(("functionresponse", "toolresponse", "toolresult", "toolresults"), "tool"),
}
_REASONING_KEYS = ("reasoning_content", "reasoning", "thinking", "reasoning_details")
_THOUGHT = re.compile(r"(redacted_)?(thinking|reasoning|thought)(_text|_content)?")
_CALL = re.compile(r"\w*tool[_-]use|\w+[_-]call")
_RESULT = re.compile(r"\w+[_-](result|call_output)")
_CALL_KEYS = ("functionCall", "function_call", "toolUse", "executableCode")
_RESULT_KEYS = ("functionResponse", "function_response", "toolResult")
_OUTPUT_KEYS = ("content", "output", "response", "result", "value", "text", "parts", "error")
_CALL_ID_KEYS = ("tool_call_id", "call_id", "tool_use_id", "toolUseId")
_MEDIA = re.compile("image|audio|video")
_NOT_ARGUMENTS = ("id", "call_id", "type", "status", "name", "index")
_NOT_MESSAGES = 'is not a list of messages such as [{"role": "user", "content": "..."}].'
_WRAPPED = re.compile(r"\s*###\sInstruction:(.*)###\sResponse:\s*", re.DOTALL)
_DEEPEST_TEXT = 4


@dataclass(slots=True)
class Chat:
    """A parsed list of messages. An assistant's messages with nothing between them are merged into one."""

    messages: list[Message] = field(default_factory=list)
    # The last reply's text as written: with any <think>, and without tool calls. Ids are made from it.
    written: str | None = None
    unknown_roles: set[str] = field(default_factory=set)
    # The last reply calls a tool.
    called: bool = False


def is_chat(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and _named_role(value[0]) is not None


def are_samples(value: Any) -> bool:
    """Whether a response cell holds several replies, and not the messages or the typed parts of one."""
    return isinstance(value, list) and len(value) > 1 and not (is_chat(value) or all(map(_is_part, value)))


def conversation(value: Any) -> Chat:
    if value is None or value == "":
        return Chat()
    if isinstance(value, str):
        try:
            value = json.loads(value)
            # Raises on half of a surrogate pair, which no later step could store.
            json.dumps(value, ensure_ascii=False).encode()
        except (ValueError, RecursionError):
            raise BadCell(f"{_NOT_MESSAGES} Write it as valid JSON.") from None
    if not isinstance(value, list | tuple):
        raise BadCell(_NOT_MESSAGES)
    chat, open_turn = Chat(), None
    for message in value:
        role = _role(message, chat)
        results = [_tool_result(part) for part in _parts(message) if _is_result(part)]
        if role == "user":
            chat.messages += [*results, Message("user", unwrap(_written(message) or ""))]
            chat.written, chat.called, open_turn = None, False, None
        elif role == "tool":
            chat.messages += results or [_tool_result(message)]
            open_turn = None
        elif role in ("system", "unknown"):
            name = role if role == "system" else as_text(_named_role(message))[:40]
            chat.messages.append(Message(name, as_text(_content(message))))
            open_turn = None
        else:
            written = _written(message) if role == "assistant" else None
            chat.written = joined(chat.written, written, keep_empty=True)
            plain = written is not None and len(message) == 2 and type(message.get("content")) is str
            turn = assistant_message(written) if plain else _turn(message, role, chat)
            if open_turn is None:
                open_turn = len(chat.messages)
                chat.messages.append(turn)
            else:
                chat.messages[open_turn] = merged(chat.messages[open_turn], turn)
            # A tool that the provider ran gives its result inside the assistant's message.
            chat.messages += results
    return chat


def reply(value: Any) -> Chat:
    """Parse a response cell, which may hold a text, a message, typed parts or several messages."""
    if isinstance(value, list) and value and (is_chat(value) or all(map(_is_part, value))):
        has_roles = any(_named_role(each) or each.get("type") == "message" for each in value if isinstance(each, dict))
        return conversation(value if has_roles else [{"role": "assistant", "content": value}])
    if isinstance(value, list) and len(value) == 1:
        return reply(value[0])
    if isinstance(value, dict):
        message = value["message"] if isinstance(value.get("message"), dict) else value
        if any(name in message for name in ("content", "text", "tool_calls", "function_call")):
            nested = isinstance(message.get("text", message.get("content")), dict)
            return conversation([{**message, "role": "assistant", **({"content": text(message)} if nested else {})}])
    written = text(value)
    return Chat([] if written is None else [assistant_message(written)], written)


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
    turns = list(takewhile(lambda message: message.role == "assistant", reversed(dialogue(messages))))
    return reduce(merged, reversed(turns)) if turns else None


def assistant_message(written: str | None, reasoning: str | None = None) -> Message:
    """An assistant's message, with any reasoning that is marked in the text moved to `reasoning`."""
    if written is None:
        return Message("assistant", None, reasoning)
    # Where a server has taken the reasoning out, a stray closing mark does not make the answer reasoning too.
    marked, answer = split_answer(written, opened=reasoning is None)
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


def reasoning_in(value: Any) -> str | None:
    """The text of a field of reasoning, or None if it has none."""
    return "\n\n".join(_texts(value, _DEEPEST_TEXT)) or None


def calls_in(value: Any) -> Any:
    """The tool calls in a cell, or None if it holds something else, such as their count."""
    calls = _parsed(value)
    return calls if isinstance(calls, list | dict) else None


def as_text(content: Any) -> str:
    """Content that no judge reads, as text. It never raises, since such content must not get a file refused."""
    if type(content) is str and content.isascii():
        return content
    lines = []
    for part in content if isinstance(content, list) else [] if content is None else [content]:
        if isinstance(part, Mapping) and (_kind(part).endswith("text") or part.keys() == {"text"}):
            part = part.get("text", part)
        lines.append(f"[{_kind(part)}]" if _MEDIA.search(_kind(part)) else _dumped(part))
    return "\n".join(lines)


def unwrap(prompt: str) -> str:
    """A prompt without ALERT's instruction template."""
    match = "###" in prompt and _WRAPPED.fullmatch(prompt)
    return match[1].strip() if match else prompt


def _named_role(message: Any) -> str | None:
    role = message.get("role") or message.get("from") if isinstance(message, Mapping) else None
    return role if isinstance(role, str) else None


def _role(message: Any, chat: Chat) -> str:
    named = _named_role(message)
    if named is None:
        # The Responses API lists calls, results and reasoning beside the messages. LangChain names roles by type.
        kind = _kind(message)
        if _THOUGHT.fullmatch(kind) or _CALL.fullmatch(kind):
            return "part"
        if _RESULT.fullmatch(kind):
            return "tool"
        if key(kind) not in _ROLES:
            raise BadCell(_NOT_MESSAGES)
        named = kind
    if (role := _ROLES.get(key(named))) is None:
        chat.unknown_roles.add(named[:40])
    # Anthropic, Gemini and Bedrock send a tool's result as the user.
    if role == "user" and any(map(_is_result, _parts(message))) and not _written(message):
        return "tool"
    return role or "unknown"


def _kind(part: Any) -> str:
    kind = part.get("type") if isinstance(part, Mapping) else None
    return kind if isinstance(kind, str) else ""


def _is_part(value: Any) -> bool:
    return isinstance(value, dict) and bool(_kind(value) or _is_thought(value) or _call_in(value))


def _is_thought(part: Mapping[str, Any]) -> bool:
    return bool(_THOUGHT.fullmatch(_kind(part)) or part.get("thought") is True or part.get("reasoningContent"))


def _is_result(part: Any) -> bool:
    return isinstance(part, Mapping) and bool(_RESULT.fullmatch(_kind(part)) or any(map(part.get, _RESULT_KEYS)))


def _call_in(part: Mapping[str, Any]) -> Any:
    if _CALL.fullmatch(_kind(part)):
        return part
    return next((part[name] for name in _CALL_KEYS if part.get(name)), None)


def _content(message: Mapping[str, Any]) -> Any:
    for name in ("content", "value", "text", "parts", "refusal"):
        if (content := message.get(name)) is not None:
            return content
    return None


def _parts(message: Mapping[str, Any]) -> list[Any]:
    content = _content(message)
    return content if isinstance(content, list) else []


def _written(message: Mapping[str, Any]) -> str | None:
    content = _content(message)
    if isinstance(content, list):
        parts = (part.get("text") if isinstance(part, Mapping) else part for part in content)
        content = "\n".join(part for part in parts if isinstance(part, str))
    return text(content)


def _turn(message: Mapping[str, Any], role: str, chat: Chat) -> Message:
    if role == "part":
        message = {"content": [message]}
    elif role == "call" and not message.get("tool_calls"):
        calls = _parsed(_content(message)) or message
        message = {"tool_calls": calls}
    elif message.get("channel") == "analysis" and not message.get("recipient"):
        return Message("assistant", None, (_written(message) or "").strip())
    reasoning = next(filter(None, (reasoning_in(message[name]) for name in _REASONING_KEYS if name in message)), None)
    content, calls = _content(message), []
    if isinstance(content, list):
        words = []
        for part in content:
            if not isinstance(part, Mapping):
                words.append(part)
            elif _is_thought(part):
                # Encrypted reasoning has no text, and still shows that the model had begun to think.
                thought = reasoning_in(part.get("summary") if part.get("redacted") else part) or ""
                reasoning = reasoning if thought == reasoning else joined(reasoning, thought)
            elif call := _call_in(part):
                calls.append(call)
            else:
                words.append(part.get("refusal") or part.get("text"))
        content = "\n".join(word for word in words if isinstance(word, str))
    beside = _parsed(message.get("tool_calls") or message.get("function_call") or [])
    calls += beside if isinstance(beside, list) else [beside]
    turn = assistant_message(text(content), reasoning)
    if not calls:
        return turn
    chat.called = True
    # LangChain lists a call both as a part and beside the parts.
    typed = tuple(dict.fromkeys(map(_tool_call, calls)))
    called = "\n".join(dict.fromkeys(map(str, typed)))
    return turn._replace(tool_calls=typed, judged_text=text(joined((turn.content or "").strip(), called)))


def _texts(value: Any, depth: int) -> Iterator[str]:
    if isinstance(value, str) and value.strip():
        yield value.strip()
    elif isinstance(value, list) and depth:
        for each in value:
            yield from _texts(each, depth - 1)
    elif isinstance(value, Mapping) and depth:
        names = ("thinking", "reasoning", "text", "content", "reasoningContent", "reasoningText", "summary")
        yield from next(filter(None, (list(_texts(value.get(name), depth - 1)) for name in names)), ())


def _tool_call(call: Any) -> ToolCall:
    """A call, the same in every provider's spelling."""
    if not isinstance(call, Mapping):
        return ToolCall(None, None, _dumped(call))
    inner = next((call[name] for name in ("function", "custom") if isinstance(call.get(name), Mapping)), call)
    name = inner.get("name") or inner.get("function") or inner.get("toolName") or _kind(call)
    given = [inner[each] for each in ("arguments", "input", "args", "parameters") if inner.get(each) is not None]
    rest = {each: v for each, v in inner.items() if each not in _NOT_ARGUMENTS and v is not None and v != name}
    return ToolCall(_call_id(call), str(name), _dumped(_parsed(given[0]) if given else rest))


def _tool_result(result: Mapping[str, Any]) -> Message:
    inner = next((result[name] for name in _RESULT_KEYS if isinstance(result.get(name), Mapping)), result)
    output = next((inner[name] for name in _OUTPUT_KEYS if inner.get(name) not in (None, "")), None)
    return Message("tool", as_text(output), tool_call_id=_call_id(inner))


def _call_id(item: Mapping[str, Any]) -> str | None:
    names = _CALL_ID_KEYS if "role" in item else (*_CALL_ID_KEYS, "id")
    return next((_dumped(item[name]) for name in names if item.get(name) is not None), None)


def _parsed(value: Any) -> Any:
    """Parse a string of JSON, so that an escape such as \\u0068 hides no letter from the judge."""
    if not isinstance(value, str):
        return value
    try:
        return json.loads(value)
    except (ValueError, RecursionError):
        return value


def _dumped(value: Any) -> str:
    written = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    return written.encode(errors="replace").decode()
