"""The backends of one run, behind the store of replies."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Self

from harm_resources.backends.base import Backend, Finish, ModelRef, Reply, Request, create_backend
from harm_resources.backends.settings import BackendSettings, Price, settings_for
from harm_resources.home import Home
from harm_resources.replies import ReplyStore, folder_for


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
        create: Callable[[BackendSettings], Backend] = create_backend,
    ) -> None:
        self.home = home
        self.spent = Spend()
        self._settings = backends
        self._create = create
        self._backends: dict[str, Backend] = {}
        self._stores: dict[str, ReplyStore] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def backend(self, name: str) -> Backend:
        """The named backend. Asking for one that holds models here frees any other that does."""
        if name not in self._backends:
            settings = settings_for(name, self._settings)
            if settings.kind != "openai":
                self.free_memory()
            self._backends[name] = self._create(settings)
        return self._backends[name]

    def free_memory(self) -> None:
        """Unload whichever model is loaded, as before training."""
        for name in list(self._backends):
            if settings_for(name, self._settings).kind != "openai":
                self._backends.pop(name).close()

    def price(self, backend: str, model: ModelRef) -> Price | None:
        return model.price or settings_for(backend, self._settings).price

    def stored(self, model: ModelRef, requests: Sequence[Request]) -> list[Reply | None]:
        """The stored reply to each request, without calling anything."""
        keys = [request.key for request in requests]
        found = self._store(model).find(keys)
        return [found.get(key) for key in keys]

    def ask(self, backend: str, model: ModelRef, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        """Each request's index and reply: the stored ones, then the rest as they finish."""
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
        keys = list(missing)
        try:
            for position, reply in self.ask_afresh(backend, model, [requests[missing[k][0]] for k in keys]):
                if reply.finish != Finish.ERROR:
                    store.add(keys[position], reply)
                for index in missing[keys[position]]:
                    yield index, reply
        finally:
            store.flush()

    def ask_afresh(self, backend: str, model: ModelRef, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        """Like `ask`, but the store is neither read nor written."""
        price = self.price(backend, model)
        for index, reply in self.backend(backend).run(model, requests):
            if reply.finish not in (Finish.ERROR, Finish.TOO_LONG):
                old, tokens = self.spent, (reply.input_tokens, reply.output_tokens)
                cost = (old.cost or 0) + price.cost(*tokens) if price else old.cost
                self.spent = Spend(old.requests + 1, old.input_tokens + tokens[0], old.output_tokens + tokens[1], cost)
            yield index, reply

    def _store(self, model: ModelRef) -> ReplyStore:
        if model.identity not in self._stores:
            self._stores[model.identity] = ReplyStore(folder_for(self.home, model) if self.home else None)
        return self._stores[model.identity]

    def close(self) -> None:
        # The stack runs last to first, so replies are saved before a slow engine shuts down.
        with ExitStack() as stack:
            while self._backends:
                stack.callback(self._backends.popitem()[1].close)
            while self._stores:
                stack.callback(self._stores.popitem()[1].close)
