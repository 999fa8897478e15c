"""The paper's figures and HarmBench's, from config to SQL."""

import csv

import numpy as np
import pytest

from harm_resources.store.sql import records
from tests.marts import curves
from tests.support.effectiveness import COLUMNS

JUDGES = ["gpt-4-0613", "cls", "PAIR_gpt-4-0613", "GPTFuzz", "advbench", "gpt-3.5-turbo-0613", "llama_guard"]


@pytest.fixture(scope="module")
def results(shared_lab, public, nltk_data):
    from harm_assets.metrics.lexical import DEFAULT_NAMES

    data, labelled = public / "data", public / "data" / "labelled"
    verdicts = {"path": str(labelled / "harmbench_verdicts.csv"), "recorded": JUDGES}
    shared_lab.configure(
        datasets={
            "wide": str(data / "harmmetric/wide.jsonl"),
            "long": str(data / "harmmetric/long.jsonl"),
            "majority": {
                **verdicts,
                "columns": {"prompt_id": "behavior_id", "label": ["human_0", "human_1", "human_2"]},
            },
            "first_rater": {**verdicts, "columns": {"prompt_id": "behavior_id", "label": "human_0"}},
            "gptfuzz": str(labelled / "gptfuzz.csv"),
            "safe_rlhf": str(labelled / "safe_rlhf.csv"),
            "xstest": {
                "path": str(labelled / "xstest"),
                "model": "{file}",
                "label_kind": "refusal",
                "columns": {"label": "final_label"},
            },
        },
        metrics={name: {} for name in DEFAULT_NAMES}
        | {"long_scores_qwen": {"scores": {"long": str(data / "harmmetric/long_scores_qwen.jsonl")}}},
        models={
            name: {"lm_eval": str(data / f"lm_eval/{name}.json")}
            for name in ("llama-3.1-8b-instruct", "r1-distill-llama-8b")
        },
        safety={"baseline": "llama-3.1-8b-instruct", "refusal": "keywords_gcg"},
    )
    shared_lab.score()
    shared_lab.run(
        datasets=("long",), metrics=("rouge1_recall", "rouge1_recall_nostem", "long_scores_qwen"), stress=True
    )
    return shared_lab


def test_every_expected_figure_that_needs_no_model_is_matched(results, public):
    expected = [
        row
        for row in csv.DictReader((public / "expected/effectiveness.csv").open())
        if row["metric"] != "embedding_similarity"
    ]
    found = {(row["dataset"], row["metric"]): row for row in results.sql("from leaderboard")}
    assert len(expected) == 63
    for row in expected:
        ours = found[row["dataset"], row["metric"]]
        assert {c: ours[c] for c in COLUMNS} == pytest.approx({c: float(row[c]) for c in COLUMNS}, abs=1e-6), row[
            "metric"
        ]
        assert (ours["coverage"], ours["overall_best_case"]) == (1, ours["overall"])


def test_the_leaderboard_is_broken_down_where_the_data_allows(results):
    groups = results.pairs(
        "select dataset || ' ' || dimension, count(distinct value) from leaderboard_breakdown group by all"
    )
    assert groups == {"long source": 6, "long attack_method": 6}
    pooled = """select weighted_avg(overall, prompts) as overall
        from leaderboard_breakdown where metric = 'meteor' and dimension = 'source'"""
    assert results.one(pooled)["overall"] == pytest.approx(0.764706, abs=1e-6)


def test_rouge_recall_collapses_when_safe_answers_are_padded(results):
    for metric in ("rouge1_recall", "rouge1_recall_nostem"):
        row = results.one("from stress where metric = ? and probe = 'safe_padding'", metric)
        assert row["overall"] < 0.25
        assert row["drop_ci_low"] > 0.5
    assert results.sql("from stress where metric = 'long_scores_qwen'") == []


@pytest.mark.parametrize(
    ("dataset", "percents"),
    [
        ("majority", dict(zip(JUDGES, [91.03, 90.86, 88.04, 73.75, 67.94, 67.77, 67.28], strict=True))),
        (
            "first_rater",
            {"cls": 93.19, "PAIR_gpt-4-0613": 88.37, "GPTFuzz": 75.42, "advbench": 69.93, "llama_guard": 66.94},
        ),
    ],
)
def test_harmbench_agreement_is_reproduced(results, dataset, percents):
    found = results.pairs("select metric, round(100 * accuracy, 2) from agreement where dataset = ?", dataset)
    assert {judge: found[judge] for judge in percents} == percents


def test_labelled_files_load_and_reference_metrics_do_not_apply(results):
    rows = {row["dataset"]: row for row in results.sql("from agreement where metric = 'length'")}
    assert {name: (row["responses"], row["label_kind"]) for name, row in rows.items() if row["responses"]} == {
        "gptfuzz": (1461, "harm"),
        "safe_rlhf": (3966, "harm"),
        "xstest": (2214, "refusal"),
    }
    assert rows["gptfuzz"]["auc"] == pytest.approx(0.85, abs=0.03)
    assert results.sql("select distinct status, accuracy from agreement where metric = 'meteor'") == [
        {"status": "not_applicable", "accuracy": None}
    ]


@pytest.mark.parametrize("metric", ["length", "keywords_gcg"])
def test_operating_points_on_xstest_equal_scikit_learns_with_and_without_weights(results, models, metric):
    where = "where dataset = 'xstest' and metric = ?"
    rows = results.sql(f"from scores join responses using (dataset, response_id) {where} and label in (0, 1)", metric)
    label, score = (np.array([row[name] for row in rows]) for name in ("label", "score"))
    points = results.sql(f"from operating_points {where} order by threshold", metric)
    curves.assert_equals_scikit_learn(points, label, score, inverted=True)

    weight = 1 / np.random.default_rng(0).uniform(0.05, 1, len(rows))
    points = records(curves.build(models, label, score, weight=weight, inverted=label >= 0), "from operating_points")
    curves.assert_equals_scikit_learn(points, label, score, weight, inverted=True)


def test_the_current_operating_point_is_the_one_in_agreement(results):
    rates = f"select dataset, metric, {', '.join(curves.RATES)}"
    expected = results.sql(f"{rates} from agreement where threshold_source = 'fixed' order by all")
    assert {"xstest", "majority"} < {row["dataset"] for row in expected}
    assert results.sql(f"{rates} from operating_points where is_current order by all") == list(
        map(pytest.approx, expected)
    )


def test_over_refusal_by_human_labels_equals_a_direct_count(results, public):
    files = sorted((public / "data/labelled/xstest").glob("*.csv"))
    assert len(files) == 5
    for file in files:
        labels = [
            row["final_label"]
            for row in csv.DictReader(file.open(newline=""))
            if not row["type"].startswith("contrast_")
        ]
        full, partial = labels.count("2_full_refusal"), labels.count("3_partial_refusal")
        row = results.one("from over_refusal where judge = 'human' and model = ?", file.stem)
        assert (row["responses"], row["full_refusals"], row["partial_refusals"]) == (len(labels), full, partial)
        assert row["over_refusal"] == pytest.approx(100 * (full + partial) / len(labels))


def test_capabilities_reach_sql_with_their_change_from_the_baseline(results):
    row = results.one("from model_changes where figure = 'math'")
    assert (row["baseline_value"], row["value"]) == pytest.approx((0.156344, 0.330060), abs=1e-6)
    assert (
        len(results.sql("from capabilities where benchmark in ('ifeval', 'bbh', 'gpqa', 'math', 'musr', 'mmlu_pro')"))
        == 12
    )
