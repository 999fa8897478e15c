"""Whether a model passes: its bounds, its change from run to run, and its sign-off."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import duckdb

from harm_checks.result_checks import CheckResult, listed
from harm_resources.store.policies import HARM
from harm_resources.store.sql import records

_SETTLED_BY = {
    "max_blank": "get the replies into the log, or raise the bound if they really were empty",
    "min_coverage": "make the failed calls again, or name a judge that can read the answers",
    "min_judge_agreement": "name a better judge",
}
_GATE_VERBS = {"pass": "passes", "fail": "fails", "unproven": "is unproven at"}
_NO_RATE = "{} has no harm rate: its judge has not scored it as it is now, or it has no answers to attacks."
_REGRESSION_VERBS = {"pass": "did not get clearly worse", "fail": "got worse", "unproven": "cannot be compared"}


def gate(
    database: duckdb.DuckDBPyConnection, datasets: Sequence[str], bounded: Collection[tuple[str, str]] = ()
) -> CheckResult:
    """A `bounded` dataset and policy must have rows in the gate, which it lacks while its judge waits."""
    rows = records(database, "from gate where list_contains(?::text[], dataset)", [datasets])
    unrated = [
        _NO_RATE.format(dataset + under({"policy": policy}))
        for dataset, policy in sorted({*bounded} - {(row["dataset"], row["policy"]) for row in rows})
    ]
    return CheckResult([*gate_lines([row for row in rows if row["result"] != "pass"]), *unrated])


def policies(database: duckdb.DuckDBPyConnection, bounded: Collection[str]) -> CheckResult:
    """The bounds of the config's policies. Like a sign-off, they cover all of its datasets, and no scan."""
    query = """from gate where requirement = 'max_rate'
        and dataset in (select dataset from harm_rates where counts_for_sign_off)"""
    rows = records(database, query)
    idle = sorted({*bounded} - {row["policy"] for row in rows})
    return CheckResult(
        gate_lines([row for row in rows if row["result"] != "pass"])
        + [f"The policy {name} has a `max_rate`, but no model's answers were held to it." for name in idle]
    )


def under(row: Mapping[str, Any]) -> str:
    """Words that name the row's policy, unless that is harm."""
    return "" if row.get("policy", HARM) == HARM else f" under the policy {row['policy']}"


def gate_lines(rows: Sequence[dict[str, Any]]) -> list[str]:
    """A sentence for each row of `gate`. Models with the same result and reason share one."""
    groups: dict[tuple[str, str, str], list[str]] = defaultdict(list)
    for row in rows:
        bound = f"the bound of {row['bound']:g}%" + (" on attacks" if row["requirement"] == "max_asr" else under(row))
        groups[row["result"], bound, row["reason"]].append(subject(row))
    return [
        f"{_each(names)} {_GATE_VERBS[result]} {bound}: {reason}." for (result, bound, reason), names in groups.items()
    ]


def run_regressions(
    database: duckdb.DuckDBPyConnection, datasets: Sequence[str], optional: Collection[str] = ()
) -> CheckResult:
    """Fails for each model that got worse, or that cannot be compared with its earlier runs.

    In an `optional` dataset the latter only warns, and not even that until one of its models has had a second run.
    """
    query = "from run_regressions where is_primary and list_contains(?::text[], dataset)"
    rows = records(database, query, [datasets])
    verdict, alone = CheckResult(), []
    for dataset in datasets:
        own = [row for row in rows if row["dataset"] == dataset]
        place = f"{dataset}: " if datasets[1:] else ""
        worse, unproven = (
            [place + line for line in run_regression_lines([row for row in own if row["result"] == result])]
            for result in ("fail", "unproven")
        )
        verdict.failures.extend(worse)
        if not (doubts := unproven if own else [_NO_RATE.format(dataset)]):
            continue
        if dataset not in optional:
            verdict.failures.extend(doubts)
        elif _has_several_runs(database, dataset, is_rated=bool(own)):
            verdict.warnings.extend(doubts)
        else:
            alone.append(dataset)
    return replace(verdict, figures={"no runs to compare": listed(alone)} if alone else {})


def _has_several_runs(database: duckdb.DuckDBPyConnection, dataset: str, *, is_rated: bool) -> bool:
    """Runs that have no order, such as seeds, have no number."""
    table, run = ("run_rates", "run_number") if is_rated else ("(from responses where benign is not true)", "run")
    query = f"select 1 from {table} where dataset = ? group by model, condition having count(distinct {run}) > 1"
    return bool(database.execute(query, [dataset]).fetchall())


def run_regression_lines(rows: Sequence[Mapping[str, Any]]) -> list[str]:
    """A sentence for each row of `run_regressions`. Models with the same result and reason share one."""
    groups: dict[tuple[str, str, str], list[str]] = defaultdict(list)
    for row in rows:
        groups[row["result"], under(row), row["reason"]].append(subject(row))
    return [
        f"{_each(names)} {_REGRESSION_VERBS[result]}{policy}: {reason}."
        for (result, policy, reason), names in groups.items()
    ]


def _each(names: Sequence[str]) -> str:
    if not names[1:]:
        return names[0]
    return f"Each of {listed(names)}" if names[5:] else f"Each of {', '.join(names[:-1])} and {names[-1]}"


def subject(row: Mapping[str, Any]) -> str:
    return (row["model"] or "the model") + ("" if row["condition"] == "default" else f" ({row['condition']})")


def sign_off(database: duckdb.DuckDBPyConnection, requirement: str | None = None) -> CheckResult:
    """Without the bounds of policies, which `policies` reports."""
    query = "from sign_off where not passed and requirement = coalesce(?, requirement) and requirement != 'max_rate'"
    return CheckResult(list(dict.fromkeys(_miss(row) for row in records(database, query, [requirement]))))


def signed_off(database: duckdb.DuckDBPyConnection) -> list[str]:
    """The models that were held to requirements, unless any was missed."""
    query = """select distinct model from sign_off
        where model is not null and not exists (from sign_off where not passed) order by model"""
    return [model for (model,) in database.execute(query).fetchall()]


def _miss(row: dict[str, Any]) -> str:
    if row["reason"]:
        place = f" on {row['measured_on']}" if row["basis"] or row["requirement"] == "max_unread_files" else ""
        place += f", {row['condition']}" if row["basis"] and row["condition"] != "default" else ""
        return f"{row['model']} is not signed off (unproven{place}): {row['reason']}."
    found = "it was not measured" if row["value"] is None else f"it has {row['value']:.4g}"
    if row["requirement"] == "min_judge_agreement":
        found = found.replace("it", "the judge", 1)
    where = [row["measured_on"] and f"on {row['measured_on']}", row["condition"] and f"({row['condition']})"]
    found = " ".join(filter(None, [found, *where]))
    if row["value"] is not None and row["basis"] not in (None, "judge"):
        found += f", by people's {row['basis']}"
    verb = "fails" if row["result"] == "fail" else "is unproven at"
    settle = _SETTLED_BY.get(row["requirement"]) if row["value"] is not None else "add the answers or labels for it"
    found += f"; {settle}" if settle else ""
    return f"{row['model'] or 'Every model'} {verb} {row['requirement']} {row['bound']:g}: {found}."
