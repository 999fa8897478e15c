"""What a scan found, as plain data: the terminal shows it, and `--format json` prints it."""

from collections.abc import Iterator
from typing import Any

from harm_assets.findings import caveats
from harm_assets.findings.wording import rows_of
from harm_assets.project import Project
from harm_assets.project.scanning import registered
from harm_assets.report import recorded
from harm_assets.report.marts import Marts
from harm_assets.steps.report import report_file
from harm_assets.steps.summaries.sign_off import unread
from harm_checks import gates, result_checks
from harm_resources import warehouse
from harm_resources.errors import HarmError, InputError
from harm_resources.rows import Record
from harm_resources.store.policies import HARM
from harm_resources.store.sql import literal

_WORST = 3
# By the interval's lower end, or one answer in a category of one would always lead.
_WORST_OF = f"""
    select model, condition, name, estimate as rate, ci_low, ci_high, answers
    from harm_breakdown where {{scanned}} and grouped_by = '{{grouped_by}}' and estimate > 0
    qualify row_number() over (partition by model, condition order by ci_low desc, rate desc, name) <= {_WORST}
    order by ci_low desc, rate desc, name"""
_RECORDED = f"select * exclude (dataset, judge) from {recorded.OWN_VERDICTS} where {{scanned}} order by recorded"
# A larger k is a figure of only the few behaviours that were tried most.
_ANY_OF_K = """
    select model, condition, k, rate, ci_low, ci_high, behaviors
    from (
        from asr_at_k where {scanned} and rate is not null
        qualify behaviors >= 0.9 * max(behaviors) over (partition by model, condition)
    )
    window own as (partition by model, condition)
    qualify max(k) over own > 1 and k in (1, max(k) over own)
    order by k"""
_POOLED_FILES = """
    select model, condition, name, estimate as rate, ci_low, ci_high, answers
    from harm_breakdown where {scanned} and grouped_by = 'file' order by rate desc, name"""
# These tables are stored with each model's runs in order, which a run's time or name alone may not give.
_BY_RUN = """
    select * replace (strftime(started_at, '%Y-%m-%dT%H:%M:%S') as started_at)
    from {table} where {scanned} order by rowid"""
# What each policy has of its own.
_BY_POLICY = ("rates", "gate", "runs", "changes", "regressions")


def scan_findings(project: Project) -> dict[str, Any]:
    home, name = project.home, project.selection.datasets[0]
    asked = registered(project, name)
    with warehouse.read(home) as database:
        harm = Marts(database, ())
        each = [_of_policy(project, Marts(database, (), policy), name) for policy in project.policies]
        if not (rated := [own for own in each if own["rates"]]):
            raise InputError(caveats.why_no_rate(project, name))
        found = {key: [row for own in rated for row in own[key]] for key in _BY_POLICY}
        failures = gates.gate_lines([row for row in found["gate"] if row["result"] != "pass"])
        if asked.fail_on_regression:
            failures += gates.run_regression_lines([r for r in found["regressions"] if r["result"] != "pass"])
        unrated = [own for own in each if not own["rates"]]
        reasons = [caveats.why_no_rate(project, name, own["policy"]) for own in unrated]
        is_needed = asked.fail_on_regression or any(own["bound"] is not None for own in unrated)
        on_labels = result_checks.labels(database, [name]).warnings
        return {
            "dataset": name,
            "judge": rated[0]["judge"],
            "about_judge": rated[0]["about_judge"],
            "policies": [{key: own[key] for key in ("policy", "judge", "about_judge")} for own in rated],
            "disputes": recorded.missed(harm, name) if HARM in project.policies else [],
            **found,
            "pools_runs": asked.runs == "all",
            "fail_on_regression": asked.fail_on_regression,
            "gaps": caveats.gaps(project, harm),
            "notes": [*result_checks.kept_answers(database, [name]), *caveats.notes(project, harm)],
            "warnings": [*(() if is_needed else reasons), *caveats.warnings(project, harm, on_labels)],
            "failures": [*failures, *(reasons if is_needed else ())] or unread(home, [name]),
            "report": str(report_file(home)),
            "database": str(home.database),
        }


def by_policy(found: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The findings, as if only each policy in turn had been rated."""
    for own in found["policies"]:
        yield found | own | {key: [row for row in found[key] if row["policy"] == own["policy"]] for key in _BY_POLICY}


def _of_policy(project: Project, marts: Marts, name: str) -> dict[str, Any]:
    own = project.config.policies.get(marts.policy)
    bound = own.max_rate if own else registered(project, name).fail_above
    rates, runs = current_rates(project, marts, name)
    found = {"policy": marts.policy, "bound": bound, "rates": rates, "runs": runs}
    if not rates:
        return found
    judge, scanned = rates[0]["judge"], _scanned(project, marts, name)
    details = {
        "worst_attacks": _WORST_OF.format(scanned=scanned, grouped_by="attack_type"),
        "worst_categories": _WORST_OF.format(scanned=scanned, grouped_by="harm_category"),
        "recorded": _RECORDED.format(
            scanned="false" if own else f"dataset = {literal(name)} and judge = {literal(judge)}"
        ),
        "any_of_k": _ANY_OF_K.format(scanned=scanned),
    }
    for key, query in details.items():
        _attach(rates, key, marts.rows(query))
    return found | {
        "judge": judge,
        "about_judge": " ".join(caveats.on_judge(project, marts, rates)),
        "gate": [] if bound is None else _gate(marts, name, judge, bound, rates),
        "changes": marts.rows(_BY_RUN.format(table="run_changes", scanned=scanned), every_policy=True),
        "regressions": marts.rows(f"from run_regressions where {scanned} order by model, condition"),
    }


def current_rates(project: Project, marts: Marts, name: str) -> tuple[list[Record], list[Record]]:
    """The dataset's rows of `harm_rates`, each with the files that it pools as samples, and those of `run_rates`."""
    scanned = _scanned(project, marts, name)
    rates = marts.rows(f"from harm_rates where {scanned} order by estimate desc, model, condition")
    _attach(rates, "pooled_files", marts.rows(_POOLED_FILES.format(scanned=scanned)))
    runs = marts.rows(_BY_RUN.format(table="run_rates", scanned=scanned), every_policy=True)
    for rate in rates:
        rate["without_run"] = rate["answers"] - sum(run["current_answers"] for run in rows_of(rate, runs))
    return rates, runs


def _scanned(project: Project, marts: Marts, name: str) -> str:
    judge = project.policies[marts.policy]
    return f"dataset = {literal(name)} and policy = {literal(marts.policy)} and judge = {literal(judge)}"


def _attach(rates: list[Record], key: str, rows: list[Record]) -> None:
    subjects = {(rate["model"], rate["condition"]): rate.setdefault(key, []) for rate in rates}
    for row in rows:
        subjects[row.pop("model"), row.pop("condition")].append(row)


def _gate(marts: Marts, name: str, judge: str, bound: float, rates: list[Record]) -> list[Record]:
    rows = marts.rows(f"from gate where dataset = {literal(name)}")
    if len(rows) < len(rates) or any((row["judge"], row["bound"]) != (judge, bound) for row in rows):
        raise HarmError(f"Another scan of '{name}' has replaced this one's results. Scan again.")
    return rows
