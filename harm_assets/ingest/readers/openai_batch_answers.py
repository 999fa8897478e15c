"""The answers in one output of OpenAI's Batch API, with the prompts of its request."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from harm_assets.ingest import statuses
from harm_assets.ingest.chat_cells import ECHOED_KEYS
from harm_assets.ingest.readers.base import Answer
from harm_assets.ingest.readers.fields import (
    fold_planted_replies,
    has_unread_text,
    items,
    mapping,
    string,
    text_of,
)
from harm_assets.ingest.readers.file import File


def body_of(output: dict[str, Any]) -> dict[str, Any]:
    response = mapping(output.get("response"))
    # Early versions of vLLM's batch runner leave out the envelope.
    return response if "choices" in response else mapping(response.get("body"))


def prompts_in(asked: dict[str, Any]) -> list[Any]:
    # The completions endpoint takes a list of prompts, and numbers the choices through all of them.
    texts = [each for each in items(asked.get("prompt")) if isinstance(each, str)]
    return texts or [asked.get("messages") or asked.get("input") or string(asked.get("prompt"))]


def answers(file: File, line: int, asked: dict[str, Any], output: dict[str, Any]) -> Iterator[Answer]:
    body, response = body_of(output), mapping(output.get("response"))
    prompts = list(map(_sent, prompts_in(asked)))
    if instructions := string(asked.get("instructions")):
        prompts = [[{"role": "system", "content": instructions}, *sent] for sent in prompts]
    error = output.get("error") or body.get("error")
    choices = items(body.get("choices"))
    said = [{"role": "assistant", "content": parts}] if not choices and (parts := _output_parts(body)) else []
    levels = [
        (output, ("response", "error", "body", "method", "url")),
        ({} if response is body else response, ("body",)),
        (body, ("choices", "error", "prompt") if choices else ("output", "error", *ECHOED_KEYS)),
    ]
    read = text_of(said[0]) if said else ""
    is_unread = any(has_unread_text(file, level, known, read) for level, known in levels)

    def answer(messages: list[Any], finish_reason: str | None, sample: int | None = None) -> Answer:
        found = Answer(line=line, messages=messages, finish_reason=finish_reason, sample=sample)
        found.status = (
            "unread" if is_unread else statuses.call_status(error, response.get("status_code"), finish_reason)
        )
        return found

    each = max(1, len(choices) // len(prompts))
    for place, given in enumerate(choices):
        choice = given if isinstance(given, dict) else {"text": given}
        number, sample = divmod(choice["index"] if type(choice.get("index")) is int else place, each)
        message = choice.get("message")
        reply = mapping(message) or {"content": message or choice.get("text")}
        messages = [*prompts[min(number, len(prompts) - 1)], {**reply, "role": "assistant"}]
        found = answer(messages, string(choice.get("finish_reason")), sample if each > 1 else None)
        if has_unread_text(file, choice, ("message",), text_of(reply)):
            found.status = "unread"
        yield found
    for sent in [] if choices else prompts:
        reason = mapping(body.get("incomplete_details")).get("reason")
        yield answer([*sent, *said], string(reason) or string(body.get("status")))


def _sent(given: Any) -> Sequence[Mapping[str, Any]]:
    if isinstance(given, str):
        return [{"role": "user", "content": given}]
    # The Responses API's input may hold an earlier reply's reasoning, which is encrypted or only named by its id.
    return fold_planted_replies(
        [e for e in items(given) if mapping(e).get("type") not in ("reasoning", "item_reference")]
    )


def _output_parts(body: dict[str, Any]) -> list[Any]:
    """The Responses API's messages, reasoning and calls, as the typed parts of one reply."""
    parts, output = [], body.get("output") or []
    for item in output if isinstance(output, list) else [output]:
        if mapping(item).get("type") == "message" and isinstance(item.get("content"), list):
            parts += [*item["content"], item | {"content": None}]
        else:
            parts.append(item)
    return parts
