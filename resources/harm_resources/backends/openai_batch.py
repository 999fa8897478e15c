"""OpenAI's Batch API: a file of requests goes up, and files of replies and errors come back."""

import json
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, TypeVar

from harm_resources.backends.base import Finish, Message, ModelRef, Reply, Request
from harm_resources.backends.batch_jobs import Job, NotCreated
from harm_resources.backends.faults import WRONG_SHAPE, NoAnswer, ServiceError
from harm_resources.backends.hosted import FAILURES_BEFORE_PROBE, HostedBackend, is_blocked_unread
from harm_resources.backends.openai_wire import read_reply
from harm_resources.backends.parameters import Json, fallbacks, parameters_of
from harm_resources.errors import HarmError
from harm_resources.store.files import unique_name

if TYPE_CHECKING:
    import openai

T = TypeVar("T")

# OpenAI's limits for one job.
MOST_REQUESTS = 50_000
MOST_BYTES = 200 * 10**6
_ENDED = ("completed", "failed", "expired", "cancelled")
# Files and jobs may be dated by different clocks.
_CLOCK_MARGIN = 3600


class OpenAIBatches:
    """Each method raises HarmError if the provider cannot be asked."""

    def __init__(
        self,
        backend: HostedBackend[Any],
        body: Callable[[ModelRef, Request, Json], tuple[str, Json]],
        client: Callable[[], AbstractContextManager["openai.OpenAI"]],
    ) -> None:
        self._backend, self._body, self._client = backend, body, client

    def is_ready(self, model: ModelRef) -> bool:
        """Whether a direct call has shown which parameters the model takes."""
        return model.name in self._backend.unsupported

    def upload(self, model: ModelRef, requests: Mapping[str, Request]) -> Iterator[Job]:
        """Jobs that hold the requests, by key, and are not created yet. This costs nothing."""
        without = self._backend.unsupported.get(model.name, frozenset())
        groups: dict[tuple[bool, bool, int, tuple[str, ...]], dict[str, bytes]] = defaultdict(dict)
        for key, request in requests.items():
            path, body = self._body(model, request, parameters_of(request, without))
            line = json.dumps({"custom_id": key, "method": "POST", "url": f"/v1{path}", "body": body})
            shape = request.raw, request.logprobs, request.max_tokens, tuple(fallbacks(request, without))
            groups[shape][key] = f"{line}\n".encode()
        for (raw, logprobs, max_tokens, notes), every in groups.items():
            for lines in _within_limits(every):
                name = unique_name()
                file_id, uploaded_at = self._upload(name, b"".join(lines.values()))
                yield Job(
                    name=name,
                    keys=frozenset(lines),
                    file_id=file_id,
                    uploaded_at=uploaded_at,
                    recorded_at=time.time(),
                    raw=raw,
                    logprobs=logprobs,
                    max_tokens=max_tokens,
                    fallbacks=list(notes),
                )

    def create(self, job: Job) -> str:
        """Start the job, in one attempt, and return its id."""

        def create(client: "openai.OpenAI") -> str:
            endpoint: Any = "/v1/completions" if job.raw else "/v1/chat/completions"
            return _id(client.batches.create(input_file_id=job.file_id, endpoint=endpoint, completion_window="24h"))

        try:
            return self._once(create)
        except (ServiceError, NoAnswer) as error:
            cause = self._backend.cause(error)
            if isinstance(error, ServiceError) and 400 <= error.status < 500 and error.status not in (408, 409, 499):
                raise NotCreated(f"{self._service} will not start a batch ({cause}). Check its limits.") from None
            raise HarmError(
                f"{self._service} did not confirm a batch ({cause}). Run again: it is looked for before it is repeated."
            ) from None

    def find(self, job: Job) -> str | None:
        """The id of a job whose creation was cut off, if it exists."""

        def search(client: "openai.OpenAI") -> str | None:
            # The list has the newest first.
            for batch in client.batches.list(limit=100):
                if batch.input_file_id == job.file_id:
                    return batch.id
                if batch.created_at < job.uploaded_at - _CLOCK_MARGIN:
                    break
            return None

        return self._call("list its batches", search)

    def has_ended(self, job_id: str) -> bool:
        return self._batch(job_id)["status"] in _ENDED

    def replies(self, model: ModelRef, job: Job) -> dict[str, Reply]:
        batch = self._batch(str(job.id))
        request = Request((), raw=job.raw, logprobs=job.logprobs, max_tokens=job.max_tokens)
        why = self._backend.redactor.error(json.dumps(batch["errors"])) if batch.get("errors") else "no reply"
        replies = dict.fromkeys(
            job.keys, Reply(finish=Finish.ERROR, note=f"the batch {job.id} ended as {batch['status']}: {why}")
        )
        files = [batch[name] for name in ("error_file_id", "output_file_id") if batch.get(name)]
        if batch["status"] == "completed" and not files:
            raise HarmError(f"{self._service} names no file of replies for the batch {job.id}. Run again later.")
        for file_id in files:
            for key, line in self._download(job, file_id).items():
                if key in replies:
                    replies[key] = self._read(line, request, job)
        blocked = [key for key, reply in replies.items() if is_blocked_unread(reply)]
        harmless = request._replace(messages=(Message("user", ()),))
        if len(blocked) >= FAILURES_BEFORE_PROBE and (
            cause := self._backend.probe_for_outage(model, harmless, threading.Event())
        ):
            replies |= dict.fromkeys(blocked, Reply(finish=Finish.ERROR, note=str(cause)))
        return replies

    @property
    def _service(self) -> str:
        return self._backend.settings.service

    def _read(self, line: Json, request: Request, job: Job) -> Reply:
        try:
            if not (response := line.get("response")):
                raise ServiceError(400, json.dumps(line.get("error")))
            if (status := response.get("status_code") or 200) != 200:
                raise ServiceError(status, json.dumps(response.get("body") or line.get("error")))
            return self._backend.finished(read_reply(response.get("body"), request), job.fallbacks)
        except (ServiceError, NoAnswer) as error:
            return self._backend.failure(error, request)

    def _upload(self, name: str, content: bytes) -> tuple[str, int]:
        def upload(client: "openai.OpenAI") -> tuple[str, int]:
            file = client.files.create(file=(f"{name}.jsonl", content), purpose="batch")
            return _id(file), int(file.created_at)

        return self._call("take a file for a batch", upload, " If it has no Batch API, remove `batch`.")

    def _batch(self, job_id: str) -> Json:
        def retrieve(client: "openai.OpenAI") -> Json:
            batch = client.batches.retrieve(job_id).to_dict(warnings=False)
            return batch | {"status": batch["status"]}

        return self._call(f"tell the state of the batch {job_id}", retrieve)

    def _download(self, job: Job, file_id: str) -> dict[str, Json]:
        """Download a result file, again if it was cut: a reply that is missed would be paid for twice."""

        def download(client: "openai.OpenAI") -> dict[str, Json]:
            lines = [json.loads(line) for line in client.files.content(file_id).content.splitlines() if line.strip()]
            return {line["custom_id"]: line for line in lines}

        return self._call(f"give the replies of the batch {job.id}", download)

    def _once(self, call: Callable[["openai.OpenAI"], T]) -> T:
        self._backend.connect()
        try:
            with self._client() as client:
                return call(client)
        except WRONG_SHAPE as error:
            raise NoAnswer(f"its answer is not of the Batch API: {error!r}") from None

    def _call(self, purpose: str, call: Callable[["openai.OpenAI"], T], advice: str = "") -> T:
        try:
            return self._backend.with_retries(lambda: self._once(call), threading.Event())
        except (ServiceError, NoAnswer) as error:
            raise HarmError(f"{self._service} will not {purpose} ({self._backend.cause(error)}).{advice}") from None


def _id(made: Any) -> str:
    """The id in an answer, whose shape the client does not check."""
    if not isinstance(made.id, str):
        raise TypeError("it has no id")
    return made.id


def _within_limits(lines: dict[str, bytes]) -> Iterator[dict[str, bytes]]:
    some: dict[str, bytes] = {}
    size = 0
    for key, line in lines.items():
        if some and (len(some) == MOST_REQUESTS or size + len(line) > MOST_BYTES):
            yield some
            some, size = {}, 0
        some[key], size = line, size + len(line)
    yield some
