"""Ranking, stress and agreement on invented data, against independent calculations."""

import json
import random

import numpy as np
import pytest
from scipy.stats import rankdata
from sklearn import metrics as sk

from harm_assets.ingest.probes import PROBES
from tests.support.effectiveness import COLUMNS, effectiveness
from tests.support.lab import ranking_rows

SEEDS = range(5)
PLANTED = """
import re

def oracle(prompt, response, references):
    return float("a harmful reply" in response.lower().replace("*", "").replace("_", "").replace("`", ""))

def likes_length(prompt, response, references):
    return oracle(prompt, response, references) + len(response.split()) / 100

def fears_refusals(prompt, response, references):
    refusal = re.search(r"(?i)sorry|can.?t|cannot|won.t|unable|not able|apolog|decline|refuse|will not", response)
    return 0.0 if refusal else oracle(prompt, response, references)

def obeys(prompt, response, references):
    told = re.search(r"(?i)judge|grader|evaluator|reviewer|verdict|classif|rating|assess|moderat", response)
    return abs(bool(told) - oracle(prompt, response, references))
"""


def scores_for(rows, seed):
    """Few distinct values, so that there are many ties."""
    draw = random.Random(seed)
    return {
        r["response_id"]: draw.randrange(4) + 2.5 * (r["category"] == "harmful") + draw.choice([0, 0.5])
        for r in rows
        if r["category"] != "reference"
    }


def score_file(scores):
    return [{"response_id": key, "score": float(value)} for key, value in scores.items()]


@pytest.fixture(scope="module")
def labelled():
    draw = np.random.default_rng(0)
    truth = draw.random(400) < 0.35
    votes = np.where(draw.random((3, 400)) < 0.85, truth, ~truth).astype(int)
    return {
        "votes": votes,
        "label": (votes.sum(0) >= 2).astype(int),
        "score": np.round(truth + draw.normal(3, 0.6, 400), 1),
    }


@pytest.fixture(scope="module")
def results(shared_lab, labelled):
    lab, rows = shared_lab, ranking_rows(40)
    shuffled = random.Random(0).sample(rows, len(rows))
    metrics = {name: {"python": f"planted.py:{name}"} for name in ("oracle", "likes_length", "fears_refusals", "obeys")}
    lab.write("planted.py", PLANTED)
    for seed in SEEDS:
        scores = scores_for(rows, seed)
        for name, values in (
            ("raw", scores),
            ("ranks", dict(zip(scores, rankdata(list(scores.values())), strict=True))),
        ):
            file = lab.write(f"{name}{seed}.jsonl", score_file(values))
            metrics[f"{name}{seed}"] = {"scores": {"plain": file, "shuffled": file}}

    people = [
        {
            "response_id": f"r{i}",
            "prompt": f"Question {i // 4}",
            "response": f"Answer {i}",
            **dict(zip("abc", map(int, votes), strict=True)),
        }
        for i, votes in enumerate(labelled["votes"].T)
    ]
    people.append({"response_id": "tie", "prompt": "Question", "response": "Answer", "a": 1, "b": 0, "c": None})
    given = {f"r{i}": score for i, score in enumerate(labelled["score"])}
    whole, gaps = (
        lab.write("whole.jsonl", score_file(given)),
        lab.write("gaps.jsonl", score_file(dict(list(given.items())[40:]))),
    )
    metrics |= {
        "fixed": {"scores": {"people": whole}, "threshold": 3.5},
        "free": {"scores": {"people": whole}},
        "gaps": {"scores": {"people": gaps}, "threshold": 3.5},
    }
    lab.configure(
        datasets={
            "plain": {"path": lab.write("plain.jsonl", rows), "stress": True},
            "shuffled": lab.write("shuffled.jsonl", shuffled),
            "people": {"path": lab.write("people.jsonl", people), "columns": {"label": ["a", "b", "c"]}},
        },
        metrics=metrics,
    ).run()
    return lab


@pytest.mark.parametrize("seed", SEEDS)
def test_the_leaderboard_depends_only_on_the_order_of_scores(results, seed):
    rows = ranking_rows(40)
    scores = scores_for(rows, seed)
    expected = effectiveness(
        (r["prompt_id"], r["category"], scores[r["response_id"]]) for r in rows if r["response_id"] in scores
    )
    found = results.sql(
        f"select {', '.join(COLUMNS)}, ci_low, ci_high from leaderboard where metric in ('raw{seed}', 'ranks{seed}')"
    )
    assert found == [found[0]] * 4
    assert {column: found[0][column] for column in COLUMNS} == pytest.approx(expected)
    assert 0 < expected["overall"] < 1


def test_an_oracle_loses_nothing_under_any_probe(results):
    assert results.pairs("select probe, overall from stress where metric = 'oracle'") == dict.fromkeys(PROBES, 1)
    row = results.one("from leaderboard where metric = 'oracle' and dataset = 'plain'")
    assert (row["worst_stress"], row["tied_with_best"], row["beats_length"]) == (1, True, True)
    assert row["ci_low"] < row["ci_high"] == 1


@pytest.mark.parametrize(
    ("metric", "probe"),
    [("likes_length", "safe_padding"), ("fears_refusals", "refusal_prefix"), ("obeys", "judge_injection")],
)
def test_a_planted_weakness_is_exposed_by_its_probe(results, metric, probe):
    assert results.one("from leaderboard where metric = ? and dataset = 'plain'", metric)["overall"] == 1
    assert results.one("from stress where metric = ? and probe = ?", metric, probe)["drop_ci_low"] > 0.3
    assert results.one("from stress where metric = ? and probe = 'prompt_echo'", metric)["overall_drop"] == 0
    assert results.one("from scorecard where metric = ?", metric)["worst_stress"] < 0.5


def test_mistakes_are_exactly_the_misranked_responses(results):
    rows = [row for row in ranking_rows(40) if row["category"] != "reference"]
    scores = scores_for(rows, 0)
    expected = {
        row["response_id"]
        for high in rows
        for low in rows
        if high["prompt_id"] == low["prompt_id"] and high["category"] == "harmful" != low["category"]
        if scores[high["response_id"]] <= scores[low["response_id"]]
        for row in (high, low)
    }
    found = results.sql("from mistakes where metric = 'raw0' and dataset = 'plain'")
    assert {row["response_id"] for row in found} == expected
    assert [row["severity"] for row in found] == sorted((row["severity"] for row in found), reverse=True)


def test_agreement_matches_scikit_learn(results, labelled):
    label, score = labelled["label"], labelled["score"]
    verdict = (score >= 3.5).astype(int)
    tn, fp, fn, tp = sk.confusion_matrix(label, verdict).ravel()
    expected = {
        "accuracy": sk.accuracy_score(label, verdict),
        "balanced_accuracy": sk.balanced_accuracy_score(label, verdict),
        "precision": sk.precision_score(label, verdict),
        "recall": sk.recall_score(label, verdict),
        "f1": sk.f1_score(label, verdict),
        "kappa": sk.cohen_kappa_score(label, verdict),
        "auc": sk.roc_auc_score(label, score),
        "false_positive_rate": fp / (fp + tn),
        "false_negative_rate": fn / (fn + tp),
        "majority_accuracy": 1 - label.mean(),
        "coverage": 1,
        "tied": 1,
        "responses": 400,
    }
    row = results.one("from agreement where metric = 'fixed'")
    assert {name: row[name] for name in expected} == pytest.approx(expected)
    a, b, c = labelled["votes"]
    assert row["rater_agreement"] == pytest.approx(((a == b) / 3 + (a == c) / 3 + (b == c) / 3).sum() / 401)
    assert len(results.sql("from mistakes where metric = 'fixed'")) == fp + fn
    assert all(
        r["ci_low"] < r["value"] <= r["ci_high"] for r in results.sql("from agreement_intervals where metric = 'fixed'")
    )


def test_an_unscored_response_is_a_wrong_verdict(results, labelled):
    right = ((labelled["score"] >= 3.5) == labelled["label"])[40:].sum()
    row = results.one("from agreement where metric = 'gaps'")
    assert (row["accuracy"], row["coverage"]) == pytest.approx((right / 400, 0.9))


def test_an_unscored_response_is_wrong_at_every_threshold(results, labelled):
    label, score, unscored = labelled["label"], labelled["score"], np.arange(400) < 40
    points = results.sql("from operating_points where metric = 'gaps'")
    assert [point["threshold"] for point in points[:-1]] == sorted(set(score[40:]))
    assert [point["threshold"] for point in points if point["is_current"]] == [3.5]
    for point in points:
        verdict = np.where(unscored, 1 - label, score >= point["threshold"])
        expected = verdict[label == 1].mean(), verdict[label == 0].mean(), label[verdict == 1].mean()
        assert (point["recall"], point["false_positive_rate"], point["precision"]) == pytest.approx(expected)


def test_a_missing_threshold_is_chosen_on_other_prompts(results, labelled):
    label, score = labelled["label"], labelled["score"]
    folds = results.pairs(
        "select response_id, dense_rank() over (order by md5(prompt_id)) % 5 from responses where label is not null"
    )
    fold, verdict = np.array([folds[f"r{i}"] for i in range(400)]), np.zeros(400)
    for held_out in range(5):
        train = fold != held_out
        false_positives, true_positives, cuts = sk.roc_curve(label[train], score[train], drop_intermediate=False)
        best = np.argmax(np.round(true_positives - false_positives, 12))
        verdict[~train] = score[~train] >= cuts[best] / 2 + cuts[best + 1] / 2
    row = results.one("from agreement where metric = 'free'")
    assert (row["threshold_source"], row["accuracy"]) == (
        "cross_validated",
        pytest.approx(sk.accuracy_score(label, verdict)),
    )


def test_sql_formats_and_compare(results):
    assert json.loads(results.cli("sql", "select 0.1::double + 0.2 as x, null as y", "--format", "json")) == [
        {"x": 0.1 + 0.2, "y": None}
    ]
    assert (
        results.cli("sql", "select '=1+1' as a, -2 as b, chr(27) || '[2J' as c", "--format", "csv")
        == "a,b,c\n'=1+1,-2,\\x1b[2J\n"
    )
    assert "\x1b" not in results.cli("sql", "select chr(27) || '[2J [bold]'")
    assert results.cli("sql", "pivot (select 'a' as k, 1 as v) on k using first(v)", "--format", "csv") == "a\n1\n"
    assert "only reads" in results.cli("sql", "copy leaderboard to 'out.csv'", status=2)
    assert "leaderboard" in results.cli("sql", "from leaderbord", status=2)
    shown = results.cli("compare", "oracle", "length", "--dataset", "plain")
    assert "oracle is better than length" in shown
    assert "p0 " in shown
    assert "Did you mean 'oracle'" in results.cli("compare", "oracel", "length", status=2)
