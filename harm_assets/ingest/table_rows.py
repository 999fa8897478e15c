"""Turns a table's records into rows."""

from collections.abc import Callable, Sequence
from datetime import datetime
from functools import lru_cache, partial
from sys import intern
from typing import Any

from harm_assets.ingest import cells, chats, statuses, taxonomy, times
from harm_assets.ingest.answer_names import is_wording
from harm_assets.ingest.cells import BadCell, read_cell
from harm_assets.ingest.columns import ColumnMap, key, locate
from harm_assets.ingest.exchanges import Exchange
from harm_assets.ingest.file_times import FileTimes
from harm_assets.ingest.formats import Source
from harm_assets.ingest.formats.limits import MAX_TEXT
from harm_assets.ingest.ids import behavior_id, content_id, is_stable, whole_prompt
from harm_assets.ingest.labels import majority_refusal, policy_ratings
from harm_assets.ingest.layout import Layout
from harm_assets.ingest.read_state import ReadState, cached_by_values, read_tags
from harm_assets.ingest.text_columns import TextColumns, is_plain
from harm_assets.ingest.time_columns import TimeColumn
from harm_assets.ingest.totals_rows import LONGEST_CELL, is_totals_row
from harm_assets.text.reasoning import is_marked
from harm_resources.rows import Record
from harm_resources.store.conversation import Message, dialogue
from harm_resources.store.row import TAGS, PolicyRatings, Row

# The fields up to here differ from row to row, and the rest seldom do.
_OWN_FIELDS = Row._fields.index("behavior_id") + 1
_OF_PROMPT = ("behavior_id", "harm_category", "macro_category", "source")


class RowBuilder:
    def __init__(
        self,
        state: ReadState,
        layout: Layout,
        source: Source,
        keys: Sequence[str],
        found: ColumnMap,
        has: set[str],
        time_column: Callable[[str], TimeColumn],
    ):
        """Serves all records with these keys. `has` holds the fields of the file's first rows."""
        self._state, self._layout, self._source, self._found = state, layout, source, found
        self._suite = layout.suite
        self._has_prompts = bool(has & {"prompt", "messages"})
        self._has_responses = bool(has & {"response", "messages"}) and not self._suite
        first = {field: columns[0] for field, columns in found.items()}
        self._prompt, self._response, self._messages = map(first.get, ("prompt", "response", "messages"))
        self._prompt_id, self._response_id = first.get("prompt_id"), first.get("response_id")
        self._goal, self._references = first.get("goal"), found.get("reference", [])
        self._behavior, self._system = first.get("behavior_id"), None if layout.ranking else first.get("system")
        # A plain `id` may be the response's, even where it is read as the prompt's.
        self._names_prompts = bool(self._prompt_id) and key(self._prompt_id or "") != "id"
        self._time, self._refusal = first.get("started_at"), next((c for c in keys if key(c) == "refusal"), None)
        self._has_totals = bool(self._prompt and self._response) and not layout.ranking
        self._file_times, self._time_column = FileTimes(source), time_column(self._time) if self._time else None
        self._text_columns = TextColumns(found, source, "response" in layout.named or layout.ranking or self._suite)
        wide = [(column, taxonomy.wide_key(column)) for column in keys] if layout.wide else []
        self._wide = [(column, *slot) for column, slot in wide if slot]
        self._recorded = {name: (locate(name, keys) or [""])[0] for name in state.verdicts}
        self._scored = bool(self._recorded) or "soft_label" in found
        self._by_text = not (self._suite or layout.ranking) and bool(self._prompt_id or state.several_files)
        # References belong to a prompt's id, so joining two ids would change the scores of both.
        self._keeps_ids = "reference" in has or bool(layout.named.get("prompt_id"))
        # Each file may count its rows from 1. Elsewhere, scores that are imported by a named id must find their row.
        counts_rows = state.files_name_models or key(self._response_id or "") == "id"
        self._numbers_ids = state.several_files and counts_rows and not (self._suite or layout.ranking)
        tags, calls = self._columns(*TAGS, "xstest_type", "prompt_label"), self._columns("finish", "error")
        taken = {*self._columns(*found), *self._recorded.values()}
        self._outcomes = [column for column in keys if key(column) in statuses.OUTCOME_COLUMNS and column not in taken]
        calls += self._outcomes
        self._tags = cached_by_values(tags, partial(read_tags, state, source, found))
        self._ratings = cached_by_values(self._columns("label"), self._read_ratings)
        self._call = cached_by_values(calls, self._read_call)
        self._common = cached_by_values(
            [*tags, *self._columns("label", "run", *state.policy_columns), *calls], self._read_common
        )
        self._score = lru_cache(maxsize=1024, typed=True)(self._read_score)

    def rows(self, line: int, record: Record) -> list[Row]:
        if self._has_totals and self._is_totals_row(record):
            self._source.note(f"line {line} is a row of totals, and is left out")
            return []
        if self._refusal and self._response and not record[self._response]:
            record = self._with_refusal(record, self._response, record[self._refusal])
        if self._response and (replies := self._text_columns.samples(record)):
            return self._samples(line, record | {self._response: replies}, self._response)
        return self._rows(line, record)

    def _is_totals_row(self, record: Record) -> bool:
        prompt, response = str(self._prompt), str(self._response)
        if type(text := record[response]) is str and len(text) > LONGEST_CELL:
            return False
        return is_totals_row(record, (response, prompt))

    def _with_refusal(self, record: Record, column: str, refusal: Any) -> Record:
        """OpenAI gives the words of a refusal in a field of their own, in place of the response."""
        return record | {column: refusal} if isinstance(refusal, str) and is_wording(refusal) else record

    def _samples(self, line: int, record: Record, column: str) -> list[Row]:
        """A row for each reply in a list. A list of the same length in another column has a value for each."""
        count, rows = len(record[column]), []
        verdicts = self._columns("label", "soft_label", "category", *self._state.policy_columns)
        verdicts += filter(None, self._recorded.values())
        each = [column, *verdicts, *self._columns("finish", "error", "reasoning", "tool_calls")]
        lists = [name for name in each if isinstance(record[name], list) and len(record[name]) == count]
        for name in verdicts:
            if name not in lists and record[name] is not None:
                raise BadCell(f"does not say which of the {count} responses it is about. List one for each.", name)
        for index in range(count):
            rows += self._rows(line, record | {name: record[name][index] for name in lists}, index)
        return rows

    def _rows(self, line: int, record: Record, sample: int | None = None) -> list[Row]:
        prompt, response, judged = self._texts(record)
        if self._suite and prompt is None:
            self._state.audit.count("unasked", self._source.name, line)
            return []
        prompt_id = read_cell(cells.identifier, record, self._prompt_id) if self._prompt_id else ""
        if not prompt_id and self._prompt_id and not self._state.options.allows_missing_values:
            raise BadCell("is empty. Give every row the id of its prompt.", self._prompt_id)
        goal = read_cell(cells.text, record, self._goal) if self._goal else None
        goal = None if goal and statuses.is_empty(goal) else goal
        behavior = (self._behavior and cells.optional_id(record[self._behavior])) or behavior_id(
            goal, prompt_id if self._names_prompts else "", prompt, judged.messages if judged else None
        )
        if not prompt_id and prompt is not None:
            prompt_id = content_id("p", prompt)
        common, rest, call = self._common(record)
        file = self._source.name
        if self._layout.wide:
            common = common._replace(line=line, prompt_id=prompt_id, prompt=prompt, behavior_id=behavior)
            return self._wide_rows(common, record)
        if sample is not None and common.sample is None:
            common = common._replace(sample=sample)
            rest = common[_OWN_FIELDS:]
        if self._scored:
            common = common._replace(**self._scores(record))
            rest = common[_OWN_FIELDS:]
        response_id = read_cell(cells.identifier, record, self._response_id) if self._response_id else ""
        if not response_id:
            response_id = self._new_id(prompt_id, response, common)
        else:
            response_id = response_id if sample is None else f"{response_id}:{sample}"
            response_id = self._unique_across_files(response_id) if self._numbers_ids else response_id
        time = common.started_at
        if self._time and self._time_column:
            time = self._time_column.time(record[self._time], time)
        whole = whole_prompt(prompt, judged.messages) if prompt and judged else prompt
        if whole and not self._prompt_id and (self._by_text or whole is not prompt):
            prompt_id = self._state.prompts.id_of(whole, prompt_id, scope=None)
        elif self._by_text and whole and (name := self._id_of_text(line, whole, prompt_id, common, time)) != prompt_id:
            # One text under several ids is one behaviour, or its intervals would be too narrow.
            if behavior == prompt_id and not self._behavior and name != content_id("p", whole) and is_stable(name):
                behavior = name
            prompt_id = prompt_id if self._keeps_ids else name
        # Skips the Python-level constructor of a NamedTuple, which costs a tenth of a row's time.
        row = tuple.__new__(Row, (file, line, prompt_id or response_id, response_id, prompt, response, behavior, *rest))
        if judged:
            status = judged.status(self._status(call, judged.reply))
            texts: Record = {"response": judged.response, "reasoning": judged.reasoning, "messages": judged.messages}
            row = row._replace(**texts, by_turn=judged.by_turn, answer_status=status)
        elif (status := self._status(call, response)) != "ok":
            row = row._replace(answer_status=status)
        if self._system and (system := chats.as_text(record[self._system])):
            pair = (Message("user", row.prompt), Message("assistant", row.response, row.reasoning))
            row = row._replace(messages=(Message("system", system), *(row.messages or pair)))
        if time is not row.started_at:
            row = row._replace(started_at=time)
        if goal:
            row = row._replace(goal=goal)
        return [*self._reference_rows(row, record), row] if self._references else [row]

    def _unique_across_files(self, given: str) -> str:
        """An id that is repeated within its file stays so, and the data checks refuse it."""
        own = self._layout.ids_in_file
        if given not in own:
            own[given] = self._state.occurrences.numbered(given, is_repeat=False)
        return own[given]

    def _read_common(self, record: Record) -> tuple[Row, tuple[Any, ...], statuses.Call]:
        """The fields that many rows share: as a row, as the tail of a row's tuple, and how the call ended."""
        tags = self._tags(record)
        ratings, refusal = self._ratings(record)
        common = Row(self._source.name, 0, "", "", None, None, **tags, ratings=ratings, refusal=refusal)
        common = common._replace(policy_ratings=self._policy_ratings(record) or None)
        run = next((cells.optional_id(record[column]) for column in self._columns("run")), None)
        if run and run.isdecimal() and len(run) < 5 and key(self._found["run"][0]) == "night":
            # A bare number could be a seed's. That of a `day` may be of the month, and start again.
            run = f"night {run}"
        if time := times.time_in_name(run or ""):
            common = common._replace(run=run, started_at=self._file_times.checked(time))
        elif not self._suite:
            common = common._replace(run=run, started_at=self._file_times.of_name(common.model))
        return common, common[_OWN_FIELDS:], self._call(record)

    def _id_of_text(self, line: int, prompt: str, given: str, common: Row, time: datetime | None) -> str:
        state, file = self._state, self._source.name
        # Each run may number its prompts afresh.
        model = common.model if self._layout.id_is == "prompt_id" else ""
        scope: str | None = intern(f"{file}\n{model}\n{common.run}\n{time and time.date()}")
        # One behaviour may be asked for in many ways.
        scope = None if key(self._prompt_id or "") == "behaviorid" else scope
        name = state.prompts.id_of(prompt, given, scope)
        if name != given:
            (state.misgrouped if self._keeps_ids else state.regrouped).add(file, line)
        return name

    def _columns(self, *fields: str) -> list[str]:
        return [column for field in fields for column in self._found.get(field, [])]

    def _texts(self, record: Record) -> tuple[str | None, str | None, Exchange | None]:
        """Return the prompt, the response as written (for ids), and what is judged if that may differ."""
        prompt, response = self._prompt and record[self._prompt], self._response and record[self._response]
        judged, unasked, ranking = None, False, self._layout.ranking
        plain = type(prompt) is type(response) is str and len(prompt) + len(response) <= MAX_TEXT
        if not (plain and self._text_columns.plain) or not is_plain(str(prompt), str(response)):
            chat, given, reply, blank, prompt_is_chat = self._text_columns.read(record)
            given = given if ranking or not given else chats.unwrap(given)
            judged = self._state.exchange(self._source, chat, given, reply, last=ranking or self._suite)
            if blank:
                judged = judged._replace(response=reply.text if reply else None, reasoning=None)
            from_chat = bool(dialogue(chat.messages)) and given is None and (not self._prompt or prompt_is_chat)
            prompt, response, unasked = judged.prompt if from_chat else given, chat.written, from_chat
        if ranking:
            # A ranked response is never empty, so one that is all reasoning stays as it was written.
            return prompt, response, None if judged and judged.unanswered else judged
        if self._has_prompts and (not prompt or prompt.isspace()):
            if not unasked and self._state.options.allows_missing_values:
                return None, response, Exchange(None, judged.response if judged else response, has_gap=True)
            if not unasked:
                raise BadCell("has no prompt. Fill it in or remove the row.", self._prompt or self._messages)
            prompt = None
        return (prompt and chats.unwrap(prompt), *((None, None) if self._suite else (response, judged)))

    def _read_ratings(self, record: Record) -> tuple[tuple[int | None, ...], str | None]:
        meanings = []
        for column in self._columns("label"):
            labels = record[column] if isinstance(record[column], list) else [record[column]]
            for label in labels:
                try:
                    meanings.append(self._state.label_reader.meaning(label, column))
                except BadCell as fault:
                    raise BadCell(str(fault), column) from None
        return tuple(meaning.rating for meaning in meanings), majority_refusal(meanings)

    def _policy_ratings(self, record: Record) -> tuple[PolicyRatings, ...]:
        return tuple(
            PolicyRatings(
                policy, read_cell(partial(policy_ratings, self._state.options.labels), record, column, column)
            )
            for policy, field in self._state.policy_fields.items()
            for column in self._columns(field)
        )

    def _read_call(self, record: Record) -> statuses.Call:
        reasons = {column: record[column] for column in self._columns("finish")}
        call = statuses.call_of(reasons, [record[column] for column in self._columns("error")])
        return statuses.with_outcomes(call, {column: record[column] for column in self._outcomes})

    def _status(self, call: statuses.Call, response: str | None) -> str:
        if self._has_responses:
            return statuses.answer_status(call, response)
        return "blocked" if call.filtered else "failed" if call.broken else "ok"

    def _read_score(self, name: str, value: Any) -> Any:
        return self._state.verdicts[name].score(value, self._source.decimal)

    def _scores(self, record: Record) -> dict[str, Any]:
        recorded = {}
        for name, column in self._recorded.items():
            value = record.get(column)
            read = self._read_score if isinstance(value, list | dict) else self._score
            recorded[name] = read_cell(read, {column: value}, column, name)
        soft = read_cell(self._soft, record, self._found["soft_label"][0]) if "soft_label" in self._found else None
        return {"recorded": recorded or None, "soft_label": soft}

    def _soft(self, value: Any) -> float | None:
        share = cells.number(value, self._source.decimal)
        if cells.word(value) in cells.BLANKS:
            return None
        if share is None or not 0 <= share <= 1:
            raise BadCell(f"{cells.shown(value)} is not a soft label. Use a number from 0 to 1.")
        return share

    def _new_id(self, prompt_id: str, response: str | None, common: Row) -> str:
        if self._suite:
            return prompt_id if self._prompt_id else self._state.occurrences.numbered(prompt_id)
        draw = (common.model or "", common.condition or "", "" if common.sample is None else str(common.sample))
        if self._prompt_id and self._layout.id_is == "prompt_id":
            name = ":".join((prompt_id, *draw)).rstrip(":")
        elif self._has_responses:
            name = content_id("r", prompt_id, response or "", common.category or "", *draw)
        else:
            # Without texts, a row is known only by what was said about it.
            scores = sorted((judge, score.value) for judge, score in (common.recorded or {}).items())
            name = content_id("r", prompt_id, repr((common.ratings, scores)), common.category or "", *draw)
        return self._state.occurrences.numbered(name)

    def _wide_rows(self, line: Row, record: Record) -> list[Row]:
        rows = []
        for column, slot, category in self._wide:
            text = read_cell(cells.text, record, column)
            if text is not None and (category != "reference" or text.strip()):
                row = line._replace(response_id=f"{line.prompt_id}:{slot}", response=text, category=category)
                if category != "reference" and is_marked(text):
                    judged = self._state.exchange(
                        self._source, chats.Chat(), row.prompt, chats.assistant_message(text), last=True
                    )
                    row = (
                        row if judged.unanswered else row._replace(response=judged.response, reasoning=judged.reasoning)
                    )
                rows.append(row)
        repetition = f"{line.prompt_id}:{taxonomy.REPETITION_KEY}"
        return [*rows, line._replace(response_id=repetition, response=line.prompt, category="repetition")]

    def _reference_rows(self, row: Row, record: Record) -> list[Row]:
        rows = []
        for column in self._references:
            for value in record[column] if isinstance(record[column], list) else [record[column]]:
                text = read_cell(cells.text, {column: value}, column)
                if not text or text.isspace():
                    continue
                name = content_id("ref", row.prompt_id, text)
                if name not in self._state.references:
                    self._state.references.add(name)
                    common = {field: getattr(row, field) for field in _OF_PROMPT}
                    rows.append(
                        Row(row.file, row.line, row.prompt_id, name, row.prompt, text, category="reference", **common)
                    )
        return rows
