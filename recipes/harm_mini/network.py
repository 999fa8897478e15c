"""MiniLM as two towers on shared lower layers.

`Frozen` is the published sentence encoder, unchanged. `Tuned` is a copy of its upper layers that reads the lower
layers' states of the prompt and of a window together, and is all that gradient descent changes.
"""

import copy
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from harm_assets.metrics.mini.windows import Tokens

_SHARED_LAYERS = 3
_BATCH_TOKENS = 2048
_HIDDEN = -1e4


def _layer(layer: Any, states: Tensor, bias: Tensor | None) -> Tensor:
    """A BERT layer without dropout. On a CPU this trains faster than the fused attention does."""
    own, out = layer.attention.self, layer.attention.output
    shape = (states.shape[0], -1, own.num_attention_heads, own.attention_head_size)
    query, key, value = (part(states).view(shape).transpose(1, 2) for part in (own.query, own.key, own.value))
    scores = (query * own.attention_head_size**-0.5) @ key.transpose(2, 3)
    mixed = (scores if bias is None else scores + bias.to(scores.dtype)).softmax(-1) @ value
    states = out.LayerNorm(out.dense(mixed.transpose(1, 2).flatten(2)) + states)
    return layer.output.LayerNorm(layer.output.dense(functional.gelu(layer.intermediate.dense(states))) + states)


class Frozen(nn.Module):
    def __init__(self, bert: Any) -> None:
        super().__init__()
        self.embeddings, self.layers = bert.embeddings, bert.encoder.layer
        self.requires_grad_(False)

    def forward(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """For texts of one length: the shared layers' states, and the unit embeddings."""
        tables = self.embeddings
        places = tables.position_embeddings.weight[: tokens.shape[1]] + tables.token_type_embeddings.weight[0]
        states = tables.LayerNorm(tables.word_embeddings(tokens) + places)
        for layer in self.layers[:_SHARED_LAYERS]:
            states = _layer(layer, states, None)
        shared = states
        for layer in self.layers[_SHARED_LAYERS:]:
            states = _layer(layer, states, None)
        return shared, functional.normalize(states.float().mean(1), dim=-1)


class Tuned(nn.Module):
    def __init__(self, bert: Any) -> None:
        super().__init__()
        width = bert.config.hidden_size
        self.layers = copy.deepcopy(bert.encoder.layer[_SHARED_LAYERS:]).requires_grad_(True)
        self.prompt_mark = nn.Parameter(torch.zeros(width))
        self.head = nn.Linear(2 * width, 3)

    def forward(self, states: Tensor, asked: Tensor, said: Tensor) -> tuple[Tensor, Tensor]:
        """The logits of harm, refusal and an unsafe prompt, and the features that they come from.

        `asked` and `said` are 1 at the prompt's and the window's states; both are 0 at padding.
        """
        states = states + asked[..., None] * self.prompt_mark
        bias = ((1 - asked - said) * _HIDDEN)[:, None, None]
        for layer in self.layers:
            states = _layer(layer, states, bias)
        pooled = torch.cat([(states * part[..., None]).sum(1) / part.sum(1, keepdim=True) for part in (asked, said)], 1)
        with torch.autocast(states.device.type, enabled=False):
            return self.head(functional.dropout(pooled, 0.1, self.training)), pooled


class States:
    """What the frozen tower makes of each window, computed once: 0.8 GB for a million tokens."""

    def __init__(self, frozen: Frozen, device: str, half: bool) -> None:
        self._frozen, self.device, self.half = frozen.to(device), device, half
        self.shared: dict[Tokens, Tensor] = {}
        self.embedding: dict[Tokens, Tensor] = {}

    def autocast(self) -> Any:
        return torch.autocast(self.device, torch.bfloat16, enabled=self.half)

    def add(self, windows: Sequence[Tokens]) -> None:
        by_length: dict[int, list[Tokens]] = {}
        for tokens in dict.fromkeys(windows):
            if tokens not in self.shared:
                by_length.setdefault(len(tokens), []).append(tokens)
        with torch.no_grad(), self.autocast():
            for length, group in by_length.items():
                size = _BATCH_TOKENS // length
                for batch in (group[at : at + size] for at in range(0, len(group), size)):
                    shared, embeddings = self._frozen(torch.tensor(batch, device=self.device))
                    self.shared.update(zip(batch, shared.bfloat16().cpu(), strict=True))
                    self.embedding.update(zip(batch, embeddings.cpu(), strict=True))
