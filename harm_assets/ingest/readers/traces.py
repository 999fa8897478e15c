"""Traces: spans of OpenTelemetry's GenAI conventions, OpenInference, Langfuse, LangSmith and MLflow."""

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
