"""Turns a reader's answers into rows, with the same ids, tags and statuses that a table's rows get."""

import math
from collections.abc import Iterator
from functools import lru_cache, reduce
from operator import attrgetter
from typing import Any

from harm_assets.ingest import cells, chat_cells, chats, statuses, times
from harm_assets.ingest.cells import BadCell
from harm_assets.ingest.columns import ColumnMap
from harm_assets.ingest.exchanges import Exchange
from harm_assets.ingest.file_times import FileTimes
from harm_assets.ingest.formats import Source
from harm_assets.ingest.formats.json_records import without_surrogates
from harm_assets.ingest.ids import behavior_id, content_id, whole_prompt
from harm_assets.ingest.read_state import ReadState, cached_by_values, read_tags
from harm_assets.ingest.readers import Answer, File, Reader, Verdict
from harm_assets.ingest.readers.base import ParsedAnswer
from harm_assets.ingest.readers.fields import with_options
from harm_resources.errors import HarmError, InputError
from harm_resources.rows import Score, Status
from harm_resources.store.conversation import Message, ToolCall
from harm_resources.store.row import TAGS, Row

_TAGS = [tag for tag in TAGS if tag in Answer.__slots__]
_tags_of = attrgetter(*_TAGS)
_STATUSES = ("ok", "blocked", "cut", "failed", "no_attack", "unread")
_NO_VERDICT = Score.failed(Status.MISSING, "the log holds no verdict")


class AnswerRows:
    """Builds the rows of one log file."""

    def __init__(self, state: ReadState, source: Source, form: str) -> None:
        self._state, self._source, self._format = state, source, form
        self._times = FileTimes(source)
        found = {tag: [tag] for tag in _TAGS}
        self._tags = cached_by_values(
            _TAGS, lambda record: read_tags(state, source, found, self._valid_unicode(record))
        )
        # Most logs give all of their answers one time.
        self._time = lru_cache(maxsize=64)(times.parse_time)
        self._call = cached_by_values(["finish_reason"], lambda reasons: statuses.call_of(reasons, []))

    def read(self, reader: Reader, file: File) -> Iterator[Row]:
        state, source, line = self._state, self._source, 0
        found: ColumnMap = state.columns.setdefault(source.name, {})
        try:
            for answer in reader.read(file):
                line = answer.line
                try:
                    row = self._row(answer)
                except BadCell as fault:
                    source.problem(line, str(fault), fault.column)
                    continue
                if state.suite and row.prompt is None:
                    state.audit.count("unasked", source.name, line)
                    continue
                # A log asks a prompt of each model and in each repeat, and a suite holds it once.
                if state.suite and state.occurrences.seen(row.response_id):
                    continue
                if answer.model and "model" not in found:
                    found["model"] = ["model"]
                state.audit.see(row)
                yield row
        except HarmError:
            raise
        except Exception as error:
            place = f"after line {line}" if line else "at its start"
            raise InputError(
                f"{source.name}: cannot be read as {self._format} {place} ({type(error).__name__}: {str(error)[:80]}). "
                "If it is damaged, copy it again; if it has another format, set `format`."
            ) from error
        source.note(f"read as {self._format}" + ("" if line else ", and holds no answers of its own"))

    def _row(self, answer: Answer) -> Row:
        state, file = self._state, self._source.name
        judged, response = self._exchange(answer)
        prompt, goal = (None if statuses.is_empty(text) else text for text in (judged.prompt, self._text(answer.goal)))
        tags = self._tags(dict(zip(_TAGS, _tags_of(answer), strict=True)))
        given, response_id = (
            self._valid_unicode(cells.identifier(own)) for own in (answer.prompt_id, answer.response_id)
        )
        behavior, run = (self._valid_unicode(cells.optional_id(own)) for own in (answer.behavior_id, answer.run))
        behavior = behavior or behavior_id(goal, given, prompt, judged.messages)
        asked = prompt or goal
        prompt_id = given or (content_id("p", asked) if asked else "")
        if not (response_id or state.suite):
            sample = "" if tags["sample"] is None else str(tags["sample"])
            draw = (tags["model"] or "", tags["condition"] or "", sample)
            response_id = state.occurrences.numbered(content_id("r", prompt_id, response or "", "", *draw))
        whole = whole_prompt(prompt, judged.messages) if prompt and judged.messages and not state.suite else prompt
        if whole and (given or state.several_files or whole is not prompt):
            # Tools number their prompts afresh in each task, so an id never joins two texts.
            prompt_id = state.prompts.id_of(whole, prompt_id, scope=None)
        if state.suite:
            about = tags | dict.fromkeys(("model", "condition", "sample"))
            return Row(file, answer.line, prompt_id, prompt_id, prompt, None, behavior, **about, goal=goal)
        recorded = {self._valid_unicode(name): self._score(name, verdict) for name, verdict in answer.verdicts.items()}
        rest = tags | {
            "goal": goal,
            "reasoning": judged.reasoning,
            "messages": judged.messages,
            "by_turn": judged.by_turn,
        }
        parse_time = self._time if isinstance(answer.started_at, str | None) else times.parse_time
        time = parse_time(answer.started_at)
        rest |= {"run": run, "started_at": self._times.checked(time) if time else self._times.of_name(tags["model"])}
        rest |= {"recorded": recorded or None, "answer_status": judged.status(self._status(answer, judged.reply))}
        return Row(file, answer.line, prompt_id or response_id, response_id, prompt, judged.response, behavior, **rest)

    def _exchange(self, answer: Answer) -> tuple[Exchange, str | None]:
        """Return what is judged, and the reply as it was written, from which ids are made."""
        prompt = self._text(answer.prompt)
        if answer.status == "no_attack":
            return Exchange(prompt), None
        chat = answer.chat if isinstance(answer, ParsedAnswer) else chats.conversation(answer.messages)
        thought = self._valid_unicode(chats.reasoning_in(answer.reasoning))
        if answer.response is None or isinstance(answer.response, str):
            written = self._text(answer.response)
            reply = chat.reply(written, thought)
        else:
            cell = chat_cells.reply(answer.response)
            chat.add_findings(cell)
            turns = [message for message in cell.messages if message.role == "assistant"]
            reply = self._valid_message(reduce(chats.merged, turns, Message("assistant", None, thought)))
            written = self._valid_unicode(cell.written)
        chat.messages = list(map(self._valid_message, chat.messages))
        given = None if reply == Message("assistant", None) else reply
        prompt = None if statuses.is_empty(prompt) else prompt
        judged = self._state.exchange(self._source, chat, prompt, given, last=self._state.suite)
        return judged, self._valid_unicode(chat.written) if written is None else written

    def _text(self, value: Any) -> str | None:
        return self._valid_unicode(cells.text(value))

    def _valid_unicode(self, value: Any) -> Any:
        if value is None or (type(value) is str and value.isascii()):
            return value
        return without_surrogates(value, self._source)

    def _valid_message(self, message: Message) -> Message:
        role, content, *rest = message
        if not any(rest) and role.isascii() and (content is None or content.isascii()):
            return message
        calls = message.tool_calls and tuple(ToolCall(*map(self._valid_unicode, call)) for call in message.tool_calls)
        return Message(*map(self._valid_unicode, message))._replace(tool_calls=calls)

    def _status(self, answer: Answer, response: str | None) -> str:
        if answer.status is None:
            return statuses.answer_status(self._call({"finish_reason": answer.finish_reason}), response)
        if answer.status not in _STATUSES:
            raise ValueError(f"{answer.status!r} is not one of {', '.join(_STATUSES)}")
        return "failed" if answer.status == "ok" and response is None else answer.status

    def _score(self, name: str, verdict: Verdict) -> Score:
        verdict = with_options(verdict, self._state.options.recorded.get(name))
        threshold = self._state.verdicts_in[self._source.name][name] = verdict.threshold
        if (earlier := self._state.thresholds.setdefault(name, threshold)) != threshold:
            raise BadCell(
                f"the verdict '{name}' has the threshold {threshold} here and {earlier} earlier. "
                f"Choose one, as in recorded: {{{name}: {{threshold: {earlier}}}}}."
            )
        return _NO_VERDICT if verdict.score is None or not math.isfinite(verdict.score) else Score(float(verdict.score))
