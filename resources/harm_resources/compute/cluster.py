"""Work on a Ray cluster: a task for each batch, and actors for models."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ray
from ray.exceptions import RayError

from harm_resources.compute.base import R, T, submitted_ahead
from harm_resources.compute.connection import POLL_SECONDS, Connection, WaitLimit, fetch, worker_lost_error
from harm_resources.compute.settings import ComputeSettings
from harm_resources.compute.shipping import Shipment
from harm_resources.compute.software import Software

if TYPE_CHECKING:
    from harm_resources.backends.base import Backend
    from harm_resources.backends.settings import BackendSettings

# The libraries whose versions are part of a lexical metric's.
_LIBRARIES = ("harm-assets", "nltk", "rouge-score")


class RayCompute:
    def __init__(self, settings: ComputeSettings) -> None:
        self._settings = settings
        self._connection = Connection(settings)
        self._shipments: dict[frozenset[tuple[str, Path]], Shipment] = {}

    def map(
        self,
        function: Callable[[T], R],
        batches: Iterable[T],
        *,
        parallel: bool,
        nltk_data: Mapping[str, Path] | None = None,
    ) -> Iterator[R]:
        software = Software.here(_package(function), _LIBRARIES)
        task = ray.remote(num_cpus=1, max_retries=self._settings.retries)(_run_batch)

        def submit(batch: T) -> ray.ObjectRef:
            self._connection.open()
            return task.remote(function, batch, software, self._ship(nltk_data) if nltk_data else None)

        # Abandoned batches run out: `ray.cancel` on a task that is just finishing can abort the driver.
        for result in submitted_ahead(submit, batches, self._window, cancel=lambda _: None):
            yield self._wait_for(result)

    def _ship(self, contents: Mapping[str, Path]) -> Shipment:
        key = frozenset(contents.items())
        if key not in self._shipments:
            self._shipments[key] = Shipment.pack(contents)
        return self._shipments[key]

    def _window(self) -> int:
        # Two for each core, so that none stands idle while a result travels.
        return self._settings.workers or max(1, 2 * self._connection.total("CPU"))

    def _wait_for(self, result: ray.ObjectRef) -> Any:
        wait_limit = WaitLimit(self._settings.wait_seconds, "node with a CPU")
        while not ray.wait([result], timeout=POLL_SECONDS)[0]:
            if self._connection.total("CPU"):
                wait_limit.reset()
            wait_limit.check()
        try:
            return fetch(result)
        except RayError as error:
            raise worker_lost_error(error, self._settings.retries) from error

    def create_backend(self, settings: "BackendSettings") -> "Backend":
        from harm_resources.compute.replicas import RayBackend

        # A server's rate limit and key belong to the driver.
        if settings.hosted:
            return settings.create()
        return RayBackend(settings, self._settings, self._connection)

    def close(self) -> None:
        self._shipments.clear()
        self._connection.close()


def _run_batch(function: Callable[[T], R], batch: T, software: Software, nltk_data: Shipment | None) -> R:
    software.require()
    if nltk_data:
        os.environ["NLTK_DATA"] = str(nltk_data.unpack())
    return function(batch)


def _package(function: Callable[..., object]) -> str | None:
    while isinstance(function, partial):
        function = function.func
    return getattr(sys.modules.get(function.__module__), "__package__", None) or None
