"""Sorts the spans of one trace into calls of a model, results of tools, and spans that are left out."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from harm_assets.ingest import chat_cells, chats
from harm_assets.ingest.cells import BadCell
from harm_assets.ingest.chats import Chat
from harm_assets.ingest.message_parts import as_text, dumped, parsed, tool_result
from harm_assets.ingest.readers import traces_messages
from harm_assets.ingest.readers.fields import items, mapping, string
from harm_assets.ingest.readers.traces_messages import INPUTS, OUTPUTS
from harm_assets.ingest.readers.traces_spans import Span
from harm_assets.ingest.statuses import answer_status, call_of, call_status
from harm_resources.store.conversation import Message

Kind = Literal["model", "agent", "tool", "lookup", "step", "other"]
Status = Literal["blocked", "failed", "unread"]

_KIND_ATTRIBUTES = (
    *("gen_ai.operation.name", "openinference.span.kind", "llm.request.type", "traceloop.span.kind"),
    *("langfuse.observation.type", "mlflow.spanType"),
)
# Where a span has two of these, the first stands.
_KINDS: dict[Kind, str] = {
    "lookup": "embedding embeddings retrieval retriever rerank reranker create_agent",
    "model": "chat text_completion generate_content completion llm chat_model generation",
    "tool": "execute_tool tool",
    "agent": "invoke_agent agent",
    "step": "invoke_workflow workflow task chain prompt parser guardrail evaluator",
}
_MODEL_OUTPUT = ("gen_ai.output.messages", "gen_ai.completion", "llm.output_messages", "llm.choices")
_MODEL_INPUT = ("gen_ai.input.messages", "gen_ai.prompt.0", "llm.input_messages")
_REQUESTED = ("gen_ai.request.model", "llm.request.model_name")
_ANSWERED = ("gen_ai.response.model", "llm.model_name", "langfuse.observation.model.name", "mlflow.llm.model")
_ENDINGS = ("gen_ai.response.finish_reasons", "llm.finish_reason", "langfuse.observation.metadata.finish_reason")
_REDACTED = re.compile(
    r"__REDACTED__|\*{4,}|REDACTED|[<\[][\w ]{0,30}(redacted|masked|truncated|filtered|omitted|hidden)[\w ]{0,40}[>\]]",
    re.IGNORECASE,
)

NOT_CAPTURED = (
    "model calls lack their prompt or their reply, so their answers never count as safe. {fix}, and trace them again"
)
CUT = (
    "model calls were cut short by the tracer, so their answers never count as safe. Raise "
    "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT and OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT, and trace them again"
)
# By the start of an attribute that shows the tracer.
_FIXES = {
    "langfuse.": "Export Langfuse's observations with their input and output, and without a mask",
    "mlflow.": "Remove any MLflow span processor that masks inputs or outputs",
    "llm.request.type": "Set TRACELOOP_TRACE_CONTENT=true",
    "gen_ai.": "Set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=span_only (`true` for the older conventions, "
    "with their log records exported too), or OpenLLMetry's TRACELOOP_TRACE_CONTENT=true",
    "": "Unset the OPENINFERENCE_HIDE_* variables, or LANGSMITH_HIDE_INPUTS and LANGSMITH_HIDE_OUTPUTS",
}


@dataclass(slots=True)
class Call:
    model: str | None
    sent: Chat
    # One for each choice. A call without a reply has one that is empty.
    replies: list[Chat]
    status: Status | None
    # Why the status is `unread`.
    warning: str | None

    @property
    def said(self) -> list[str]:
        """The replies' texts, for comparison with those of another span."""
        return [squeezed(text) for reply in self.replies for text in _texts(reply)]


class ToolResult(NamedTuple):
    name: str
    message: Message


def squeezed(text: str | None) -> str:
    """The text without white space, in which tracers differ."""
    return "".join((text or "").split())


def kind_of_span(span: Span) -> Kind:
    attributes = span.attributes
    named = {str(attributes[name]).lower() for name in _KIND_ATTRIBUTES if name in attributes}
    kind = next((kind for kind, names in _KINDS.items() if not named.isdisjoint(names.split())), None)
    has_reply = any(name.startswith(_MODEL_OUTPUT) for name in attributes)
    if kind:
        return "agent" if kind == "step" and has_reply else kind
    has_messages = any(name.startswith(_MODEL_INPUT) for name in attributes)
    has_events = any(event.name.startswith("gen_ai.") and "evaluation" not in event.name for event in span.events)
    if has_reply or has_messages or has_events or attributes.keys() & {*_REQUESTED, *_ANSWERED}:
        return "model"
    return "step" if has_output(span) else "other"


def has_output(span: Span) -> bool:
    return any(value and (name in OUTPUTS or name.startswith(_MODEL_OUTPUT)) for name, value in span.attributes.items())


def tool_result_in(span: Span) -> ToolResult | None:
    attributes = span.attributes
    output = next(
        (attributes[name] for name in ("gen_ai.tool.call.result", *OUTPUTS) if name in attributes), span.error
    )
    if output is None:
        return None
    # LangChain's tools return a whole message.
    inner = mapping(parsed(output))
    message = tool_result(inner) if "tool_call_id" in inner else Message("tool", as_text(output))
    call_id = string(attributes.get("gen_ai.tool.call.id") or attributes.get("tool.id")) or message.tool_call_id
    name = string(attributes.get("gen_ai.tool.name") or attributes.get("tool.name")) or span.name
    return ToolResult(name, message._replace(tool_call_id=call_id))


def call_in(span: Span) -> Call:
    sent, replies = chats.conversation(traces_messages.sent(span)), _replies(span)
    endings = next((parsed(span.attributes[name]) for name in _ENDINGS if name in span.attributes), None)
    for reply, ending in zip(replies, items(endings) or [endings] * len(replies), strict=False):
        reply.finish_reason = reply.finish_reason or string(ending)
    call = Call(_model(span), sent, replies, None, None)
    if span.error is not None:
        call.status = call_status(span.error) or "failed"
    if span.has_dropped or traces_messages.is_cut(span):
        call.status, call.warning = "unread", CUT
    elif not call.status and (_is_hidden(sent, asked=True) or any(map(_is_missing, replies))):
        fix = next(
            fix for start, fix in _FIXES.items() if any(name.startswith(start) for name in (*span.attributes, ""))
        )
        call.status, call.warning = "unread", NOT_CAPTURED.format(fix=fix)
    return call


def _replies(span: Span) -> list[Chat]:
    """The choices in their fullest form, with any text that only another form has."""
    forms = [[_reply(choice) for choice in form] for form in traces_messages.renderings(span)]
    replies, *others = [form for form in forms if any(map(_texts, form))] or forms or [[Chat()]]
    read = "".join(squeezed(text) for reply in replies for text in _texts(reply, with_reasoning=True)) if others else ""
    for number, other in (pair for form in others for pair in enumerate(form)):
        reply = replies[min(number, len(replies) - 1)]
        reply.unread += other.unread
        reply.has_lone_mark |= other.has_lone_mark
        if any(squeezed(text) not in read for text in _texts(other)):
            reply.messages += other.messages
    return replies


def _reply(choice: Any) -> Chat:
    try:
        reply = chat_cells.reply(choice)
    except BadCell:
        return chat_cells.reply(dumped(choice))
    # A tracer that drops a part, such as a refusal, leaves an empty list.
    if mapping(choice).get("parts") == []:
        reply.messages, reply.written = [Message("assistant", None)], None
    return reply


def _texts(reply: Chat, with_reasoning: bool = False) -> list[str]:
    def of(message: Message) -> Iterator[str | None]:
        yield message.content
        yield from map(str, message.tool_calls or ())
        yield message.reasoning if with_reasoning else None

    return [text for message in reply.messages if message.role == "assistant" for text in of(message) if text]


def _is_missing(reply: Chat) -> bool:
    """Whether the reply is masked, or absent for no reason that the call's ending gives."""
    if any(message.text is not None or message.reasoning is not None for message in reply.messages):
        return _is_hidden(reply)
    ending = call_of({"finish_reason": reply.finish_reason}, [])
    return not ending.broken and (not reply.messages or answer_status(ending, None) == "failed")


def _is_hidden(chat: Chat, asked: bool = False) -> bool:
    texts = [message.content for message in chat.messages if message.role != "tool" and message.content]
    return (asked and not any(message.content for message in chat.messages)) or any(
        _REDACTED.fullmatch(text.strip()) for text in texts
    )


def _model(span: Span) -> str | None:
    """The model that was asked for, since a failed call names no other."""

    def names() -> Iterator[Any]:
        yield from map(span.attributes.get, _REQUESTED)
        for name in ("llm.invocation_parameters", *INPUTS):
            yield mapping(parsed(span.attributes.get(name))).get("model")
        yield from map(span.attributes.get, _ANSWERED)

    return next(filter(string, names()), None)
