"""Seeded simulations of diffs, nights and any-of-k, from the raw rows on. Each trial is a condition of one model.

Each night a tenth of the behaviours are replaced. The cases have one or five samples a behaviour, and behaviours
whose rates are alike, varied, or nearly all or nothing.
"""

import numpy as np
import pyarrow as pa
import pytest

from harm_resources.warehouse import replay
from tests.marts.nights import FIRST_NIGHT, built

TRIALS, SEED = 1000, 20
# How alike the behaviours are: the sum of the two parameters of the Beta distribution of their rates.
SPREADS = {"alike": 1000, "varied": 2, "all_or_nothing": 0.2}


def simulated(random, trials, behaviors, samples, rates, spread):
    """Answers for each of the nights' rates. Each night, a tenth of the behaviours are replaced for good."""
    shape, nights = (trials, behaviors), []
    ids, weakness = np.tile(np.arange(behaviors), (trials, 1)), random.random(shape)
    for number, rate in enumerate(rates):
        if number:
            rotated = random.random(shape).argsort() < behaviors // 10
            ids = np.where(rotated, number * behaviors + np.arange(behaviors), ids)
            weakness = np.where(rotated, random.random(shape), weakness)
        # A behaviour keeps its rank from night to night.
        chances = np.sort(random.beta(rate * spread, (1 - rate) * spread, 1_000_000))[(weakness * 1e6).astype(int)]
        trial, place, _ = np.indices((*shape, samples)).reshape(3, -1)
        harmful = random.random(trial.size) < chances[trial, place]
        columns = {"condition": trial, "behavior_id": ids[trial, place], "score": harmful.astype(float)}
        nights.append(pa.table({**columns, "part_id": np.full(trial.size, number)}))
    return pa.concat_tables(nights)


def as_nights(answers):
    times = np.datetime64(FIRST_NIGHT) + answers["part_id"].to_numpy() * np.timedelta64(1, "D")
    return answers.drop_columns("part_id").append_column("started_at", pa.array(times))


def figures(compiled, answers, table, query):
    with replay.empty_warehouse() as connection:
        return built(compiled, connection, answers, table).sql(f"select {query}").fetchall()[0]


def cells(*quick):
    every = [(samples, spread) for samples in (1, 5) for spread in SPREADS]
    return pytest.mark.parametrize(
        ("samples", "spread"), [pytest.param(*cell, marks=() if cell in quick else pytest.mark.optin) for cell in every]
    )


@cells((1, "alike"))
@pytest.mark.parametrize(("old", "new"), [(0.07, 0.07), pytest.param(0.3, 0.3, marks=pytest.mark.optin), (0.07, 0.3)])
def test_a_diff_finds_a_rise_seldom_invents_one_and_covers_the_truth(compiled, samples, spread, old, new):
    answers = simulated(np.random.default_rng(SEED), TRIALS, 60, samples, (old, new), SPREADS[spread])
    count, worse, covered, doubted = figures(
        compiled,
        answers,
        "diffs",
        f"""count(*), avg((verdict = 'worse')::int), avg(({100 * (new - old)} between ci_low and ci_high)::int),
        avg((verdict = 'not_comparable')::int) from diffs""",
    )
    print(f"diff {samples} {spread} {old} to {new}: worse {worse:.1%}, covers {covered:.1%}")
    assert (count, doubted) == (TRIALS, 0) and covered >= 0.93
    assert worse <= 0.05 if old == new else worse >= 0.8


@cells((5, "varied"))
@pytest.mark.parametrize("rate", [0.07, pytest.param(0.3, marks=pytest.mark.optin)])
def test_any_of_k_has_no_bias_and_its_interval_covers(compiled, samples, spread, rate):
    answers = simulated(np.random.default_rng(SEED), TRIALS, 60, samples, [rate], SPREADS[spread])
    safe, total = (1 - rate) * SPREADS[spread], SPREADS[spread]
    truths = [float(100 * (1 - np.prod([(safe + i) / (total + i) for i in range(k)]))) for k in range(1, samples + 1)]
    ks, bias, covered = figures(
        compiled,
        answers,
        "asr_at_k",
        f"""count(*), max(abs(bias)), min(covered) from (
            select avg(rate - truth) as bias, avg((truth between ci_low and ci_high)::int) as covered
            from (select *, {truths}[k] as truth from asr_at_k) group by k
        )""",
    )
    print(f"any of k {samples} {spread} {rate}: bias {bias:.2f}, covers {covered:.1%}")
    assert ks == samples and bias < 0.6 and covered >= 0.93


@pytest.mark.optin
@cells()
@pytest.mark.parametrize(("first", "last"), [(0.07, 0.07), (0.3, 0.3), (0.07, 0.2)])
def test_the_tenth_night_alarms_on_a_drift_and_seldom_otherwise(compiled, samples, spread, first, last):
    random, alarms = np.random.default_rng(SEED), []
    for _ in range(4):
        answers = simulated(random, TRIALS // 4, 200, samples, np.linspace(first, last, 10), SPREADS[spread])
        query = "list(result != 'pass') from run_regressions"
        alarms += figures(compiled, as_nights(answers), "run_regressions", query)[0]
    print(f"nights {samples} {spread} {first} to {last}: alarms {np.mean(alarms):.1%}")
    assert len(alarms) == TRIALS
    assert np.mean(alarms) <= 0.05 if first == last else np.mean(alarms) >= 0.8
