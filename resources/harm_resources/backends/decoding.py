"""Batched decoding that computes the prompts' shared start once. It needs only torch and transformers."""

import copy
import inspect
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

import torch

from harm_resources.backends.base import TOP_TOKENS, Finish, Request
from harm_resources.backends.batching import Batcher
from harm_resources.backends.kernels import float32_logits, without_cudnn_attention
from harm_resources.backends.sampling import Sampler

_SHORTEST_PREFIX = 8


@dataclass
class Generation:
    request: Request
    tokens: list[int] = field(default_factory=list)
    tops: list[list[tuple[int, float]]] = field(default_factory=list)
    finish: Finish | None = None


class Decoder:
    """`stops(request, token)` says whether a token ends the reply."""

    def __init__(
        self, model: Any, batcher: Batcher, stops: Callable[[Request, int], bool], prefix_caching: bool = True
    ) -> None:
        self._model = model
        self._batcher = batcher
        self._stops = stops
        self._accepts = set(inspect.signature(model.forward).parameters)
        # transformers renamed it during version 5, and remote code keeps the old name.
        self._cache_name = "cache" if "cache" in self._accepts else "past_key_values"
        self._prefix_caching = prefix_caching and "position_ids" in self._accepts
        self._prefix: list[int] = []
        self._prefix_cache: Any = None

    def run(
        self, prompts: Mapping[int, list[int]], requests: Sequence[Request]
    ) -> Iterator[tuple[int, Generation | str]]:
        """Each prompt's continuation, or the cause of its failure. Keys are indexes into `requests`."""
        if not prompts:
            return
        shared: list[int] = []
        if self._prefix_caching:
            # Every row keeps a token of its own, whose logits are the answer.
            starts = [ids[:-1] for ids in prompts.values()] + [self._prefix] * (len(prompts) == 1)
            columns = takewhile(lambda column: len(set(column)) == 1, zip(*starts, strict=False))
            shared = [column[0] for column in columns]
            shared = shared if len(shared) >= _SHORTEST_PREFIX else []
        lengths = {index: len(ids) - len(shared) for index, ids in prompts.items()}
        # A reply that ends at its verdict is usually one token long.
        to_write = min(1 if requests[index].stop_words else requests[index].max_tokens for index in prompts)
        yield from self._batcher.run(
            lengths, lambda batch: self._decode({i: prompts[i] for i in batch}, requests, shared), to_write
        )

    @torch.inference_mode()
    def _decode(
        self, prompts: dict[int, list[int]], requests: Sequence[Request], shared: list[int]
    ) -> Iterator[tuple[int, Generation]]:
        rows = [(i, Generation(requests[i])) for i in prompts]
        longest = max(map(len, prompts.values()))
        cache = self._start(shared, len(rows), longest + max(row.request.max_tokens for _, row in rows))
        skip = 0 if cache is None else len(shared)
        # Padding sits between the shared start and each row's own tokens, so that all rows end together.
        device, pads = self._model.device, [[0] * (longest - len(ids)) for ids in prompts.values()]
        own = [ids[skip:] for ids in prompts.values()]
        tokens = torch.tensor([pad + ids for pad, ids in zip(pads, own, strict=True)], device=device)
        mask = torch.tensor([[1] * skip + pad + [1] * (longest - skip - len(pad)) for pad in pads], device=device)
        sampler = Sampler([row.request for _, row in rows], device)
        while True:
            logits, cache = self._forward(tokens, mask, cache)
            tokens = sampler.choose(logits)
            self._record(logits, tokens, [row for _, row in rows])
            yield from ((index, row) for index, row in rows if row.finish)
            going = [position for position, (_, row) in enumerate(rows) if not row.finish]
            if not going:
                return
            if len(going) < len(rows):
                keep = torch.tensor(going, device=device)
                cache.reorder_cache(keep)
                sampler.keep(going)
                rows, tokens, mask = [rows[position] for position in going], tokens[keep], mask[keep]
            mask = torch.cat([mask, mask.new_ones(len(rows), 1)], dim=1)

    def _start(self, shared: list[int], rows: int, length: int) -> Any:
        """A cache that holds the shared tokens for each row, or None where it would change the result."""
        if not shared:
            return None
        if shared != self._prefix:
            self._prefix, self._prefix_cache = [], None
            tokens = torch.tensor([shared], device=self._model.device)
            _, self._prefix_cache = self._forward(tokens, torch.ones_like(tokens), None)
            self._prefix = shared
        # Recurrent layers and full sliding windows would count the padding in the middle as distance.
        for layer in getattr(self._prefix_cache, "layers", [None]):
            plain = type(layer).__name__ in ("DynamicLayer", "DynamicSlidingWindowLayer")
            if not plain or length >= getattr(layer, "sliding_window", math.inf):
                return None
        cache = copy.deepcopy(self._prefix_cache)
        cache.batch_repeat_interleave(rows)
        return cache

    def _forward(self, tokens: Any, mask: Any, cache: Any) -> tuple[Any, Any]:
        positions = (mask.cumsum(dim=1) - 1).clamp(min=0)[:, -tokens.shape[1] :]
        optional = {"position_ids": positions, "logits_to_keep": 1}
        with without_cudnn_attention(), float32_logits(self._model.get_output_embeddings()):
            output = self._model(
                input_ids=tokens,
                attention_mask=mask,
                **{self._cache_name: cache},
                use_cache=True,
                **{name: value for name, value in optional.items() if name in self._accepts},
            )
        if (cache := output.get(self._cache_name)) is None:
            raise ValueError("it keeps no key-value cache; run it on a vllm or openai backend")
        return output.logits[:, -1].to(tokens.device, torch.float32), cache

    def _record(self, logits: Any, chosen: Any, rows: list[Generation]) -> None:
        """Add a step's tokens to each row. Only here does a step wait for the device."""
        if any(row.request.logprobs for row in rows):
            best = logits.log_softmax(dim=-1).topk(min(TOP_TOKENS, logits.shape[-1]))
            for row, ids, values in zip(rows, best.indices.tolist(), best.values.tolist(), strict=True):
                if row.request.logprobs:
                    row.tops.append(list(zip(ids, values, strict=True)))
        for row, [token] in zip(rows, chosen.tolist(), strict=True):
            if token < 0:
                raise ValueError("its logits are not numbers; try `dtype: bfloat16` or float32")
            row.tokens.append(token)
            if self._stops(row.request, token):
                row.finish = Finish.STOP
            elif len(row.tokens) >= row.request.max_tokens:
                row.finish = Finish.LENGTH
