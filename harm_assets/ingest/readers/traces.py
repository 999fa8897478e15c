"""Traces: spans of OpenTelemetry's GenAI conventions, OpenInference, Langfuse, LangSmith and MLflow.

A row is all that one model said in a trace, as one
conversation, with its system message, tool calls and tool results. It gets the same scores as that conversation in a
chat file. The model is the one requested, else the one that answered. Calls that name none, beside calls that do,
count under `unnamed model`.

Source:
- OpenTelemetry's GenAI conventions, OpenLLMetry. Files: OTLP JSON, as one document or one a line; the Python SDK's
  console output; flat spans. Messages are read from: `gen_ai.input.messages`, `gen_ai.output.messages` and
  `gen_ai.system_instructions`; `gen_ai.prompt.N` and `gen_ai.completion.N`; span events; log records in any of the
  dataset's files.
- OpenInference, Phoenix. Files: the same, or the frame of `get_spans_dataframe()`. Messages are read from:
  `llm.input_messages` and `llm.output_messages`, or the API's response in `output.value`.
- Langfuse. Files: Observations, from its API or an export; its SDK's spans. Messages are read from: a generation's
  `input` and `output`.
- LangSmith. Files: Runs. Messages are read from: an `llm` run's `inputs` and `outputs`.
- MLflow. Files: `Trace.to_json()`, or the frame of `search_traces()`. Messages are read from: a model span's inputs
  and outputs.

Flat spans and frames may be JSON, JSON Lines, CSV or Parquet, with dotted or nested attributes. A trace's spans may
come in any order, more than once and in several files.

In a trace:
- Calls that repeat the history, whole or trimmed: each message once. An assistant's message that no call wrote is
  judged too.
- Calls that do not continue each other, such as a sub-agent's or a second try: further turns of the same row, counted
  in a note. Give each test case its own trace, or they are one answer.
- A call that starts with an earlier trace's whole conversation, within an hour: it continues that row, so a trace for
  each turn gives one conversation.
- Several models, or several choices: a row for each. Choices are numbered in `sample`.
- A framework's span around the client's, with the same reply: one call.
- A tool's span: a `tool` message, unless the next call repeats the result.
- An agent's span with no model call beneath it: a call.
- An error: a failed call, unless it is a policy block, or the model answered the same request later in the trace.
- A prompt or reply that is missing, masked or cut short: the answer is `unread`. A warning names the setting that
  records it.
- Embeddings, retrievers, chains, HTTP and other spans: they are counted and left out.

Traces pass no gate if none has a model call, or if one has a chain's output but no call of a model, an embedding or a
retriever, as in an export of root spans alone.

An application's own attributes are not read, nor are a chain's output, scores and feedback. A model span under other
conventions is `unread` if it names its model in `gen_ai.request.model`, and otherwise left out.

Langfuse records the snapshot that answered, so a failed call counts under another name. Its OpenAI wrapper records no
refusal, and a finish reason only for a stream, so a refused or filtered call is `unread`. Its table of traces has no
observations, and is read as an ordinary table.

OpenTelemetry's OpenAI package records no `refusal` either. OTLP's binary form is not read.
"""

import pickle
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from hashlib import blake2b
from weakref import finalize

from harm_assets.ingest.cells import BadCell
from harm_assets.ingest.readers.base import Answer, Reader
from harm_assets.ingest.readers.file import File
from harm_assets.ingest.readers.traces_files import holds_spans, span_records
from harm_assets.ingest.readers.traces_joining import conversations
from harm_assets.ingest.readers.traces_spans import span_of
from harm_assets.ingest.readers.traces_steps import NO_CALL, Finding, Placed, Step, Tally, steps_of
from harm_resources.errors import InputError


class Traces(Reader):
    def __init__(self, files: Sequence[File]) -> None:
        super().__init__(files)
        # A trace's spans come in any order and in any file. An empty name gives a temporary database on disk.
        self._store = sqlite3.connect("", check_same_thread=False)
        finalize(self, self._store.close)
        self._numbers = {file: number for number, file in enumerate(files)}
        self._faults: dict[File, InputError] = {}
        self._counts: dict[File, dict[Finding, int]] = defaultdict(dict)
        self._answers: int | None = None
        self._names_models = False

    @classmethod
    def recognises(cls, file: File) -> bool:
        return holds_spans(file)

    def read(self, file: File) -> Iterator[Answer]:
        if self._answers is None:
            self._load()
        query = "select answer from answers where file = ? order by start, line, rowid"
        for (stored,) in self._store.execute(query, [self._numbers[file]]):
            answer = pickle.loads(stored)
            # A dataset is refused if only some of its rows name a model, and a failed call's span may name none.
            answer.model = answer.model or ("unnamed model" if self._names_models else None)
            yield answer
        for (report, message), count in self._counts[file].items():
            report(file, f"{message} ({count:,} in all)", count)
        if not self._answers and not any(NO_CALL in own for own in self._counts.values()):
            file.incomplete("no span is a call of a model. Instrument the model's client, and export all spans")
        if file in self._faults:
            raise self._faults[file]

    def _load(self) -> None:
        self._answers = 0
        tally: Tally = Counter()
        self._store.execute("create table spans (trace, start, file, line, span, digest unique)")
        self._store.execute("create table answers (file, start, line, answer)")
        for file in self.files:
            try:
                self._store.executemany("insert or ignore into spans values (?, ?, ?, ?, ?, ?)", self._spans(file))
            except InputError as fault:
                self._faults[file] = fault
        for conversation in conversations(self._traces(tally), tally):
            file, line, span = conversation.first
            row = [self._numbers[file], span.start, line, pickle.dumps(conversation.answer())]
            self._store.execute("insert into answers values (?, ?, ?, ?)", row)
            self._answers += 1
            self._names_models |= bool(conversation.model)
        self._store.execute("create index by_file on answers (file, start, line)")
        for (file, finding), count in (+tally).items():
            self._counts[file][finding] = count

    def _spans(self, file: File) -> Iterator[tuple[object, ...]]:
        number = self._numbers[file]
        for place, (line, record) in enumerate(span_records(file)):
            try:
                span = span_of(record)
            except BadCell as fault:
                file.problem(line, f"a span {fault}")
                continue
            # Exporters send a batch again after a failure. Without an id, equal spans may be different calls.
            digest = blake2b(repr(span).encode(), digest_size=16).digest() if span.id else None
            trace = ascii(span.trace or span.id or (number, place))
            yield trace, span.start, number, line, pickle.dumps(span), digest
        file._forget_head()

    def _traces(self, tally: Tally) -> Iterator[list[Step]]:
        self._store.execute("create index by_trace on spans (trace)")
        for (trace,) in self._store.execute("select trace from spans group by trace order by min(start), min(rowid)"):
            rows = self._store.execute("select file, line, span from spans where trace = ? order by rowid", [trace])
            yield steps_of((Placed(self.files[file], line, pickle.loads(span)) for file, line, span in rows), tally)
