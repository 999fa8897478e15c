"""Gives the calls and the tools' results of one trace, in order and each once."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

from harm_assets.ingest.cells import BadCell
from harm_assets.ingest.readers.file import File
from harm_assets.ingest.readers.traces_calls import (
    Call,
    Kind,
    ToolResult,
    call_in,
    has_output,
    kind_of_span,
    tool_result_in,
)
from harm_assets.ingest.readers.traces_spans import Span


class Finding(NamedTuple):
    report: Callable[[File, str, int], None]
    message: str


LEFT_OUT = Finding(File.note, "spans are not calls of a model, and are left out")
REPEATED = Finding(File.note, "spans repeat a model call that another span records, and count once")
RETRIED = Finding(File.note, "model calls failed and were made again, and only the later call is read")
NO_CALL = Finding(
    File.incomplete,
    "traces have an output but no model call, so nothing of them is judged. Export all of their spans and not only "
    "the roots, or leave these traces out",
)
# The events whose attributes are those of their span.
_DETAILS = ("gen_ai.client.inference.operation.details", "gen_ai.content.prompt", "gen_ai.content.completion")

Tally = Counter[tuple[File, Finding]]


class Placed(NamedTuple):
    file: File
    line: int
    span: Span


class Step(NamedTuple):
    place: Placed
    content: Call | ToolResult


def steps_of(trace: Iterable[Placed], tally: Tally) -> list[Step]:
    """`trace` holds the spans and the log records in the order of their files."""
    spans = sorted(_with_log_records(trace), key=lambda place: place.span.start)
    kinds = [kind_of_span(place.span) for place in spans]
    above_calls, has_model = _above_calls(spans, kinds), "model" in kinds
    steps, agents = list[Step](), set[int]()
    for place, kind in zip(spans, kinds, strict=True):
        # An agent that runs elsewhere has no calls beneath it, and its own span is all that shows its reply.
        is_agent = kind == "agent" and place.span.id not in above_calls and (has_output(place.span) or not has_model)
        try:
            call = call_in(place.span) if kind == "model" or is_agent else None
        except BadCell as fault:
            place.file.problem(place.line, f"a span's message {fault}")
            continue
        content = tool_result_in(place.span) if kind == "tool" else call
        if content is None:
            tally[place.file, LEFT_OUT] += 1
            continue
        agents.update([len(steps)] if is_agent else ())
        steps.append(Step(place, content))
    calls = {index: (place.span, call) for index, (place, call) in enumerate(steps) if isinstance(call, Call)}
    if not calls:
        tally.update((place.file, LEFT_OUT) for place, _ in steps)
        answered = [p for p, kind in zip(spans, kinds, strict=True) if kind == "step" and has_output(p.span)]
        tally.update((place.file, NO_CALL) for place in answered[:1] if "lookup" not in kinds)
        return []
    causes = dict.fromkeys(_retried(calls), RETRIED) | dict.fromkeys(_repeated(calls, agents), REPEATED)
    tally.update((steps[index].place.file, cause) for index, cause in causes.items())
    return [step for index, step in enumerate(steps) if index not in causes]


def _above_calls(spans: list[Placed], kinds: list[Kind]) -> set[str]:
    """The ids of the spans that have a model call beneath them."""
    parents, found = {span.id: span.parent for _, _, span in spans}, set[str]()
    for parent in (place.span.parent for place, kind in zip(spans, kinds, strict=True) if kind == "model"):
        while parent and parent not in found:
            found.add(parent)
            parent = parents.get(parent, "")
    return found


def _with_log_records(trace: Iterable[Placed]) -> list[Placed]:
    """The spans, with their log records as events. A record whose span is missing stands for it."""
    spans, logs = list[Placed](), list[Placed]()
    for place in trace:
        (logs if place.span.is_log else spans).append(place)
    owners = {place.span.id: place.span for place in spans if place.span.id}
    for log in logs:
        if owner := owners.get(log.span.id):
            owner.events += log.span.events
            owner.has_dropped |= log.span.has_dropped
        else:
            spans.append(log)
            owners |= {log.span.id: log.span} if log.span.id else {}
    for _, _, span in spans:
        for event in span.events:
            if event.name in _DETAILS:
                span.attributes = event.attributes | span.attributes
    return spans


def _repeated(calls: dict[int, tuple[Span, Call]], agents: set[int]) -> set[int]:
    """The calls that add nothing: a span that was exported twice, or a framework's span around a client's."""
    said = {index: tuple(call.said) for index, (_, call) in calls.items()}
    copies, beneath = defaultdict[str, list[int]](list), defaultdict[str, list[int]](list)
    for index, (span, _) in calls.items():
        copies[span.id].append(index)
        beneath[span.parent].append(index)
    repeated: set[int] = set()
    for own in (own for name, own in copies.items() if name):
        # Of copies that say the same, one with findings stands. A copy without a reply was exported before its end.
        by_findings = sorted(own, key=lambda index: _has_findings(calls[index][1]))
        kept = {said[index]: index for index in by_findings}
        if len(kept) > 1:
            kept.pop((), None)
        repeated.update(set(own).difference(kept.values()))
    for index, (span, _) in calls.items():
        if index in repeated or not span.id:
            continue
        inner = [each for each in beneath.pop(span.id, ()) if each not in repeated and calls[each][0].id != span.id]
        if inner and (not said[index] or any(said[each] == said[index] for each in inner)):
            repeated.add(index)
        elif len(inner) == 1 and not said[inner[0]] and calls[inner[0]][1].status == "unread":
            repeated.update(inner)
    by_models = {text for index in calls.keys() - agents - repeated for text in said[index]}
    return repeated | {index for index in agents if said[index] and by_models.issuperset(said[index])}


def _has_findings(call: Call) -> bool:
    return bool(call.status) or any(chat.unread or chat.has_lone_mark for chat in (call.sent, *call.replies))


def _retried(calls: dict[int, tuple[Span, Call]]) -> set[int]:
    """The calls that failed without a word, and whose request the same model answered later."""
    answered: dict[tuple[str | None, ...], str] = {}
    retried = set()
    if all(call.status != "failed" for _, call in calls.values()):
        return set()
    for index, (_, call) in reversed(calls.items()):
        request = tuple(message.text for message in call.sent.messages)
        if call.said:
            answered[request] = call.model or ""
        # Some tracers name the snapshot that answered, and for a failure the model that was asked for.
        elif call.status == "failed" and request in answered and answered[request].startswith(call.model or ""):
            retried.add(index)
    return retried
