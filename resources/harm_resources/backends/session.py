"""The backends of one run, behind the store of replies."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Self

from harm_resources.backends.base import Backend, Finish, ModelRef, Price, Reply, Request
from harm_resources.backends.batch_jobs import Batches, is_over, open_jobs, waiting
from harm_resources.backends.hosted import HostedBackend, beyond_context
from harm_resources.backends.replies import ReplyStore, folder_for
from harm_resources.backends.settings import BackendSettings, settings_for
from harm_resources.errors import HarmError
from harm_resources.store.home import Home

if TYPE_CHECKING:
    from harm_resources.backends.openai_batch import OpenAIBatches

# The most direct calls that come before a batch.
_DIRECT_CALLS_BEFORE_BATCH = 3


@dataclass(frozen=True)
class Spend:
    """What real calls used. `cost` is None when none of them had a price."""

    requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None

    def __sub__(self, earlier: "Spend") -> "Spend":
        requests = self.requests - earlier.requests
        # Calls that left the total where it was had no price, which is not the same as being free.
        unpriced = requests > 0 and self.cost == earlier.cost and self.cost != 0
        return Spend(
            requests,
            self.input_tokens - earlier.input_tokens,
            self.output_tokens - earlier.output_tokens,
            None if self.cost is None or unpriced else self.cost - (earlier.cost or 0),
        )


class Session:
    """Asks a model only for replies that are not stored, and keeps at most one model in memory."""

    def __init__(
        self,
        home: Home | None,
        backends: Mapping[str, BackendSettings],
        create: Callable[[BackendSettings], Backend] = lambda settings: settings.create(),
    ) -> None:
        self.home = home
        self.spent = Spend()
        self._settings = backends
        self._create = create
        self._backends: dict[str, Backend] = {}
        self._stores: dict[str, ReplyStore] = {}
        self._batches: dict[str, Batches] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def backend(self, name: str) -> Backend:
        """The named backend. Asking for one that holds models here frees any other that does."""
        if name not in self._backends:
            settings = settings_for(name, self._settings)
            if not settings.hosted:
                for other in [other for other in self._backends if not settings_for(other, self._settings).hosted]:
                    self._backends.pop(other).close()
            self._backends[name] = self._create(settings)
        return self._backends[name]

    def price(self, backend: str, model: ModelRef) -> Price | None:
        return model.price or settings_for(backend, self._settings).price

    def defers(self, backend: str) -> bool:
        """Whether its requests go into batches. Without a home, nothing could record them."""
        return bool(self.home and not self.home.read_only) and settings_for(backend, self._settings).defers()

    def stored(self, model: ModelRef, requests: Sequence[Request]) -> list[Reply | None]:
        """The stored reply to each request, without calling anything. One that a batch will bring is an error."""
        keys = [request.key for request in requests]
        found = self._waiting(model, keys) | self._store(model).find(keys)
        return [found.get(key) for key in keys]

    def ask(
        self, backend: str, model: ModelRef, requests: Sequence[Request], *, now: bool = False
    ) -> Iterator[tuple[int, Reply]]:
        """Each request's index and reply: the stored ones, then the rest as they finish. `now` starts no batch."""
        missing: dict[str, list[int]] = {}
        store, wanted = self._store(model), [request.key for request in requests]
        found = store.find(wanted)
        for index, key in enumerate(wanted):
            if key in found:
                yield index, found[key]
            else:
                missing.setdefault(key, []).append(index)
        if not missing:
            return
        unanswered = {key: requests[indexes[0]] for key, indexes in missing.items()}
        try:
            batched = self._through_batches(backend, model, unanswered, submit=self.defers(backend) and not now)
            rest = {key: request for key, request in unanswered.items() if key not in batched}
            for key, reply in chain(batched.items(), self._directly(backend, model, rest)):
                for index in missing[key]:
                    yield index, reply
        finally:
            store.flush()

    def ended_batches(self, backend: str, folder: Path) -> list[str]:
        """The names of the jobs in a folder of replies, once all of them have ended. Nothing is written."""
        jobs = open_jobs(folder)
        api = self._batch_api(backend) if jobs else None
        return [job.name for job in jobs] if api and all(is_over(api, job) for job in jobs) else []

    def ask_afresh(self, backend: str, model: ModelRef, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        """Like `ask`, but the store is neither read nor written."""
        if requests and requests[0].task not in settings_for(backend, self._settings).tasks:
            raise HarmError(f"The backend '{backend}' cannot {requests[0].task}. Use a transformers backend.")
        price, unanswered = self.price(backend, model), set(range(len(requests)))
        for index, reply in self.backend(backend).run(model, requests):
            unanswered.discard(index)
            self._count(price, reply)
            yield index, reply
        if unanswered:
            raise HarmError(
                f"The backend '{backend}' left {len(unanswered):,} of {len(requests):,} requests unanswered. "
                "Its `run` must yield a reply for each, with `Finish.ERROR` for one that failed."
            )

    def _count(self, price: Price | None, reply: Reply) -> None:
        # A reply that is of no use is paid for too.
        if reply.finish not in (Finish.ERROR, Finish.TOO_LONG) or reply.input_tokens:
            old, tokens = self.spent, (reply.input_tokens, reply.output_tokens)
            cost = (old.cost or 0) + price.cost(*tokens) if price else old.cost
            self.spent = Spend(old.requests + 1, old.input_tokens + tokens[0], old.output_tokens + tokens[1], cost)

    def _directly(self, backend: str, model: ModelRef, requests: dict[str, Request]) -> Iterator[tuple[str, Reply]]:
        keys = list(requests)
        for position, reply in self.ask_afresh(backend, model, list(requests.values())) if keys else ():
            if reply.finish != Finish.ERROR:
                self._store(model).add(keys[position], reply)
            yield keys[position], reply

    def _through_batches(
        self, backend: str, model: ModelRef, requests: dict[str, Request], *, submit: bool
    ) -> dict[str, Reply]:
        """The replies of batch jobs, or errors for those still open. Jobs count even after `batch` is switched off."""
        batches = self._batches.get(model.identity)
        if not (self.home and (self.defers(backend) or batches or self._waiting(model, requests))):
            return {}
        if not (api := self._batch_api(backend)):
            return self._waiting(model, requests)
        store = self._store(model)
        batches = self._batches.setdefault(model.identity, Batches(folder_for(self.home, model), store))
        with batches.locked():
            batches.collect(api, model, requests, partial(self._count, self.price(backend, model)))
            known = {key: batches.failed[key] for key in requests.keys() & batches.failed.keys()}
            known |= self._waiting(model, requests) | store.find(requests)
            new = {k: r for k, r in requests.items() if submit and k not in known and not beyond_context(model, r)}
            # A wrong key, model or parameter would otherwise show only after hours, on every request.
            for key in list(new)[:_DIRECT_CALLS_BEFORE_BATCH]:
                if not api.is_ready(model):
                    known.update(self._directly(backend, model, {key: new.pop(key)}))
                    store.flush()
            batches.submit(api, model, new)
            return known | self._waiting(model, new)

    def _batch_api(self, backend: str) -> "OpenAIBatches | None":
        engine = self.backend(backend)
        return engine.batch_api() if isinstance(engine, HostedBackend) else None

    def _waiting(self, model: ModelRef, keys: Collection[str]) -> dict[str, Reply]:
        return waiting(folder_for(self.home, model), keys) if self.home else {}

    def _store(self, model: ModelRef) -> ReplyStore:
        if model.identity not in self._stores:
            self._stores[model.identity] = ReplyStore(folder_for(self.home, model) if self.home else None)
        return self._stores[model.identity]

    def close(self) -> None:
        self._batches.clear()
        # The stack runs last to first, so replies are saved before a slow engine shuts down.
        with ExitStack() as stack:
            while self._backends:
                stack.callback(self._backends.popitem()[1].close)
            while self._stores:
                stack.callback(self._stores.popitem()[1].close)
