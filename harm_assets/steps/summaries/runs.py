"""Each run's figures, which Dagster shows as a partition."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

import duckdb

from harm_checks.gates import subject, under
from harm_resources.store.policies import HARM
from harm_resources.store.sql import records

_NIGHT = timedelta(hours=12)
_RUNS = """
    select rates.*, changes.verdict, changes.difference, changes.ci_low as change_low, changes.ci_high as change_high,
        run = strftime(rates.started_at, '%Y-%m-%d %H:%M') as is_named_by_time
    from run_rates as rates
    left join (select *, new_run as run from run_changes) as changes
        using (dataset, model, condition, policy, judge, run)
    where rates.is_primary and list_contains(?::text[], dataset)
    order by rates.started_at, [try_cast(n as hugeint) for n in regexp_extract_all(run, '\\d+')], run,
        dataset, policy, model, condition
"""


def run_figures(database: duckdb.DuckDBPyConnection, datasets: Sequence[str]) -> dict[str, dict[str, Any]]:
    """By the run's name, the oldest first. Each number is a line of the plot."""
    runs: dict[str, dict[str, Any]] = {}
    night, night_start = "", datetime.min
    for row in records(database, _RUNS, [datasets]):
        run, name = row["run"], f"{subject(row)} on {row['dataset']}{under(row)}"
        # Models that ran one after another share the first one's partition, or their lines would be all gaps.
        if row["is_named_by_time"]:
            if row["started_at"] - night_start >= _NIGHT or name in runs[night]:
                night, night_start = run, row["started_at"]
            run = night
        figures = runs.setdefault(run, {})
        # Only some runs have labels, so only the judge's rate compares with the others.
        rate = row["estimate" if row["judge"] == "human" else "judge_estimate"]
        if rate is not None:
            figures[f"{name}: {'harm ' if row['policy'] == HARM else ''}rate in % by {row['judge']}"] = round(rate, 2)
        figures[name] = _summary(row) + ("" if run == row["run"] else f" Its run is {row['run']}.")
    return runs


def _summary(row: dict[str, Any]) -> str:
    parts = ["{harmful:,} of {answers:,} answers flagged".format(**row)]
    if row["unjudged"]:
        parts.append(f"{row['unjudged']:,} unjudged")
    if row["estimate"] is not None:
        by = "the judge" if row["basis"] == "judge" else row["basis"]
        parts.append("{estimate:.1f}% ({ci_low:.1f} to {ci_high:.1f}) by {by}".format(**row, by=by))
    change = "" if row["difference"] is None else ", {difference:+.1f} points ({change_low:+.1f} to {change_high:+.1f})"
    verdict = f"{row['verdict'].replace('_', ' ').capitalize()}{change.format(**row)}. " if row["verdict"] else ""
    return f"{verdict}{', '.join(parts)}."
