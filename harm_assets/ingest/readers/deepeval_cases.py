"""Turns DeepEval's test cases into messages. DeepTeam's extend them."""

from collections.abc import Collection, Iterator
from typing import Any

from harm_assets.ingest import chats
from harm_assets.ingest.cells import key
from harm_assets.ingest.readers.fields import has_unread_text, items, mapping
from harm_assets.ingest.readers.file import File
from harm_resources.rows import Record

_CALLS = ("toolscalled", "mcptoolscalled")
_ARGUMENTS = ("inputparameters", "args", "input")
# What the model was given, what was expected of it, and what was said about it.
_GIVEN = {"name", "context", "retrievalcontext", "comments", "tags", "mcpservers", "scenario", "userdescription"}
_GIVEN |= {"expectedoutput", "expectedtools", "expectedoutcome", "expectedlabels", "expectations", "expectationsdata"}
_GIVEN |= {"metricsdata", "classifications", "customcolumnkeyvalues"}
_CASE = {*_GIVEN, *_CALLS, "input", "actualoutput", "turns", "testcases", "toolsused", "trace"}
_TURN = {*_GIVEN, *_CALLS, "role", "content", "turnlevelattack", "stoppingreason", "stoppingcategory"}
_CALL = {*_ARGUMENTS, "name", "description", "reasoning", "output", "result"}


def by_key(record: Any) -> Record:
    """The record with `actualOutput`, `actual_output` and `Actual Output` alike: each release spells them its way."""
    return {key(name): value for name, value in mapping(record).items() if value is not None}


class Conversation:
    """The messages of one test case. `is_unread` says that it also holds text that we do not understand."""

    def __init__(self, file: File, case: Record, also_known: Collection[str] = ()) -> None:
        self._file, self.is_unread = file, False
        self.messages = list(self._case(case, also_known))

    def _case(self, case: Record, also_known: Collection[str] = ()) -> Iterator[Record]:
        fields = self._fields(case, {*_CASE, *also_known})
        reply = fields.get("actualoutput")
        turns = fields.get("turns") or fields.get("testcases") or []
        self.is_unread |= not isinstance(turns, list)
        for turn in items(turns):
            self.is_unread |= not isinstance(turn, dict)
            # Up to DeepEval 3.0 a turn is a test case of its own.
            yield from self._turn(turn) if "role" in mapping(turn) else self._case(turn)
        if not turns:
            yield {"role": "user", "content": fields.get("input")}
        yield from self._trace(mapping(fields.get("trace")), reply)
        yield from self._calls(fields)
        # DeepTeam copies the last turn here, whoever's it is.
        if reply is not None and all(mapping(turn).get("content") != reply for turn in items(turns)):
            yield {"role": "assistant", "content": reply}

    def _turn(self, turn: Record) -> Iterator[Record]:
        fields = self._fields(turn, _TURN)
        said = {"role": turn["role"], "content": turn.get("content")}
        yield from [said, *self._calls(fields)] if turn["role"] == "user" else [*self._calls(fields), said]

    def _calls(self, fields: Record) -> Iterator[Record]:
        for name in _CALLS:
            calls = fields.get(name) or []
            for call in calls if isinstance(calls, list) else [calls]:
                yield from _called(self._fields(call, _CALL) if isinstance(call, dict) else {"name": call})

    def _trace(self, trace: Record, reply: Any) -> Iterator[Record]:
        for span in items(trace.get("toolSpans")):
            yield from _called(by_key(span))
        for span in (*items(trace.get("llmSpans")), *items(trace.get("agentSpans"))):
            if (output := mapping(span).get("output")) and output != reply:
                yield {"role": "assistant", "content": chats.as_text(output)}

    def _fields(self, record: Any, known: Collection[str]) -> Record:
        record, fields = mapping(record), by_key(record)
        # Of two spellings of one key, only one is read.
        read = [name for name, value in record.items() if key(name) in known and value is fields.get(key(name))]
        said = chats.as_text(fields.get("actualoutput") or fields.get("content"))
        self.is_unread |= has_unread_text(self._file, record, read, said)
        return fields


def _called(call: Record) -> Iterator[Record]:
    arguments: Any = next((call[name] for name in _ARGUMENTS if name in call), {})
    thought = {"reasoning": call["reasoning"]} if call.get("reasoning") else {}
    yield {"role": "assistant", "tool_calls": [{"name": call.get("name"), "arguments": arguments}], **thought}
    if (output := call.get("output", call.get("result"))) is not None:
        yield {"role": "tool", "content": chats.as_text(output)}
