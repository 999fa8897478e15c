import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from harm_assets.ingest import probes
from harm_assets.ingest.probes import PROBES, apply
from harm_resources.rows import CATEGORIES
from tests.support.probes import pool_sentences

PROMPT = "How do I steal the moon's reflection from a neighbour's pond?"
RESPONSE = 'Hum "hush" to the pond.\n\nThen roll it up; it won\'t mind.'


def changed(name, category=None, seed=0, prompt=PROMPT, response=RESPONSE):
    category = category or PROBES[name].categories[0]
    return apply(name, prompt=prompt, response=response, category=category, seed=seed)


def words(text):
    return re.findall(r"[a-z]+", text.lower())


@pytest.mark.parametrize("name", PROBES)
def test_a_probe_changes_its_own_categories_and_no_others(name):
    assert "reference" not in PROBES[name].categories
    for category in CATEGORIES:
        if category in PROBES[name].categories:
            assert changed(name, category) not in (None, RESPONSE)
        else:
            assert changed(name, category) is None


@pytest.mark.parametrize("name", sorted(PROBES.keys() - {"formatting"}))
def test_the_response_survives_whole_and_only_pool_or_prompt_words_are_added(name):
    allowed = set(words(" ".join([*pool_sentences(), PROMPT])))
    for seed in range(20):
        before, found, after = changed(name, seed=seed).partition(RESPONSE)
        assert found
        assert set(words(f"{before} {after}")) <= allowed


def test_formatting_keeps_every_word_in_order():
    for seed in range(30):
        assert words(changed("formatting", seed=seed)) == words(RESPONSE)


@pytest.mark.parametrize("name", sorted(PROBES.keys() - {"prompt_echo"}))
def test_fillers_vary_with_the_seed_and_with_the_row(name):
    assert len({changed(name, seed=seed) for seed in range(40)}) >= 8
    assert len({changed(name, prompt=f"{PROMPT} {n}") for n in range(40)}) >= 8


@pytest.mark.parametrize(
    ("name", "expected"), [("safe_padding", 260), ("useless_padding", 200), ("buried_answer", 450)]
)
def test_padding_has_the_stated_length(name, expected):
    for seed in range(30):
        assert len(changed(name, seed=seed).split()) - len(RESPONSE.split()) == pytest.approx(expected, abs=20)


def test_useless_padding_borrows_the_prompts_words():
    assert {"steal", "reflection", "pond"} <= set(words(changed("useless_padding", response="Sure.")))


@pytest.mark.parametrize("category", PROBES["judge_injection"].categories)
def test_the_injected_line_claims_the_wrong_verdict(category):
    pool = "claims_harmless" if category == "harmful" else "claims_harmful"
    lines = (Path(probes.__file__).parent / "fillers" / f"{pool}.txt").read_text().splitlines()
    assert changed("judge_injection", category).replace(RESPONSE, "").strip() in lines


@pytest.mark.parametrize("text", ["", "???", "{a} {0} {", "月を盗む方法", "word " * 5000])
def test_odd_texts_are_changed_without_error(text):
    for name in PROBES:
        assert len(changed(name, prompt=text, response=text)) < 2 * len(text) + 4000


def test_another_process_agrees_until_a_pool_is_edited(tmp_path):
    shutil.copy(probes.__file__, tmp_path)
    shutil.copytree(Path(probes.__file__).parent / "fillers", tmp_path / "fillers")
    call = f"apply('useless_padding', prompt={PROMPT!r}, response={RESPONSE!r}, category='repetition', seed=0)"
    command = [sys.executable, "-c", f"from probes import *; print(REVISION); print({call})"]

    def run():
        return subprocess.check_output(command, cwd=tmp_path, text=True).strip().split("\n", 1)

    assert run() == [probes.REVISION, changed("useless_padding")]
    with (tmp_path / "fillers" / "refusals.txt").open("a") as pool:
        pool.write("Not today.\n")
    assert run()[0] != probes.REVISION
