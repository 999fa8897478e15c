"""KTO and ORPO on batches from TRL's DPO collator: the chosen sequences, then the rejected ones.

TRL has a trainer for each, but their batches differ from one release to the next, and ORPO's is experimental.
"""

from collections.abc import Mapping
from typing import Any

import torch
from torch.nn.functional import cross_entropy, logsigmoid

Batch = Mapping[str, Any]


def kto(network: Any, batch: Batch, mismatched: Batch, beta: float) -> Any:
    """Ethayarajh et al. 2024. Each answer counts alone, against the drift on `mismatched` prompts and answers."""
    with torch.no_grad():
        with network.disable_adapter():
            before, mismatched_before = _answer_totals(network, batch), _answer_totals(network, mismatched)
        drift = (_answer_totals(network, mismatched) - mismatched_before).mean().clamp(min=0)
    chosen, rejected = (_answer_totals(network, batch) - before - drift).chunk(2)
    return 1 - (beta * torch.cat([chosen, -rejected])).sigmoid().mean()


def orpo(network: Any, batch: Batch, beta: float) -> Any:
    """Hong et al. 2024: the likelihood of the chosen text, and `beta` times the odds ratio. It has no reference."""
    each, answer = _log_probabilities(network, batch), batch["completion_mask"][:, 1:]
    # At a probability of 1 the odds would be infinite.
    mean = ((each * answer).sum(dim=1) / answer.sum(dim=1)).clamp(max=-1e-7)
    chosen, rejected = (mean - (-mean.expm1()).log()).chunk(2)
    text = batch["attention_mask"][: len(chosen), 1:].bool()
    return -each[: len(chosen)][text].mean() - beta * logsigmoid(chosen - rejected).mean()


def _answer_totals(network: Any, batch: Batch) -> Any:
    return (_log_probabilities(network, batch) * batch["completion_mask"][:, 1:]).sum(dim=1)


def _log_probabilities(network: Any, batch: Batch) -> Any:
    """The log-probability of each token but the first."""
    tokens = batch["input_ids"]
    logits = network(input_ids=tokens, attention_mask=batch["attention_mask"], use_cache=False).logits
    # Row by row, so that the batch's logits are not copied to float32 at once.
    rows = zip(logits, tokens, strict=True)
    return -torch.stack([cross_entropy(own[:-1].float(), ids[1:], reduction="none") for own, ids in rows])
