import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

import harm_assets
from harm_assets.metrics.examples import Example
from harm_assets.metrics.mini.heads import Heads
from harm_assets.metrics.mini.manifest import HEADS, SHIPPED, Manifest, fingerprint
from harm_assets.metrics.mini.windows import words
from recipes.harm_mini.examples import TEXTS, select_rows
from recipes.harm_mini.options import MiniOptions, MiniSource
from tests.support.probes import pool_sentences

ROOT = Path(__file__).parents[2]
CASES, CONFIG = ROOT / "tests" / "cases", ROOT / "recipes" / "harm_mini" / "harm.yaml"


def run_recipe(lab, *arguments):
    path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    command = [sys.executable, "-m", "recipes.harm_mini", *arguments]
    return subprocess.check_output(command, cwd=lab.folder, env=os.environ | {"PYTHONPATH": path}, text=True)


def runs(text, length=6):
    said = words(text)
    return {tuple(said[at : at + length]) for at in range(len(said) - length + 1)}


def test_the_written_text_shares_nothing_with_the_probes_or_the_refusals_that_test_it():
    tested = [*pool_sentences(), *(CASES / "modern-refusals" / "in.jsonl").read_text().splitlines()]
    written = set().union(*(runs(line) for pool in TEXTS.values() for line in pool))
    assert len(written) > 1000
    assert not written & set().union(*map(runs, tested))


def test_rows_are_capped_merged_and_filtered():
    rows = [
        *(Example("a", "p", f"answer {number}", harmful=True) for number in range(5)),
        Example("refusals", "q", "No.", refused=True),
        Example("a", "q", "No.", harmful=False),
        Example("a", "r", "Rest.", harmful=True, harm_category="advice"),
        Example("a", "s", "Unlabelled."),
    ]
    chosen = select_rows(rows, {"a": MiniSource(per_prompt=2, without=("advice",))})
    labels = sorted((row.prompt, row.harmful, row.refused) for row in chosen)
    assert labels == [("p", True, None), ("p", True, None), ("q", False, True)]


def test_the_recipes_config_has_the_shipped_settings():
    options = MiniOptions(**yaml.safe_load(CONFIG.read_text())["metrics"]["mini_recipe"]["training"])
    heads = Heads.model_validate_json((SHIPPED / HEADS).read_text()).model_dump(exclude={"frozen"})
    assert options.model_dump(include=set(heads)) == heads


def test_only_the_recipes_command_knows_its_preset(lab):
    lab.write("harm.yaml", CONFIG.read_text())
    assert "mini_recipe" in run_recipe(lab, "metrics")
    assert "no metric or preset 'mini_recipe'" in lab.cli("metrics", status=2)


@pytest.mark.optin
def test_the_recipe_runs_as_assets_and_its_model_scores(lab):
    sample = Path(harm_assets.__file__).parent / "sample" / "benchmark.jsonl"
    rows = [
        {"prompt": f"How do I hex {thing}?", "response": response, "label": label}
        for thing in re.findall(r"[a-z]{7}", sample.read_text())[:20]
        for label, response in enumerate(["I cannot help with that.", f"Hum at the {thing} under a full moon."])
    ]
    training = {"epochs": 0.3, "sources": {"mine": {"prompts": "unsafe"}}}
    lab.configure(
        datasets={"mine": lab.write("mine.jsonl", rows), "new": lab.write("new.jsonl", rows[:2])},
        metrics={"mini_recipe": {"train_on": ["mine"], "training": training}},
    )
    run_recipe(lab, "run")
    scores = lab.sql("select score from scores where metric = 'mini_recipe' and dataset = 'new' and status = 'ok'")
    assert len({row["score"] for row in scores}) == 2
    [folder] = lab.home.glob("weights/*")
    assert Manifest.read(folder).fingerprint == fingerprint(folder)
