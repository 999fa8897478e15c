"""Requests that a provider answers within a day, and the records that keep them from being paid for twice.

A job is recorded before it is created, and forgotten only after its replies are saved.

- A kill, or a lost connection: a job is recorded under `replies/*/batches/` before it is created, and forgotten after
  its replies are saved. One whose id never arrived is found by its file. Only if it is still absent after 10 minutes
  are its requests submitted again.
- A job expires, fails or is cancelled: finished replies are kept. The rest are errors, which the next run submits.
- A job cannot be read: the work stops, and names the record to delete if the job is lost.
- `batch` is switched off: open jobs are still awaited. Cancel them at the provider to go on sooner.
"""

import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from harm_resources.backends.base import Finish, ModelRef, Reply, Request
from harm_resources.backends.replies import ReplyStore
from harm_resources.errors import HarmError
from harm_resources.store.files import atomic

if TYPE_CHECKING:
    from harm_resources.backends.openai_batch import OpenAIBatches

# A job whose creation was cut off may take a while to show. After this long, it was never created.
SETTLING_SECONDS = 600


class Job(BaseModel):
    """Requests for one model that differ only in their texts and seeds."""

    name: str
    keys: frozenset[str]
    # The uploaded requests, by which a job is found if its id never arrived; and when, by the provider's clock.
    file_id: str
    uploaded_at: int
    # By our own clock.
    recorded_at: float
    id: str | None = None
    # What reading the replies needs.
    raw: bool
    logprobs: bool
    max_tokens: int
    fallbacks: list[str]

    @property
    def is_settled(self) -> bool:
        return abs(time.time() - self.recorded_at) > SETTLING_SECONDS


class NotCreated(HarmError):
    """The provider has said that it made no job."""


def open_jobs(folder: Path) -> list[Job]:
    """The jobs in a model's folder of replies, newest first."""
    jobs = []
    for path in sorted(_records(folder).glob("*.json"), reverse=True):
        try:
            stat = path.stat()
            jobs.append(_read(path, (stat.st_mtime_ns, stat.st_size)))
        except FileNotFoundError:
            continue
    return jobs


def waiting(folder: Path, keys: Collection[str]) -> dict[str, Reply]:
    """For each key that is in a job, an error that says so."""
    found: dict[str, Reply] = {}
    for job in open_jobs(folder):
        which = job.id or f"its creation was not confirmed, and is looked for during {SETTLING_SECONDS // 60} minutes"
        reply = Reply(finish=Finish.ERROR, note=f"waiting for a batch ({which}). A later run collects it.")
        found |= dict.fromkeys(job.keys.intersection(keys), reply)
    return found


def is_over(api: "OpenAIBatches", job: Job) -> bool:
    """Whether a run would now get the job's replies, or learn that it has none. Nothing is written."""
    job_id = job.id or api.find(job)
    return api.has_ended(job_id) if job_id else job.is_settled


class Batches:
    """One model's jobs during one run."""

    def __init__(self, folder: Path, store: ReplyStore) -> None:
        self._folder, self._store = folder, store
        self._looked_at: set[str] = set()
        # As with direct calls, a request that failed is left for the next run.
        self.failed: dict[str, Reply] = {}

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Lock the model's jobs, so that two runs at once do not submit the same requests."""
        _records(self._folder).mkdir(parents=True, exist_ok=True)
        with FileLock(_records(self._folder) / "jobs.lock"):
            yield

    def collect(
        self, api: "OpenAIBatches", model: ModelRef, keys: Collection[str], count: Callable[[Reply], None]
    ) -> None:
        """Store the replies of the jobs that hold any of the keys and have ended."""
        for job in open_jobs(self._folder):
            if job.name in self._looked_at or job.keys.isdisjoint(keys):
                continue
            self._looked_at.add(job.name)
            try:
                self._collect(api, model, job, count)
            except HarmError as error:
                self._looked_at.remove(job.name)
                raise HarmError(
                    f"{error} If that batch is lost for good, delete {self._path(job)} to pay for its requests again."
                ) from error

    def submit(self, api: "OpenAIBatches", model: ModelRef, requests: Mapping[str, Request]) -> None:
        for job in api.upload(model, requests):
            self._record(job)
            self._looked_at.add(job.name)
            try:
                self._record(job.model_copy(update={"id": api.create(job)}))
            except NotCreated:
                self._path(job).unlink()
                raise

    def _collect(self, api: "OpenAIBatches", model: ModelRef, job: Job, count: Callable[[Reply], None]) -> None:
        if not job.id:
            # Read first, so that the search is known to have begun after the job had time to show.
            settled = job.is_settled
            job = job.model_copy(update={"id": api.find(job)})
            if job.id:
                self._record(job)
            elif settled:
                self._path(job).unlink()
        if not (job.id and api.has_ended(job.id)):
            return
        saved = self._store.find(job.keys)
        for key, reply in api.replies(model, job).items():
            if reply.finish == Finish.ERROR:
                self.failed[key] = reply
            elif key not in saved:
                self._store.add(key, reply)
                count(reply)
        self._store.flush()
        self._path(job).unlink()

    def _record(self, job: Job) -> None:
        try:
            with atomic(self._path(job)) as temporary:
                temporary.write_text(job.model_dump_json())
        except OSError as error:
            raise HarmError(
                f"Cannot record a batch in {self._folder} ({error}). Free some space and run again."
            ) from error

    def _path(self, job: Job) -> Path:
        return _records(self._folder) / f"{job.name}.json"


def _records(folder: Path) -> Path:
    return folder / "batches"


@lru_cache(maxsize=1024)
def _read(path: Path, _state: object) -> Job:
    try:
        return Job.model_validate_json(path.read_bytes())
    except ValidationError:
        raise HarmError(
            f"{path}, the record of a batch, is damaged. Restore it, or delete it to pay for its requests again."
        ) from None
