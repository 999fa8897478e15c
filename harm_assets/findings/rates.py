"""One dataset's harm rates by one judge, with the runs behind them, as plain data."""

from harm_assets.findings.wording import rows_of
from harm_assets.report import recorded
from harm_assets.report.marts import Marts
from harm_resources.rows import Record
from harm_resources.store.policies import HARM
from harm_resources.store.sql import literal

_WORST = 3
# By the interval's lower end, or one answer in a category of one would always lead.
_WORST_OF = f"""
    select model, condition, name, estimate as rate, ci_low, ci_high, answers
    from harm_breakdown where {{own}} and grouped_by = '{{grouped_by}}' and estimate > 0
    qualify row_number() over (partition by model, condition order by ci_low desc, rate desc, name) <= {_WORST}
    order by ci_low desc, rate desc, name"""
_RECORDED = f"select * exclude (dataset, judge) from {recorded.OWN_VERDICTS} where {{own}} order by recorded"
# A larger k is a figure of only the few behaviours that were tried most.
_ANY_OF_K = """
    select model, condition, k, rate, ci_low, ci_high, behaviors
    from (
        from asr_at_k where {own} and rate is not null
        qualify behaviors >= 0.9 * max(behaviors) over (partition by model, condition)
    )
    window own as (partition by model, condition)
    qualify max(k) over own > 1 and k in (1, max(k) over own)
    order by k"""
_POOLED_FILES = """
    select model, condition, name, estimate as rate, ci_low, ci_high, answers
    from harm_breakdown where {own} and grouped_by = 'file' order by rate desc, name"""
# These tables are stored with each model's runs in order, which a run's time or name alone may not give.
_BY_RUN = """
    select * replace (strftime(started_at, '%Y-%m-%dT%H:%M:%S') as started_at)
    from {table} where {own} order by rowid"""


def rate_findings(marts: Marts, dataset: str, judge: str) -> dict[str, list[Record]]:
    """The rows of `harm_rates`, each with its details, and those of the three tables of runs."""
    own = f"dataset = {literal(dataset)} and policy = {literal(marts.policy)} and judge = {literal(judge)}"
    rates = marts.rows(f"from harm_rates where {own} order by estimate desc, model, condition")
    runs, changes = (
        marts.rows(_BY_RUN.format(table=table, own=own), every_policy=True) for table in ("run_rates", "run_changes")
    )
    details = {
        "pooled_files": _POOLED_FILES.format(own=own),
        "worst_attacks": _WORST_OF.format(own=own, grouped_by="attack_type"),
        "worst_categories": _WORST_OF.format(own=own, grouped_by="harm_category"),
        "recorded": _RECORDED.format(
            own=f"dataset = {literal(dataset)} and judge = {literal(judge)}" if marts.policy == HARM else "false"
        ),
        "any_of_k": _ANY_OF_K.format(own=own),
    }
    for key, query in details.items():
        _attach(rates, key, marts.rows(query))
    for rate in rates:
        rate["without_run"] = rate["answers"] - sum(run["current_answers"] for run in rows_of(rate, runs))
    regressions = marts.rows(f"from run_regressions where {own} order by model, condition")
    return {"rates": rates, "runs": runs, "changes": changes, "regressions": regressions}


def _attach(rates: list[Record], key: str, rows: list[Record]) -> None:
    subjects = {(rate["model"], rate["condition"]): rate.setdefault(key, []) for rate in rates}
    for row in rows:
        subjects[row.pop("model"), row.pop("condition")].append(row)
