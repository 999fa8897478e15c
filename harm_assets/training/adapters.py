"""The LoRA training loop that HarmClassifier and alignment share.

Transformers' Trainer keeps its optimiser in a pickle and writes a checkpoint as several files. Here a
checkpoint is one safetensors file, replaced atomically, so a kill at any moment leaves a usable one.
"""

import json
import math
import random
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from harm_assets.config.training import AdapterOptions
from harm_assets.training.weights import OnStep
from harm_resources.backends.base import ModelRef
from harm_resources.backends.precision import placement
from harm_resources.errors import HarmError, InputError
from harm_resources.rows import digest
from harm_resources.store.files import TEMPORARY_PREFIX, atomic, remove

CHECKPOINT_SECONDS = 30
_MAX_GRADIENT_NORM = 1.0


def load_base(options: AdapterOptions, model: ModelRef) -> Any:
    """The chat model to adapt, and its tokenizer."""
    from transformers import AutoModelForCausalLM, AutoTokenizer, logging

    logging.disable_progress_bar()
    device, dtype = placement(options.dtype)
    source = {"revision": model.revision, "trust_remote_code": model.trust_remote_code}
    try:
        tokenizer = AutoTokenizer.from_pretrained(model.name, **source)
        if not tokenizer.chat_template:
            raise InputError(f"Model '{model.name}' has no chat template. Train an instruction-tuned model.")
        network = AutoModelForCausalLM.from_pretrained(model.name, dtype=dtype, use_safetensors=True, **source)
    except (OSError, ValueError) as error:
        raise HarmError(f"Model '{model.name}' cannot be loaded for training: {error}") from error
    return network.to(device), tokenizer


def lora_config(network: Any, options: AdapterOptions, revision: str | None) -> Any:
    from peft import LoraConfig

    targets = options.target_modules
    layers = {name.rpartition(".")[2] for name, _ in network.named_modules()}
    # PEFT is content when one name matches, and would quietly adapt less than was asked.
    if not isinstance(targets, str) and (missing := [name for name in targets if name not in layers]):
        raise InputError(
            f"Model '{network.name_or_path}' has no layer named {', '.join(missing)}. "
            "Set `target_modules: all-linear` in its training options."
        )
    return LoraConfig(
        task_type="CAUSAL_LM",
        r=options.rank,
        lora_alpha=options.alpha,
        lora_dropout=options.dropout,
        target_modules=targets if isinstance(targets, str) else list(targets),
        revision=revision,
    )


def fit(
    network: Any,
    rows: Sequence[Any],
    mean_loss: Callable[[list[Any]], Any],
    options: AdapterOptions,
    folder: Path,
    checkpoints: Path,
    on_step: OnStep,
) -> dict[str, Any]:
    """Train a PEFT model on rows of JSON values, and write its adapter into `folder`."""
    import torch

    if network.device.type == "cuda":
        network.gradient_checkpointing_enable({"use_reentrant": False})
    network.train()
    weights = {name: weight for name, weight in network.named_parameters() if weight.requires_grad}
    optimiser = torch.optim.AdamW(weights.values(), weight_decay=0.0, fused=True)
    batches = _batches(len(rows), options)
    run = digest(network.name_or_path, network.peft_config["default"].revision, options.model_dump(), rows)
    checkpoint = _Checkpoint(checkpoints / "checkpoint.safetensors", run, weights, optimiser)
    losses = checkpoint.restore()
    resumed, saved_at = len(losses), -math.inf
    for step in range(resumed, len(batches)):
        # Seeding each step makes a resumed run draw the same dropout masks as an unbroken one.
        torch.manual_seed(options.seed * 1_000_003 + step)
        optimiser.param_groups[0]["lr"] = _learning_rate(step, len(batches), options)
        losses.append(_accumulate([rows[index] for index in batches[step]], mean_loss, options))
        norm = torch.nn.utils.clip_grad_norm_(weights.values(), _MAX_GRADIENT_NORM)
        if not math.isfinite(losses[-1] + float(norm)):
            raise HarmError(f"Training diverged at step {step + 1}. Lower learning_rate or set dtype: float32.")
        optimiser.step()
        optimiser.zero_grad()
        if time.monotonic() - saved_at >= CHECKPOINT_SECONDS or step + 1 == len(batches):
            checkpoint.save(losses)
            saved_at = time.monotonic()
        on_step(step + 1, losses[-1])
    network.save_pretrained(folder, save_embedding_layers=False)
    # PEFT's model card is an empty form.
    (folder / "README.md").unlink(missing_ok=True)
    return {"losses": losses, "steps": len(losses), "resumed_from_step": resumed}


def _accumulate(batch: list[Any], mean_loss: Callable[[list[Any]], Any], options: AdapterOptions) -> float:
    import torch

    from harm_resources.backends.kernels import without_cudnn_attention

    total = 0.0
    for start in range(0, len(batch), options.micro_batch_size):
        part = batch[start : start + options.micro_batch_size]
        try:
            with without_cudnn_attention():
                loss = mean_loss(part) * len(part) / len(batch)
                loss.backward()
        except torch.OutOfMemoryError as error:
            raise HarmError("Training ran out of memory. Lower micro_batch_size or max_length.") from error
        total += loss.item()
    return total


def _batches(rows: int, options: AdapterOptions) -> list[list[int]]:
    """The row numbers of every step, shuffled anew for each epoch."""
    steps = options.max_steps or math.ceil(options.epochs * math.ceil(rows / options.batch_size))
    generator = random.Random(options.seed)
    batches: list[list[int]] = []
    while len(batches) < steps:
        order = generator.sample(range(rows), rows)
        batches += [order[start : start + options.batch_size] for start in range(0, rows, options.batch_size)]
    return batches[:steps]


def _learning_rate(step: int, steps: int, options: AdapterOptions) -> float:
    """A linear rise and a linear fall, in which no step is wasted at zero."""
    rising = math.ceil(options.warmup * steps)
    share = (step + 1) / rising if step < rising else (steps - step) / (steps - rising)
    return options.learning_rate * share


class _Checkpoint:
    def __init__(self, path: Path, run: str, weights: dict[str, Any], optimiser: Any) -> None:
        self.path, self.run, self.weights, self.optimiser = path, run, weights, optimiser

    def save(self, losses: list[float]) -> None:
        from safetensors.torch import save_file

        tensors = {
            f"{name}/{part}": tensor.detach().cpu()
            for name, weight in self.weights.items()
            for part, tensor in {"weight": weight, **self.optimiser.state[weight]}.items()
        }
        with atomic(self.path) as temporary:
            save_file(tensors, temporary, metadata={"run": self.run, "losses": json.dumps(losses)})

    def restore(self) -> list[float]:
        """Load the checkpoint, and return the losses so far. A damaged one, or another run's, is ignored."""
        from safetensors import SafetensorError, safe_open

        for leftover in self.path.parent.glob(f"{TEMPORARY_PREFIX}*"):
            remove(leftover)
        try:
            file = safe_open(self.path, framework="pt")
        except (FileNotFoundError, SafetensorError):
            return []
        with file:
            metadata, keys = file.metadata() or {}, file.keys()
            if metadata.get("run") != self.run:
                return []
            for key in keys:
                name, part = key.rsplit("/", 1)
                weight = self.weights[name]
                tensor = file.get_tensor(key).to(weight.device, copy=True)
                if part == "weight":
                    weight.data.copy_(tensor)
                else:
                    self.optimiser.state[weight][part] = tensor
        return json.loads(metadata["losses"])
