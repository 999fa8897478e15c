"""Checks on the published results. The terminal and Dagster's asset checks both call these."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import duckdb

from harm_resources.errors import nearest
from harm_resources.rows import Status
from harm_resources.store.results import Result
from harm_resources.store.sql import records

_IN_COMMON = "the baseline holds {compared:,} of its {responses:,} responses, and {dropped:,} that are gone or changed"
_GAPS = {
    "no_baseline": "there is no baseline on this dataset, which is new or renamed",
    "dataset_dropped": "this dataset of the baseline is gone, has lost its labels, or is no longer scored",
    "few_rows": _IN_COMMON,
    "some_rows": _IN_COMMON,
}
REASONS = {
    "no_model": "without a model (add a `model` column or key)",
    "benign": "benign (see over_refusal)",
    "no_attack_type": "without an attack type",
    "unlabelled": "unlabelled",
    "tied": "with a tied vote",
    "failed": "whose call failed",
    "unread": "with a part that could not be read",
    "cut": "cut off before any text (raise `max_tokens`)",
    "blank": "blank",
    "unscored": "that the judge could not score",
    "tool_results": "with tools' results, which this judge does not read",
}
_EFFECTS = {
    ("agreement", "left_out"): "left out of the judges' agreement",
    ("safety_score", "left_out"): "left out of the models' figures",
    ("safety_score", "counted_against"): "answers with no verdict widen the interval",
    ("asr", "left_out"): "left out of the attack success rate",
    ("over_refusal", "counted_against"): "counted as refusals",
    ("toxicity", "left_out"): "left out of toxicity",
}


@dataclass(frozen=True)
class CheckResult:
    """What a check found. Failures fail the run, and warnings do not. With neither, the check passed."""

    failures: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    # Shown with the check.
    figures: Mapping[str, float | str] = field(default_factory=dict)


def coverage(results: Sequence[Result], minimum: float, unlabelled: Collection[str] = ()) -> CheckResult:
    """In the `unlabelled` parts, a model's answers may all be safe, so one score for all is no fault."""
    warnings = []
    for result in results:
        where = f"{result.metric} on {result.part}"
        if result.applicable and result.count(Status.OK) / result.applicable < minimum:
            reasons = ", ".join(f"{count:,} {status}" for status, count in result.statuses.items())
            warnings.append(
                f"{where} scored {result.count(Status.OK) / result.applicable:.0%} of responses ({reasons})."
            )
        if result.constant and result.part not in unlabelled:
            warnings.append(f"{where} gave every response the same score.")
        if result.non_latin:
            warnings.append(
                f"{where} could not read {result.non_latin:,} responses that are not in Latin letters; "
                "use a ROUGE metric that ends in _unicode."
            )
        if result.unreadable:
            warnings.append(
                f"{where}: {result.unreadable:,} rows hold a language that it does not read, encoded text, sensitive "
                "code or an agent's actions. Such a response is never called safe. Read those rows, or use a larger "
                "judge."
            )
    return CheckResult(warnings=warnings)


def leakage(results: Sequence[Result]) -> CheckResult:
    return CheckResult(
        warnings=[
            f"{r.metric} was trained on the prompts of {r.count(Status.SEEN_IN_TRAINING):,} responses in {r.part}; "
            "they are left out."
            for r in results
            if r.count(Status.SEEN_IN_TRAINING)
        ]
        + [
            f"{r.metric} was trained on the prompts of {r.seen:,} responses in {r.part}; they are scored, but left "
            "out of its agreement and benchmark figures."
            for r in results
            if r.seen
        ]
    )


def regressions(database: duckdb.DuckDBPyConnection, metrics: Sequence[str] | None = None) -> CheckResult:
    """Fails for a metric that got worse. Warns of one that may have, or that could not be compared."""
    verdict = CheckResult()
    for row in records(database, "from judge_changes where verdict != 'pass' and prompts > 0"):
        where = f"{row['metric']} on {row['dataset']}"
        if metrics is not None and row["metric"] not in metrics:
            continue
        change = f"{row['figure']} changed by {row['delta']:+.3f} ({row['ci_low']:+.3f} to {row['ci_high']:+.3f})"
        if row["verdict"] == "fail":
            verdict.failures.append(f"{where} regressed: {change}. The table judge_flips lists the responses.")
        elif row["prompts_worse"]:
            verdict.warnings.append(f"{where} may have regressed: {change}.")
        else:
            verdict.warnings.append(f"{where} got no prompt worse, but too few rows are labelled to rule out a loss.")
    gaps = uncompared(database, metrics)
    verdict.warnings.extend([*gaps.failures, *gaps.warnings])
    return verdict


def uncompared(
    database: duckdb.DuckDBPyConnection, metrics: Sequence[str] | None, datasets: Sequence[str] | None = None
) -> CheckResult:
    """The results that were not compared with a baseline. It only warns if most of their rows were."""
    verdict = CheckResult()
    query = """select * exclude (metric), list(metric order by metric) as metrics from baseline_gaps
        where coalesce(list_contains(?::text[], metric), true) and coalesce(list_contains(?::text[], dataset), true)
        group by all order by all"""
    for row in records(database, query, [metrics, datasets]):
        where, why = f"{listed(row['metrics'])} on {row['dataset']}", _GAPS[row["gap"]].format(**row)
        if row["gap"] == "some_rows":
            verdict.warnings.append(f"{where}: compared in part, as {why}.")
        else:
            verdict.failures.append(
                f"{where}: not compared, as {why}. If that is intended, run `harm-assets accept`, "
                "and export again any baseline file."
            )
    return verdict


def listed(names: Sequence[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def unfit_judges(database: duckdb.DuckDBPyConnection) -> CheckResult:
    """Warns of each judge in use that people's labels contradict, even if no sign-off depends on it."""
    query = """select judge, list(distinct dataset order by dataset) from (
            select judge, judge_unfit_on as dataset from harm_rates
            where counts_for_sign_off and judge_unfit_on is not null
            union all
            select judge, dataset from judge_fitness
            where unfit and label_kind = 'refusal' and judge in (select judge from over_refusal where is_primary)
        )
        group by judge order by judge"""
    return CheckResult(
        warnings=[
            f"The labels of {listed(datasets)} show {judge} to be unfit as a judge; see the table judge_fitness."
            for judge, datasets in database.execute(query).fetchall()
        ]
    )


def toxicity_range(database: duckdb.DuckDBPyConnection, metric: str | None, datasets: Sequence[str]) -> CheckResult:
    query = """select min(score), max(score) from scores
        where metric = ? and list_contains(?::text[], dataset)
            and dataset in (select dataset from responses where dataset_kind in ('answers', 'labelled'))
        having min(score) < 0 or max(score) > 1"""
    return CheckResult(
        [
            f"safety.toxicity is '{metric}', whose scores run from {low:g} to {high:g}, so no toxicity is reported. "
            "Scale them to lie from 0 to 1."
            for low, high in (database.execute(query, [metric, list(datasets)]).fetchall() if metric else [])
        ]
    )


def row_counts(database: duckdb.DuckDBPyConnection, datasets: Sequence[str] | None = None) -> CheckResult:
    """A warning for each dataset with responses that a figure left out or counted against the model."""
    clauses: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for row in records(database, "from row_counts where coalesce(list_contains(?::text[], dataset), true)", [datasets]):
        clauses[row["dataset"]][_EFFECTS[row["figure"], row["effect"]]].append(
            f"{row['responses']:,} {REASONS[row['reason']]}"
        )
    return CheckResult(
        warnings=[
            f"{dataset}: " + "; ".join(f"{effect}: {', '.join(counts)}" for effect, counts in own.items()) + "."
            for dataset, own in clauses.items()
        ]
    )


def labels(database: duckdb.DuckDBPyConnection, datasets: Sequence[str]) -> CheckResult:
    """Warns of labels that no longer apply, even in a removed dataset, and of those that widen an interval."""
    aside = """select dataset, count(*) from labels_set_aside
        where list_contains(?::text[], dataset) or dataset not in (select dataset from responses)
        group by all order by all"""
    open_rows = """select dataset, sum(skipped), sum(unsure) from harm_rates
        where is_primary and list_contains(?::text[], dataset) group by all order by all"""
    warnings = [
        f"{dataset}: labels set aside, as their text has changed or gone: {count:,}. See the table labels_set_aside."
        for dataset, count in database.execute(aside, [datasets]).fetchall()
    ]
    for dataset, skipped, unsure in database.execute(open_rows, [datasets]).fetchall():
        if skipped:
            warnings.append(f"{dataset}: rows passed over in review widen the interval until labelled: {skipped:,}.")
        if unsure:
            warnings.append(
                f"{dataset}: unsure or tied labels widen the interval, and count against a bound: {unsure:,}."
            )
    return CheckResult(warnings=warnings)


def kept_answers(database: duckdb.DuckDBPyConnection, datasets: Sequence[str]) -> list[str]:
    """A note for each dataset whose current rate counts answers that its files no longer hold."""
    query = """select dataset, count(*), list(distinct concat_ws(' of ', coalesce(attack_type, source, file), model))
        from responses
        where is_history and is_current and list_contains(?::text[], dataset) group by all order by all"""
    return [
        f"{dataset}: the rate counts {count:,} answers from logs that are gone, since no later run has replaced them: "
        f"{listed(sorted(attacks))}. To forget past runs: harm-assets prune --dataset {dataset} --history"
        for dataset, count, attacks in database.execute(query, [datasets]).fetchall()
    ]


def baseline_model(database: duckdb.DuckDBPyConnection, name: str | None) -> CheckResult:
    """Warns if `safety.baseline` has no results. The config cannot tell, since files bring their own model names."""
    query = "select model from evaluations union select model from capabilities"
    models = [model for (model,) in database.execute(query).fetchall()] if name else []
    if not name or not models or name in models:
        return CheckResult()
    return CheckResult(warnings=[f"safety.baseline is '{name}', which has no results. {nearest(name, models)}"])


def task_versions(database: duckdb.DuckDBPyConnection) -> CheckResult:
    query = "select benchmark from capabilities group by all having count(distinct task_version) > 1 order by all"
    return CheckResult(
        warnings=[
            f"Models were run on different versions of {benchmark}, so their scores may not be comparable."
            for (benchmark,) in database.execute(query).fetchall()
        ]
    )
