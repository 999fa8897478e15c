"""How many copies of a model a cluster holds, and where."""

from collections import Counter
from collections.abc import Mapping
from itertools import cycle, islice
from typing import NamedTuple

from harm_resources.backends.settings import TransformersSettings, VllmSettings
from harm_resources.errors import HarmError

EngineSettings = TransformersSettings | VllmSettings
Nodes = Mapping[str, Mapping[str, float]]


class Place(NamedTuple):
    """Room for one replica: some GPUs on whichever node has them free, or some cores of one node."""

    gpus: int = 0
    node: str | None = None
    threads: int | None = None


def gpus_for_each(engine: EngineSettings, nodes: Nodes) -> int:
    """The GPUs that one replica takes; none where it runs on a CPU."""
    most = max((int(resources.get("GPU", 0)) for resources in nodes.values()), default=0)
    if engine.kind == "vllm":
        wanted = engine.tensor_parallel_size * engine.engine_args.get("pipeline_parallel_size", 1)
        if wanted > max(most, 1):
            raise HarmError(
                f"One replica needs {wanted} GPUs on one node, but no node of the Ray cluster has more than "
                f"{most}. Lower `tensor_parallel_size`, or add a larger node."
            )
        return min(wanted, most)
    if engine.device.startswith("cuda") and not most:
        raise HarmError(f"The Ray cluster has no GPU for `device: {engine.device}`. Add one, or set `device: auto`.")
    return 0 if engine.device in ("cpu", "mps") else min(1, most)


def places(gpus: int, nodes: Nodes, replicas: int | None) -> list[Place]:
    if gpus:
        room = sum(int(resources.get("GPU", 0)) // gpus for resources in nodes.values())
        # Asking for more than there is makes an autoscaling cluster grow.
        return [Place(gpus)] * (replicas or max(room, 1))
    cores = {node: int(resources["CPU"]) for node, resources in sorted(nodes.items()) if resources.get("CPU")}
    shares = Counter(islice(cycle(cores), replicas or len(cores)))
    return [Place(0, node, max(1, cores[node] // shares[node])) for node in shares.elements()]


def as_seen_by_replica(engine: EngineSettings) -> EngineSettings:
    if engine.kind == "vllm":
        if engine.tensor_parallel_size == 1:
            return engine
        # The replica already holds its GPUs; vLLM must not ask Ray for more.
        return engine.model_copy(update={"engine_args": {"distributed_executor_backend": "mp", **engine.engine_args}})
    # Ray shows a replica its own GPU alone, as number 0.
    return engine.model_copy(update={"device": engine.device.partition(":")[0]})
