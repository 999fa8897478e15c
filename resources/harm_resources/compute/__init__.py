"""Where batches are scored: on this machine or on a Ray cluster."""

from contextlib import AbstractContextManager, closing

from harm_resources.compute.base import Compute
from harm_resources.compute.settings import ComputeSettings
from harm_resources.errors import require_extra

__all__ = ["Compute", "ComputeSettings", "open_compute"]


def open_compute(settings: ComputeSettings) -> AbstractContextManager[Compute]:
    """Nothing starts or connects until there is work, and everything stops when the block ends."""
    if settings.kind == "ray":
        require_extra("ray", "`compute: {kind: ray}`", "ray")
        from harm_resources.compute.cluster import RayCompute

        return closing(RayCompute(settings))
    from harm_resources.compute.local import LocalCompute

    return closing(LocalCompute(settings.workers))
