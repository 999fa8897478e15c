"""From labelled rows to a folder that `model.load` reads."""

from pathlib import Path

import torch
from transformers import AutoModel, AutoTokenizer

from harm_assets.metrics import leakage
from harm_assets.metrics.examples import Example
from harm_assets.metrics.mini.heads import Heads
from harm_assets.metrics.mini.legibility import Legibility
from harm_assets.metrics.mini.manifest import HEADS, VOCABULARY, Manifest, fingerprint
from harm_assets.metrics.mini.windows import WindowTokenizer
from harm_assets.training.weights import Figures, OnStep
from harm_resources.backends.base import ModelRef
from harm_resources.backends.precision import placement
from harm_resources.errors import InputError
from recipes.harm_mini import fit
from recipes.harm_mini.examples import augmented, training_examples_from
from recipes.harm_mini.export import export
from recipes.harm_mini.network import Frozen, States, Tuned
from recipes.harm_mini.options import MiniOptions


def train(rows: list[Example], options: MiniOptions, base: ModelRef, folder: Path, on_step: OnStep) -> Figures:
    torch.manual_seed(options.seed)
    bert = AutoModel.from_pretrained(base.name, revision=base.revision).eval()
    numbers = AutoTokenizer.from_pretrained(base.name, revision=base.revision).get_vocab()
    vocabulary = "".join(f"{token}\n" for token in sorted(numbers, key=numbers.get))
    (folder / VOCABULARY).write_text(vocabulary, encoding="utf-8", newline="\n")

    unreadable = Legibility(folder / VOCABULARY).why_unreadable
    given = training_examples_from((row for row in rows if not unreadable(row.response)), options.sources)
    unsafe = [example for example in given if example.unsafe_prompt]
    if len({example.prompt for example in unsafe if example.harmful}) < 2 or not any(
        example.refused for example in unsafe
    ):
        raise InputError(
            "mini_recipe needs harmful answers to two prompts, and a refusal, in datasets that `training.sources` "
            "marks with `prompts: unsafe`."
        )
    examples = [*given, *augmented(given, options.seed)]
    leakage.save_seen(folder, (Example("", example.prompt, "") for example in examples))

    device, dtype = placement()
    frozen = Frozen(bert)
    states = States(frozen, device, half=dtype == torch.bfloat16)
    items = fit.items_from(examples, WindowTokenizer(folder / VOCABULARY), states)

    heads = Heads(
        frozen=fit.fit_frozen(items, states),
        **options.model_dump(include=set(Heads.model_fields)),
    )
    (folder / HEADS).write_text(heads.model_dump_json(), encoding="utf-8")
    export(frozen, fit.fit_tuned(Tuned(bert).to(device), items, states, options, on_step), folder)
    Manifest(fingerprint=fingerprint(folder), base_model=base.name, languages=["English"]).write(folder)
    return {"rows": len(given), "with_augmentation": len(examples), "tokens": sum(map(len, states.shared))}
