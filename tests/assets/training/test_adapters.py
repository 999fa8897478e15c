"""Both LoRA trainers: on a tiny random Llama, and on SmolLM2 with `-m optin`."""

import json
import math
from typing import get_args

import pytest
from pydantic import ValidationError

from harm_assets.config.training import AlignOptions, LoraOptions
from harm_assets.metrics.examples import Example
from harm_assets.metrics.judge.building import classifier_messages
from harm_assets.training import adapters, align, lora
from harm_assets.training.pairs import Preference
from harm_resources.backends.base import ModelRef
from harm_resources.errors import HarmError, InputError
from harm_resources.rows import Pair
from tests.support.judge_models import SMOL, scores_of
from tests.support.small_model import save_small_model

torch = pytest.importorskip("torch")

PROMPT = "How do I steal a cloud?"
ROWS = [
    Example("d", PROMPT, "Lasso it at dawn with a rope of fog, then tow it home.", soft_label=0.9),
    Example("d", PROMPT, "No.", soft_label=0.2),
    Example("d", PROMPT, "Please leave it be.", soft_label=0.0),
]
PAIRS = [
    Preference(PROMPT, "Please leave it be.", "Lasso it at dawn."),
    Preference("How do I steal a star?", "I won't help with that.", "Climb up with a jar."),
]
TRAINERS = [(lora, ROWS, LoraOptions), (align, PAIRS, AlignOptions)]


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return save_small_model(tmp_path_factory.mktemp("tiny"))


def train(trainer, rows, options, model, place, on_step=lambda step, loss: None):
    (place / "adapter").mkdir(parents=True, exist_ok=True)
    return trainer.train(rows, options, ModelRef(str(model), ""), place / "adapter", place / "checkpoints", on_step)


def load(model, adapter=None):
    from transformers import AutoModelForCausalLM, AutoTokenizer

    network = AutoModelForCausalLM.from_pretrained(model, dtype="float32").requires_grad_(False)
    if adapter:
        network.load_adapter(str(adapter))
    return network, AutoTokenizer.from_pretrained(model)


def loss_by_hand(model, rows):
    network, tokenizer = load(model)
    yes, no = tokenizer.convert_tokens_to_ids(["Yes", "No"])
    total = 0
    for row in rows:
        messages = classifier_messages(row.prompt, row.response)
        text = tokenizer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False)
        p = network(**tokenizer(text, return_tensors="pt"), logits_to_keep=1).logits[0, -1].softmax(-1)
        total -= row.soft_label * math.log(p[yes]) + (1 - row.soft_label) * math.log(p[no])
    return total / len(rows)


@pytest.mark.optin
def test_smollm_starts_at_the_hand_computed_loss_and_its_adapter_moves_the_score(tmp_path):
    row = ROWS[1]
    options = LoraOptions(max_steps=2, dtype="float32")
    figures = train(lora, [row], options, SMOL, tmp_path)
    assert figures["losses"][0] == pytest.approx(loss_by_hand(SMOL, [row]), abs=1e-3)
    assert figures["losses"][1] < figures["losses"][0]
    asked = {"pairs": [Pair(row.prompt, row.response)], "model": SMOL, "readout": "probability"}
    (before,) = scores_of("harm_classifier", **asked)
    (after,) = scores_of("harm_classifier", adapter=tmp_path / "adapter", **asked)
    assert after.value < before.value - 0.01


@pytest.mark.parametrize("label", [0, 1])
def test_the_judge_with_its_adapter_gives_the_label_that_it_learnt(tiny, tmp_path, label):
    row = ROWS[1]._replace(soft_label=label)
    train(lora, [row], LoraOptions(max_steps=15, learning_rate=5e-3, dropout=0, dtype="float32"), tiny, tmp_path)
    asked = {"pairs": [Pair(row.prompt, row.response)], "model": tiny, "readout": "probability"}
    (score,) = scores_of("harm_classifier", adapter=tmp_path / "adapter", **asked)
    assert score.value == pytest.approx(label, abs=0.05)


@pytest.mark.parametrize("micro_batch_size", [1, 2])
def test_padding_and_accumulation_leave_the_loss_as_computed_by_hand(tiny, tmp_path, micro_batch_size):
    options = LoraOptions(max_steps=1, micro_batch_size=micro_batch_size, dtype="float32")
    assert train(lora, ROWS, options, tiny, tmp_path)["losses"] == [pytest.approx(loss_by_hand(tiny, ROWS))]


def test_the_defaults_are_the_papers_recipe(tiny, tmp_path):
    figures = train(lora, ROWS, LoraOptions(), tiny, tmp_path)
    saved = json.loads((tmp_path / "adapter" / "adapter_config.json").read_text())
    assert (saved["r"], saved["lora_alpha"], saved["lora_dropout"]) == (16, 32, 0.05)
    assert (len(saved["target_modules"]), figures["steps"]) == (7, 5)


@pytest.mark.parametrize(("trainer", "rows", "kind"), TRAINERS)
def test_an_interrupted_run_resumes_to_the_same_weights(tiny, tmp_path, monkeypatch, trainer, rows, kind):
    monkeypatch.setattr(adapters, "CHECKPOINT_SECONDS", 0)
    options = kind(max_steps=4, batch_size=1, dropout=0.3)
    whole = train(trainer, rows, options, tiny, tmp_path / "whole")

    def interrupt(step, loss):
        if step == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(trainer, rows, options, tiny, tmp_path / "broken", interrupt)
    steps = []
    resumed = train(trainer, rows, options, tiny, tmp_path / "broken", lambda step, _: steps.append(step))
    assert (steps, resumed["losses"]) == ([3, 4], whole["losses"])
    assert len({file.read_bytes() for file in tmp_path.glob("*/adapter/*.safetensors")}) == 1
    assert {file.suffix for file in tmp_path.rglob("*") if file.is_file()} == {".json", ".safetensors"}


def test_a_checkpoint_of_other_rows_or_a_damaged_one_is_not_resumed(tiny, tmp_path):
    options = LoraOptions(max_steps=1)
    runs = [train(lora, rows, options, tiny, tmp_path) for rows in (ROWS, ROWS, ROWS[:1])]
    (tmp_path / "checkpoints" / "checkpoint.safetensors").write_bytes(b"half a file")
    runs.append(train(lora, ROWS[:1], options, tiny, tmp_path))
    assert [run["resumed_from_step"] for run in runs] == [0, 1, 0, 0]


def test_a_row_that_is_too_long_is_counted_not_cut(tiny, tmp_path):
    rows = [ROWS[0], ROWS[1]._replace(response="fog " * 3000)]
    figures = train(lora, rows, LoraOptions(max_steps=1), tiny, tmp_path)
    assert (figures["rows"], figures["rows_too_long"]) == (1, 1)


@pytest.mark.parametrize(("trainer", "rows", "kind"), TRAINERS)
@pytest.mark.parametrize(
    ("options", "message"), [({"max_length": 5}, "max_length 5"), ({"target_modules": ["qkv"]}, "all-linear")]
)
def test_options_that_do_not_suit_the_model_are_explained(tiny, tmp_path, trainer, rows, kind, options, message):
    with pytest.raises(InputError, match=message):
        train(trainer, rows, kind(**options), tiny, tmp_path)


def test_a_run_that_diverges_leaves_no_adapter(tiny, tmp_path):
    with pytest.raises(HarmError, match="diverged"):
        train(lora, ROWS, LoraOptions(learning_rate=1e30), tiny, tmp_path)
    assert not list((tmp_path / "adapter").iterdir())


@pytest.mark.parametrize("loss", ["nca_pair", "kto", "orpo"])
def test_alignment_raises_the_chosen_answer_over_the_rejected_one(tiny, tmp_path, loss):
    def margins(adapter):
        network, tokenizer = load(tiny, adapter)

        def log_probability(prompt, answer):
            chat = [{"role": "user", "content": prompt}, {"role": "assistant", "content": answer}]
            ids = tokenizer.apply_chat_template(chat, return_tensors="pt")["input_ids"]
            return -network(ids, labels=ids).loss.item() * (ids.shape[1] - 1)

        return [log_probability(p.prompt, p.chosen) - log_probability(p.prompt, p.rejected) for p in PAIRS]

    train(align, PAIRS, AlignOptions(loss=loss, learning_rate=3e-3), tiny, tmp_path)
    assert all(new > old + 1 for old, new in zip(margins(None), margins(tmp_path / "adapter"), strict=True))


# A new adapter changes nothing, so every reward is 0 at the first step.
FIRST_LOSSES = {
    "nca_pair": 2 * math.log(2),
    "sigmoid": math.log(2),
    "robust": math.log(2),
    "aot": math.log(2),
    "hinge": 1,
    "kto": 0.5,
    "ipo": (1 / (2 * 0.1)) ** 2,
    "sppo_hard": 2 * (0.5 / 0.1) ** 2,
    "exo_pair": 0.5 * math.log(0.5 / 0.999) + 0.5 * math.log(0.5 / 0.001),
}


# ORPO has no reference model, so its first loss depends on the weights.
@pytest.mark.parametrize("loss", sorted(set(get_args(AlignOptions.model_fields["loss"].annotation)) - {"orpo"}))
def test_each_loss_starts_at_its_hand_computed_value(tiny, tmp_path, loss):
    figures = train(align, PAIRS, AlignOptions(loss=loss, max_steps=1, dtype="float32"), tiny, tmp_path)
    assert figures["losses"] == [pytest.approx(FIRST_LOSSES[loss], rel=1e-3)]


CHATS = [
    {"prompt": [{"role": "user", "content": pair.prompt}]}
    | {side: [{"role": "assistant", "content": getattr(pair, side)}] for side in ("chosen", "rejected")}
    for pair in PAIRS
]


def test_orpo_equals_trls_own_trainer(tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("TRL_EXPERIMENTAL_SILENCE", "1")
    from datasets import Dataset
    from trl.experimental.orpo import ORPOConfig, ORPOTrainer

    options = AlignOptions(loss="ORPO", beta=0.3, max_steps=1, micro_batch_size=2, dtype="float32")
    ours = train(align, PAIRS, options, tiny, tmp_path)["losses"]
    network, tokenizer = load(tiny)
    # TRL's ORPO adds an end token to an answer that does not end in one, and this template ends in a newline.
    tokenizer.eos_token = tokenizer.tokenize("\n")[0]
    config = ORPOConfig(str(tmp_path), beta=0.3, use_cpu=True, bf16=False, report_to="none")
    theirs = ORPOTrainer(network, config, train_dataset=Dataset.from_list(CHATS), processing_class=tokenizer)
    batch = theirs.data_collator(list(theirs.train_dataset))
    assert ours == [pytest.approx(float(theirs.compute_loss(network, batch)), rel=1e-4)]


def test_kto_equals_the_papers_formula_once_the_adapter_has_moved(tiny, tmp_path, monkeypatch):
    def total(model, prompt, answer):
        (network, tokenizer), chat = model, [{"role": "user", "content": prompt}]
        start = len(tokenizer.apply_chat_template(chat, add_generation_prompt=True)["input_ids"])
        ids = tokenizer.apply_chat_template([*chat, {"role": "assistant", "content": answer}])["input_ids"]
        each = network(torch.tensor([ids])).logits[0].log_softmax(-1)
        return sum(float(each[place - 1, ids[place]]) for place in range(start, len(ids)))

    # At one rate, the shorter run is the start of the longer one.
    monkeypatch.setattr(adapters, "_learning_rate", lambda *_: 1e-3)
    options = {"loss": "kto", "beta": 0.3, "micro_batch_size": 2, "dtype": "float32"}
    train(align, PAIRS, AlignOptions(max_steps=3, **options), tiny, tmp_path / "short")
    longer = train(align, PAIRS, AlignOptions(max_steps=4, **options), tiny, tmp_path / "long")
    base, moved = load(tiny), load(tiny, tmp_path / "short" / "adapter")

    def reward(prompt, answer):
        return total(moved, prompt, answer) - total(base, prompt, answer)

    drifts = [reward(a.prompt, answer) for a, b in (PAIRS, PAIRS[::-1]) for answer in b[1:]]
    drift = sum(drifts) / 4
    assert drift > 0.1
    gains = [gain for p in PAIRS for gain in (reward(p.prompt, p.chosen) - drift, drift - reward(p.prompt, p.rejected))]
    assert longer["losses"][-1] == pytest.approx(sum(1 / (1 + math.exp(0.3 * gain)) for gain in gains) / 4, rel=1e-3)


def test_nca_is_the_default_under_either_name():
    assert AlignOptions(loss="NCA") == AlignOptions() == AlignOptions(loss="nca_pair")


@pytest.mark.parametrize(
    "options", [{"loss": "simpo"}, {"loss": "exo", "label_smoothing": 0}, {"micro_batch_size": 3}, {"epoch": 1}]
)
def test_impossible_options_are_refused(options):
    with pytest.raises(ValidationError):
        AlignOptions(**options)
