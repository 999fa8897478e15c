"""Batches of similar length, which shrink when memory runs out."""

import logging
import sys
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

from harm_resources.errors import HarmError

T = TypeVar("T")
# A model that fails on this many rows, and has finished none, is broken.
_HOPELESS = 8

log = logging.getLogger(__name__)


@dataclass
class Batcher:
    """`rows` and `tokens` bound a batch. `free` returns cached memory to the device.

    `overhead` is what a pass through the model costs whatever its size, as a number of tokens.
    """

    rows: int
    tokens: int
    free: Callable[[], None] = lambda: None
    overhead: int = 24
    _has_worked: bool = False

    @classmethod
    def for_device(cls, device: str, rows: int | None = None, tokens: int | None = None) -> "Batcher":
        """The device's default limits. A CPU gains nothing from large batches, which delay saving replies."""
        if device in ("cpu", "mps"):
            return cls(rows or 32, tokens or (2048 if device == "cpu" else 16384), empty_device_cache)
        # A GPU multiplies a few hundred tokens in the time that it takes to read the weights.
        return cls(rows or 128, tokens or 16384, empty_device_cache, overhead=256)

    def run(
        self,
        lengths: Mapping[int, int],
        work: Callable[[list[int]], Iterator[tuple[int, T]]],
        to_write: int = 0,
    ) -> Iterator[tuple[int, T | str]]:
        """Each row's result, or the cause of its failure. The longest go first, to meet a limit early.

        The more tokens each row has `to_write`, the more padding a full batch is worth.
        """
        waiting = deque(sorted(lengths, key=lengths.__getitem__, reverse=True))
        halves: list[list[int]] = []
        failures = 0
        while waiting or halves:
            batch = halves.pop() if halves else self._take(waiting, lengths, to_write)
            unfinished = dict.fromkeys(batch)
            try:
                for index, result in work(batch):
                    del unfinished[index]
                    self._has_worked = True
                    yield index, result
                continue
            except (RuntimeError, MemoryError, IndexError, ValueError) as error:
                cause = " ".join(str(error).split())[:300] or type(error).__name__
            # Out here the traceback is gone, and with it the tensors that it held.
            self.free()
            rest, no_memory = list(unfinished), "memory" in cause.lower()
            if len(batch) > 1 and no_memory:
                self.tokens = max(1, len(batch) * lengths[batch[0]] // 2)
                log.warning("Out of memory on %d rows; going on with half as many.", len(batch))
                waiting.extendleft(reversed(rest))
            elif len(batch) > 1:
                halves += filter(None, [rest[len(rest) // 2 :], rest[: len(rest) // 2]])
            elif rest:
                failures += not no_memory
                if failures >= _HOPELESS and not self._has_worked:
                    raise HarmError(f"The model fails on every row: {cause}")
                yield rest[0], cause

    def _take(self, waiting: deque[int], lengths: Mapping[int, int], to_write: int) -> list[int]:
        size = max(1, min(self.rows, self.tokens // max(1, lengths[waiting[0]])))
        # A further batch pays the overhead again for each token that it writes; most replies end well before the limit.
        worth = self.overhead * (1 + to_write // 4)
        batch, padding = [], 0
        for index in islice(waiting, size):
            padding += lengths[waiting[0]] - lengths[index]
            # Padding costs as much as text, so the next batch starts where it would cost more than that.
            if padding > worth:
                break
            batch.append(index)
        for _ in batch:
            waiting.popleft()
        return batch


def empty_device_cache() -> None:
    if torch := sys.modules.get("torch"):
        if torch.cuda.is_initialized():
            torch.cuda.empty_cache()
        elif torch.backends.mps.is_available():
            torch.mps.empty_cache()
