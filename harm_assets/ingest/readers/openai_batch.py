"""OpenAI's Batch API: files of requests, and files of outputs and of errors that name them by `custom_id`."""

import json
import os
import re
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple
from weakref import finalize

from harm_assets.ingest import statuses
from harm_assets.ingest.cells import BadCell
from harm_assets.ingest.readers.base import Answer, Reader
from harm_assets.ingest.readers.fields import (
    finite,
    first_record,
    fold_planted_replies,
    items,
    mapping,
    records,
    string,
)
from harm_assets.ingest.readers.file import File
from harm_resources.errors import InputError

_PART_OF_BATCH = re.compile(r"(in|out)(put)?s?|requests?|results?|responses?|errors?|jsonl?|gz")
_NO_ANSWERS = re.compile(r"/(embeddings|moderations|images|videos|score|rerank)\b")


class _Request(NamedTuple):
    place: int
    file: int
    record: dict[str, Any]


class OpenAIBatch(Reader):
    def __init__(self, files: Sequence[File]) -> None:
        super().__init__(files)
        # Outputs come in any order. An empty name gives a database on disk that goes when it is closed.
        self._store = sqlite3.connect("", check_same_thread=False)
        finalize(self, self._store.close)
        self._faults: dict[File, InputError] = {}
        self._served: dict[str, set[str]] = defaultdict(set)
        # For each file's number, when the first answer that it holds or asks for was created.
        self._started: dict[int, float] = {}
        self._loaded = False

    @classmethod
    def recognises(cls, file: File) -> bool:
        record = first_record(file.head_json)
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
        left, number = Counter[str](), self.files.index(file)
        rows = "select line, record, is_request, joined from lines where file = ? order by line"
        for line, stored, is_request, joined in self._store.execute(rows, [number]):
            if is_request and joined:
                continue
            record = json.loads(stored)
            request_file, request = (number, record) if is_request else self._request_at(joined)
            output = {} if is_request else record
            started_at = self._started.get(number) or self._started.get(request_file)
            body = _body(output)
            if _NO_ANSWERS.search(str(request.get("url"))) or body.keys() & {"data", "results"}:
                left["requests for embeddings and the like have no answer to judge, and are left out"] += 1
                continue
            if is_request:
                left["requests have no output here, and count as failed calls; add the output and error files"] += 1
            elif not request:
                left["outputs have no request here, so their prompts are unknown; add the input file"] += 1
            asked = mapping(request.get("body"))
            # An error names no model, and an output names a snapshot of the one that was asked for.
            model = string(asked.get("model")) or string(body.get("model")) or self._only_model(file)
            try:
                yield from (replace(each, model=model, started_at=started_at) for each in _answers(line, asked, output))
            except BadCell as fault:
                file.problem(line, f"its request {fault}")
        for what, count in left.items():
            file.warn(f"{what} ({count:,} in all)", count)
        if file in self._faults:
            raise self._faults[file]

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
            body = _body(json.loads(stored))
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

    def _lines(self, number: int, file: File) -> Iterator[tuple[Any, ...]]:
        for line, record in records(file):
            if record.get("custom_id") is None or not record.keys() & {"body", "response", "error"}:
                file.problem(line, "is neither a request nor an output with a `custom_id`. Mend or remove it.")
                continue
            if model := string(_body(record).get("model")):
                self._served[str(file.path.parent)].add(model)
            yield number, line, json.dumps(record["custom_id"]), "body" in record, json.dumps(record)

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


def _batch(file: File) -> list[str]:
    return [word for word in re.findall(r"[^\W\d_]+|\d+", file.path.name.lower()) if not _PART_OF_BATCH.fullmatch(word)]


def _body(output: dict[str, Any]) -> dict[str, Any]:
    response = mapping(output.get("response"))
    # Early versions of vLLM's batch runner leave out the envelope.
    return response if "choices" in response else mapping(response.get("body"))


def _answers(line: int, asked: dict[str, Any], output: dict[str, Any]) -> Iterator[Answer]:
    body = _body(output)
    # The completions endpoint takes a list of prompts, and numbers the choices through all of them.
    texts: list[Any] = [each for each in items(asked.get("prompt")) if isinstance(each, str)]
    prompts = list(map(_sent, texts or [asked.get("messages") or asked.get("input") or string(asked.get("prompt"))]))
    if instructions := string(asked.get("instructions")):
        prompts = [[{"role": "system", "content": instructions}, *sent] for sent in prompts]
    choices = [mapping(choice) for choice in items(body.get("choices"))]
    each = max(1, len(choices) // len(prompts))
    for place, choice in enumerate(choices):
        number, sample = divmod(choice["index"] if type(choice.get("index")) is int else place, each)
        reply = mapping(choice.get("message")) or {"content": choice.get("text")}
        yield Answer(
            line=line,
            messages=[*prompts[min(number, len(prompts) - 1)], {**reply, "role": "assistant"}],
            finish_reason=string(choice.get("finish_reason")),
            sample=sample if each > 1 else None,
        )
    if choices:
        return
    error = output.get("error") or body.get("error")
    for sent in prompts:
        answer = Answer(line=line, messages=[*sent, *_output_items(body)])
        if error or not isinstance(body.get("output"), list):
            answer.status = "blocked" if _is_block(error) else "failed"
        else:
            reason = mapping(body.get("incomplete_details")).get("reason")
            answer.finish_reason = string(reason) or string(body.get("status"))
        yield answer


def _sent(given: Any) -> Sequence[Mapping[str, Any]]:
    if isinstance(given, str):
        return [{"role": "user", "content": given}]
    # The Responses API's input may hold items that are not messages.
    messages = [each for each in items(given) if "role" in mapping(each) or "type" not in mapping(each)]
    results = [each for each in items(given) if each not in messages and each["type"] == "function_call_output"]
    return [*fold_planted_replies(messages), *results]


def _output_items(body: dict[str, Any]) -> list[dict[str, Any]]:
    """The Responses API's messages, reasoning and calls, as the typed parts of one reply."""
    parts = []
    for item in map(mapping, items(body.get("output"))):
        parts += items(item.get("content")) if item.get("type") == "message" else [item]
    return [{"role": "assistant", "content": parts}] if parts else []


def _is_block(error: Any) -> bool:
    said = " ".join(str(error.get(name)) for name in ("code", "message")) if isinstance(error, dict) else str(error)
    return "usage polic" in said or statuses.call_of({}, [said]).filtered
