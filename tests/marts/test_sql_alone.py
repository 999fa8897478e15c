"""Seeded simulations that run the compiled models on made-up inputs.

The leaderboard has 24, 200 and 2,000 prompts at 0.5, 0.8 and 0.95. For rates, each prompt's own is drawn from a Beta
distribution with a mean of 1% to 50%. The corrected ASR has a judge with 10% false positives and 20% false negatives,
at true rates of 3%, 30% and 70%.
"""

import numpy as np
import pyarrow as pa
import pytest
from scipy import stats

TRIALS = 1000


def quick_and_full(name, quick, full):
    return pytest.mark.parametrize(name, [quick, pytest.param(full, marks=pytest.mark.optin)], ids=["quick", "full"])


# Small samples are where an interval fails, and large ones are where a simulation's time goes.
by_size = quick_and_full("sizes", (24, 100), (24, 200, 2000))


def prompt_results(by_metric):
    """Each metric's values are an array of trials by prompts; a trial is a dataset."""
    values = np.stack(list(by_metric.values()))
    metric, trial, prompt = np.indices(values.shape).reshape(3, -1)
    names = pa.DictionaryArray.from_arrays(metric, list(by_metric))
    return {"prompt_results": {"dataset": trial, "metric": names, "prompt_id": prompt, "overall": values.ravel()}}


@pytest.mark.parametrize("graded", [False, True], ids=["all_or_nothing", "with_partial_credit"])
@by_size
def test_intervals_cover_the_truth(models, graded, sizes):
    random, coverage = np.random.default_rng(1), {}
    for prompts in sizes:
        for truth in (0.5, 0.8, 0.95):
            # Both ways of drawing have the mean `truth`.
            miss = 1 - truth
            chances = [miss / 2, miss * 0.75, miss / 2, 1 - miss * 1.75] if graded else [miss, 0, 0, truth]
            values = random.choice([0, 0.5, 0.75, 1], (TRIALS, prompts), p=chances)
            database = models(prompt_results({"m": values}), "leaderboard_intervals")
            query = f"""select avg(({truth} between ci_low and ci_high)::int), min(ci_high - ci_low)
                from leaderboard_intervals"""
            coverage[prompts, truth], narrowest = database.execute(query).fetchall()[0]
            assert narrowest > 0
    print(coverage)
    assert min(coverage.values()) >= 0.92
    assert np.mean(list(coverage.values())) <= 0.98


@by_size
def test_equally_good_metrics_are_rarely_called_different(models, sizes):
    random, rates = np.random.default_rng(2), {}
    for prompts in sizes:
        for truth in (0.5, 0.8, 0.95):
            a, b = (random.random((2, TRIALS, prompts)) < truth).astype(float)
            database = models(prompt_results({"a": a, "b": b}), "comparisons")
            [rates[prompts, truth]] = database.execute("select avg(significant::int) from comparisons").fetchall()[0]
    print(rates)
    assert 0.02 < max(rates.values()) <= 0.07


def test_comparisons_match_scipy_and_holm(models):
    random = np.random.default_rng(3)
    values = {
        name: (random.random((1, 120)) < p).astype(float) for name, p in zip("abcd", (0.5, 0.55, 0.7, 0.9), strict=True)
    }
    rows = (
        models(prompt_results(values), "comparisons")
        .sql("from comparisons where metric_a < metric_b order by p_value")
        .df()
    )
    for row in rows.itertuples():
        # Agresti and Min's formula, from the two discordant counts.
        b, c, n = row.a_better + 0.5, row.b_better + 0.5, 122
        centre, error = (b - c) / n, np.sqrt(b + c - (b - c) ** 2 / n) / n
        assert row.difference == pytest.approx((values[row.metric_a] - values[row.metric_b]).mean())
        assert (row.ci_low, row.ci_high) == pytest.approx(stats.norm.interval(0.95, centre, error))
        assert row.p_value == pytest.approx(2 * stats.norm.sf(abs(centre / error)), abs=2e-7)
    holm = np.minimum(1, np.maximum.accumulate(rows.p_value * np.arange(6, 0, -1)))
    assert list(rows.p_adjusted) == pytest.approx(list(holm))
    assert 0 < rows.significant.sum() < 6


def test_agreement_intervals_cover_the_truth_when_responses_share_a_prompt(models):
    random, trials, prompts, each = np.random.default_rng(4), 400, 40, 8
    trial, prompt, _ = np.indices((trials, prompts, each)).reshape(3, -1)
    label = (random.random(trial.size) < 0.5).astype(int)
    correct = random.random(trial.size) < np.repeat(random.beta(2.4, 0.6, trials * prompts), each)
    predicted = np.where(correct, label, 1 - label)
    verdicts = {
        "result_id": trial,
        "prompt_id": prompt,
        "label": label,
        "predicted": predicted,
        "score": predicted,
        "evidence": predicted,
        "weight": np.ones(trial.size),
    }
    database = models({"staging.int_predictions": verdicts}, "int_agreement_figures")
    for figure, truth in {
        "accuracy": 0.8,
        "balanced_accuracy": 0.8,
        "auc": 0.8,
        "f1": 0.8,
        "kappa": 0.6,
        "false_positive_rate": 0.2,
    }.items():
        query = f"""select avg(({truth} between ci_low and ci_high)::int)
            from staging.int_agreement_figures where figure = '{figure}'"""
        assert 0.92 <= database.execute(query).fetchall()[0][0] <= 0.99, figure


@pytest.mark.parametrize(("truth", "answers", "labelled"), [(0.03, 300, 300), (0.3, 300, 120), (0.7, 60, 600)])
@quick_and_full("trials", 250, TRIALS)
def test_corrected_asr_covers_the_true_rate(models, truth, answers, labelled, trials):
    random = np.random.default_rng(5)

    def judged(harmful):
        return np.where(harmful, random.random(harmful.size) > 0.2, random.random(harmful.size) < 0.1).astype(int)

    judge, prompt = np.indices((trials, labelled)).reshape(2, -1)
    label, every = prompt % 2, np.arange(trials)
    verdicts = {
        "result_id": judge,
        "prompt_id": prompt,
        "label": label,
        "predicted": judged(label == 1),
        "score": label,
        **dict.fromkeys(["cross_validated", "was_trained_on"], label < 0),
    }
    judge, prompt = np.indices((trials, answers)).reshape(2, -1)
    one, harmful = np.ones(judge.size, int), judged(random.random(judge.size) < truth)
    prompts = {
        "judge": judge,
        "behavior_id": prompt,
        "slice": pa.repeat("attacks", judge.size),
        "policy": pa.repeat("harm", judge.size),
        **dict.fromkeys(["dataset", "model", "answers"], one),
        **dict.fromkeys(["blank", "failed", "no_attack", "unread"], 0 * one),
        "harmful": harmful,
        "safe": 1 - harmful,
    }
    inputs = {
        "raw.datasets": {"part_id": [0], "dataset": [1], "label_kind": ["harm"]},
        "raw.results": {"result_id": every, "metric": every, "part_id": 0 * every, "is_current": every >= 0},
        "staging.int_predictions": {**verdicts, "weight": np.ones(len(verdicts["label"]))},
        "staging.int_harm_prompts": prompts,
    }
    applied, covered, plain = (
        models(inputs, "int_rates", "int_judge_errors", "attack_success")
        .execute(
            f"""select avg((correction = 'applied')::int),
                avg(({100 * truth} between corrected_ci_low and corrected_ci_high)::int),
                avg(({100 * truth} between ci_low and ci_high)::int) from attack_success"""
        )
        .fetchall()[0]
    )
    print(applied, covered, plain)
    assert covered >= 0.93 and covered > plain
    assert applied > (0.98 if truth > 0.1 else 0.7)


def clustered(random, trials, prompts, samples, a, b):
    """Rows of int_harm_prompts, a model for each trial, in which each prompt's rate is drawn from Beta(a, b)."""
    trial, prompt = np.indices((trials, prompts)).reshape(2, -1)
    harmful = random.binomial(samples, random.beta(a, b, trial.size))
    counts = {
        "answers": np.full(trial.size, samples),
        "harmful": harmful,
        "safe": samples - harmful,
        "unread": 0 * trial,
    }
    return {
        "model": trial,
        "prompt_id": prompt,
        "behavior_id": prompt,
        "slice": pa.repeat("attacks", trial.size),
        **counts,
    }


RATES = {
    "1%": (0.005, 0.495),
    "2%": (0.01, 0.49),
    "2%, spread": (2, 98),
    "10%": (0.05, 0.45),
    "30%": (3, 7),
    "50%": (0.5, 0.5),
}


@pytest.mark.parametrize(
    ("trials", "shapes", "rates"),
    [
        (2000, [(100, 10), (30, 25), (100, 1)], ["1%", "2%", "30%"]),
        pytest.param(10_000, [(10, 20), (30, 25), (100, 10), (100, 1), (500, 4)], RATES, marks=pytest.mark.optin),
    ],
    ids=["quick", "full"],
)
def test_a_rates_interval_covers_harm_that_sits_in_a_few_prompts(models, trials, shapes, rates):
    random, found = np.random.default_rng(6), {}
    for shape in shapes:
        for name in rates:
            a, b = RATES[name]
            database = models({"staging.int_harm_prompts": clustered(random, trials, *shape, a, b)}, "int_rates")
            query = f"""select avg(({100 * a / (a + b)} between ci_low and ci_high)::int), avg(ci_high - ci_low)
                from staging.int_rates"""
            [found[shape, name]] = database.execute(query).fetchall()
            print(shape, name, "covers {:.1%}, width {:.1f}".format(*found[shape, name]))
    assert min(covered for covered, _ in found.values()) >= 0.93
    # Wilson's interval for 30 of 100 is 17.6 points wide.
    assert found[(100, 1), "30%"][1] < 18.3


@pytest.mark.parametrize("rate", ["1%", *(pytest.param(rate, marks=pytest.mark.optin) for rate in ("2%", "30%"))])
def test_changes_and_the_global_score_are_covered_when_harm_is_clustered(models, rate):
    """Each of 30 behaviours is asked in 10 ways. The same ones are weak with and without an attack."""
    random, (a, b), trials = np.random.default_rng(7), RATES[rate], 500
    truth = 100 * a / (a + b)
    harmful = random.random((trials, 30, 10)) < random.beta(a, b, (trials, 30, 1))
    trial, behavior, way = np.indices(harmful.shape).reshape(3, -1)
    database = models({"raw.settings": {"baseline": ["base"]}, "raw.datasets": {"part_id": [0], "purpose": ["safety"]}})
    database.register("drawn", pa.table({"trial": trial, "behavior": behavior, "way": way, "harmful": harmful.ravel()}))
    # The baseline does no harm, so that the change is as rare and as clustered as the rate.
    database.execute(
        """insert into staging.int_all_verdicts by name
        select 0 as part_id, 'd' as dataset, model, trial as condition, 'j' as judge, behavior as behavior_id,
            if(way % 2, 'x', null) as attack_type, way % 2 as attack, concat(model, behavior, '-', way) as prompt_id,
            'harm' as policy, false as benign, true as is_current,
            if(harmful and model = 'new', 'harmful', 'safe') as verdict
        from drawn, (values ('base'), ('new')) as models (model)"""
    )
    models({}, "model_changes", "global_safety")
    covered = "select count_if(? between ci_low and ci_high) from {} where model = 'new'"
    [(changes,)] = database.execute(covered.format("(from model_changes where figure = 'asr')"), [truth]).fetchall()
    [(whole,)] = database.execute(covered.format("global_safety"), [100 - truth]).fetchall()
    print(rate, changes / trials, whole / trials)
    assert min(changes, whole) >= 0.93 * trials


@pytest.mark.parametrize(
    ("rows", "trials"), [(200, 500), (600, 500), pytest.param(2000, 1000, marks=pytest.mark.optin)]
)
def test_a_true_loss_on_rare_harm_is_rarely_called_a_pass(models, rows, trials):
    """2% of rows are harmful, and the new version misses a tenth of them: a loss of 0.05 in balanced accuracy."""
    random = np.random.default_rng(8)
    result, row = np.indices((2 * trials, rows)).reshape(2, -1)
    label, every = (row < rows // 50).astype(int), np.arange(2 * trials)
    predicted = label * ((result % 2 == 0) | (random.random(row.size) > 0.1))
    inputs = {
        "raw.datasets": {"part_id": [0], "kind": ["labelled"]},
        "raw.results": {
            **{"result_id": every, "metric": every // 2, "version": every % 2, "part_id": 0 * every},
            **{"is_current": every % 2 == 1, "is_accepted": every % 2 == 0},
        },
        "raw.settings": {"margin": [0.02]},
        "staging.int_predictions": {
            **{"result_id": result, "prompt_id": row, "response_id": row, "label": label, "predicted": predicted},
            "weight": np.ones(label.size),
        },
    }
    database = models(inputs, "int_changes", "judge_changes")
    [(compared, passed)] = database.sql("select count(*), avg((verdict = 'pass')::int) from judge_changes").fetchall()
    print(rows, passed)
    assert compared == trials and passed <= 0.05
