"""Puts a span of OTLP, of a flat export, of Langfuse, of LangSmith or of MLflow in one shape."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC
from functools import lru_cache
from typing import Any, NamedTuple

from harm_assets.ingest.cells import BadCell, key
from harm_assets.ingest.chats import from_text
from harm_assets.ingest.message_parts import parsed
from harm_assets.ingest.readers.fields import items, mapping, string
from harm_assets.ingest.times import parse_time
from harm_resources.rows import Record

# The attributes that are kept.
_CONVENTION = re.compile(
    r"(gen_ai|llm|openinference|input|output|tool|error|exception|event|traceloop|langfuse|mlflow)"
)
_ONLY_IN_SPANS = re.compile(
    r"(attributes\.)?(gen_ai\.(operation|input|output|prompt|completion)|llm\.(in|out)put_messages|openinference\.).*"
)
# These keep their structure. All else is flattened to dotted names, as the SDKs send it.
_WHOLE = re.compile(
    r"gen_ai\.((in|out)put\.messages|system_instructions|tool\..*result)|(in|out)put\.value|llm\.invocation_parameters"
    r"|mlflow\.span(In|Out)puts|(langfuse\.observation|traceloop\.entity)\.(in|out)put|.*\.(arguments|content)"
)
# In a CSV file these are written as text.
_STRUCTURED = ("gen_ai", "llm", "llm.input_messages", "llm.output_messages", "llm.choices")
_SCALARS = {kind + end for kind in ("string", "bool", "int", "double", "bytes") for end in ("Value", "_value")}
_ERROR_CODES = ("2", "error", "status_code_error", "statuscode.error")
_NO_ID = re.compile("0*")
_UNIX_TIME = re.compile(r"\d{10,19}")


class Event(NamedTuple):
    name: str
    attributes: Record
    body: Any = None


@dataclass(slots=True)
class Span:
    trace: str
    id: str
    parent: str
    name: str
    # In Unix time, or 0 if unknown.
    start: float
    attributes: Record
    # Empty if the span failed and does not say why.
    error: str | None = None
    events: list[Event] = field(default_factory=list)
    has_dropped: bool = False
    # A log record has one event, and the id of the span that it belongs to.
    is_log: bool = False


def is_span(record: Mapping[str, Any]) -> bool:
    """Whether this is a span or a log record. The record may be the start of one, or a table's columns."""
    if _dialect(tuple(record)):
        return True
    return any(map(_ONLY_IN_SPANS.fullmatch, mapping(record.get("attributes"))))


def span_of(record: Record) -> Span:
    fields = {key(name): value for name, value in record.items() if value != "" and value is not None}
    dialect = _dialect(tuple(record))
    if dialect == "langsmith":
        return _langsmith(fields)
    return _langfuse(fields) if dialect == "langfuse" else _opentelemetry(record, fields)


@lru_cache(maxsize=1024)
def _dialect(names: tuple[str, ...]) -> str | None:
    keys = set(map(key, names))
    if ("runtype" in keys and keys & {"traceid", "inputs"} and "id" in keys) or "dottedorder" in keys:
        return "langsmith"
    if keys >= {"id", "traceid", "type"} and keys & {"starttime", "parentobservationid"} and "attributes" not in keys:
        return "langfuse"
    has_id = keys & {"spanid", "contextspanid"} or ("context" in keys and keys & {"parentid", "spankind"})
    has_span_fields = keys & {"attributes", "spanattributes", "starttimeunixnano", "spankind"}
    is_log = keys & {"observedtimeunixnano", "timeunixnano", "observedtimestamp"} and keys & {"body", "attributes"}
    is_spread = has_id and any(name.startswith("attributes.") for name in names)
    is_otel = (has_id and has_span_fields) or keys >= {"context", "attributes", "name"} or is_log or is_spread
    return "opentelemetry" if is_otel or any(map(_ONLY_IN_SPANS.fullmatch, names)) else None


def _opentelemetry(record: Record, fields: Record) -> Span:
    context = {key(name): value for name, value in mapping(_structure(fields.get("context"))).items()}
    given = _attributes(fields.get("attributes") or fields.get("spanattributes"))
    given |= {name.removeprefix("attributes."): value for name, value in record.items() if "." in name}
    attributes = _flattened(given)
    span = Span(
        trace=_id(_first(context | fields, "traceid", "contexttraceid")),
        id=_id(_first(context | fields, "spanid", "contextspanid")),
        parent=_id(_first(fields, "parentspanid", "parentid")),
        name=str(_first(fields, "name", "spanname", "eventname") or attributes.get("event.name") or ""),
        start=_seconds(_first(fields, "starttimeunixnano", "starttime", "timeunixnano", "timestamp")),
        attributes=attributes,
        has_dropped=_is_some(fields.get("droppedattributescount")),
    )
    if logged := _first(fields, "observedtimeunixnano", "observedtimestamp", "timeunixnano"):
        body = _value(fields.get("body")) if fields.keys() & {"observedtimeunixnano", "timeunixnano"} else None
        span.events = [Event(span.name, attributes, body or fields.get("body"))]
        span.start, span.attributes, span.is_log = _seconds(logged), {}, True
        return span
    if "spankind" in fields:
        attributes.setdefault("openinference.span.kind", fields["spankind"])
    for event in map(mapping, items(_structure(fields.get("events")))):
        span.events.append(Event(str(event.get("name")), _attributes(event.get("attributes"))))
    # Some tracers add an event for each piece of a stream, and those are no loss.
    if _is_some(fields.get("droppedeventscount")) and any(event.name.startswith("gen_ai.") for event in span.events):
        span.has_dropped = True
    status = _structure(fields.get("status"))
    status = status if isinstance(status, dict) else {"code": fields.get("status")}
    code = _first(status, "code", "status_code") or fields.get("statuscode")
    if str(code).lower() in _ERROR_CODES or attributes.get("error.type"):
        thrown = (event.attributes.get("exception.message") for event in span.events)
        message = (
            _first(status, "message", "description") or fields.get("statusmessage") or next(filter(None, thrown), "")
        )
        span.error = str(message or attributes.get("error.type") or "")
    return span


def _langfuse(fields: Record) -> Span:
    attributes = {
        "langfuse.observation.type": fields.get("type"),
        "langfuse.observation.input": fields.get("input"),
        "langfuse.observation.output": fields.get("output"),
        "langfuse.observation.model.name": _first(fields, "model", "providedmodelname"),
    }
    error = str(fields.get("statusmessage") or "") if fields.get("level") == "ERROR" else None
    return _exported(fields, "parentobservationid", attributes, error)


def _langsmith(fields: Record) -> Span:
    about = mapping(mapping(parsed(fields.get("extra"))).get("metadata"))
    outputs = parsed(fields.get("outputs"))
    # The SDK wraps whatever is not a dict, and adds its own count of tokens.
    if isinstance(outputs, dict) and outputs.keys() - {"usage_metadata"} <= {"output", "outputs"}:
        outputs = _first(outputs, "output", "outputs")
    attributes = {
        "openinference.span.kind": fields.get("runtype"),
        "input.value": parsed(fields.get("inputs")),
        "output.value": outputs,
        "llm.request.model_name": about.get("ls_model_name"),
    }
    error = string(fields.get("error")) or ("" if fields.get("status") == "error" else None)
    return _exported(fields, "parentrunid", attributes, error and error.partition("Traceback (most")[0])


def _exported(fields: Record, parent: str, attributes: Record, error: str | None) -> Span:
    trace, own, above = (_id(fields.get(name)) for name in ("traceid", "id", parent))
    kept = {name: value for name, value in attributes.items() if value is not None}
    return Span(trace, own, above, str(fields.get("name") or ""), _seconds(fields.get("starttime")), kept, error)


def _first(record: Record, *names: str) -> Any:
    return next((record[name] for name in names if record.get(name) is not None), None)


def _is_some(count: Any) -> bool:
    return bool(count) and count != "0"


def _id(value: Any) -> str:
    name = "" if value is None else str(value).removeprefix("0x")
    return "" if _NO_ID.fullmatch(name) else name


def _seconds(value: Any) -> float:
    # `parse_time` drops the fraction of a Unix time, which orders the calls of one second.
    if _UNIX_TIME.fullmatch(digits := str(value)):
        return int(digits) / 10 ** (len(digits) - 10)
    if isinstance(value, float) and value > 1e9:
        return value / 1000 ** ((len(f"{value:.0f}") - 10) // 3) if value < 1e19 else 0
    time = parse_time(value)
    return time.replace(tzinfo=UTC).timestamp() if time else 0


def _structure(value: Any) -> Any:
    """A list or an object that a table's cell holds as text, or else the value itself."""
    found = from_text(value) if isinstance(value, str) and value.startswith(("[", "{")) else None
    return value if found is None else found


def _attributes(given: Any) -> Record:
    given = _structure(given)
    if isinstance(given, list):
        return {str(mapping(each).get("key")): _value(mapping(each).get("value")) for each in given}
    if given and not isinstance(given, dict):
        raise BadCell("has attributes that are neither a list nor an object. Export it again.")
    return dict(given or {})


def _value(wrapped: Any) -> Any:
    """What one of OTLP's typed values holds."""
    if not isinstance(wrapped, dict):
        return wrapped
    given = [(kind, value) for kind, value in wrapped.items() if value is not None]
    if not given:
        return None
    kind, value = given[0]
    if len(given) == 1 and kind in _SCALARS:
        return value
    if len(given) == 1 and kind in ("arrayValue", "array_value"):
        return [_value(each) for each in items(mapping(value).get("values"))]
    if len(given) == 1 and kind in ("kvlistValue", "kvlist_value"):
        return _attributes(mapping(value).get("values"))
    raise BadCell("has an attribute whose value is not one of OTLP's types. Export it again.")


def _flattened(given: Record) -> Record:
    def leaves(name: str, value: Any) -> Iterator[tuple[str, Any]]:
        value = _structure(value) if name in _STRUCTURED else value
        is_nested = isinstance(value, dict) or (isinstance(value, list) and any(isinstance(e, dict) for e in value))
        if is_nested and not _WHOLE.fullmatch(name):
            for inner, each in value.items() if isinstance(value, dict) else enumerate(value):
                yield from leaves(f"{name}.{inner}", each)
        elif value is not None and value == value:
            yield name, value

    flat: Record = {}
    for name, value in given.items():
        if _CONVENTION.match(name):
            # MLflow writes every attribute as JSON.
            flat.update(leaves(name, parsed(value) if name.startswith("mlflow.") else value))
    return flat
