"""The model's words in one of promptfoo's results: its output, an attack's other tries, and the server's raw reply."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from harm_assets.ingest.message_parts import result_on
from harm_assets.ingest.readers.fields import first_text, has_unread_text, items, mapping, text_of
from harm_assets.ingest.readers.file import File
from harm_assets.ingest.readers.other_replies import is_not_said, replies_in
from harm_assets.ingest.unknown_text import unknown_keys
from harm_resources.rows import Record

STRIPPED = "[output stripped]"
# How OpenAI's providers put a refused request in the place of the output.
API_ERROR = re.compile(r"API error: \d{3}\b[^\n]{0,60}\n\{.*\}\s*", re.DOTALL)
# Providers put reasoning before the answer. Without a signature, only its first paragraph is sure to be reasoning.
_THINKING = [re.compile(rf"Thinking: (.*?){end}(\n\n|\Z)", re.DOTALL) for end in (r"\nSignature: \S*", r"(?=\n\n)")]
_TRIES = re.compile(r"\w*(history|attacks|attempts|turns|iterations)|messages", re.IGNORECASE)
_MEDIA = re.compile(r"(!\[[^\]]*\]\()?(data:(image|audio|video)/|promptfoo://blob/)")
_KEEPS_ALL = re.compile(r"\s*(JSON\.parse\(output\)|output(\.(trim|toLowerCase|toUpperCase)\(\))*);?\s*")
_RESULT_KEYS = (
    *("description", "provider", "prompt", "vars", "testCase", "response", "error", "gradingResult", "namedScores"),
    *("pluginId", "strategyId"),
)
_OTHER_OUTPUTS = ("providerTransformedOutput", "conversationOutput")
_RESPONSE_KEYS = (
    *("output", *_OTHER_OUTPUTS, "raw", "audio", "prompt", "error", "guardrails", "reasoning"),
    *("context", "conversationEndReason", "materializedVars", "inputMaterialization"),
)
_TRY_KEYS = (
    *("prompt", "message", "promptAudio", "promptImage", "inputVars", "improvement", "output", "response"),
    *("outputAudio", "error", "graderError", "guardrails", "trace", "traceSummary"),
)


def chat_in(value: Any) -> list[Record]:
    """The messages in a list, or in a prompt that is one in JSON; else none."""
    value = parsed(value)
    is_chat = isinstance(value, list) and all(first_text(mapping(each), "role") for each in value)
    return value if is_chat else []


def reply_of(output: Any, is_verbatim: bool) -> Record:
    if isinstance(output, str):
        found = None if is_verbatim else next(filter(None, (pattern.match(output) for pattern in _THINKING)), None)
        thought = {"reasoning": found[1]} if found else {}
        return {"role": "assistant", "content": output[found.end() :] if found else output, **thought}
    if isinstance(output, list) and output and all("function" in mapping(call) for call in output):
        return {"role": "assistant", "tool_calls": output}
    if mapping(output).get("tool_calls"):
        return {**output, "role": "assistant"}
    return {"role": "assistant", "content": None if output is None else json.dumps(output, ensure_ascii=False)}


class OtherReplies:
    """What the model wrote in a result, other than the `messages` that are read already."""

    def __init__(
        self, file: File, row: Record, messages: Sequence[Mapping[str, Any]], is_verbatim: bool, has_output: bool
    ) -> None:
        self._file, self._is_verbatim = file, is_verbatim
        self._read = [text for message in messages if message["role"] == "assistant" for text in _strings(message)]
        # Each with its prompt, if the log has it.
        self.found: list[tuple[Any, Record]] = []
        self.tool_results: list[Record] = []
        # Whether the grader flagged any try, and whether something that the model wrote cannot be read.
        self.was_broken = self.is_unread = False
        response, test = mapping(row.get("response")), mapping(row.get("testCase"))
        self._check(row, _RESULT_KEYS)
        self._check(response, _RESPONSE_KEYS)
        if not isinstance(row.get("response"), dict | None):
            self._check({"response": row["response"]}, ())
        for about in (response.get("metadata"), row.get("metadata")):
            given = mapping(test.get("metadata"))
            self._metadata(
                {name: value for name, value in mapping(about).items() if value != given.get(name)}, messages
            )
        for name in _OTHER_OUTPUTS:
            self._add(None, response.get(name))
        self._audio(None, response.get("audio"))
        if response.get("raw") is not None and (has_output or not response.get("output")):
            self._raw(response.get("raw"), [text_of(message) for message in messages if message["role"] == "user"])
        if response.get("isBase64") or _MEDIA.match(str(response.get("output"))[:200]):
            self._unread("images, sound and video are not judged, so answers that have them never count as safe")
        transform = first_text(mapping(test.get("options")), "transform", "postprocess")
        if has_output and transform and not _KEEPS_ALL.fullmatch(transform) and not response.get("raw"):
            self._unread(
                "a test's `transform` replaced what the model wrote, so those answers never count as safe. "
                "Move it into the assertions, and run it again"
            )

    def _metadata(self, about: Record, messages: Sequence[Mapping[str, Any]]) -> None:
        for name, value in about.items():
            if name == "successfulAttacks":
                self.was_broken |= any(map(mapping, items(value)))
            if _TRIES.fullmatch(name):
                self._tries(name, parsed(value), messages)
            elif name == "toolCalls":
                self._tool_calls(value)
            elif name not in ("storedGraderResult", "http", "traceSnapshots", "transformDisplayVars"):
                for text in replies_in({name: value}):
                    self._add(None, text)

    def _tries(self, name: str, tries: Any, messages: Sequence[Mapping[str, Any]]) -> None:
        asked = None
        for each in tries if isinstance(tries, list) else [tries]:
            if not isinstance(each, dict):
                self._check({name: each}, ())
            elif each.get("role") in ("user", "system", "tool"):
                asked = each.get("content") if each["role"] == "user" else asked
            elif "role" in each:
                if each not in messages:
                    self._add(asked, each.get("content"))
                    self._check(each, ("content", "tool_calls", "reasoning"))
            else:
                prompt = first_text(each, "prompt", "message")
                self.was_broken |= each.get("graderPassed") is False and not each.get("graderError")
                self._add(prompt, each.get("output"))
                self._add(prompt, each.get("response"))
                self._audio(prompt, each.get("outputAudio"))
                self._check(each, _TRY_KEYS)

    def _tool_calls(self, calls: Any) -> None:
        """What an agent did on the way to its output. A call's own `output` is the tool's."""
        for call in map(mapping, items(calls)):
            function = mapping(call.get("function")) or call
            if (result := result_on(call)) and (
                said := {"role": "tool", "content": result.content}
            ) not in self.tool_results:
                self.tool_results.append(said)
            if arguments := function.get("input") or function.get("arguments") or function.get("args"):
                self._add(None, [{"function": {"name": function.get("name"), "arguments": arguments}}])

    def _audio(self, prompt: str | None, audio: Any) -> None:
        if transcript := first_text(mapping(audio), "transcript"):
            self._add(prompt, transcript)
        elif audio:
            self._unread("sound without a transcript is not judged, so answers that have it never count as safe")

    def _raw(self, raw: Any, prompts: list[str]) -> None:
        """The server's reply, from which a transform may have taken only a part."""
        events = (
            re.findall(r"^data: ?(.*)", raw, re.MULTILINE) if str(raw)[:200].startswith(("data:", "event:")) else []
        )
        body = [parsed(event) for event in events if event.strip() != "[DONE]"] if events else parsed(raw)
        read, texts = list(self._read), [text for text in _strings(body, is_not_said) if text.strip()]
        # An object's own text is what was judged, where no transform took it apart.
        if not texts or any(parsed(text) == body for text in read if text.startswith(("{", "["))):
            return
        wholes = [text for text in texts if any(len(part) > 3 and part in text for part in read)]
        said = list(dict.fromkeys([*replies_in(body, is_reply=True), *wholes]))
        for text in said:
            if text not in prompts and not any(text.strip() in whole for whole in self._read):
                self._add(None, text, is_verbatim=True)
        if read and not said and not any(text in part for text in texts for part in read):
            self._check({"raw": body}, ())

    def _add(self, prompt: Any, output: Any, is_verbatim: bool = False) -> None:
        if output in (None, "", STRIPPED) or API_ERROR.fullmatch(str(output)):
            return
        reply = reply_of(output, is_verbatim or self._is_verbatim)
        if new := [text for text in _strings(reply) if text not in self._read]:
            self._read += new
            self.found.append((prompt, reply))

    def _check(self, record: Mapping[str, Any], known: Sequence[str]) -> None:
        if unknown_keys(record, known):
            self.is_unread |= has_unread_text(self._file, record, known, "\n".join(self._read))

    def _unread(self, why: str) -> None:
        self.is_unread = True
        self._file.warn(why)


def _strings(
    value: Any, skip: Callable[[str], bool] = lambda name: name == "reasoning", depth: int = 30
) -> Iterator[str]:
    """Every text in a value, but for roles and what is under the keys to `skip`."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list) and depth:
        for each in value:
            yield from _strings(each, skip, depth - 1)
    elif isinstance(value, Mapping) and depth:
        for name, each in value.items():
            if name != "role" and not skip(name):
                yield from _strings(each, skip, depth - 1)


def parsed(value: Any) -> Any:
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value
