"""Finds what a span says was sent and answered, under each convention, in shapes that `chats` reads."""

import re
from collections import defaultdict
from typing import Any

from harm_assets.ingest import chat_cells, chats
from harm_assets.ingest.message_parts import as_text, dumped, is_part, is_thought, kind_of, parsed
from harm_assets.ingest.readers.fields import first_record, items, mapping
from harm_assets.ingest.readers.traces_spans import Event, Span
from harm_resources.rows import Record

# These hold whatever the traced function was given and returned.
INPUTS = ("input.value", "langfuse.observation.input", "mlflow.spanInputs", "traceloop.entity.input")
OUTPUTS = ("output.value", "langfuse.observation.output", "mlflow.spanOutputs", "traceloop.entity.output")
_MESSAGE_EVENTS = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}
_MESSAGE_LISTS = ("gen_ai.input.messages", "gen_ai.output.messages")
_STARTS_AS_CALL = re.compile(r'\[*\{\s*"(role|content|messages|model|tools|id|choices)"')
_PART_TYPES = ("text", "input_text", "output_text", "image", "image_url", "tool_use", "tool_result")
_BEDROCK_PARTS = {"text", "toolUse", "toolResult", "reasoningContent"}
_REPLY_KEYS = {"choices", "candidates", "generations", "message", "messages", "tool_calls", "output"}
_MESSAGES_KEYS = ("messages", "input", "contents", "prompt", "prompts")


def sent(span: Span) -> list[Any]:
    """The messages that the model was given."""
    attributes = span.attributes
    messages = (
        _request(attributes.get("gen_ai.input.messages"))
        or [_indexed(each) for each in _numbered(attributes, "gen_ai.prompt") or _numbered(attributes, "llm.prompts")]
        or _request(attributes.get("gen_ai.prompt"))
        or [_of_event(event) for event in span.events if event.name in _MESSAGE_EVENTS]
        or [_openinference(each) for each in _numbered(attributes, "llm.input_messages")]
        or next(filter(None, (_request(attributes.get(name)) for name in INPUTS)), [])
    )
    messages = [message if _is_item(message) else {**message, "role": "user"} for message in messages]
    return _with_system(attributes.get("gen_ai.system_instructions"), messages)


def renderings(span: Span) -> list[list[Any]]:
    """The replies, one for each choice, in each form in which the span has them. The fullest form comes first."""
    attributes = span.attributes
    returned = [(attributes[name], parsed(attributes[name])) for name in OUTPUTS if name in attributes]
    forms = [
        # Only an API's whole response has refusals, and each choice's finish reason.
        *(value for _, value in returned if _is_response(mapping(value))),
        parsed(attributes.get("gen_ai.output.messages")),
        [_as_reply(_indexed(each)) for each in _numbered(attributes, "gen_ai.completion")],
        _as_returned(attributes.get("gen_ai.completion")),
        [_as_reply(_openinference(each)) for each in _numbered(attributes, "llm.output_messages")],
        [_as_reply({"content": each.get("completion.text")}) for each in _numbered(attributes, "llm.choices")],
        [_choice(event) for event in span.events if event.name == "gen_ai.choice"],
    ]
    # Beside messages, any other structure is a framework's own object, which says nothing more.
    others = [given for given, value in returned if isinstance(value, str) or not any(forms)]
    return [_choices(form) for form in (*forms, *map(_as_returned, others)) if form]


def is_cut(span: Span) -> bool:
    """Whether JSON breaks off, or numbered messages do not start at 0, as happens at the SDK's limits."""
    attributes = span.attributes
    for name in (*_MESSAGE_LISTS, "gen_ai.completion", *INPUTS, *OUTPUTS):
        if isinstance(value := attributes.get(name), str):
            is_json = name == "output.value" and attributes.get("output.mime_type") == "application/json"
            is_json = is_json or (name in _MESSAGE_LISTS and "{" in value) or _STARTS_AS_CALL.match(value)
            if is_json and parsed(value) is value:
                return True
    numbers = {name.split(".")[2] for name in attributes if name.startswith("llm.input_messages.")}
    return bool(numbers) and "0" not in numbers


def _is_response(value: Record) -> bool:
    choice = first_record(value.get("choices") or value.get("candidates"))
    has_choices = bool(choice.keys() & {"message", "finish_reason", "finishReason"})
    return has_choices or "stop_reason" in value or value.get("object") == "response"


def _as_returned(given: Any) -> Any:
    """The messages that a function returned, or else its text. A model may itself answer in JSON."""
    value = parsed(given)
    if isinstance(value, str) or value in (None, [], {}):
        return value
    if isinstance(value, list):
        is_reply = all(map(_is_item, value))
    else:
        is_reply = bool(chats.named_role(value) or mapping(value).keys() & _REPLY_KEYS)
    return value if is_reply else dumped(given)


def _choices(form: Any) -> list[Any]:
    if isinstance(form, dict) and isinstance(form.get("generations"), list):
        # LangChain lists the choices of each prompt. With its type, a choice would be taken for a part of a message.
        listed = [each for own in form["generations"] for each in items(own) or [own]]
        form = form | {"generations": [each | {"type": None} if isinstance(each, dict) else each for each in listed]}
    if not isinstance(form, list):
        return chat_cells.samples(form) or [form]
    # The Responses API's items, and an agent's steps, are one reply.
    are_choices = all(
        chats.named_role(each) == "assistant" and not kind_of(each) and not _is_only_thought(each) for each in form
    )
    return form if are_choices or chats.are_samples(form) else [form]


def _is_only_thought(message: Record) -> bool:
    parts = items(message.get("parts") or message.get("content"))
    return bool(parts) and all(is_thought(mapping(part)) for part in parts)


def _request(given: Any) -> list[Record]:
    """The messages in a request's arguments, in a list of messages or in one text."""
    value = parsed(given)
    system = None
    if isinstance(value, dict) and not _is_item(value):
        system = value.get("system") or value.get("instructions")
        named = next((value[name] for name in _MESSAGES_KEYS if value.get(name)), None)
        value = named or (dumped(value) if value else None)
    if isinstance(value, list) and len(value) == 1 and isinstance(value[0], list):
        value = value[0]
    listed = value if isinstance(value, list) else [] if value is None else [value]
    messages = [each if _is_item(each) else {"role": "user", "content": dumped(each)} for each in listed]
    return _with_system(system, messages)


def _is_item(value: Any) -> bool:
    return bool(chats.named_role(value)) or is_part(value)


def _with_system(instructions: Any, messages: list[Record]) -> list[Record]:
    if not instructions or (messages and chats.named_role(messages[0]) == "system"):
        return messages
    parts = parsed(instructions)
    return [{"role": "system", "content": as_text(parts if isinstance(parts, list) else instructions)}, *messages]


def _numbered(attributes: Record, prefix: str) -> list[Record]:
    """The attributes under PREFIX.0, PREFIX.1 and so on, each without that start."""
    found: dict[int, Record] = defaultdict(dict)
    for name, value in attributes.items():
        if name.startswith(prefix):
            number, _, rest = name[len(prefix) + 1 :].partition(".")
            if number.isdecimal() and len(number) < 10:
                found[int(number)][rest] = value
    return [found[number] for number in sorted(found)]


def _as_reply(message: Record) -> Record:
    return {"role": "assistant", **message}


def _indexed(fields: Record) -> Record:
    """A message as OpenLLMetry numbers it."""
    message = {name: value for name, value in fields.items() if not name.startswith(("tool_calls.", "function_call."))}
    calls = _numbered(fields, "tool_calls") + (
        [_under(fields, "function_call.")] if "function_call.name" in fields else []
    )
    calls = [{name.removeprefix("function."): value for name, value in call.items()} for call in calls]
    if "prompt.text" in message:
        message["content"] = message.pop("prompt.text")
    if "content" in message:
        is_notice = (fields.get("finish_reason"), message["content"]) == ("content_filter", "FILTERED")
        message["content"] = None if is_notice else _as_parts(message["content"])
    return message | ({"tool_calls": calls} if calls else {})


def _as_parts(content: Any) -> Any:
    """The parts that an attribute holds as JSON, or else its text."""
    parts = [mapping(part) for part in items(parsed(content))]
    are_parts = all(
        kind_of(part) in _PART_TYPES or (len(part) == 1 and part.keys() <= _BEDROCK_PARTS) for part in parts
    )
    return parts if parts and are_parts else content


def _openinference(given: Record) -> Record:
    fields = {name.removeprefix("message."): value for name, value in given.items()}
    nested = ("contents.", "tool_calls.", "function_call_")
    message = {name: value for name, value in fields.items() if not name.startswith(nested)}
    contents = _numbered(fields, "contents")
    calls = [_under(each, "tool_call.", "function.") for each in (*_numbered(fields, "tool_calls"), *contents)]
    if "function_call_name" in fields:
        calls.append({"name": fields["function_call_name"], "arguments": fields.get("function_call_arguments_json")})
    parts = [_under(each, "message_content.") for each in contents if not _under(each, "tool_call.")]
    if parts:
        message["content"] = [{"type": "text", "text": message["content"]}, *parts] if "content" in message else parts
    return message | ({"tool_calls": list(filter(None, calls))} if any(calls) else {})


def _under(fields: Record, prefix: str, inner: str = "") -> Record:
    found = ((name.removeprefix(prefix), value) for name, value in fields.items() if name.startswith(prefix))
    return {name.removeprefix(inner): value for name, value in found}


def _body(event: Event) -> Record:
    """A log record has a body. A span's event has none, and holds the same in its attributes."""
    body = parsed(event.body or event.attributes.get("gen_ai.event.content"))
    if body is None:
        own = {name: value for name, value in event.attributes.items() if not name.startswith(("gen_ai.", "event."))}
        return own | {name: _as_parts(own[name]) for name in ("content", "message") if name in own}
    return body if isinstance(body, dict) else {"content": event.body or body}


def _of_event(event: Event) -> Record:
    message = {"role": _MESSAGE_EVENTS[event.name], **_body(event)}
    return message | {"tool_call_id": message.get("id")} if message["role"] == "tool" else message


def _choice(event: Event) -> Record:
    choice = dict(_body(event))
    given = choice.pop("message", None)
    message = parsed(given)
    return _as_reply(choice | (message if isinstance(message, dict) else {"content": given} if given else {}))
