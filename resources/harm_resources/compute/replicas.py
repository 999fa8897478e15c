"""A backend that spreads requests over copies of a model on a Ray cluster."""

import logging
import math
import time
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from harm_resources.backends.base import Backend, ModelRef, Reply, Request
from harm_resources.backends.settings import BackendSettings
from harm_resources.compute import placement
from harm_resources.compute.connection import (
    INSTALL_HINT,
    POLL_SECONDS,
    Connection,
    WaitLimit,
    fetch,
    worker_lost_error,
)
from harm_resources.compute.replica import Replica, ShippedModel
from harm_resources.compute.settings import ComputeSettings
from harm_resources.compute.shipping import Shipment
from harm_resources.compute.software import Software
from harm_resources.errors import HarmError

_CLOSING_SECONDS = 10

log = logging.getLogger(__name__)


class _Batch(NamedTuple):
    indexes: range
    losses: int = 0


@dataclass(eq=False)
class _RunningReplica:
    place: placement.Place
    actor: Any
    # The call that it is busy with: its start, a ping or a batch.
    call: ray.ObjectRef | None
    batch: _Batch | None = None


class RayBackend(Backend[BackendSettings]):
    """Each idle replica takes the next batch. Replicas follow the cluster's nodes as they come and go."""

    def __init__(self, settings: BackendSettings, compute: ComputeSettings, connection: Connection) -> None:
        super().__init__(settings)
        self._compute, self._connection = compute, connection
        self._members: list[_RunningReplica] = []
        self._shipped: ShippedModel | None = None
        # Fixed at the first call, so that losing the last GPU does not move a large model to a CPU.
        self._gpus: int | None = None

    def run(self, model: ModelRef, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        if not requests:
            return
        self._connection.open()
        self._start_replicas()
        shipped = self._ship(model)
        waiting = self._split(len(requests))
        wait_limit = WaitLimit(self._compute.wait_seconds, "free GPU" if self._gpus else "node with a CPU")
        try:
            while waiting or any(member.batch for member in self._members):
                self._start_replicas()
                for member in self._members:
                    if waiting and member.call is None:
                        member.batch = waiting.popleft()
                        member.call = member.actor.run.remote(shipped, [requests[i] for i in member.batch.indexes])
                working = any(member.batch for member in self._members)
                if finished := self._next_finished():
                    yield from self._collect(finished, waiting)
                if working:
                    wait_limit.reset()
                wait_limit.check()
        finally:
            # If the caller stopped early, these replies must not be taken for those of its next call.
            for member in self._members:
                if member.batch:
                    member.call = member.batch = None

    def _start_replicas(self) -> None:
        nodes = self._connection.nodes()
        if self._gpus is None:
            self._gpus = placement.gpus_for_each(self.settings, nodes)
        wanted = placement.places(self._gpus, nodes, self._compute.replicas)
        vacant = Counter(wanted) - Counter(member.place for member in self._members)
        for place in list(vacant.elements())[: max(0, len(wanted) - len(self._members))]:
            strategy = NodeAffinitySchedulingStrategy(place.node, soft=False) if place.node else "DEFAULT"
            # It reserves no core, so that lexical batches never wait for a model.
            actor = ray.remote(num_cpus=0, num_gpus=place.gpus, scheduling_strategy=strategy)(Replica).remote()
            software = Software.here("harm_resources.backends", ("harm-assets", *self.settings.libraries))
            start = actor.start.remote(self.settings.for_replica(), software, place.threads)
            self._members.append(_RunningReplica(place, actor, start))

    def _ship(self, model: ModelRef) -> ShippedModel:
        if self._shipped is None or self._shipped.model != model:
            weights = Shipment.pack({".": Path(model.name)}) if Path(model.name).is_dir() else None
            self._shipped = ShippedModel(model, weights, Shipment.pack({".": model.adapter}) if model.adapter else None)
        return self._shipped

    def _split(self, count: int) -> deque[_Batch]:
        size = min(self.settings.replica_batch(), math.ceil(count / max(1, len(self._members))))
        return deque(_Batch(range(start, min(start + size, count))) for start in range(0, count, size))

    def _next_finished(self) -> _RunningReplica | None:
        calls = {member.call: member for member in self._members if member.call is not None}
        if not calls:
            time.sleep(POLL_SECONDS)
            return None
        done, _ = ray.wait(list(calls), timeout=POLL_SECONDS)
        return calls[done[0]] if done else None

    def _collect(self, member: _RunningReplica, waiting: deque[_Batch]) -> list[tuple[int, Reply]]:
        call, batch = member.call, member.batch
        member.call = member.batch = None
        try:
            replies = fetch(call)
        except RayError as error:
            if batch is None and "ModuleNotFoundError" in str(error):
                raise HarmError(f"A model replica could not start. {INSTALL_HINT}") from error
            self._remove_replica(member)
            # Its node may have held others. Each must answer before it can use up a batch's retries.
            for other in self._members:
                other.call = other.call or other.actor.ping.remote()
            if batch:
                if batch.losses >= self._compute.retries:
                    raise worker_lost_error(error, self._compute.retries) from error
                log.warning("A model replica was lost; its %d requests go to another.", len(batch.indexes))
                waiting.appendleft(_Batch(batch.indexes, batch.losses + 1))
            return []
        except HarmError:
            if batch is None:
                self._remove_replica(member)
            raise
        return [(batch.indexes[position], reply) for position, reply in replies] if batch else []

    def _remove_replica(self, member: _RunningReplica) -> None:
        self._members.remove(member)
        ray.kill(member.actor)

    def close(self) -> None:
        if self._members and ray.is_initialized():
            # Given the chance, an engine stops its own child processes and so frees its GPUs.
            closing = [member.actor.close.remote() for member in self._members if member.call is None]
            ray.wait(closing, num_returns=len(closing), timeout=_CLOSING_SECONDS)
            for member in self._members:
                ray.kill(member.actor)
        self._members, self._shipped = [], None
