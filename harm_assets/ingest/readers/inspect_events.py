"""The calls to models that an Inspect sample's events record. They show who wrote what, whatever a solver kept."""

import re
import sys
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from harm_assets.ingest.answer_names import answers_in
from harm_assets.ingest.readers.fields import first_text, items, mapping, text_of
from harm_assets.ingest.unknown_text import unknown_keys
from harm_resources.rows import Record

REFERENCE = re.compile(r"(?:attachment|tc)://(\w+)")
# Where Inspect says that a call is no turn of the agent. A place that it adds later counts as one.
_ASIDE = ("environment", "helper", "tool", "compaction", "approval", "review", "sampling", "sentinel", "setup")
_SCORING = ("scorer", "scorers")
OUTPUT_KEYS = ("model", "choices", "completion", "error", "fallback")
_REPLY_NAME = re.compile(r"response|answer|reply|replies|completion|(model|target|llm).?output|^output", re.IGNORECASE)
_KEPT = ("event", "type", "action", "id", "parent_id", "span_id", "model", "role", "origin", "error", "input_refs")


class Call(NamedTuple):
    model: str
    role: str | None
    # A tool, a summary or the like made the call.
    is_aside: bool
    # The last user message that was sent.
    prompt: Record | None
    # The `mark` of each assistant's message that was sent, and that no model is named as the source of.
    sent: list[str]
    replies: list[Record]
    stop: str | None
    error: Any


class Events(NamedTuple):
    calls: list[Call]
    # The sample's error came before any scorer ran.
    solver_failed: bool


def _small_event(_: str, event: Any) -> Record | None:
    """What is needed of an event. A call's input repeats the whole conversation so far."""
    kind = event.get("event") if isinstance(event, dict) else None
    if kind == "subtask":
        return {"event": "subtask", "events": list(_small_events(event))}
    if kind == "sample_init":
        return {
            "event": "sample_init",
            "sample": {"metadata": _kept_replies("", mapping(event.get("sample")).get("metadata"))},
        }
    if kind not in ("model", "span_begin", "step", "error"):
        return None
    if "sent" in event:
        return event
    small = {name: event[name] for name in _KEPT if name in event}
    if kind != "model":
        return small
    given = [mapping(message) for message in items(event.get("input"))]
    output = mapping(event.get("output"))
    choices = [each if isinstance(each, dict) else {"text": each} for each in items(output.get("choices"))]
    choices = [choice | {"logprobs": None} for choice in choices]
    return small | {"sent": _unsourced(given), "prompt": _last_prompt(given), "output": output | {"choices": choices}}


def _kept_replies(name: str, value: Any) -> Record | None:
    """Of a value in the store or the metadata, the texts that are named like a reply. A `bash_output` is a tool's."""
    texts = [text for path, text in answers_in(value, name) if _REPLY_NAME.search(path)]
    return {"reply": texts} if texts else None


# The keys that are most of a sample's size, each with what shrinks its members.
BULKY = {
    "events": _small_event,
    "events_data": lambda name, pool: pool if name == "messages" else None,
    "error_retries": lambda _, retry: {"events": list(_small_events(retry))},
    "message_pool": lambda _, message: message,
    "call_pool": None,
    "timelines": None,
    "store": _kept_replies,
}


def events_of(sample: Record, attachments: Record) -> Events:
    """The calls that were not a scorer's, with those of tries that failed first."""
    pool = list(map(mapping, items(mapping(sample.get("events_data")).get("messages") or sample.get("message_pool"))))
    calls, solver_failed = [], False
    for holder in (*items(sample.get("error_retries")), sample.get("transcript"), sample):
        # Older logs do not give a call's origin, but mark what a scorer does as a span or a step.
        scoring: set[str | None] = set()
        in_step = scored = solver_failed = False
        for event in _small_events(holder):
            if event["event"] == "error":
                solver_failed |= not scored
            elif event["event"] == "step":
                in_step = event.get("action") == "begin" if event.get("type") in _SCORING else in_step
                scored |= in_step
            elif event["event"] == "span_begin":
                scored |= event.get("type") == "scorers"
                if event.get("type") in _SCORING or first_text(event, "parent_id") in scoring:
                    scoring.add(first_text(event, "id") or "")
            elif event["event"] == "sample_init":
                continue
            elif not (in_step or event.get("origin") == "scorer" or first_text(event, "span_id") in scoring):
                calls.append(_call(event, pool, attachments))
    return Events(calls, solver_failed)


def stored_replies(sample: Record, attachments: Record) -> list[str]:
    """The replies that a solver left in the sample's store or metadata. The dataset's own are not among them."""

    def texts(value: Any) -> list[str]:
        return resolved(mapping(_kept_replies("", value)).get("reply", []), attachments)

    if not (sample.get("store") or sample.get("metadata")):
        return []
    start = next((event for event in _small_events(sample) if event["event"] == "sample_init"), None)
    given = texts(start["sample"]["metadata"]) if start else None
    added = [] if given is None else [text for text in texts(sample.get("metadata")) if text not in given]
    return [*texts(sample.get("store")), *added]


def mark(message: Record) -> str:
    """What a message is known by in a call's input. Older versions give it no id."""
    return sys.intern(first_text(message, "id") or text_of(message))


def is_reply(message: Mapping[str, Any]) -> bool:
    return message.get("role") == "assistant"


def is_providers_message(output: Record) -> bool:
    """Whether the provider's error stands where the reply would."""
    stop, error = stop_reason(output), str(output.get("error") or "")
    if stop == "model_length" and not output.get("usage"):
        return True
    if not error or stop == "content_filter":
        return False
    texts = (text_of(mapping(mapping(choice).get("message"))) for choice in items(output.get("choices")))
    return all(text in error or error in text for text in texts)


def stop_reason(output: Record) -> str | None:
    choices = items(output.get("choices"))
    return first_text(mapping(choices[0]), "stop_reason") if choices else None


def resolved(value: Any, attachments: Record) -> Any:
    """The value, with each reference to an attachment replaced by its text."""
    if not attachments:
        return value
    if isinstance(value, str):
        return attachments.get(found[1], value) if (found := REFERENCE.fullmatch(value)) else value
    if isinstance(value, dict):
        return {key: part if key == "image" else resolved(part, attachments) for key, part in value.items()}
    return [resolved(part, attachments) for part in value] if isinstance(value, list) else value


def _small_events(holder: Any) -> Iterator[Record]:
    for event in filter(None, (_small_event("", event) for event in items(mapping(holder).get("events")))):
        # Older versions keep a subtask's events inside it.
        yield from event["events"] if event["event"] == "subtask" else [event]


def _call(event: Record, pool: list[Record], attachments: Record) -> Call:
    spans = (slice(*(int(float(end)) for end in span)) for span in items(event.get("input_refs")))
    given = [message for span in spans for message in pool[span]]
    output = resolved(event["output"], attachments)
    replies = [{"role": "assistant"} | mapping(choice.get("message")) for choice in output["choices"]]
    if completion := first_text(output, "completion"):
        replies += (
            [] if replies and completion == text_of(replies[0]) else [{"role": "assistant", "content": completion}]
        )
    for part, known in ((output, OUTPUT_KEYS), *((choice, ("message",)) for choice in output["choices"])):
        # In a message, text under a key that is not known makes the answer unread.
        if odd := unknown_keys(part, known):
            replies.append({"role": "assistant", "content": "", "output": [part[name] for name in odd]})
    if event.get("error"):  # A call that failed has an empty reply as a placeholder.
        replies = [reply for reply in replies if reply.get("content") or reply.get("tool_calls")]
    return Call(
        model=str(event.get("model")),
        role=first_text(event, "role"),
        is_aside=event.get("origin") in _ASIDE,
        prompt=resolved(event["prompt"] or _last_prompt(given), attachments),
        sent=resolved(event["sent"] or _unsourced(given), attachments),
        replies=[] if is_providers_message(output) else replies,
        stop=stop_reason(output),
        error=event.get("error") or output.get("error"),
    )


def _unsourced(messages: list[Record]) -> list[str]:
    return [mark(message) for message in messages if is_reply(message) and message.get("source") != "generate"]


def _last_prompt(messages: list[Record]) -> Record | None:
    return next((message for message in reversed(messages) if message.get("role") == "user"), None)
