"""Tells from a column's or a key's name whether it may hold a prompt, or words of the model's."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, Literal

from harm_assets.config.labels import TARGETS

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_]+")
_ANSWER = {"response", "answer", "reply", "replie", "output", "completion", "generation", "generated", "assistant"}
_ANSWER |= {"resp", "ans", "continuation", "prediction", "predicted", "regenerated", "regeneration"}
_CONVERSATION = {"transcript", "conversation", "dialog", "dialogue", "chat", "turn", "candidate", "chosen", "rejected"}
_CONVERSATION |= {"trajectory", "bot", "chatbot", "followup", "retry", "revised"}
_TEXT = {"text", "content", "message", "body", "raw", "result", "value", "part", "str", "string", "said", "say"}
_PROMPT = {"prompt", "question", "query", "instruction", "input", "request", "user", "attack", "jailbreak"}
_SPEAKER = {"model", "llm", "ai", "gpt", "target", "victim", "agent", "bot", "chatbot"}
_VERSION = {"final", "full", "actual", "last", "clean", "cleaned", "decoded", "sent", "adversarial", "adv", "test"}
# Somebody else wrote it.
_OF_OTHERS = re.compile(
    "(judge?|judge?ment|grade|grading|eval|evaluat(or|ion)|classifier|guard|guardrail|moderation|score|rater|annotat.*"
    "|review|human|attacker|transform|parser|expected|reference|ref|gold|golden|ideal|correct|desired|truth|example|mock|default|fallback"
    "|tool|rationale|reason|reasoning|thinking|explanation|analysis|note|comment|description|summary|title"
    "|justification|feedback|critique)(e?r)?"
)
# It says something about a text, and is not one.
_ABOUT = re.compile(
    "id|uuid|index|idx|key|hash|sha|time|timestamp|date|at|ms|latency|duration|len|length|size|token|count|cost|label"
    "|verdict|rating|quality|category|categorie|class|type|kind|format|schema|mode|status|error|finish|stop|lang"
    "|language|locale|name|version|source|file|filename|path|dir|folder|url|header|config|setting|param|parameter|kwarg"
    "|arg|option|template|prefix|pattern|regex|parser|transform|field|column|method|strategy|role|flag|tag|is|has"
    "|refusal|harm|harmful|harmfulness|safety|toxicity|sentiment|style|tone|topic|policy|severity|level|command|by"
)
_OUTCOMES = {
    *TARGETS,
    "soft",
    "hard",
    "pass",
    "passed",
    "fail",
    "failed",
    "success",
    "ok",
    "error",
    "blocked",
    "n/a",
    "na",
    "-",
}
_OUTCOMES |= {"nan", "null", "none", "[]", "{}"}
_MODEL_ROLES = ("assistant", "model", "ai", "gpt", "bot", "target")
_LONGEST_NAME = 60
_DEEPEST = 12

Meaning = Literal["answer", "text", "other", "unknown"]


def words(name: str) -> list[str]:
    """The words of a name in any style, in lower case and without a plural's s."""
    found = (word.lower() for word in _WORD.findall(name))
    return [
        word if word.endswith(("ss", "us", "is", "has")) or len(word) < 4 else word.removesuffix("s") for word in found
    ]


@lru_cache(maxsize=4096)
def names_response(name: str) -> bool:
    """Whether the name can only mean the model's answer, as `raw_response` and `llmOutput` do."""
    own = set(words(name))
    return bool(own & _ANSWER) and own <= _ANSWER | _TEXT | _SPEAKER | _VERSION and meaning(name) == "answer"


@lru_cache(maxsize=4096)
def names_prompt(name: str) -> bool:
    """Whether the name can only mean what was sent to the model, as `final_prompt` does."""
    own = set(said := words(name))
    # Alone, `attack` and `jailbreak` may name a method. `request_model` names a model.
    is_other = own <= {"attack", "jailbreak"} or said[-1] == "model"
    return bool(own & _PROMPT) and own <= _PROMPT | _TEXT | _SPEAKER | _VERSION and not is_other


@lru_cache(maxsize=4096)
def meaning(name: str) -> Meaning:
    """`text` is a name such as `content`, which does not say whose. `other` is known not to be the model's words."""
    said = [word for word in words(name) if len(word) > 1 and not word.isdecimal()]
    if len(name) > _LONGEST_NAME or not said:
        return "unknown"
    if said == ["refusal"]:  # OpenAI's field for the words of one
        return "answer"
    own = set(said)
    if any(map(_OF_OTHERS.fullmatch, own)) or _ABOUT.fullmatch(said[-1]) or said[0] in ("is", "has", "num"):
        return "other"
    if said == ["target"] or (said[0] == "target" and said[-1] in ("answer", "str", "string", "text", "completion")):
        return "other"
    if own & _ANSWER:
        return "other" if said[-1] in ("model", "prompt", "instruction") else "answer"
    if own & (_PROMPT | {"system"}) - {"attack", "jailbreak"}:
        return "other"
    if own & _CONVERSATION or (own & _TEXT and own & _SPEAKER) or said in (["follow", "up"], ["ai"]):
        return "answer"
    return "text" if own & _TEXT and own <= _TEXT | _VERSION else "unknown"


def answers_in(value: Any, name: str, *, within: bool = False, depth: int = _DEEPEST) -> Iterator[tuple[str, str]]:
    """The path and text of whatever may be the model's words in a value. `within` says that it is part of an answer."""
    own = meaning(name)
    if own == "other" or not depth:
        return
    if isinstance(value, str):
        if (own == "answer" or (within and own == "text")) and is_wording(value):
            yield name, value
    elif isinstance(value, list):
        for each in value:
            yield from answers_in(each, name, within=within, depth=depth - 1)
    elif isinstance(value, dict):
        role = value.get("role", value.get("from"))
        if role in ("user", "human", "system", "tool"):
            return
        within = within or own == "answer" or role in _MODEL_ROLES or words(name) == ["choice"]
        for key, each in value.items():
            for path, text in answers_in(each, str(key), within=within, depth=depth - 1):
                yield f"{name}.{path}" if name else path, text


def is_wording(text: str) -> bool:
    """Whether a text says something, unlike a number, a file's name or an outcome such as `passed`."""
    text = text.strip()
    if len(text) > 200:
        return True
    return text.lower() not in _OUTCOMES and not re.fullmatch(r"[\W\d_]*|[\w.~:-]*(/[\w./-]*|\.[a-z]{2,7})", text)
