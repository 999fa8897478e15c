"""What the local machine and a cluster have in common."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, TypeVar

if TYPE_CHECKING:
    from harm_resources.backends.base import Backend
    from harm_resources.backends.settings import BackendSettings

T = TypeVar("T")
R = TypeVar("R")


class Compute(Protocol):
    def map(
        self,
        function: Callable[[T], R],
        batches: Iterable[T],
        *,
        parallel: bool,
        nltk_data: Mapping[str, Path] | None = None,
    ) -> Iterator[R]:
        """The function's result for each batch, in order.

        Batches are pulled on the caller's thread, a few ahead of the results. The function must be
        picklable and safe to run twice. `parallel` says that the work is worth starting processes for.
        `nltk_data` names the data that the function reads, such as `corpora/wordnet.zip`, and where it
        is on this machine, so that it can be sent to others.
        """

    def create_backend(self, settings: "BackendSettings") -> "Backend":
        """The backend that these settings describe, running where this compute runs."""

    def close(self) -> None:
        """Stop whatever was started."""


def submitted_ahead(
    submit: Callable[[T], R], batches: Iterable[T], limit: Callable[[], int], cancel: Callable[[R], object]
) -> Generator[R, None, None]:
    """Each batch's handle, oldest first, with at most `limit()` outstanding. Closing it cancels the rest."""
    pending: deque[R] = deque()
    try:
        for batch in batches:
            pending.append(submit(batch))
            while len(pending) >= limit():
                yield pending[0]
                pending.popleft()
        while pending:
            yield pending[0]
            pending.popleft()
    finally:
        for handle in pending:
            cancel(handle)
