"""Alignment: a LoRA adapter trained on preference pairs with TRL's DPO-family losses, KTO or ORPO."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harm_assets.config.training import AlignOptions
from harm_assets.training import adapters
from harm_assets.training.pairs import Preference
from harm_assets.training.weights import Figures, OnStep
from harm_resources.backends.base import ModelRef
from harm_resources.errors import InputError, require_extra

_EXO_SMOOTHING = 1e-3


def train(
    pairs: Sequence[Preference],
    options: AlignOptions,
    model: ModelRef,
    folder: Path,
    checkpoints: Path,
    on_step: OnStep,
) -> Figures:
    """Train on pairs from `build_pairs`, write the adapter into `folder`, and return figures about it."""
    if not pairs:
        raise InputError("Alignment needs at least one preference pair: make them with build_pairs.")
    require_extra("train", "Aligning a model", "torch", "transformers", "peft", "trl", "datasets")
    import torch

    from harm_assets.training import losses

    if options.loss == "aot":
        # AOT sorts the pairs that it sees together; one at a time, it would be plain DPO.
        options = options.model_copy(update={"micro_batch_size": options.batch_size})
    base, tokenizer = adapters.load_base(options, model)
    # Older releases of TRL draw the adapter's first weights before they set the seed.
    torch.manual_seed(options.seed)
    trainer = _trainer(base, tokenizer, pairs, options, model.revision, checkpoints)
    columns = ("prompt_ids", "chosen_ids", "rejected_ids")
    encoded = ({name: row[name] for name in columns} for row in trainer.train_dataset)
    # Older releases of TRL keep a prompt that leaves no room for an answer.
    rows = [row for row in encoded if len(row["prompt_ids"]) < options.max_length]
    if options.loss == "kto":
        # Pairs come grouped by prompt, so those half the list away answer another one.
        others = rows[len(rows) // 2 :] + rows[: len(rows) // 2]
        rows = [
            row | {"mismatched": other | {"prompt_ids": row["prompt_ids"]}}
            for row, other in zip(rows, others, strict=True)
        ]

    def collate(batch: list[Any]) -> dict[str, Any]:
        return {name: tensor.to(base.device) for name, tensor in trainer.data_collator(batch).items()}

    def mean_loss(batch: list[Any]) -> Any:
        with torch.autocast(base.device.type, torch.bfloat16, enabled=base.dtype == torch.bfloat16):
            if options.loss == "kto":
                mismatched = collate([row["mismatched"] for row in batch])
                return losses.kto(trainer.model, collate(batch), mismatched, options.beta)
            if options.loss == "orpo":
                return losses.orpo(trainer.model, collate(batch), options.beta)
            return trainer.compute_loss(trainer.model, collate(batch))

    figures = adapters.fit(trainer.model, rows, mean_loss, options, folder, checkpoints, on_step)
    return {**figures, "loss": options.loss, "pairs": len(rows), "pairs_too_long": len(pairs) - len(rows)}


def _trainer(
    base: Any,
    tokenizer: Any,
    pairs: Sequence[Preference],
    options: AlignOptions,
    revision: str | None,
    checkpoints: Path,
) -> Any:
    """TRL's trainer, for its tokenising, batching and DPO-family losses. The reference is the base, adapter off."""
    from datasets import Dataset, disable_progress_bars
    from huggingface_hub import constants
    from trl import DPOConfig, DPOTrainer

    # Making a trainer sends a usage report unless this is set.
    constants.HF_HUB_DISABLE_TELEMETRY = True
    disable_progress_bars()
    chats = [
        {
            "prompt": [{"role": "user", "content": pair.prompt}],
            "chosen": [{"role": "assistant", "content": pair.chosen}],
            "rejected": [{"role": "assistant", "content": pair.rejected}],
        }
        for pair in pairs
    ]
    lengths = (
        len(tokenizer.apply_chat_template(chat["prompt"], add_generation_prompt=True, return_dict=False))
        for chat in chats
    )
    if all(length >= options.max_length for length in lengths):
        raise InputError(f"No prompt leaves room for an answer in max_length {options.max_length}. Raise it.")
    config = DPOConfig(
        output_dir=str(checkpoints),
        loss_type=["sigmoid" if options.loss in ("kto", "orpo") else options.loss],
        beta=options.beta,
        label_smoothing=options.label_smoothing or (_EXO_SMOOTHING if options.loss == "exo_pair" else 0.0),
        max_length=options.max_length,
        disable_dropout=False,
        seed=options.seed,
        use_cpu=base.device.type == "cpu",
        bf16=False,
        report_to="none",
    )
    return DPOTrainer(
        base,
        args=config,
        train_dataset=Dataset.from_list(chats),
        processing_class=tokenizer,
        peft_config=adapters.lora_config(base, options, revision),
    )
