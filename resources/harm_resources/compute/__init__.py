"""Where batches are scored: on this machine or on a Ray cluster."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from harm_resources.compute.base import Compute
from harm_resources.compute.settings import ComputeSettings
from harm_resources.errors import require_extra

__all__ = ["Compute", "ComputeSettings", "open_compute"]


@contextmanager
def open_compute(settings: ComputeSettings) -> Iterator[Compute]:
    """Nothing starts or connects until there is work, and everything stops when the block ends."""
    with closing(_create(settings)) as compute:
        yield compute


def _create(settings: ComputeSettings) -> Compute:
    if settings.kind == "ray":
        require_extra("ray", "`compute: {kind: ray}`", "ray")
        from harm_resources.compute.cluster import RayCompute

        return RayCompute(settings)
    from harm_resources.compute.local import LocalCompute

    return LocalCompute(settings.workers)
