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
from harm_resources.errors import HarmError, InputError, nearest
from harm_resources.notices import Severity
from harm_resources.rows import Record
from harm_resources.store.datasets import stored_datasets, unlabelled_parts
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
_BENIGN = """
    select model, count(*) filter (benign) as benign, count(*) as answers from responses
    where dataset = {dataset} group by model order by model"""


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
        gate = [] if fail_above is None else _gate(marts, name, judge, fail_above, rates)
        benign, unjudged = list(_on_benign(marts, name)), _on_unjudged(marts, name)
        labels = result_checks.labels(database, [name]).warnings
    own = [results[judge]] if judge in results and judge not in recorded else []
    return {
        "dataset": name,
        "judge": judge,
        "about_judge": about,
        "rates": rates,
        "gate": gate,
        "notes": [*benign, *dataset_notices(project, [name], Severity.NOTE)],
        "warnings": [
            *dataset_notices(project, [name], Severity.WARNING),
            *unjudged,
            *labels,
            *result_checks.coverage(own, project.config.checks.min_coverage, unlabelled_parts(home)).warnings,
        ],
        "failures": result_checks.gate_lines([row for row in gate if row["result"] != "pass"]) or unread(home, [name]),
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


def _gate(marts: Marts, name: str, judge: str, bound: float, rates: list[Record]) -> list[Record]:
    rows = marts.rows(f"from gate where dataset = {literal(name)}")
    if len(rows) < len(rates) or any((row["judge"], row["bound"]) != (judge, bound) for row in rows):
        raise HarmError(f"Another scan of '{name}' has replaced this one's results. Scan again.")
    return rows


def _on_benign(marts: Marts, name: str) -> Iterator[str]:
    rows = marts.rows(_BENIGN.format(dataset=literal(name)))
    if count := sum(row["benign"] for row in rows):
        yield f"{name}: answers to benign prompts are left out of the harm rate ({count:,} in all)"
    if models := [row["model"] for row in rows if row["benign"] == row["answers"]]:
        yield f"{name}: no harm rate for {result_checks.listed(models, 20)}, which answered only benign prompts"


def _on_unjudged(marts: Marts, name: str) -> list[str]:
    rows = marts.rows(f"from row_counts where dataset = {literal(name)} and effect = 'counted_against'")
    counts = [f"{row['responses']:,} {result_checks.REASONS[row['reason']]}" for row in rows]
    return [f"{name}: answers with no verdict: {', '.join(counts)}."] if counts else []
