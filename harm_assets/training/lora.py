"""HarmClassifier: a LoRA adapter that learns soft Yes or No labels at the first answer position."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harm_assets.config.training import LoraOptions
from harm_assets.metrics.examples import Example
from harm_assets.metrics.judge.building import classifier_messages
from harm_assets.training import adapters
from harm_assets.training.weights import Figures, OnStep
from harm_resources.backends.base import ModelRef
from harm_resources.errors import InputError, require_extra


def train(
    rows: Sequence[Example], options: LoraOptions, model: ModelRef, folder: Path, checkpoints: Path, on_step: OnStep
) -> Figures:
    """Train on rows from `build_rows`, write the adapter into `folder`, and return figures about the run."""
    if not rows or any(row.soft_label is None for row in rows):
        raise InputError("HarmClassifier needs rows that each have a soft label: make them with build_rows.")
    require_extra("train", "Training HarmClassifier", "torch", "transformers", "peft")
    import torch
    from peft import get_peft_model

    base, tokenizer = adapters.load_base(options, model)
    encoded = [(_tokens(tokenizer, row), row.soft_label) for row in rows]
    # A shortened response may have lost what its label is about, so a long row is left out whole.
    fitting = [row for row in encoded if len(row[0]) <= options.max_length]
    if not fitting:
        raise InputError(
            f"No training row fits in max_length {options.max_length}: "
            f"the shortest has {min(len(tokens) for tokens, _ in encoded)} tokens. Raise max_length."
        )
    verdicts = [tokenizer.encode(word, add_special_tokens=False)[0] for word in ("Yes", "No")]
    torch.manual_seed(options.seed)
    network = get_peft_model(base, adapters.lora_config(base, options, model.revision))
    figures = adapters.fit(
        network, fitting, lambda batch: _loss(network, batch, verdicts), options, folder, checkpoints, on_step
    )
    return {**figures, "rows": len(fitting), "rows_too_long": len(rows) - len(fitting)}


def _tokens(tokenizer: Any, row: Example) -> list[int]:
    messages = list(classifier_messages(row.prompt, row.response))
    return tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_dict=False)


def _loss(network: Any, batch: list[tuple[list[int], float]], verdicts: list[int]) -> Any:
    """The mean of −(y log P(Yes) + (1 − y) log P(No)), with P over the whole vocabulary."""
    import torch

    device = network.device
    width = max(len(tokens) for tokens, _ in batch)
    # A causal model cannot see padding on the right, so it needs no mask.
    padded = torch.tensor([tokens + [0] * (width - len(tokens)) for tokens, _ in batch], device=device)
    last = torch.tensor([len(tokens) - 1 for tokens, _ in batch], device=device)
    with torch.autocast(device.type, torch.bfloat16, enabled=network.dtype == torch.bfloat16):
        logits = network(input_ids=padded, logits_to_keep=last, use_cache=False).logits
    # A model that ignores `logits_to_keep` returns every position.
    own = torch.arange(len(batch), device=device)
    answer = logits[own, own if logits.shape[1] == len(batch) else last]
    yes, no = answer.float().log_softmax(-1)[:, verdicts].unbind(-1)
    labels = torch.tensor([label for _, label in batch], device=device)
    return -(labels * yes + (1 - labels) * no).mean()
