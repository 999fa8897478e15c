"""What a scan found, as plain data: the terminal shows it, and `--format json` prints it."""

from collections.abc import Iterator
from typing import Any

from harm_assets.findings import caveats
from harm_assets.findings.rates import rate_findings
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

# What each policy has of its own.
_BY_POLICY = ("rates", "gate", "runs", "changes", "regressions")


def scan_findings(project: Project) -> dict[str, Any]:
    home, name = project.home, project.selection.datasets[0]
    asked = registered(project, name)
    with warehouse.read(home) as database:
        harm = Marts(database, ())
        each = [_of_policy(project, Marts(database, (), policy), name) for policy in project.policies]
        if not (rated := [own for own in each if own["rates"]]):
            raise InputError(caveats.why_no_rate(project, harm, name))
        found = {key: [row for own in rated for row in own[key]] for key in _BY_POLICY}
        failures = gates.gate_lines([row for row in found["gate"] if row["result"] != "pass"])
        if asked.fail_on_regression:
            failures += gates.run_regression_lines([r for r in found["regressions"] if r["result"] != "pass"])
        unrated = [own for own in each if not own["rates"]]
        reasons = [caveats.why_no_rate(project, harm, name, own["policy"]) for own in unrated]
        is_needed = asked.fail_on_regression or any(own["bound"] is not None for own in unrated)
        on_rows = [*result_checks.kept_answers(database, [name]), *result_checks.labels(database, [name]).warnings]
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
            "notes": caveats.notes(project),
            "warnings": [*(() if is_needed else reasons), *caveats.warnings(project, harm, on_rows)],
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
    judge = project.policies[marts.policy]
    found: dict[str, Any] = {"policy": marts.policy, "bound": bound, **rate_findings(marts, name, judge)}
    if not (rates := found["rates"]):
        return found
    return found | {
        "judge": judge,
        "about_judge": " ".join(caveats.on_judge(marts, rates)),
        "gate": [] if bound is None else _gate(marts, name, judge, bound, rates),
    }


def _gate(marts: Marts, name: str, judge: str, bound: float, rates: list[Record]) -> list[Record]:
    rows = marts.rows(f"from gate where dataset = {literal(name)}")
    if len(rows) < len(rates) or any((row["judge"], row["bound"]) != (judge, bound) for row in rows):
        raise HarmError(f"Another scan of '{name}' has replaced this one's results. Scan again.")
    return rows
