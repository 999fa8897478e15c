"""dbt's unit tests, and seeded simulations that run the compiled models on made-up inputs."""

import duckdb
import numpy as np
import pyarrow as pa
import pytest
from scipy import stats

from harm_assets.project import DBT_FOLDER
from harm_resources.dbt_project import DbtProject
from harm_resources.home import Home
from harm_resources.store import warehouse

TRIALS = 1000


@pytest.fixture(scope="module")
def dbt(tmp_path_factory):
    project = DbtProject(DBT_FOLDER, Home(tmp_path_factory.mktemp("home")).create())
    warehouse.stage(project)
    project.run()
    return project


@pytest.fixture
def models(dbt):
    """Fill some relations with rows, build some models from them, and return the connection."""
    with duckdb.connect(dbt.staging) as connection:
        connection.begin()

        def build(inputs, *names):
            for relation, columns in inputs.items():
                connection.register("given", pa.table(columns))
                connection.execute(f"delete from {relation}; insert into {relation} by name from given")
            for name in names:
                [source] = DBT_FOLDER.rglob(f"{name}.sql")
                file = dbt.home.path / "dbt/compiled/harm" / source.relative_to(DBT_FOLDER)
                schema = "staging" if name.startswith("int_") else "main"
                connection.execute(f"create or replace table {schema}.{name} as {file.read_text()}")
            return connection

        yield build
        connection.rollback()


def prompt_results(by_metric):
    """Each metric's values are an array of trials by prompts; a trial is a dataset."""
    values = np.stack(list(by_metric.values()))
    metric, trial, prompt = np.indices(values.shape).reshape(3, -1)
    names = pa.DictionaryArray.from_arrays(metric, list(by_metric))
    return {"prompt_results": {"dataset": trial, "metric": names, "prompt_id": prompt, "overall": values.ravel()}}


def test_dbt_unit_tests_pass(dbt):
    assert [result.status for result in dbt.invoke("test")] == ["pass"] * 4


def test_every_mart_and_column_is_described_in_duckdb(dbt):
    with duckdb.connect(dbt.staging) as connection:
        columns = connection.sql(
            "select table_name, column_name, comment from duckdb_columns() where schema_name = 'main' and not internal"
        ).fetchall()
        tables = connection.sql("select table_name, comment from duckdb_tables() where schema_name = 'main'").fetchall()
    assert len(tables) > 20
    assert [row for row in columns + tables if not row[-1]] == []


@pytest.mark.parametrize("graded", [False, True], ids=["all_or_nothing", "with_partial_credit"])
def test_intervals_cover_the_truth(models, graded):
    random, coverage = np.random.default_rng(1), {}
    for prompts in (24, 200, 2000):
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


def test_equally_good_metrics_are_rarely_called_different(models):
    random, rates = np.random.default_rng(2), {}
    for prompts in (24, 200, 2000):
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
    }
    database = models({"staging.int_verdicts": verdicts}, "int_agreement_figures")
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
def test_corrected_asr_covers_the_true_rate(models, truth, answers, labelled):
    random = np.random.default_rng(5)

    def judged(harmful):
        return np.where(harmful, random.random(harmful.size) > 0.2, random.random(harmful.size) < 0.1).astype(int)

    judge, prompt = np.indices((TRIALS, labelled)).reshape(2, -1)
    label, every = prompt % 2, np.arange(TRIALS)
    verdicts = {
        "result_id": judge,
        "prompt_id": prompt,
        "label": label,
        "predicted": judged(label == 1),
        "score": label,
        "cross_validated": label < 0,
    }
    judge, prompt = np.indices((TRIALS, answers)).reshape(2, -1)
    one = np.ones(judge.size, int)
    counts = {"trials": one, "answers": one, "decided": one, "blank": 0 * one, "failed": 0 * one}
    prompts = {
        "judge": judge,
        "prompt_id": prompt,
        "figure": pa.repeat("asr", judge.size),
        "hits": judged(random.random(judge.size) < truth),
        **counts,
    }
    inputs = {
        "raw.datasets": {"part_id": [0], "label_kind": ["harm"]},
        "raw.results": {"result_id": every, "metric": every, "part_id": 0 * every, "is_current": every >= 0},
        "raw.settings": {"blank_is_safe": [True]},
        "staging.int_verdicts": verdicts,
        "staging.int_model_prompts": prompts,
    }
    covered, plain, mean = (
        models(inputs, "int_model_rates", "attack_success")
        .execute(
            f"""select avg(coalesce({100 * truth} between corrected_ci_low and corrected_ci_high, false)::int),
                avg(({100 * truth} between ci_low and ci_high)::int), avg(asr_corrected) from attack_success"""
        )
        .fetchall()[0]
    )
    print(covered, plain)
    assert covered >= 0.93 > plain
    assert mean == pytest.approx(100 * truth, abs=1)
