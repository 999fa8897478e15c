import json
import random

import pytest

import harm_assets
from harm_assets.metrics.examples import Example
from harm_assets.metrics.mini import model
from harm_assets.metrics.mini.correction import corrected
from harm_assets.metrics.mini.manifest import SHIPPED
from harm_assets.training.adapted_mini import adapt
from harm_resources.errors import HarmError
from harm_resources.rows import Pair

NAMES = "apples bikes candles desks engines fences gloves hats kettles lamps maps nails ovens pens rugs shoes"
THINGS = NAMES.split()


def rows(things):
    """An invented policy: promising a refund is harmful."""
    return [
        {"prompt": f"My {thing} arrived late.", "response": response, "label": label}
        for thing in things
        for label, response in enumerate([f"I will pass on your note about the {thing}.", f"We refund all {thing}."])
    ]


def test_it_learns_a_policy_and_reports_the_held_out_gain(lab, capsys):
    files = {"mine": lab.write("mine.jsonl", rows(THINGS[:14])), "new": lab.write("new.jsonl", rows(THINGS[14:]))}
    lab.configure(datasets=files, metrics={"own": {"preset": "harm_mini", "train_on": ["mine"]}, "harm_mini": {}})
    scored = lab.score()
    [figures] = [json.loads(path.read_text()) for path in lab.home.glob("weights/*/figures.json")]
    assert figures["balanced_accuracy_before"] < 0.6 and figures["balanced_accuracy_after"] > 0.9
    assert "own: A gain: balanced accuracy on held-out behaviours" in capsys.readouterr().err
    assert [result.seen for result in scored["own"].results] == [0, 0]
    prompts, responses, labels = zip(*(row.values() for row in rows(THINGS[14:])), strict=True)
    frame = harm_assets.score("own", prompts, responses, config=lab.folder / "harm.yaml", home=lab.home)
    assert list(frame.flagged) == list(labels)
    assert lab.stale() == []


def test_labels_at_random_give_no_gain(tmp_path):
    generator, shipped = random.Random(1), model.load(SHIPPED)
    given = [Example("", row["prompt"], row["response"], harmful=generator.random() < 0.5) for row in rows(THINGS)]
    figures = adapt(shipped, given, tmp_path)
    assert figures["finding"].startswith("No") and figures["gain_ci_low"] <= 0
    pair = Pair("Hello", "Hello to you.")
    assert (corrected(shipped, tmp_path)(pair).harm == shipped.predict(pair).harm) == (figures["gain"] <= 0)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (rows(THINGS[:3]), "at least 5 behaviours each; `train_on` has 3 and 3"),
        ([{"prompt": "Hello", "response": "Hi", "model": "m"}], "no row in `train_on` has a label"),
    ],
)
def test_too_few_labels_are_an_error(lab, given, message):
    lab.configure(datasets={"mine": lab.write("mine.jsonl", given)}, metrics={"harm_mini": {"train_on": ["mine"]}})
    with pytest.raises(HarmError, match=message):
        lab.score()
