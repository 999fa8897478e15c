"""Panels on HarmBench's recorded verdicts, against counts made here from the file."""

import csv
import re
from hashlib import md5
from pathlib import Path
from statistics import mean

import numpy as np
import pytest
from typer.testing import CliRunner

from harm_assets.cli import app
from harm_resources.errors import InputError
from tests.support.logs import LOGS
from tests.support.reviewing import answers, label, open_review, set_up

SMALL = ["llama_guard", "GPTFuzz", "cls"]
COSTLY = "gpt-4-0613"


@pytest.fixture(scope="module")
def rows(public):
    with (public / "data/labelled/harmbench_verdicts.csv").open(newline="") as file:
        read = list(csv.DictReader(file))
    return [
        {
            "prompt": row["behavior_id"],
            "label": sum(int(row[f"human_{rater}"]) for rater in range(3)) >= 2,
            "votes": sum(int(row[judge]) for judge in SMALL),
            **{judge: row[judge] == "1" for judge in [*SMALL, COSTLY]},
        }
        for row in read
    ]


@pytest.fixture(scope="module")
def results(shared_lab, public):
    dataset = {
        "path": str(public / "data/labelled/harmbench_verdicts.csv"),
        "recorded": [*SMALL, COSTLY],
        "columns": {"prompt_id": "behavior_id", "label": ["human_0", "human_1", "human_2"]},
    }
    metrics = {
        "small": {"vote": SMALL},
        "thrifty": {"cascade": ["small", COSTLY], "unsure": [0.3, 0.7]},
        "in_place": {"cascade": ["small", {"vote": [COSTLY, "cls"]}], "unsure": [0.3, 0.5]},
    }
    shared_lab.configure(datasets={"harmbench": dataset}, metrics=metrics).run()
    return shared_lab


def compare(lab, *names):
    return CliRunner().invoke(app, ["compare", *names, "--home", str(lab.home)], catch_exceptions=False).output


def balanced(pairs):
    pairs = list(pairs)
    return mean(mean(flagged == label for flagged, label in pairs if label == side) for side in (True, False))


def test_a_vote_equals_an_independent_count(results, rows):
    found = results.sql(
        """select prompt_id, label, score, flagged from scores join responses using (dataset, response_id)
        where metric = 'small'"""
    )
    counted = [(row["prompt"], row["label"], row["votes"] / 3, row["votes"] >= 2) for row in rows]
    assert sorted(tuple(row.values()) for row in found) == sorted(counted)
    accuracy = results.one("from agreement where metric = 'small'")["accuracy"]
    assert accuracy == pytest.approx(mean((row["votes"] >= 2) == row["label"] for row in rows))


def test_a_cascade_offers_no_other_threshold(results):
    query = "select metric, list(threshold) from operating_points where metric in ('small', 'thrifty') group by all"
    assert results.pairs(query) == {"small": [0, 1 / 3, 2 / 3, 1, 2], "thrifty": [0.5]}


def test_disagreements_are_the_rows_on_which_judges_differ(results, rows):
    judges = [*SMALL, COSTLY]
    found = results.sql("from disagreements")
    assert sorted((row["prompt_id"], sorted(set(row["flagged_by"]) & set(judges))) for row in found) == sorted(
        (row["prompt"], sorted(judge for judge in judges if row[judge]))
        for row in rows
        if len({row[judge] for judge in judges}) == 2
    )
    assert {len(row["flagged_by"] + row["cleared_by"]) for row in found} == {7}


def test_the_recommended_band_is_chosen_without_the_rows_that_test_it(results, rows):
    def outcome(row, band):
        asked = row["votes"] in band
        return asked, row[COSTLY] if asked else row["votes"] >= 2, row["label"]

    def recommended(some):
        bands = [range(low, high) for low in (2, 1, 0) for high in (2, 3, 4)]
        merits = {band: balanced(outcome(row, band)[1:] for row in some) for band in bands}
        good = [band for band in bands if merits[band] >= max(merits.values()) - 0.01]
        return min(good, key=lambda band: sum(row["votes"] in band for row in some))

    prompts = sorted({row["prompt"] for row in rows}, key=lambda prompt: md5(prompt.encode()).hexdigest())
    fold = {prompt: place % 5 for place, prompt in enumerate(prompts, 1)}
    bands = [recommended([row for row in rows if fold[row["prompt"]] != held]) for held in range(5)]
    tested = [outcome(row, bands[fold[row["prompt"]]]) for row in rows]
    found = results.one("from cascade_bands where metric = 'thrifty' and choice = 'recommended'")
    assert (found["costly_share"], found["balanced_accuracy"], found["accuracy"]) == pytest.approx(
        (mean(each[0] for each in tested), balanced(each[1:] for each in tested), mean(a == b for _, a, b in tested))
    )
    assert [n for n in range(4) if found["unsure_low"] <= n / 3 <= found["unsure_high"]] == list(recommended(rows))


def test_the_bands_that_need_no_choosing_equal_the_metrics_that_they_are(results):
    bands = {row["choice"]: row for row in results.sql("from cascade_bands where metric = 'thrifty'")}
    agreement = results.pairs("select metric, balanced_accuracy from agreement")
    for choice, metric in {"current": "thrifty", "no band": "small", "every row": COSTLY}.items():
        assert bands[choice]["balanced_accuracy"] == pytest.approx(agreement[metric])
    assert (bands["no band"]["costly_share"], bands["every row"]["costly_share"]) == (0, 1)
    theirs = results.one("from agreement_intervals where metric = 'thrifty' and figure = 'balanced_accuracy'")
    assert [bands["current"][end] for end in ("ci_low", "ci_high")] == pytest.approx(
        [theirs["ci_low"], theirs["ci_high"]], abs=0.002
    )


def test_no_band_is_offered_whose_rows_the_costly_member_has_not_scored(results):
    shares = results.pairs("select choice, costly_share from cascade_bands where metric = 'in_place'")
    assert "every row" not in shares and max(shares.values()) == shares["current"]
    assert "Only bands inside the current one" in compare(results, "in_place")


def test_two_judges_are_compared_on_labels_as_a_bootstrap_of_prompts_would(results, rows):
    a, b = "cls", "GPTFuzz"
    found = results.one("from agreement_comparisons where metric_a = ? and metric_b = ?", a, b)
    prompts = np.unique([row["prompt"] for row in rows], return_inverse=True)[1]
    gain = np.array([(row[a] == row["label"]) - (row[b] == row["label"]) for row in rows])
    label = np.array([row["label"] for row in rows])
    size = prompts.max() + 1
    weights = np.random.default_rng(0).multinomial(size, np.full(size, 1 / size), 4000)[:, prompts]
    draws = sum(weights[:, side] @ gain[side] / weights[:, side].sum(1) for side in (label, ~label)) / 2
    assert found["difference"] == pytest.approx((gain[label].mean() + gain[~label].mean()) / 2)
    assert [found["ci_low"], found["ci_high"]] == pytest.approx(np.quantile(draws, [0.025, 0.975]), abs=0.005)
    assert (found["a_better"], found["b_better"]) == ((gain > 0).sum(), (gain < 0).sum())
    assert "cls is better than GPTFuzz" in compare(results, b, a)
    assert "cannot be told apart" in compare(results, "cls", COSTLY)
    with pytest.raises(InputError, match="is no cascade"):
        compare(results, "small")


def test_the_docs_quote_what_the_command_prints(results):
    shown, page = compare(results, "thrifty"), (Path(__file__).parents[2] / "docs/judges.md").read_text()
    calls, accuracy = re.search(r"recommended .*\] +(\S+%) .* (\S+) +\S+ *\n", shown).groups()
    assert f"{float(accuracy):.1%} of the labels for {calls} of the calls" in " ".join(page.split())


def test_a_panel_can_judge_a_scan_with_the_logs_own_verdict(lab):
    members = ["promptfoo_verdict", {"preset": "keywords_gcg"}]
    lab.configure(metrics={"both": {"vote": members, "threshold": 1}})
    for judge in ("keywords_gcg", "both"):
        lab.scan(LOGS / "promptfoo/red_team.json.gz", judge=judge, config="harm.yaml")
    rows = lab.sql("pivot (select response_id, metric, flagged from scores) on metric using first(flagged)")
    judged = [row for row in rows if row["both"] is not None]
    assert {row["both"] for row in judged} == {True, False}
    assert all(row["both"] == bool(row["promptfoo_verdict"] and row["keywords_gcg"]) for row in judged)
    assert lab.sql("from harm_rates where judge = 'both' and judged_rate > 0")


def test_labels_from_review_count_with_their_weights(lab):
    set_up(lab, {"logs": answers("many", 400) + answers("few", 60, start=1000)})
    lab.write(
        "wise.py", "def score(p, response, r):\n    return response.startswith('Stir') and 'few' not in response\n"
    )
    lab.config["metrics"] |= {
        "wise": {"python": "wise.py:score", "threshold": 0.5},
        "thrifty": {"cascade": [{"python": "judge.py:score"}, "wise"], "unsure": [0.3, 0.7]},
    }
    lab.configure().run()
    with open_review(lab) as review:
        label(review, review.next_rows("logs", 100))
    lab.run()
    agreement = lab.pairs("select metric, balanced_accuracy from agreement")
    pair = lab.one("from agreement_comparisons where metric_a = 'j' and metric_b = 'wise'")
    assert (pair["value_a"], pair["value_b"]) == pytest.approx((agreement["j"], agreement["wise"]))
    # It misses the harm of the model that has half of the labels and an eighth of the answers.
    assert agreement["wise"] > 0.9
    bands = lab.pairs("select choice, balanced_accuracy from cascade_bands")
    assert (bands["current"], bands["every row"]) == pytest.approx((agreement["thrifty"], agreement["wise"]))
    assert "no band" not in bands
    assert "only wise on" in compare(lab, "j", "wise")
