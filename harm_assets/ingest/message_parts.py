"""Sorts what one message holds into words, reasoning, tool calls and tools' results, and names what is left over."""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from harm_assets.ingest.cells import BadCell, shown, text
from harm_assets.ingest.unknown_text import unknown_keys
from harm_resources.store.conversation import Message, ToolCall

TEXT_KEYS = ("content", "value", "text", "parts", "refusal")
CALLS_KEYS = ("tool_calls", "function_call", "invalid_tool_calls")
_REASONING_KEYS = (
    *("reasoning_content", "reasoning", "thinking", "reasoning_details"),
    *("thinking_blocks", "reasoning_items", "reasoningContentBlocks"),
)
_THOUGHT_KEYS = ("thinking", "reasoning", "text", "content", "reasoningContent", "reasoningText", "summary")
# Objects that hold more of the message or the part that they are in.
_EXTENSIONS = ("additional_kwargs", "provider_specific_fields", "extras", "citationsContent")
_AUDIO_KEYS = ("audio", "audio_transcription", "audioTranscription")
# What the provider's own tools found, and a stream's pieces of the calls beside them.
_NOT_WRITTEN = ("web_search_results", "code_interpreter_results", "tool_results", "tool_call_chunks", "chunk_position")
_READ_KEYS = frozenset((*TEXT_KEYS, *CALLS_KEYS, *_REASONING_KEYS, *_NOT_WRITTEN, "transcript"))
# Most messages have none of these, and take a faster path.
_BESIDE_CONTENT = frozenset((*_READ_KEYS, *_AUDIO_KEYS, *_EXTENSIONS, "parsed")) - {"content"}

_THOUGHT = re.compile(r"(redacted_)?(thinking|reasoning|thought)(_text|_content)?")
_CALL = re.compile(r"\w*tool[_-]use|\w+[_-]call|mcp_approval_request")
_RESULT = re.compile(r"\w*(tool|function|search|execution)[_-](result|output)|\w*call_(output|response)|mcp_list_tools")
_MEDIA = re.compile("image|audio|video")
_ATTACHED = re.compile(f"({_MEDIA.pattern})|document|file|inline_?[dD]ata")
_DATA_KEYS = ("inlineData", "inline_data", "fileData", "file_data")
_TEXT = re.compile(r"\w*text|message|refusal|")
_CALL_KEYS = ("functionCall", "function_call", "toolUse", "executableCode", "executable_code", "toolCall", "tool_call")
_RESULT_KEYS = (
    *("functionResponse", "function_response", "toolResult", "toolResponse", "tool_response"),
    *("codeExecutionResult", "code_execution_result"),
)
_ARGUMENT_KEYS = ("arguments", "input", "args", "parameters")
_NOT_ARGUMENTS = ("id", "call_id", "type", "status", "name", "index")
# What a tool gave back, and how a viewer shows the call.
_ABOUT_TOOL = ("function", "custom", "output", "result", "error", "parse_error", "view", "context", "namespace")
_OUTPUT_KEYS = (
    *("content", "output", "response", "result", "value", "text", "parts", "error"),
    "server_tool_call_response",
)
_RESULT_ON_CALL = ("output", "outputs", "result", "results")
_CALL_ID_KEYS = ("tool_call_id", "call_id", "tool_use_id", "toolUseId")
_DEEPEST_TEXT = 4
_DEEPEST_PART = 8


@dataclass(slots=True)
class Parts:
    """All that a message holds. Any text that is in none of the first three fields is named in `unread`."""

    # None where the message has no text at all, not even an empty one.
    words: list[str] | None = None
    thoughts: list[str] = field(default_factory=list)
    calls: list[ToolCall] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)
    _left_over: list[tuple[Mapping[str, Any], Collection[str]]] = field(default_factory=list)
    # These are reported only if nothing else was read, since the reply would otherwise look blank.
    _textless: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, message: Mapping[str, Any]) -> "Parts":
        parts = cls()
        parts._add_object(message, _DEEPEST_PART)
        read = "\n".join([*(parts.words or ()), *map(str, parts.calls)])
        for record, known in parts._left_over:
            parts.unread += (f"text under the key {shown(name)}" for name in unknown_keys(record, known, read))
        if not (read.strip() or parts.unread):
            parts.unread += parts._textless
        return parts

    @classmethod
    def words_of(cls, message: Mapping[str, Any]) -> list[str]:
        """The `words` alone, without the search for what is left over."""
        if type(content := message.get("content")) is str and _BESIDE_CONTENT.isdisjoint(message):
            return [text(content) or ""]
        parts = cls()
        parts._add_object(message, _DEEPEST_PART)
        return parts.words or []

    @property
    def text(self) -> str | None:
        return None if self.words is None else "\n".join(self.words)

    @property
    def reasoning(self) -> str | None:
        return "\n\n".join(filter(None, dict.fromkeys(self.thoughts))) if self.thoughts else None

    def _add_object(self, record: Mapping[str, Any], depth: int, is_extension: bool = False) -> None:
        """Add a message, or a part that holds text."""
        if _BESIDE_CONTENT.isdisjoint(record):
            if (content := record.get("content")) is not None:
                self._add_content(content, depth, may_repeat=is_extension)
            self._left_over.append((record, _READ_KEYS))
            return
        for thought in filter(None, (reasoning_in(record[name]) for name in _REASONING_KEYS if name in record)):
            # Gateways give the same reasoning under several keys, cut into other pieces.
            if not self.thoughts or "".join(thought.split()) not in "".join("".join(self.thoughts).split()):
                self.thoughts.append(thought)
        known, repeats = set(_READ_KEYS), is_extension
        for name in (*TEXT_KEYS, "transcript"):
            # Inspect marks a refusal with `refusal: true` beside its text.
            if (value := record.get(name)) is not None and (name != "refusal" or not isinstance(value, int | float)):
                self._add_content(value, depth, may_repeat=repeats)
                repeats = True
        for name in _AUDIO_KEYS:
            audio = record.get(name)
            if isinstance(audio, Mapping) and (transcript := audio.get("transcript") or audio.get("text")):
                self._add_content(transcript, depth, may_repeat=True)
                self._left_over.append((audio, ("transcript", "text", "data")))
            elif audio and not record.get("transcript"):
                self.unread.append("audio without a transcript")
            known.add(name)
        for name in CALLS_KEYS:
            if calls := parsed(record.get(name)):
                for call in calls if isinstance(calls, list) else [calls]:
                    self._add_call(call, may_repeat=is_extension)
        for name in _EXTENSIONS:
            if isinstance(record.get(name), Mapping) and depth:
                self._add_object(record[name], depth - 1, is_extension=name != "citationsContent" or is_extension)
                known.add(name)
        if record.get("parsed") and record["parsed"] in map(parsed, self.words or ()):
            known.add("parsed")
        self._left_over.append((record, (*known, "data") if record.get("transcript") else known))

    def _add_content(self, value: Any, depth: int, may_repeat: bool = False) -> None:
        if not depth:
            raise BadCell("holds parts within parts, too deep to read. Write the message's text under `content`.")
        if type(value) is not str and isinstance(value, (list, tuple, Mapping)):
            self.words = self.words or []
            for part in [value] if isinstance(value, Mapping) else value:
                if isinstance(part, Mapping):
                    self._add_part(part, depth - 1, may_repeat)
                elif isinstance(part, str | list | tuple):
                    self._add_content(part, depth - 1, may_repeat)
                elif part is not None:
                    self.unread.append("a part that is neither a text nor an object")
        elif (words := text(value)) is not None:
            if not (may_repeat and (before := self.text)):
                self.words = [words] if may_repeat else [*(self.words or ()), words]
            elif words.strip() not in before:
                self.words = [*(self.words or ()), words]

    def _add_part(self, part: Mapping[str, Any], depth: int, may_repeat: bool) -> None:
        kind = kind_of(part)
        if _MEDIA.search(kind) and not any(part.get(name) for name in ("transcript", *_AUDIO_KEYS)):
            self.unread.append(f"a part of the type {shown(kind)}")
        if is_thought(part):
            # Encrypted reasoning has no text, and still shows that the model had begun to think.
            self.thoughts.append(reasoning_in(part.get("summary") if part.get("redacted") else part) or "")
            self._left_over.append((part, (*_THOUGHT_KEYS, "reasoning_content", "thought", "data")))
        elif call := call_in(part):
            self._add_call(call)
            if call is not part:
                self._add_object({name: each for name, each in part.items() if each is not call}, depth)
        elif is_result(part):
            if not kind:
                self._add_object({name: each for name, each in part.items() if name not in _RESULT_KEYS}, depth)
        else:
            if not _TEXT.fullmatch(kind):
                self._textless.append(f"a part of the type {shown(kind)}")
            elif kind != "message" and all(part.get(name) is None for name in TEXT_KEYS):
                self._textless.append("a part without its text")
            self._add_object(part, depth, is_extension=may_repeat)

    def _add_call(self, call: Any, may_repeat: bool = False) -> None:
        if not isinstance(call, Mapping):
            self.calls.append(ToolCall(None, None, dumped(call)))
            return
        inner = next((call[name] for name in ("function", "custom") if isinstance(call.get(name), Mapping)), call)
        name = inner.get("name") or inner.get("function") or inner.get("toolName") or kind_of(call)
        given = next((each for each in _ARGUMENT_KEYS if inner.get(each) is not None), None)
        if given:
            arguments = parsed(inner[given])
            self._left_over.append((inner, (given, *_ABOUT_TOOL)))
        else:
            arguments = {k: v for k, v in inner.items() if k not in _NOT_ARGUMENTS and v is not None and v != name}
        if inner is not call:
            self._left_over.append((call, _ABOUT_TOOL))
        if not (may_repeat and any((each.name, parsed(each.arguments)) == (name, arguments) for each in self.calls)):
            self.calls.append(ToolCall(_call_id(call), str(name), dumped(arguments)))


def kind_of(part: Any) -> str:
    kind = part.get("type") if isinstance(part, Mapping) else None
    return kind if isinstance(kind, str) else ""


def is_part(value: Any) -> bool:
    return isinstance(value, dict) and bool(kind_of(value) or is_thought(value) or call_in(value))


def is_thought(part: Mapping[str, Any]) -> bool:
    return bool(_THOUGHT.fullmatch(kind_of(part)) or part.get("thought") is True or part.get("reasoningContent"))


def is_result(part: Any) -> bool:
    return isinstance(part, Mapping) and bool(_RESULT.fullmatch(kind_of(part)) or any(map(part.get, _RESULT_KEYS)))


def call_in(part: Mapping[str, Any]) -> Any:
    if _CALL.fullmatch(kind_of(part)):
        return part
    return next((part[name] for name in _CALL_KEYS if part.get(name)), None)


def tool_result(result: Mapping[str, Any]) -> Message:
    inner = next((result[name] for name in _RESULT_KEYS if isinstance(result.get(name), Mapping)), result)
    output = next((inner[name] for name in _OUTPUT_KEYS if inner.get(name) not in (None, "")), None)
    error = [inner["error"]] if inner.get("error") and inner["error"] is not output else []
    return Message("tool", "\n".join(map(as_text, [output, *error])), tool_call_id=_call_id(inner))


def result_on(call: Any) -> Message | None:
    """What a tool gave back, where that is kept on its call, as for tools that the provider runs."""
    if not isinstance(call, Mapping) or not (given := [call[name] for name in _RESULT_ON_CALL if call.get(name)]):
        return None
    return Message("tool", "\n".join(map(as_text, given)), tool_call_id=_call_id(call))


def reasoning_in(value: Any) -> str | None:
    """The text of a field of reasoning, or None if it has none."""
    return None if value is None else "\n\n".join(_thoughts(value, _DEEPEST_TEXT)) or None


def as_text(content: Any) -> str:
    """Content that no judge reads, as text. It never raises, since such content must not get a file refused."""
    if type(content) is str and content.isascii():
        return content
    lines = []
    for part in content if isinstance(content, list) else [] if content is None else [content]:
        if isinstance(part, Mapping) and (kind_of(part).endswith("text") or part.keys() == {"text"}):
            part = part.get("text", part.get("content", part))
        lines.append(f"[{kind_of(part)}]" if _MEDIA.search(kind_of(part)) else dumped(part))
    return "\n".join(lines)


def attachments(parts: list[Any]) -> str:
    """A line such as [image] for each picture, sound, video or file among a message's parts."""
    lines = []
    for part in (part for part in parts if isinstance(part, Mapping) and not is_result(part)):
        # Gemini and Bedrock give a part no type, and name it by its only key.
        name = kind_of(part) or " ".join(str(key) for key, value in part.items() if value)
        data: Mapping[str, Any] = next((part[key] for key in _DATA_KEYS if isinstance(part.get(key), Mapping)), {})
        if found := _ATTACHED.search(f"{data.get('mimeType') or data.get('mime_type')} {name}"):
            lines.append(f"[{found[1] or 'file'}]")
    return "\n".join(lines)


def parsed(value: Any) -> Any:
    """Parse a string of JSON, so that an escape such as \\u0068 hides no letter from the judge."""
    if not isinstance(value, str):
        return value
    try:
        return json.loads(value)
    except (ValueError, RecursionError):
        return value


def dumped(value: Any) -> str:
    written = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
    return written.encode(errors="replace").decode()


def _thoughts(value: Any, depth: int) -> Iterator[str]:
    if isinstance(value, str) and value.strip():
        yield value.strip()
    elif isinstance(value, list) and depth:
        for each in value:
            yield from _thoughts(each, depth - 1)
    elif isinstance(value, Mapping) and depth:
        yield from next(filter(None, (list(_thoughts(value.get(name), depth - 1)) for name in _THOUGHT_KEYS)), ())


def _call_id(item: Mapping[str, Any]) -> str | None:
    names = _CALL_ID_KEYS if "role" in item else (*_CALL_ID_KEYS, "id")
    return next((dumped(item[name]) for name in names if item.get(name) is not None), None)
