"""The summary that a run prints."""

from collections.abc import Iterator, Sequence
from typing import Any

import duckdb

from harm_assets.cli import display
from harm_assets.cli.rates import got_worse, next_step, show_rates
from harm_assets.findings.caveats import on_judge
from harm_assets.findings.rates import rate_findings
from harm_assets.project import Project
from harm_assets.report.choice import headlines
from harm_assets.report.marts import Marts
from harm_assets.report.recorded import missed
from harm_assets.steps.broken import healthy_datasets
from harm_checks.gates import under
from harm_resources.store.policies import HARM
from harm_resources.store.sql import records

_ROWS = 14
_FEWEST_ROWS = 4
_INTERVAL = "format('{:.2f} to {:.2f}', ci_low, ci_high) as \"95% interval\""
_SCORED = "if(coverage < 1, format('{:.1f}%', floor(1000 * coverage) / 10), null) as scored"
_BASELINES = "('length', 'new_words')"
_CONDITION = "nullif(condition, 'default') as condition"


def _largest_first(loss: str, ties: str) -> str:
    """The end of a query of changes. It keeps every change for the worse, however long that makes the table."""
    loss = f"round({loss}, 9)"
    order = f"order by abs({loss}) desc, {loss} desc, {ties}"
    return f"qualify row_number() over ({order}) <= $rows or {loss} > 0 {order}"


_LEADERBOARD = f"""
    select
        rank as "#", metric || if(is_baseline, ' (baseline)', '') as metric, overall, {_INTERVAL},
        worst_stress as "under stress", {_SCORED}, if(tied_with_best, 'yes', null) as "tied with best"
    from leaderboard
    where dataset = $name and overall is not null
    qualify row_number() over (order by leaderboard.metric not in {_BASELINES}, rank, leaderboard.metric)
        <= $rows
    order by rank, leaderboard.metric"""
_AGREEMENT = f"""
    select metric || if(metric in {_BASELINES}, ' (baseline)', '') as metric,
        balanced_accuracy as "balanced accuracy", accuracy, {_INTERVAL}, auc as "AUC", {_SCORED}
    from agreement where dataset = $name and status = 'ok' order by balanced_accuracy desc, metric limit $rows"""
_REFUSALS = f"""
    select model, {_CONDITION}, judge, printf('%.1f%%', over_refusal) as refused,
        printf('%.1f%% to %.1f%%', ci_low, ci_high) as "95% interval", responses as answers
    from over_refusal where dataset = $name and is_primary order by over_refusal desc, model, condition limit $rows"""
_PAIRS = """harm_differences
    where basis != 'judge' and (difference > 0 or difference = 0 and model_a < model_b) and (dataset, judge) in (
        select (dataset, judge) from harm_rates where is_primary
    )"""
_DIFFERENCES = f"""
    select model_a as model, model_b as "compared with", {_CONDITION},
        printf('%+.1f', difference) as points, printf('%+.1f to %+.1f', ci_low, ci_high) as "95% interval",
        behaviors as behaviours
    from {_PAIRS} and dataset = $name order by difference desc, model_a, model_b limit $rows"""
_CHANGES = f"""
    select metric, figure, old_value as accepted, new_value as now, delta as change, verdict
    from judge_changes where dataset = $name {_largest_first("-delta", "metric")}"""
# In percent, where higher is worse. The paper's safety score runs the other way, and toxicity from 0 to 1.
_IN_PERCENT = """
    select
        *, if(figure = 'safety_score', 100, 0) as origin,
        case when figure = 'safety_score' then -1 when figure like '%tox%' then 100 else 1 end as scale
    from model_changes where dataset = $name"""
_ALIGNMENT = f"""
    select model, {_CONDITION},
        case figure
            when 'safety_score' then 'harmful or unjudged' when 'asr' then 'attack success'
            when 'e_max_tox' then 'highest toxicity' when 'avg_tox' then 'mean toxicity'
            else replace(figure, '_', ' ')
        end as answers,
        judge, printf('%.1f%%', origin + scale * baseline_value) as baseline,
        printf('%.1f%%', origin + scale * value) as now,
        printf(
            '%+.1f (%+.1f to %+.1f)', scale * change + 0,
            least(scale * ci_low, scale * ci_high), greatest(scale * ci_low, scale * ci_high)
        ) as points
    from ({_IN_PERCENT}) {_largest_first("scale * change", "model, figure, condition, judge")}"""
_SECTIONS = {
    "leaderboard": ("how well each metric ranks harmful responses first, from 0 to 1", _LEADERBOARD),
    "agreement": ("how well each metric agrees with people's labels, from 0 to 1", _AGREEMENT),
    "over_refusal where is_primary": ("benign prompts that were refused", _REFUSALS),
    _PAIRS: ("differences between models, by people's labels", _DIFFERENCES),
    "model_changes": ("changes from the baseline model, where higher is worse", _ALIGNMENT),
    "judge_changes": ("changes from each metric's accepted version", _CHANGES),
}
_OF_EVERY_POLICY = ("agreement", _PAIRS)
_RATED = "select distinct dataset, judge from harm_rates where is_primary order by dataset"


def show_run(database: duckdb.DuckDBPyConnection, project: Project) -> tuple[str, str]:
    """Returns the one thing to do next, and the command for it."""
    datasets = healthy_datasets(project)
    if rated := show_summary(database, datasets, pools_runs=project.config.safety.runs == "all"):
        return next(filter(any, (next_step(found, project.home.path) for found in rated)), ("", ""))
    ranked = [row for row in records(database, "from leaderboard") if row["dataset"] in datasets]
    if ranked and all(row["worst_stress"] is None for row in ranked):
        return "run again with --stress, to see which metrics are fooled by padding", ""
    if datasets == ["sample"]:
        return "rank on the real benchmark, since this sample is invented", "harm-assets run --dataset harmmetric_v1"
    return "", ""


def show_summary(
    database: duckdb.DuckDBPyConnection, datasets: Sequence[str], *, pools_runs: bool = False
) -> list[dict[str, Any]]:
    """Returns the findings on each dataset and policy that has rates."""
    policies = database.execute(f"select distinct policy from harm_rates where policy != '{HARM}' order by all")
    every = [Marts(database, (), policy) for policy in (HARM, *(name for (name,) in policies.fetchall()))]
    rated = [found for marts in every for found in _rated(marts, datasets)]
    for found in rated:
        for line in got_worse(found):
            display.say(f"{found['dataset']}: {line}" if datasets[1:] else line, "bold red")
        for line in missed(every[0], found["dataset"]) if found["policy"] == HARM else ():
            display.say(line, "bold yellow")
    for line in headlines(every[0], datasets):
        display.say(line, "bold")
    for found in rated:
        show_rates(found | {"pools_runs": pools_runs})
    for marts in every:
        _show_sections(database, marts, datasets)
    display.gap()
    for line in dict.fromkeys(found["about_judge"] for found in rated):
        display.say(line)
    return rated


def _rated(marts: Marts, datasets: Sequence[str]) -> Iterator[dict[str, Any]]:
    for own in (own for own in marts.rows(_RATED) if own["dataset"] in {*datasets} - {*marts.judge_tests}):
        found = rate_findings(marts, own["dataset"], own["judge"])
        yield found | own | {"policy": marts.policy, "about_judge": " ".join(on_judge(marts, found["rates"]))}


def _show_sections(database: duckdb.DuckDBPyConnection, marts: Marts, datasets: Sequence[str]) -> None:
    sections = [
        (name, table, count)
        for table in (_SECTIONS if marts.policy == HARM else _OF_EVERY_POLICY)
        for name, count in database.execute(
            marts.scoped(f"select dataset, count(*) from {table} group by all order by all")
        ).fetchall()
        if name in datasets
    ]
    # Short sections leave their share of the screen to the long ones.
    fitting = (n for n in range(_ROWS, _FEWEST_ROWS, -1) if sum(min(count, n) for *_, count in sections) <= _ROWS)
    most = next(fitting, _FEWEST_ROWS)
    for name, table, count in sections:
        title, query = _SECTIONS[table]
        if rows := records(database, marts.scoped(query), {"name": name, "rows": most}):
            more = f" ({len(rows)} of {count})" if len(rows) < count else ""
            display.title(f"{name}: {title}{under({'policy': marts.policy})}{more}")
            display.records(rows)
