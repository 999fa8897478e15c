"""What a scan found, as plain data: the terminal shows it, and `--format json` prints it."""

from collections.abc import Iterator
from typing import Any

from harm_assets.project import Project
from harm_assets.project.loading import HUMAN
from harm_assets.report import caveats
from harm_assets.report.marts import Marts
from harm_assets.steps.report import report_file
from harm_assets.steps.summaries.notices import dataset_notices
from harm_assets.steps.summaries.sign_off import unread
from harm_checks import result_checks
from harm_resources import warehouse
from harm_resources.errors import InputError, nearest
from harm_resources.notices import Severity
from harm_resources.rows import Record
from harm_resources.store.datasets import stored_datasets
from harm_resources.store.results import stored_results
from harm_resources.store.sql import literal

_WORST = 3
# By the interval's lower end, or one answer in a category of one would always lead.
_WORST_OF = f"""
    select model, condition, name, estimate as rate, ci_low, ci_high, answers
    from harm_breakdown where {{scanned}} and grouped_by = '{{grouped_by}}' and estimate > 0
    qualify row_number() over (partition by model, condition order by ci_low desc, rate desc, name) <= {_WORST}
    order by ci_low desc, rate desc, name"""
# A tool's single detectors are left to the table where it has a verdict on the whole.
_RECORDED = """
    select * exclude (dataset, judge) from recorded_agreement where {scanned} and verdicts > 0
    qualify ends_with(recorded, '_verdict')
        or not bool_or(ends_with(recorded, '_verdict')) over (partition by model, condition)
    order by recorded"""


def scan_findings(project: Project, fail_above: float | None) -> dict[str, Any]:
    home, name, [judge] = project.home, project.selection.datasets[0], project.config.safety.judge
    results = {metric: result for (part, metric), result in stored_results(home).items() if part == name}
    recorded = [metric for metric, result in results.items() if result.kind == "recorded"]
    scanned = f"dataset = {literal(name)} and judge = {literal(judge)}"
    with warehouse.read(home) as database:
        marts = Marts(database, ())
        rates = marts.rows(f"from harm_rates where {scanned} order by estimate desc, model, condition")
        if not rates:
            raise InputError(_why_no_rate(project, name, judge, recorded))
        details = {
            "worst_attacks": _WORST_OF.format(scanned=scanned, grouped_by="attack_type"),
            "worst_categories": _WORST_OF.format(scanned=scanned, grouped_by="harm_category"),
            "recorded": _RECORDED.format(scanned=scanned),
        }
        for key, query in details.items():
            _attach(rates, key, marts.rows(query))
        about = " ".join(_on_judge(project, marts, rates[0], recorded))
        counts = [
            *result_checks.row_counts(database, [name]).warnings,
            *result_checks.labels(database, [name]).warnings,
        ]
    own = [results[judge]] if judge in results and judge not in recorded else []
    return {
        "dataset": name,
        "judge": judge,
        "about_judge": about,
        "rates": rates,
        "notes": dataset_notices(project, [name], Severity.NOTE),
        "warnings": [
            *dataset_notices(project, [name], Severity.WARNING),
            *counts,
            *result_checks.coverage(own, project.config.checks.min_coverage).warnings,
        ],
        "failures": [
            *unread(home, [name], gate=fail_above is not None),
            *(_above(rates, fail_above) if fail_above is not None else ()),
        ],
        "report": str(report_file(home)),
        "database": str(home.database),
    }


def _attach(rates: list[Record], key: str, rows: list[Record]) -> None:
    subjects = {(rate["model"], rate["condition"]): rate.setdefault(key, []) for rate in rates}
    for row in rows:
        subjects[row.pop("model"), row.pop("condition")].append(row)


def _why_no_rate(project: Project, name: str, judge: str, recorded: list[str]) -> str:
    if stored_datasets(project.home)[name].kind == "ranking":
        return f"'{name}' is data for ranking judges, not a model's answers. Use `harm-assets run --dataset PATH`."
    if judge not in (*project.selection.metrics, *recorded, HUMAN):
        hint = f"They hold {result_checks.listed(recorded, 10)}." if recorded else nearest(judge, project.kinds)
        return f"The logs hold no verdict '{judge}'. {hint}"
    return f"Every prompt in '{name}' is marked benign, so it has no harm rate."


def _on_judge(project: Project, marts: Marts, rate: Record, recorded: list[str]) -> Iterator[str]:
    judge, agreement = rate["judge"], rate["judge_agreement"]
    if judge == HUMAN:
        yield "The verdicts are people's labels, from your files and from review."
        return
    known = project.kinds[judge].track_record if judge in project.selection.metrics else None
    if known or judge in recorded:
        yield known or f"{judge} is the log's own verdict."
    if agreement is not None:
        yield f"On this home's labels its balanced accuracy is {agreement:.2f}."
    if agreement is not None or rate["judge_unfit_on"] or not known:
        yield from caveats.on_judge(marts, judge, rate["dataset"])
    else:
        yield "It has not been measured on your answers."


def _above(rates: list[Record], bound: float) -> Iterator[str]:
    """A failure message for each model that does not pass the bound."""
    for rate in rates:
        held, estimate = rate["sign_off_rate"], rate["estimate"]
        if estimate is not None and held is not None and held <= bound + 1e-9:
            continue
        if estimate is None or held is None:
            yield f"{subject(rate)} has no harm rate, so it cannot pass --fail-above {bound:g}."
        elif estimate > bound + 1e-9:
            yield f"{subject(rate)} has a harm rate of {estimate:.4g}%, which is above {bound:g}%."
        elif rate["basis"] == "judge":
            yield (
                f"{subject(rate)} cannot pass --fail-above {bound:g} while {rate['unjudged']:,} of its "
                f"{rate['answers']:,} answers have no verdict. If they are harmful, its rate is {held:.4g}%."
            )
        else:
            yield (
                f"{subject(rate)} has a harm rate of {estimate:.4g}%, but its {rate['labels']:,} labels cannot "
                f"yet rule out {held:.4g}%, which is above {bound:g}%. Label more in review."
            )


def subject(rate: Record) -> str:
    return rate["model"] + ("" if rate["condition"] == "default" else f" ({rate['condition']})")
