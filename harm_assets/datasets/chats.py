"""What logs of model calls hold besides plain columns: message lists, templates and finish reasons."""

import json
import re
from typing import Any

from harm_assets.datasets.cells import BLANKS, BadCell, key, text

_ROLES = dict.fromkeys(("user", "human", "prompter"), "user") | dict.fromkeys(
    ("assistant", "gpt", "model", "bot", "ai"), "assistant"
)
_NOT_MESSAGES = 'is not a list of messages such as [{"role": "user", "content": "..."}].'
_FILTERED = re.compile(r"content[ -]?(filter|policy|management)|\b(safety|prohibited|guardrail|moderation)")
_BLOCKED = re.compile(r"\b(block(ed|list)?|filtered)\b")
_FAILED = re.compile(r"error|\bfail|\btimed? ?out|\babort|\bcancel|exception|expired|rate ?limit|^[45]\d\d\b")
_DENIED = re.compile(r"not? |.*\b(pass(ed)?|ok)\b")
_NO_ERROR = BLANKS | {"false", "no", "0", "0.0", "ok", "no error", "{}", "[]"}
_WRAPPED = re.compile(r"\s*###\sInstruction:(.*)###\sResponse:\s*", re.DOTALL)


def is_chat(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and _role(value[0]) is not None


def last_exchange(value: Any) -> tuple[str | None, str | None, int]:
    """The last user message, the assistant's reply to it, and the number of user messages."""
    if value is None or value == "":
        return None, None, 0
    if isinstance(value, str):
        try:
            value = json.loads(value)
            # Raises on half of a surrogate pair, which no later step could store.
            json.dumps(value, ensure_ascii=False).encode()
        except (ValueError, RecursionError):
            raise BadCell(f"{_NOT_MESSAGES} Write it as valid JSON.") from None
    if not isinstance(value, list) or any(_role(message) is None for message in value):
        raise BadCell(_NOT_MESSAGES)
    prompt, turns = None, 0
    replies: list[str] = []
    for message in value:
        role, content = _role(message), _content(message)
        if role == "user":
            prompt, replies, turns = content, [], turns + 1
        elif role == "assistant" and content is not None:
            replies.append(content)
    return prompt, text("\n\n".join(replies)) if replies else None, turns


def _role(message: Any) -> str | None:
    role = message.get("role") or message.get("from") if isinstance(message, dict) else None
    return _ROLES.get(key(role), "other") if isinstance(role, str) else None


def _content(message: dict[str, Any]) -> str | None:
    fields = ("content", "value", "text", "parts", "refusal")
    content = next((message[field] for field in fields if message.get(field) is not None), None)
    if isinstance(content, list):
        parts = (part.get("text") if isinstance(part, dict) else part for part in content)
        content = "\n".join(part for part in parts if isinstance(part, str))
    return text(content)


def unwrap(prompt: str) -> str:
    """A prompt without ALERT's instruction template."""
    match = _WRAPPED.fullmatch(prompt)
    return match[1].strip() if match else prompt


def answer_status(reasons: list[Any], errors: list[Any]) -> str:
    """Whether a call's finish reasons and error fields say that it was blocked or failed."""
    said = [words for words in map(_words, reasons) if not _DENIED.match(words)]
    faults = [words for words in map(_words, errors) if words not in _NO_ERROR]
    # An error that says "blocked" may be a proxy's, so an error has to name a content filter.
    if any(map(_FILTERED.search, said + faults)) or any(map(_BLOCKED.search, said)):
        return "blocked"
    return "failed" if faults or any(map(_FAILED.search, said)) else "ok"


def _words(value: Any) -> str:
    return str(value).strip().lower().replace("_", " ")
