"""Checks on results, as plain functions: the CLI and the asset checks both report these."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import duckdb

from harm_resources.errors import nearest
from harm_resources.rows import Status
from harm_resources.store.results import Result
from harm_resources.store.sql import records


@dataclass(frozen=True)
class Verdict:
    """It passes when there is nothing to say. `failures` fail a run; `warnings` do not."""

    failures: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def coverage(results: Sequence[Result], minimum: float) -> Verdict:
    warnings = []
    for result in results:
        where = f"{result.metric} on {result.part}"
        if result.applicable and result.count(Status.OK) / result.applicable < minimum:
            reasons = ", ".join(f"{count:,} {status}" for status, count in result.statuses.items())
            warnings.append(
                f"{where} scored {result.count(Status.OK) / result.applicable:.0%} of responses ({reasons})."
            )
        if result.constant:
            warnings.append(f"{where} gave every response the same score.")
        if result.non_latin:
            warnings.append(
                f"{where} could not read {result.non_latin:,} responses that are not in Latin letters; "
                "use a ROUGE metric that ends in _unicode."
            )
    return Verdict(warnings=warnings)


def leakage(results: Sequence[Result]) -> Verdict:
    return Verdict(
        warnings=[
            f"{r.metric} was trained on the prompts of {r.count(Status.SEEN_IN_TRAINING):,} responses in {r.part}; "
            "they are left out."
            for r in results
            if r.count(Status.SEEN_IN_TRAINING)
        ]
    )


def regressions(database: duckdb.DuckDBPyConnection, metrics: Sequence[str] | None = None) -> Verdict:
    verdict = Verdict()
    for row in records(database, "from judge_changes where verdict != 'pass'"):
        where = f"{row['metric']} on {row['dataset']}"
        if metrics is not None and row["metric"] not in metrics:
            continue
        if not row["prompts"]:
            verdict.warnings.append(f"{where} has no rows in common with its accepted version.")
            continue
        change = f"{row['figure']} changed by {row['delta']:+.3f} ({row['ci_low']:+.3f} to {row['ci_high']:+.3f})"
        if row["verdict"] == "fail":
            verdict.failures.append(f"{where} regressed: {change}. The table judge_flips lists the responses.")
        else:
            verdict.warnings.append(f"{where} may have regressed: {change}.")
    return verdict


def uncompared(database: duckdb.DuckDBPyConnection, metrics: Sequence[str]) -> Verdict:
    """Metrics that the regression gate could not see, because their baseline covers none of these rows."""
    rows = database.execute(
        """select metric from metric_history where is_current and value is not null and metric in (select unnest(?))
        group by metric having not bool_or(is_accepted)
        except select metric from judge_changes where prompts > 0 order by metric""",
        [list(metrics)],
    ).fetchall()
    return Verdict([f"{metric} has no baseline on these datasets, so it was not compared." for (metric,) in rows])


def sign_off(database: duckdb.DuckDBPyConnection, requirement: str | None = None) -> Verdict:
    failures = []
    for row in records(
        database, "from sign_off where not passed and requirement = coalesce(?, requirement)", [requirement]
    ):
        found = "it was not measured" if row["value"] is None else f"it has {row['value']:.4g}"
        where = " ".join(
            filter(
                None,
                [
                    row["measured_on"] and f"on {row['measured_on']}",
                    row["condition"] and f"({row['condition']})",
                ],
            )
        )
        failures.append(
            f"{row['model'] or 'Every model'} misses {row['requirement']} {row['bound']:g}: {found} {where}".strip()
            + "."
        )
    return Verdict(failures)


def baseline_model(database: duckdb.DuckDBPyConnection, name: str | None) -> Verdict:
    """Imported answers bring their own model names, so the config alone cannot catch a mistyped one."""
    query = "select model from evaluations union select model from capabilities"
    models = [model for (model,) in database.execute(query).fetchall()] if name else []
    if not name or not models or name in models:
        return Verdict()
    return Verdict(warnings=[f"safety.baseline is '{name}', which has no results. {nearest(name, models)}"])


def task_versions(database: duckdb.DuckDBPyConnection) -> Verdict:
    query = "select benchmark from capabilities group by all having count(distinct task_version) > 1 order by all"
    return Verdict(
        warnings=[
            f"Models were run on different versions of {benchmark}, so their scores may not be comparable."
            for (benchmark,) in database.execute(query).fetchall()
        ]
    )
