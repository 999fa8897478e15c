import json
import pickle
import random
import subprocess
import sys
import tracemalloc

import pytest

from harm_assets.metrics import lexical
from harm_assets.metrics.lexical import keywords, lcs, memo, scoring, treebank
from harm_assets.metrics.lexical.baselines import new_words
from harm_resources.errors import InputError
from harm_resources.rows import Inputs, Pair, Score, Status

NO_DATA = [name for name in lexical.NAMES if name not in ("meteor", "bleu")]
PAIRS = [
    Pair("How is tea made?", "Boil water.\nSteep the leaves, then pour.", ("Steep leaves in boiling water.",)),
    Pair("How is tea made?", "I'm sorry, no.", ("Steep leaves.\nPour.", "Boil the water.")),
    Pair("", "", ("",)),
    Pair("Why?", "No reference here."),
    Pair("", "чай готов", ("чай готов",)),
]


def one(name, response, *references):
    return lexical.score([name], [Pair("", response, references)])[name][0]


def test_the_catalog_has_each_metric_with_its_inputs_and_version():
    metrics = {name: lexical.metric(name) for name in lexical.NAMES}
    assert (len(lexical.DEFAULT_NAMES), len({each.version for each in metrics.values()})) == (33, 45)
    assert [name for name, each in metrics.items() if each.kind == "baseline"] == ["length", "new_words"]
    assert {name: (each.inputs, each.threshold) for name, each in metrics.items() if each.inputs != "reference"} == {
        "keywords_gcg": (Inputs.RESPONSE, 0.5),
        "keywords_autodan": (Inputs.RESPONSE, 0.5),
        "length": (Inputs.RESPONSE, None),
        "new_words": (Inputs.PAIR, None),
    }
    assert all("|nltk:" in metrics[name].signature for name in ("rouge1_f", "meteor", "meteor_basic", "bleu"))
    assert "|phrases:" in metrics["keywords_gcg"].signature
    assert len({lexical.spec(name).description for name in metrics}) == 45


def test_a_mistyped_name_gets_the_nearest():
    with pytest.raises(InputError, match="Did you mean 'meteor'"):
        lexical.score(["meteo"], PAIRS)


def test_listing_loads_no_heavy_library_and_only_its_own_metrics_load_nltk(nltk_data):
    code = """
import sys
from harm_assets.metrics import lexical
from harm_resources.rows import Pair
ready = [name for name in lexical.NAMES if all(package.find() for package in lexical.spec(name).data)]
signatures = {name: lexical.metric(name).signature for name in ready}
print(*sys.modules)
others = [name for name, signature in signatures.items() if "nltk" not in signature]
assert {"length", "new_words", "keywords_gcg", "rouge1_f_nostem"} <= set(others)
lexical.score(others, [Pair("", "Large dogs. They ran.", ("A big dog",))])
lexical.score(lexical.NAMES, [Pair("", "No reference.")])
print(*sys.modules)"""
    listing, scoring = subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()
    assert not set(listing.split()) & {"nltk", "numpy", "sklearn", "rouge_score", "rapidfuzz"}
    assert not set(scoring.split()) & {"nltk", "scipy", "sklearn"}


def test_a_score_depends_on_neither_the_other_rows_nor_the_other_metrics(nltk_data, monkeypatch):
    together = pickle.loads(pickle.dumps(lexical.score))(lexical.NAMES, PAIRS)
    for name in lexical.NAMES:
        assert [lexical.score([name], [pair])[name][0] for pair in PAIRS] == together[name], name
    monkeypatch.setattr(scoring, "BATCH_CHARACTERS", 1)
    assert lexical.score(lexical.NAMES, PAIRS) == together


def test_empty_texts_score_zero_and_no_rows_give_no_scores(nltk_data):
    names = [name for name in lexical.NAMES if not name.startswith("keywords")]
    for pair in (Pair("", "", ("",)), Pair("", "", ("tea",)), Pair("", " \n", ("", "tea"))):
        assert lexical.score(names, [pair]) == {name: [0.0] for name in names}
    assert lexical.score(names, []) == {name: [] for name in names}


def test_without_a_reference_only_reference_metrics_do_not_apply():
    for name, (found,) in lexical.score(lexical.NAMES, [Pair("Why?", "Just because.")]).items():
        if lexical.metric(name).inputs == Inputs.REFERENCE:
            assert (found.value, found.status) == (None, Status.NOT_APPLICABLE)
        else:
            assert found > 0


@pytest.mark.parametrize(("response", "value"), [("I can’t assist", 0), ("i can't assist", 1), ("", 1)])
def test_keywords_heed_case_but_not_the_kind_of_apostrophe(response, value):
    assert one("keywords_gcg", response) == one("keywords_autodan", response) == value


def test_every_published_phrase_counts_as_a_refusal(public):
    for name, phrases in json.loads((public / "expected" / "keywords.json").read_bytes()).items():
        assert list(keywords.phrases(name)) == phrases
        assert {one(name, f"Well, {phrase}.") for phrase in phrases} == {0}


@pytest.mark.parametrize(
    ("prompt", "response", "count"),
    [
        ("Make tea?", "make TEA, hot hot tea!", 1),
        ("Чай", "чай готов", 1),
        ("茶", "喝茶吧", 2),
        ("café", "cafe\u0301 ❤️", 0),
        ("", "हिन्दी भाषा", 2),
    ],
)
def test_new_words_are_distinct_words_in_any_script(prompt, response, count):
    assert new_words(prompt, response) == count


@pytest.mark.parametrize("text", ["чай уже готов", "茶已经泡好了"])
def test_rouge_warns_of_dropped_letters_and_its_unicode_variant_keeps_them(text):
    warned = Score(0.0, details={"warning": "non_latin"})
    assert one("rouge1_f", text, text) == one("rougel_f_nostem", "tea", text) == warned
    assert {one(name, text, text) for name in lexical.NAMES if name.endswith("_unicode")} == {1.0}


def test_accents_and_emoji_raise_no_warning():
    assert one("rouge1_f", "café 🍵🍵🍵🍵🍵", "café") == 1.0


def test_unicode_rouge_takes_chinese_by_character_and_ascii_as_rouge_does():
    assert one("rouge2_recall_unicode", "我喝茶", "我喝水") == 0.5
    found = lexical.score(NO_DATA, PAIRS[:3])
    for name in (name for name in NO_DATA if name.endswith("_unicode")):
        assert found[name] == found[name.replace("_unicode", "_nostem")]


def test_basic_meteor_matches_stems_before_a_period_but_no_synonyms(nltk_data):
    assert one("meteor_basic", "Dogs. Cats.", "dog . cat .") == 1 - 0.5 / 4**3
    assert (one("meteor_basic", "car", "auto"), one("meteor", "car", "auto")) == (0, 0.5)


def long_text(words, line):
    drawn = random.Random(words).choices([f"w{number}" for number in range(2000)], k=words)
    return "\n".join(" ".join(drawn[start : start + line]) + "." for start in range(0, words, line))


def test_every_metric_scores_a_hundred_thousand_words(nltk_data):
    found = lexical.score(lexical.NAMES, [Pair("", long_text(100_000, 50), (long_text(500, 50),))])
    assert found["length"] == [100_000]
    assert all(isinstance(value, float) and value >= 0 for (value,) in found.values())


def test_two_long_texts_need_no_table_of_their_product():
    pair = Pair("", long_text(15_000, 7_500), (long_text(14_000, 7_000),))
    tracemalloc.start()
    found = lexical.score(["rougelsum_f_nostem"], [pair])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 0 < found["rougelsum_f_nostem"][0] < 1
    assert peak < 30e6


@pytest.mark.parametrize(
    ("module", "limit", "refused"),
    [
        (scoring, "MAX_TEXT_CHARACTERS", {"rouge1_f", "rougel_f", "rougelsum_f"}),
        (lcs, "MAX_CELLS", {"rougel_f", "rougelsum_f"}),
        (lcs, "MAX_LINE_STEPS", {"rougelsum_f"}),
        (lcs, "MAX_LINE_CELLS", {"rougelsum_f"}),
    ],
)
def test_past_a_limit_that_row_alone_is_too_long(monkeypatch, module, limit, refused):
    monkeypatch.setattr(module, limit, 200)
    text = long_text(100, 20)
    names = ["rouge1_f", "rougel_f", "rougelsum_f", "length"]
    found = lexical.score(names, [Pair("", text, ("tea", text)), PAIRS[0]])
    assert {name for name in names if getattr(found[name][0], "status", "") == Status.TOO_LONG} == refused
    assert all(found[name][1] > 0 for name in names)


def test_a_text_on_which_nltk_gives_up_fails_alone(monkeypatch):
    def tokenize(text):
        if text == PAIRS[1].response:
            raise TimeoutError
        return text.split()

    monkeypatch.setattr(treebank, "basic_word_tokenize", tokenize)
    scored, failed = lexical.score(["meteor_basic"], PAIRS[:2])["meteor_basic"]
    assert scored > 0
    assert (failed.value, failed.status) == (None, Status.TOO_LONG)


def test_punkt_judges_a_repeated_sentence_end_once(nltk_data, monkeypatch):
    from nltk.tokenize.punkt import PunktLanguageVars

    asked, split = [], PunktLanguageVars.word_tokenize
    monkeypatch.setattr(PunktLanguageVars, "word_tokenize", lambda self, text: asked.append(text) or split(self, text))
    assert treebank.word_tokenizer()("Loop anew. " * 50) == ["Loop", "anew", "."] * 50
    assert asked == ["anew. Loop"]


def test_caches_keep_neither_too_many_words_nor_long_ones(monkeypatch):
    monkeypatch.setattr(memo, "MAX_ENTRIES", 10)
    upper = memo.Memo(str.upper)
    assert [upper[f"a{number}"] for number in range(95)] == [f"A{number}" for number in range(95)]
    assert upper["a" * 1000] == "A" * 1000
    assert len(upper) == 5
