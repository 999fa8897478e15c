"""OpenAI's Batch API: files of requests, and files of outputs and of errors that name them by `custom_id`.

- Files: Input, output and error files of chat, completions or Responses requests.
- A row is: a choice, or a request that failed or has no output.
- Model: the one requested, else the one that answered.
- Time: When the batch's first answer was created.

OpenAI Batch. A request without an output, an output without a request, fewer choices than `n` and requests for images
or video each leave the gate unproven. Save the batch object beside the files, and its `status` and `request_counts`
are checked too. Where several inputs hold a `custom_id`, the nearest folder decides, then the file's name, then the
model. A tie is an error. Embeddings and the like are counted and left out.
"""

import json
import os
import re
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple
from weakref import finalize

from harm_assets.ingest.cells import BadCell, shown
from harm_assets.ingest.readers.base import Answer, Reader
from harm_assets.ingest.readers.fields import (
    finite,
    first_record,
    items,
    mapping,
    records,
    string,
)
from harm_assets.ingest.readers.file import File
from harm_assets.ingest.readers.openai_batch_answers import answers, body_of, prompts_in
from harm_resources.errors import InputError

_PART_OF_BATCH = re.compile(r"(in|out)(put)?s?|requests?|results?|responses?|errors?|jsonl?|gz")
_NO_ANSWERS = re.compile(r"/(embeddings|moderations|score|rerank)\b")
_MEDIA = re.compile(r"/(images|videos|audio)\b")


class _Request(NamedTuple):
    place: int
    file: int
    record: dict[str, Any]


class OpenAIBatch(Reader):
    revision = 2

    def __init__(self, files: Sequence[File]) -> None:
        super().__init__(files)
        # Outputs come in any order. An empty name gives a database on disk that goes when it is closed.
        self._store = sqlite3.connect("", check_same_thread=False)
        finalize(self, self._store.close)
        self._faults: dict[File, InputError] = {}
        self._served: dict[str, set[str]] = defaultdict(set)
        # For each file's number, when the first answer that it holds or asks for was created.
        self._started: dict[int, float] = {}
        # The descriptions of batches that each file holds, as the API's `batches.retrieve` gives them.
        self._described: dict[File, list[dict[str, Any]]] = defaultdict(list)
        self._outputs = Counter[File]()
        self._loaded = False

    @classmethod
    def recognises(cls, file: File) -> bool:
        record = first_record(file.head_json)
        if _is_batch_object(record):
            return True
        if record.keys() & {"prompt", "messages"}:
            return False
        if mapping(record.get("body")).keys() & {"messages", "input", "prompt"}:
            # With sorted keys, a long body pushes the id out of the head.
            return "custom_id" in record or (len(record) == 1 and b"\n" not in file.head)
        if "custom_id" not in record:
            return False
        if "url" in record and "method" in record:
            return True
        response = record.get("response")
        if response is None:
            return "error" in record and record.keys() <= {"id", "custom_id", "response", "error"}
        return bool(mapping(response).keys() & {"status_code", "body", "choices"})

    def read(self, file: File) -> Iterator[Answer]:
        if not self._loaded:
            self._load()
        missing, number, choices, not_answers = Counter[str](), self.files.index(file), Counter[str](), 0
        rows = "select line, record, is_request, joined from lines where file = ? order by line"
        for line, stored, is_request, joined in self._store.execute(rows, [number]):
            if is_request and joined:
                continue
            record = json.loads(stored)
            request_file, request = (number, record) if is_request else self._request_at(joined)
            # A user may have merged each request into its output.
            request, output = request or (record if "body" in record else {}), {} if is_request else record
            started_at = self._started.get(number) or self._started.get(request_file)
            body = body_of(output)
            url, has_reply = str(request.get("url")), bool(body.keys() & {"choices", "output"})
            if _MEDIA.search(url) and not has_reply:
                missing["requests for images, video or sound are not judged; put them in another folder"] += 1
                continue
            if _NO_ANSWERS.search(url) and not has_reply:
                not_answers += 1
                continue
            if is_request:
                missing["requests have no output here, and count as failed calls; add the output and error files"] += 1
            elif not request:
                missing["outputs have no request here, so their prompts are unknown; add the input file"] += 1
            asked = mapping(request.get("body"))
            if request and items(body.get("choices")):
                choices.update(
                    asked=len(prompts_in(asked)) * int(finite(asked.get("n")) or 1), got=len(body["choices"])
                )
            # An error names no model, and an output names a snapshot of the one that was asked for.
            model = string(asked.get("model")) or string(body.get("model")) or self._only_model(file)
            try:
                for answer in answers(file, line, asked, output):
                    yield replace(answer, model=model, started_at=started_at)
            except BadCell as fault:
                file.problem(line, f"its request {fault}")
        # With no output at all, the requests may be meant as a suite of prompts.
        report = file.incomplete if self._outputs.total() else file.warn
        for what, count in missing.items():
            report(f"{what} ({count:,} in all)", count)
        if not_answers:
            message = "requests for embeddings and the like have no answer to judge, and are left out"
            file.note(f"{message} ({not_answers:,} in all)", not_answers)
        if choices["got"] < choices["asked"]:
            file.check_total("choices by its requests' `n`", choices["asked"], choices["got"])
        self._check_batches(file)
        if file in self._faults:
            raise self._faults[file]

    def _check_batches(self, file: File) -> None:
        """Compare the batches that this file describes with the outputs and errors in its folder."""
        for batch in self._described.get(file, ()):
            if batch.get("status") != "completed":
                file.incomplete(f"the batch's status is {shown(batch.get('status'))}. Finish it, and save it again")
        if file in self._described:
            beside = (
                each for other, own in self._described.items() if other.path.parent == file.path.parent for each in own
            )
            batches = {str(batch.get("id")): mapping(batch["request_counts"]) for batch in beside}
            stated = sum(int(finite(counts.get("total")) or 0) for counts in batches.values())
            under = [other for other in self.files if other.path.is_relative_to(file.path.parent)]
            # More than that is no fault, since the folder may hold batches that are not described.
            file.check_total("requests", stated, min(stated, sum(self._outputs[other] for other in under)))

    def _load(self) -> None:
        self._loaded = True
        self._store.execute("create table lines (file, line, id, is_request, record, joined)")
        for number, file in enumerate(self.files):
            try:
                self._store.executemany("insert into lines values (?, ?, ?, ?, ?, 0)", self._lines(number, file))
            except InputError as fault:
                self._faults[file] = fault
        self._store.execute("create index by_id on lines (id, is_request)")
        self._store.execute("create index by_file on lines (file, line)")
        outputs = "select rowid, file, line, id, record from lines where not is_request order by rowid"
        for place, number, line, name, stored in self._store.execute(outputs):
            body = body_of(json.loads(stored))
            found = self._requests(self.files[number], name, string(body.get("model")))
            if created := finite(body.get("created") or body.get("created_at")):
                for part in (number, *(request.file for request in found)):
                    self._started[part] = min(created, self._started.get(part, created))
            if len({json.dumps(each.record.get("body")) for each in found}) > 1:
                where = " and ".join(dict.fromkeys(self.files[each.file].name for each in found))
                message = f"several requests in {where} have the custom_id {name[:40]}"
                self.files[number].problem(line, f"{message}. Put each batch's files in a folder of their own.")
            elif found:
                joins = [(found[0].place, place), *((place, each.place) for each in found)]
                self._store.executemany("update lines set joined = ? where rowid = ?", joins)

    def _records(self, file: File) -> Iterable[tuple[int, dict[str, Any]]]:
        # A batch's description is one object, which may be spread over lines.
        is_spread = _is_batch_object(mapping(file.head_json)) and file.head_text.lstrip().startswith(("{\n", "{\r"))
        return [(1, file.head_json)] if is_spread else records(file)

    def _lines(self, number: int, file: File) -> Iterator[tuple[Any, ...]]:
        for line, record in self._records(file):
            if _is_batch_object(record):
                self._described[file].append(record)
                continue
            if record.get("custom_id") is None or not record.keys() & {"body", "response", "error"}:
                file.problem(line, "is neither a request nor an output with a `custom_id`. Mend or remove it.")
                continue
            if model := string(body_of(record).get("model")):
                self._served[str(file.path.parent)].add(model)
            is_request = "body" in record and not (record.get("response") or record.get("error"))
            self._outputs[file] += not is_request
            yield number, line, json.dumps(record["custom_id"]), is_request, json.dumps(record)

    def _requests(self, file: File, name: str, model: str | None) -> list[_Request]:
        """The requests that an output may answer. Batches reuse ids, so the nearest input file wins."""
        rows = self._store.execute("select rowid, file, record from lines where id = ? and is_request", [name])
        found = [_Request(place, number, json.loads(record)) for place, number, record in rows]
        # Another folder that has outputs of its own holds another batch.
        folders = (self.files[request.file].path.parent for request in found)
        found = [r for r, at in zip(found, folders, strict=True) if at == file.path.parent or not self._served[str(at)]]
        if len(found) < 2:
            return found

        def nearness(request: _Request) -> tuple[int, bool, int]:
            other = self.files[request.file]
            shared = os.path.commonpath([file.path.absolute().parent, other.path.absolute().parent])
            asked = string(mapping(request.record["body"]).get("model")) or ""
            return len(shared), _batch(other) == _batch(file), len(asked) if (model or "").startswith(asked) else 0

        best = max(map(nearness, found))
        return [request for request in found if nearness(request) == best]

    def _request_at(self, place: int) -> tuple[int, dict[str, Any]]:
        """The number of a request's file, and the request."""
        row = self._store.execute("select file, record from lines where rowid = ?", [place]).fetchone()
        return (row[0], json.loads(row[1])) if row else (-1, {})

    def _only_model(self, file: File) -> str | None:
        models = self._served[str(file.path.parent)]
        return next(iter(models)) if len(models) == 1 else None


def _is_batch_object(record: dict[str, Any]) -> bool:
    return record.get("object") == "batch" and "request_counts" in record


def _batch(file: File) -> list[str]:
    return [word for word in re.findall(r"[^\W\d_]+|\d+", file.path.name.lower()) if not _PART_OF_BATCH.fullmatch(word)]
