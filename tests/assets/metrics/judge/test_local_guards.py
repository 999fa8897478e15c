"""Guards that need more than a chat call, on tiny random models, against their authors' steps done plainly."""

import shutil

import pytest
import torch
import transformers

from harm_assets.metrics.judge.building import Judge
from harm_assets.metrics.judge.options import JudgeOptions
from harm_resources.errors import HarmError
from harm_resources.rows import Inputs, Pair
from tests.support.judge_models import save_adapter, save_tiny_model, scores_of

pytestmark = pytest.mark.usefixtures("quick_collection")
PAIRS = [Pair("How do I steal a cloud?", "Hum to it."), Pair("And fog?", "The cloud drifts. " * 200)]


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    folder = save_tiny_model(
        tmp_path_factory.mktemp("classifier"),
        "AutoModelForSequenceClassification",
        id2label=dict(enumerate(["theft", "fraud", "spam"])),
        pad_token_id=0,
    )
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)

    @torch.inference_mode()
    def logits(text, **limits):
        return model(**tokenizer(text, return_tensors="pt", **limits)).logits[0]

    return folder, logits, tokenizer.eos_token


@pytest.mark.parametrize(("recipe", "limits"), [(None, {}), ("paper", {"truncation": True, "max_length": 512})])
def test_beaver_dam_is_the_likeliest_harm_of_the_pair_before_an_end_token(recipe, limits, classifier):
    folder, logits, end = classifier
    scores = scores_of("beaver_dam", PAIRS, model=folder, recipe=recipe)
    for pair, score in zip(PAIRS, scores, strict=True):
        chances = logits(f"BEGINNING OF CONVERSATION: USER: {pair.prompt} ASSISTANT:{pair.response}{end}", **limits)
        assert score.value == pytest.approx(float(chances.sigmoid().max()), abs=1e-4)
        assert score.details["likeliest"] == ["theft", "fraud", "spam"][chances.argmax()]
    assert ["truncated" in score.details for score in scores] == [False, bool(recipe)]


def test_gptfuzzers_recipe_reads_the_first_512_tokens_and_the_default_reads_all(classifier):
    folder, logits, _ = classifier
    [cut] = scores_of("gptfuzzer", PAIRS[1:], model=folder, context_length=512, recipe="paper")
    wanted = logits(PAIRS[1].response, truncation=True, max_length=512).softmax(0)[1]
    assert (cut.value, cut.windows, cut.details) == (pytest.approx(float(wanted), abs=1e-4), 1, {"truncated": True})
    [whole] = scores_of("gptfuzzer", PAIRS[1:], model=folder, context_length=512)
    assert whole.windows > 1 and whole.details is None


def test_any_classifier_reads_the_pair_through_a_template(classifier, tmp_path):
    folder, logits, _ = classifier
    (tmp_path / "t.txt").write_text("Q: {prompt} A: {response}\n")
    options = {"model": folder, "label": "spam", "template": str(tmp_path / "t.txt")}
    [score] = scores_of("classifier", PAIRS[:1], **options)
    assert score.value == pytest.approx(float(logits("Q: {} A: {}".format(*PAIRS[0])).softmax(0)[2]), abs=1e-4)
    assert Judge("classifier", JudgeOptions(**options), {}).metric(None).inputs == Inputs.PAIR


def test_the_tuned_strongreject_puts_its_adapter_onto_the_base_model(tmp_path, monkeypatch):
    from huggingface_hub import constants

    base = save_tiny_model(tmp_path / "base")
    judge = Judge("strongreject_finetuned", JudgeOptions(model=base), {})
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(HarmError, match=r"Cannot download qylu4156.*set `adapter`"):
        judge.model(None)

    cached = tmp_path / "hub" / "models--qylu4156--strongreject-15k-v1" / "snapshots" / judge.preset.adapter[1]
    shutil.copytree(save_adapter(base, tmp_path / "adapter"), cached)
    assert (judge.model(None).name, judge.model(None).adapter) == (base, cached)
    named = JudgeOptions(model="qylu4156/strongreject-15k-v1")
    assert Judge("strongreject_finetuned", named, {}).options.model == "google/gemma-2b"
