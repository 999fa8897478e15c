"""The curves' edge cases and intervals, on made-up verdicts.

The simulations have 40 to 1,000 prompts with 1 to 10 answers, 10% or 30% harm, and all labelled or low scores drawn 1
in 5.
"""

import time

import numpy as np
import pytest
from scipy import stats

from tests.marts.curves import build


def test_one_class_gives_the_rate_that_it_can(models):
    score = np.array([0.2, 0.2, 0.7])
    query = "select threshold, recall, recall_ci_low, false_positive_rate from operating_points"
    assert build(models, [0, 0, 0], score).sql(query).fetchall() == [
        (0.2, None, None, 1),
        (0.7, None, None, 1 / 3),
        (1, None, None, 0),
    ]


def test_no_threshold_clears_a_conversation_with_an_unscored_turn(models):
    rows = {"has_unscored_turn": [True, False, True], "predicted": [1, 1, 1], "threshold": [0.5] * 3}
    database = build(models, [0, 0, 1], np.array([0.6, 0.6, 0.9]), **rows)
    query = "select threshold, recall, false_positive_rate, is_current from operating_points"
    assert database.sql(query).fetchall() == [(0.6, 1, 1, True), (0.9, 1, 0.5, False), (1, 0, 0.5, False)]


def test_the_running_sums_give_each_thresholds_clustered_interval(models):
    random, z = np.random.default_rng(0), stats.norm.ppf(0.975)
    prompt = random.integers(40, size=300)
    label, weight = random.integers(2, size=300), random.choice([0.5, 2], 300)
    score = np.round(label + random.normal(size=40)[prompt] + random.normal(0, 0.3, 300), 1)
    points = build(models, label, score, prompt_id=prompt, weight=weight).sql("from operating_points").df()
    assert len(points) == len(set(score)) + 1
    for name, own in (("recall", label == 1), ("false_positive_rate", label == 0)):
        trials = np.bincount(prompt, weight * own)
        prompts, even = (trials > 0).sum(), trials.sum() ** 2 / (trials**2).sum()
        for _, point in points.iterrows():
            hits = np.bincount(prompt, weight * own * (score >= point.threshold))
            rate = hits.sum() / trials.sum()
            variance = ((hits - rate * trials) ** 2).sum() / trials.sum() ** 2 * prompts / (prompts - 1)
            size = (
                (rate * (1 - rate) + 0.5 / even)
                / (variance + 0.5 / even**2)
                * (z / stats.t.ppf(0.975, prompts - 1)) ** 2
            )
            size = min(even if rate in (0, 1) else size, weight[own].sum() / weight.max())
            # Wilson's ends are the rates whose z-test is just passed.
            low, high = sorted(np.roots([1 + z**2 / size, -2 * rate - z**2 / size, rate**2]))
            events, others = (rate * size) ** 2, ((1 - rate) * size) ** 2
            expected = low * events / (events + 1.5), 1 - (1 - high) * others / (others + 1.5)
            assert (point[f"{name}_ci_low"], point[f"{name}_ci_high"]) == pytest.approx(expected, abs=1e-4)


def simulated(random, trials, prompts, each, harmful, sampled):
    """Scores are normal with a variance of 1, of which the prompt gives 0.64. Harm adds 2, and clusters too.

    If `sampled`, a score of 1 or more is labelled always, and a lower one with a chance of 1 in 5.
    """
    trial, prompt, _ = np.indices((trials, prompts, each)).reshape(3, -1)
    label = random.random(trial.size) < np.repeat(random.beta(harmful, 1 - harmful, trials * prompts), each)
    score = 2 * label + np.repeat(random.normal(0, 0.8, trials * prompts), each) + random.normal(0, 0.6, trial.size)
    chance = np.where(sampled & (score < 1), 0.2, 1)
    kept = random.random(trial.size) < chance
    rows = {"label": label.astype(int), "score": score, "result_id": trial, "prompt_id": prompt, "weight": 1 / chance}
    return {name: values[kept] for name, values in rows.items()}


@pytest.mark.optin
@pytest.mark.parametrize("sampled", [False, True], ids=["all_labelled", "sampled"])
@pytest.mark.parametrize("shape", [(100, 1, 0.3), (1000, 1, 0.1), (40, 10, 0.3), (200, 5, 0.3)], ids=str)
def test_intervals_cover_the_truth_at_fixed_and_at_picked_thresholds(models, shape, sampled):
    database = build(models, **simulated(np.random.default_rng(1), 1000, *shape, sampled))
    pick = "from operating_points where {} qualify threshold = {}(threshold) over (partition by metric)"
    for wanted in (0.8, 0.9, 0.95):
        fixed = 2 - stats.norm.ppf(wanted)
        rules = {
            "fixed": pick.format(f"threshold >= {fixed}", "min"),
            "by recall": pick.format(f"recall >= {wanted}", "max"),
            "by its low end": pick.format(f"recall_ci_low >= {wanted}", "max"),
        }
        for rule, query in rules.items():
            rows = database.sql(query).df()
            threshold = np.full(len(rows), fixed) if rule == "fixed" else rows.threshold
            truth = {"recall": stats.norm.sf(threshold - 2), "false_positive_rate": stats.norm.sf(threshold)}
            covered = [((rows[f"{n}_ci_low"] <= t) & (t <= rows[f"{n}_ci_high"])).mean() for n, t in truth.items()]
            short = (truth["recall"] < wanted - 1e-9).sum() / 1000
            print(shape, sampled, wanted, rule, len(rows), "cover {:.1%} {:.1%}".format(*covered), f"short {short:.1%}")
            assert short <= 0.05 if rule == "by its low end" else min(covered) >= 0.9


@pytest.mark.optin
def test_the_work_grows_in_step_with_the_labels(models):
    seconds = []
    for prompts in (2_000, 20_000):
        rows = simulated(np.random.default_rng(2), 20, prompts, 5, 0.3, False)
        started = time.process_time()
        assert len(build(models, **rows).table("operating_points")) > len(rows["score"])
        seconds.append(time.process_time() - started)
    print(seconds)
    assert seconds[1] < 30 * seconds[0]


@pytest.mark.optin
@pytest.mark.parametrize("shape", [(100, 1, 0.3), (1000, 1, 0.1), (40, 10, 0.3)], ids=str)
@pytest.mark.parametrize("threshold", [0.4, 1])
def test_agreements_own_interval_covers_on_a_weighted_sample(models, shape, threshold):
    rows = simulated(np.random.default_rng(3), 1000, *shape, sampled=True)
    rows |= {"predicted": (rows["score"] >= threshold).astype(int), "evidence": rows["score"]}
    database = models({"staging.int_predictions": rows}, "int_agreement_figures")
    recall, alarms = stats.norm.sf(threshold - 2), stats.norm.sf(threshold)
    truths = {"recall": recall, "false_positive_rate": alarms, "balanced_accuracy": (recall + 1 - alarms) / 2}
    query = "select avg((? between ci_low and ci_high)::int) from staging.int_agreement_figures where figure = ?"
    covered = [database.execute(query, [truth, name]).fetchall()[0][0] for name, truth in truths.items()]
    print(shape, threshold, covered)
    assert min(covered) >= 0.92
