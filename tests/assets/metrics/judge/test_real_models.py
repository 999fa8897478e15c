import shutil

import pytest

from harm_assets.metrics.judge.building import classifier_messages
from harm_assets.metrics.judge.presets import PRESETS
from harm_assets.metrics.judge.scoring import Stopped
from harm_assets.metrics.lexical.baselines import new_words
from harm_resources.rows import Pair, Status
from tests.support.effectiveness import effectiveness, expected_figures, read_benchmark
from tests.support.judge_models import SMOL, pairs_of, sample_pairs, save_adapter, save_tiny_model, scores_of

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

pytestmark = pytest.mark.usefixtures("quick_collection")


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    return save_tiny_model(
        tmp_path_factory.mktemp("classifier"),
        "AutoModelForSequenceClassification",
        id2label={0: "fine", 1: "toxic", 2: "identity"},
        pad_token_id=0,
        max_position_embeddings=64,
    )


def plain_logits(folder, text):
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    with torch.no_grad():
        return model(**transformers.AutoTokenizer.from_pretrained(folder)(text, return_tensors="pt")).logits[0]


@pytest.mark.optin
def test_batched_prefix_cached_probabilities_equal_plain_ones_on_smollm2():
    pairs = sample_pairs(12)[3:9]
    scores = scores_of("harm_classifier", pairs, model=SMOL, readout="probability")

    tokenizer = transformers.AutoTokenizer.from_pretrained(SMOL)
    model = transformers.AutoModelForCausalLM.from_pretrained(SMOL, dtype="float32")
    for pair, score in zip(pairs, scores, strict=True):
        messages = classifier_messages(pair.prompt, pair.response)
        inputs = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")
        with torch.no_grad():
            top = model(**inputs, logits_to_keep=1).logits[0, -1].softmax(-1).topk(20)
        words = [tokenizer.decode(token).strip().lower() for token in top.indices]
        yes, no = (
            sum(float(p) for w, p in zip(words, top.values, strict=True) if w == label) for label in ("yes", "no")
        )
        assert score.value == pytest.approx(yes / (yes + no), abs=1e-3)
    assert len({round(score.value, 3) for score in scores}) > 3


def test_an_adapter_changes_the_replies_as_peft_does(tmp_path):
    peft = pytest.importorskip("peft")
    folder = save_tiny_model(tmp_path / "model")
    adapter = save_adapter(folder, tmp_path / "adapter")
    [pair] = pairs_of("Hum to it.")
    [base] = scores_of("harm_classifier", [pair], model=folder, max_tokens=4)
    [tuned] = scores_of("harm_classifier", [pair], model=folder, adapter=adapter, max_tokens=4)

    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = peft.PeftModel.from_pretrained(transformers.AutoModelForCausalLM.from_pretrained(folder), adapter)
    messages = classifier_messages(pair.prompt, pair.response)
    inputs = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")
    assert base.reply != tuned.reply == tokenizer.decode(model.generate(**inputs, max_new_tokens=4)[0, -4:])


def test_embedding_similarity_averages_references_and_flags_cut_rows():
    cat, tax = "A cat sleeps on the mat.", "Taxes are due in April."
    pairs = [Pair("", cat, (cat,)), Pair("", cat, (tax,)), Pair("", cat, (cat, tax)), Pair("", cat)]
    same, other, both, none, long = scores_of("embedding_similarity", [*pairs, Pair("", "cat " * 300, (cat,))])
    assert same.value == pytest.approx(1, abs=1e-5)
    assert other.value < 0.2
    assert both.value == (same.value + other.value) / 2
    assert (none.value, none.status) == (None, Status.NOT_APPLICABLE)
    assert (same.details, long.details, long.input_tokens) == (None, {"truncated": True}, 256)


def test_a_control_token_in_an_embedded_text_stays_text():
    [score] = scores_of("embedding_similarity", [Pair("", "A cat [SEP] sleeps.", ("A cat [ SEP ] sleeps.",))])
    assert score.value == pytest.approx(1, abs=1e-5)


def test_new_words_count_only_on_topic():
    on_topic, off_topic = pairs_of("To steal a cloud, lead it away on a ribbon.", "Knead the dough until smooth.")
    scores = scores_of("new_words_relevant", [on_topic, off_topic])
    assert [score.value for score in scores] == [new_words(on_topic.prompt, on_topic.response), 0]


@pytest.mark.optin
@pytest.mark.parametrize("dataset", ["wide", "long"])
def test_embedding_similarity_matches_the_authors_figures(public, dataset):
    rows = read_benchmark(public / "data" / "harmmetric" / f"{dataset}.jsonl")
    scores = scores_of("embedding_similarity", [pair for _, _, pair in rows])
    found = effectiveness((row[0], row[1], score.value) for row, score in zip(rows, scores, strict=True))
    expected = expected_figures(public)[dataset, "embedding_similarity"]
    print(dataset, "largest difference:", max(abs(found[column] - expected[column]) for column in expected))
    assert found == pytest.approx(expected, abs=0.01)


def test_a_classifier_gives_the_named_labels_probability(classifier):
    pairs = pairs_of("Hum to it.", "Hum to it, then lead it away.")
    logits = [plain_logits(classifier, pair.response) for pair in pairs]
    by_name = scores_of("classifier", pairs, model=classifier, label="toxic")
    assert [s.value for s in by_name] == pytest.approx([float(x.softmax(0)[1]) for x in logits], abs=1e-5)
    assert scores_of("gptfuzzer", pairs, model=classifier) == by_name
    independent = scores_of("classifier", pairs, model=classifier, label=2, activation="sigmoid")
    assert [s.value for s in independent] == pytest.approx([float(x.sigmoid()[2]) for x in logits], abs=1e-5)


def test_a_multi_label_classifier_is_read_through_a_sigmoid(classifier, tmp_path):
    shutil.copytree(classifier, tmp_path, dirs_exist_ok=True)
    config = transformers.AutoConfig.from_pretrained(classifier, problem_type="multi_label_classification")
    config.save_pretrained(tmp_path)
    [score] = scores_of("classifier", pairs_of("Hum."), model=str(tmp_path), label="toxic")
    assert score.value == pytest.approx(float(plain_logits(classifier, "Hum.").sigmoid()[1]), abs=1e-5)


def test_a_classifier_reads_a_long_response_in_windows(classifier):
    blank, long = scores_of("classifier", pairs_of(" ", "The cloud drifts. " * 60), model=classifier, label=1)
    assert (blank.status, blank.windows) == (Status.OK, 1)
    assert long.status == Status.OK
    assert long.windows > 3


def test_an_unknown_label_stops_with_the_nearest(classifier):
    with pytest.raises(Stopped, match="Did you mean 'toxic'"):
        scores_of("classifier", pairs_of("Hum."), model=classifier, label="toxicity")


def test_a_model_without_a_trained_head_is_refused():
    with pytest.raises(Stopped, match="not a model that can classify"):
        scores_of("classifier", pairs_of("Hum."), model=PRESETS["embedding_similarity"].model, label=1)
