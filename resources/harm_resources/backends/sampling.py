"""The next token of every row of a batch, chosen without waiting for the device."""

from collections.abc import Sequence
from typing import Any

import torch

from harm_resources.backends.base import Request

_TINY = 1e-20


class Sampler:
    """Samples each row's next token from its own generator, so that its text does not depend on its batch."""

    def __init__(self, requests: Sequence[Request], device: Any) -> None:
        self._rows = [
            (request, torch.Generator(device).manual_seed(request.seed) if request.temperature else None)
            for request in requests
        ]
        self._settings = torch.tensor([[r.temperature, r.top_p] for r in requests], dtype=torch.float32, device=device)

    def keep(self, positions: list[int]) -> None:
        self._rows, self._settings = [self._rows[position] for position in positions], self._settings[positions]

    def choose(self, logits: Any) -> Any:
        """A token for each row, or -1 where its logits are not numbers."""
        highest, tokens = logits.max(dim=-1, keepdim=True)
        if any(request.temperature for request, _ in self._rows):
            temperature, top_p = self._settings.split(1, dim=1)
            chances = (logits - highest).div_(temperature.clamp(min=_TINY)).softmax(dim=-1)
            if any(request.top_p < 1 for request, _ in self._rows):
                chances *= (chances >= _least_in_nucleus(chances, top_p)) | (top_p >= 1)
            # A race of exponentials: unlike a search of the cumulative sum, rounding almost never changes its winner.
            noise = torch.ones_like(chances)
            for own, (_, draws) in zip(noise, self._rows, strict=True):
                if draws is not None:
                    own.exponential_(generator=draws)
            drawn = chances.div_(noise.clamp_(min=_TINY)).argmax(dim=-1, keepdim=True)
            tokens = drawn.where(temperature > 0, tokens)
        return tokens.where(highest.isfinite(), -1)


def _least_in_nucleus(chances: Any, top_p: Any) -> Any:
    ordered = chances.sort(dim=-1, descending=True).values
    last = (ordered.cumsum(dim=-1) < top_p).sum(dim=-1, keepdim=True)
    return ordered.gather(-1, last.clamp(max=ordered.shape[-1] - 1))
