"""Where batches are scored: on this machine or on a Ray cluster."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from harm_resources.compute.base import Compute
from harm_resources.compute.settings import ComputeSettings

__all__ = ["Compute", "ComputeSettings", "open_compute"]


@contextmanager
def open_compute(settings: ComputeSettings) -> Iterator[Compute]:
    """Nothing starts or connects until there is work, and everything stops when the block ends."""
    from harm_resources.compute.local import LocalCompute
    from harm_resources.errors import HarmError

    if settings.kind == "ray":
        raise HarmError("This release runs on one machine only: remove `kind: ray` from `compute`.")
    with closing(LocalCompute(settings.workers)) as compute:
        yield compute
