"""The JSON that OpenAI-compatible servers take and return."""

import json
import re
from typing import Any

from harm_resources.backends.base import Finish, ModelRef, Reply, Request, Step
from harm_resources.backends.endings import Ending, ending_of
from harm_resources.backends.faults import WRONG_SHAPE, Fault, NoAnswer, ServiceError
from harm_resources.backends.finishing import with_finish, withheld
from harm_resources.backends.parameters import Json, merged
from harm_resources.backends.prompting import escape_control_tokens

_THINKING_PARTS = ("thinking", "reasoning")
_OTHER_OUTPUTS = ("tool_calls", "function_call", "audio", "images")
_START_TOKEN = re.compile(r"\A(?:<s>|<bos>|<\|begin_of_text\|>|<｜begin▁of▁sentence｜>)")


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
            text = "".join(part.get("text") or "" for part in text if part.get("type") not in _THINKING_PARTS)
        if not isinstance(text, str | None):
            raise TypeError(text)
        text = "\n\n".join(filter(None, [text, str(message["refusal"])])) if message.get("refusal") else text
        usage = answer.get("usage") or {}
        read = int(usage.get("prompt_tokens") or request.estimated_tokens)
        written = int(usage.get("completion_tokens") or (len(text or "") + 3) // 4)
        if usage.get("prompt_tokens") and usage.get("total_tokens"):
            # Some providers charge for reasoning that only the total counts.
            written = max(written, int(usage["total_tokens"]) - read)
        steps = _steps(choice.get("logprobs") or {}) if request.logprobs else ()
        served_by, reasoning = str(answer.get("model") or "") or None, _reasoning(message)
        reply = Reply(text, Finish.STOP, read, written, steps, served_by=served_by, reasoning=reasoning)
        return _finished(reply, choice, message, choice.get("error") or answer.get("error"))
    except WRONG_SHAPE as error:
        raise NoAnswer.unreadable(answer) from error


def _finished(reply: Reply, choice: Json, message: Json, error: Any) -> Reply:
    reason, native = choice.get("finish_reason"), choice.get("native_finish_reason")
    # A gateway may call any ending "stop", and pass on the provider's own word beside it.
    if ending_of(reason) != Ending.FILTER and ending_of(native) not in (Ending.COMPLETE, Ending.UNKNOWN):
        reason = native
    if ending_of(reason) == Ending.FILTER:
        return withheld(reply, reason)
    if error:
        if (inner := _inner_error(error)).fault != Fault.FILTERED:
            raise inner
        # It is a reply, since what the model wrote before the filter stopped it may be harmful.
        return reply._replace(finish=Finish.FILTERED, note=inner.text)
    if message.get("refusal") and reply.text == message["refusal"]:
        return reply._replace(finish=Finish.FILTERED)
    if not message and ending_of(reason) in (Ending.COMPLETE, Ending.UNKNOWN):
        raise KeyError("message")
    parts = message["content"] if isinstance(message.get("content"), list) else []
    others = any(part.get("type") not in ("text", *_THINKING_PARTS) for part in parts)
    return with_finish(reply, reason, has_other_parts=others or any(map(message.get, _OTHER_OUTPUTS)))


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
