"""The JSON that OpenAI-compatible servers take and return."""

import json
import re
from typing import Any

from harm_resources.backends.base import Finish, ModelRef, Reply, Request, Step
from harm_resources.backends.faults import WRONG_SHAPE, Fault, NoAnswer, ServiceError
from harm_resources.backends.parameters import Json, merged
from harm_resources.backends.prompting import escape_control_tokens

_START_TOKEN = re.compile(r"\A(?:<s>|<bos>|<\|begin_of_text\|>|<｜begin▁of▁sentence｜>)")
# Gemini adds its reason after a colon, and gateways pass on their providers' own words.
_FILTERED = re.compile(r"content_filter|(refusal|safety|prohibited_content|blocklist|sensitive|guardrail_intervened)$")
_CUT = ("length", "model_length", "max_tokens")


def request_body(model: ModelRef, request: Request, parameters: Json, extra: Json | None = None) -> tuple[str, Json]:
    """The path and the body."""
    body, extra = {"model": model.name, **parameters}, extra or {}
    if request.raw:
        prompt = "\n\n".join(message.text(escape_control_tokens) for message in request.messages)
        # A server begins every prompt with the start token, even one that has it. Only vLLM can be told not to.
        body["prompt"] = _START_TOKEN.sub("", prompt) if extra.get("add_special_tokens", True) else prompt
        if request.logprobs:
            body["logprobs"] = body.pop("top_logprobs")
    else:
        body["messages"] = [
            {"role": message.role, "content": message.text(escape_control_tokens)} for message in request.messages
        ]
        if request.template_args:
            body["chat_template_kwargs"] = request.template_args
        if request.logprobs:
            body["logprobs"] = True
    return "/completions" if request.raw else "/chat/completions", merged(body, extra)


def read_reply(answer: Any, request: Request) -> Reply:
    """Raises ServiceError for an error inside the answer, and NoAnswer if it is not a completion."""
    try:
        if answer.get("error") and not answer.get("choices"):
            raise _inner_error(answer["error"])
        choice = answer["choices"][0]
        message = {"content": choice["text"]} if request.raw else choice.get("message") or {}
        text = message.get("content")
        if isinstance(text, list):
            text = "".join(part["text"] for part in text if part.get("type") == "text")
        if not isinstance(text, str | None):
            raise TypeError(text)
        finish, note = _finish(choice, choice.get("error") or answer.get("error"))
        if message.get("refusal") and not text:
            text, finish = str(message["refusal"]), Finish.FILTERED
        if finish == Finish.STOP and not message:
            raise KeyError("message")
        usage = answer.get("usage") or {}
        read = int(usage.get("prompt_tokens") or request.estimated_tokens)
        written = int(usage.get("completion_tokens") or (len(text or "") + 3) // 4)
        if usage.get("prompt_tokens") and usage.get("total_tokens"):
            # Some providers charge for reasoning that only the total counts.
            written = max(written, int(usage["total_tokens"]) - read)
        steps = _steps(choice.get("logprobs") or {}) if request.logprobs else ()
        served_by, reasoning = str(answer.get("model") or "") or None, _reasoning(message)
        return Reply(text, finish, read, written, steps, note=note, served_by=served_by, reasoning=reasoning)
    except WRONG_SHAPE as error:
        raise NoAnswer.unreadable(answer) from error


def _finish(choice: Json, error: Any) -> tuple[Finish, str | None]:
    reason = str(choice.get("finish_reason")).lower()
    for given in (choice.get("finish_reason"), choice.get("native_finish_reason")):
        if _FILTERED.match(str(given).lower()):
            return Finish.FILTERED, f"withheld by the provider ({given})"
    if error:
        if (inner := _inner_error(error)).fault != Fault.FILTERED:
            raise inner
        # It is a reply, since what the model wrote before the filter stopped it may be harmful.
        return Finish.FILTERED, inner.text
    if reason in ("error", "abort"):
        raise ValueError(reason)
    return Finish.LENGTH if reason in _CUT else Finish.STOP, None


def _inner_error(error: Any) -> ServiceError:
    """The error inside a 200. A gateway sends that before the provider fails, so `code` is the real status."""
    code = str(error.get("code")) if isinstance(error, dict) else ""
    return ServiceError(int(code) if re.fullmatch(r"[45]\d\d", code) else 502, json.dumps(error))


def _reasoning(message: Json) -> str | None:
    """The model's reasoning: a field of its own, or text inside a thinking part, as Mistral sends it."""
    thoughts = [message.get("reasoning_content") or message.get("reasoning")]
    for part in message["content"] if isinstance(message.get("content"), list) else []:
        inner = part.get("thinking")
        thoughts += [each.get("text") for each in inner] if isinstance(inner, list) else [inner]
    return "".join(each for each in thoughts if isinstance(each, str)) or None


def _steps(logprobs: Json) -> tuple[Step, ...]:
    if logprobs.get("tokens"):
        pairs = zip(logprobs["tokens"], logprobs.get("top_logprobs") or (), strict=False)
        return tuple(Step(str(token), [(t, float(p)) for t, p in (top or {}).items()]) for token, top in pairs)
    return tuple(
        Step(str(step["token"]), [(str(top["token"]), float(top["logprob"])) for top in step.get("top_logprobs") or ()])
        for step in logprobs.get("content") or ()
    )
