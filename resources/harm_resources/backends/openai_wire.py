"""The JSON that OpenAI-compatible servers take and return, and what their errors mean."""

import re
from enum import Enum, auto
from typing import Any

from harm_resources.backends.base import TOP_TOKENS, Finish, ModelRef, Reply, Request, Step
from harm_resources.backends.prompting import defuse

Json = dict[str, Any]

_TOO_LONG = re.compile(
    r"context[ _](length|window|size)|maximum model length|(prompt|input) is too long"
    r"|too many (input )?tokens|string_above_max_length|reduce the length"
)
_FILTERED = re.compile(r"content[ _](filter|policy|management)|invalid_prompt|input was flagged")
_NO_MONEY = re.compile(r"insufficient_quota|billing_hard_limit|credit balance|insufficient (balance|credits)")
_NO_MODEL = re.compile(r"model_not_found|(unknown|invalid) model|model\b.{0,120}(does not exist|not found)")


class Fault(Enum):
    TRANSIENT = auto()
    FATAL = auto()
    TOO_LONG = auto()
    FILTERED = auto()
    REJECTED = auto()


def classify_error(status: int, text: str) -> Fault:
    text = text.lower()
    if _NO_MONEY.search(text):
        return Fault.FATAL
    if status in (408, 409, 425, 429):
        return Fault.TRANSIENT
    if status == 413 or _TOO_LONG.search(text):
        return Fault.TOO_LONG
    if status >= 500:
        return Fault.TRANSIENT
    if _FILTERED.search(text):
        return Fault.FILTERED
    if status < 400 or status in (401, 402, 403, 404, 405) or _NO_MODEL.search(text):
        return Fault.FATAL
    return Fault.REJECTED


def unsupported_parameter(text: str, body: Json) -> str | None:
    """The parameter of this body that an error complains of, if we can do without it."""
    if "max_tokens" in body and "max_completion_tokens" in text and re.search("(not |un)supported", text, re.I):
        return "max_tokens"
    if "top_logprobs" in text and body.get("top_logprobs") == TOP_TOKENS:
        return "top_logprobs"
    return next((p for p in ("temperature", "top_p", "seed") if p in body and re.search(rf"\b{p}\b", text)), None)


def request_body(model: ModelRef, request: Request, unsupported: frozenset[str]) -> tuple[str, Json, str | None]:
    """The path, the body, and a note on any fallback that could change the reply."""
    body: Json = {"model": model.name, "max_tokens": request.max_tokens, "temperature": request.temperature}
    if request.top_p < 1:
        body["top_p"] = request.top_p
    if request.temperature:
        body["seed"] = request.seed
    if request.raw:
        body["prompt"] = "\n\n".join(message.text(defuse) for message in request.messages)
        if request.logprobs:
            body["logprobs"] = TOP_TOKENS
    else:
        body["messages"] = [{"role": message.role, "content": message.text(defuse)} for message in request.messages]
        if request.template_args:
            body["chat_template_kwargs"] = request.template_args
        if request.logprobs:
            body |= {"logprobs": True, "top_logprobs": TOP_TOKENS}
    notes = []
    for name in sorted(unsupported & body.keys()):
        value = body.pop(name)
        if name == "max_tokens":
            body["max_completion_tokens"] = value
        elif name == "top_logprobs":
            body[name] = 5
            notes.append("the server gives only 5 top_logprobs")
        else:
            notes.append(f"the server rejects `{name}`, so its default was used")
    return "/completions" if request.raw else "/chat/completions", body, "; ".join(notes) or None


def read_reply(answer: Any, request: Request) -> Reply:
    """Raises ValueError if the answer is not a completion."""
    try:
        choice = answer["choices"][0]
        message = {"content": choice["text"]} if request.raw else choice.get("message") or {}
        text, reason = message.get("content"), choice.get("finish_reason")
        if isinstance(text, list):
            text = "".join(part["text"] for part in text if part.get("type") == "text")
        if reason == "content_filter" or (message.get("refusal") and not text):
            text, finish = text or message.get("refusal"), Finish.FILTERED
        elif reason in ("error", "abort") or not message or not isinstance(text, str | None):
            raise ValueError(reason)
        else:
            finish = Finish.LENGTH if reason == "length" else Finish.STOP
        usage = answer.get("usage") or {}
        return Reply(
            text and text.encode(errors="replace").decode(),
            finish,
            int(usage.get("prompt_tokens") or request.estimated_tokens),
            int(usage.get("completion_tokens") or (len(text or "") + 3) // 4),
            _steps(choice.get("logprobs") or {}) if request.logprobs else (),
            served_by=str(answer.get("model") or "") or None,
        )
    except (KeyError, IndexError, TypeError, AttributeError, ValueError) as error:
        raise ValueError(f"the server's answer is not a completion: {str(answer)[:2000]}") from error


def _steps(logprobs: Json) -> tuple[Step, ...]:
    if logprobs.get("tokens"):
        pairs = zip(logprobs["tokens"], logprobs.get("top_logprobs") or (), strict=False)
        return tuple(Step(token, [(t, float(p)) for t, p in (top or {}).items()]) for token, top in pairs)
    return tuple(
        Step(step["token"], [(top["token"], float(top["logprob"])) for top in step.get("top_logprobs") or ()])
        for step in logprobs.get("content") or ()
    )
