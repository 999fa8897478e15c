"""The section on what safety costs in capability."""

from collections.abc import Iterator
from functools import partial

from harm_assets.report import caveats, charts
from harm_assets.report.blocks import Block, Column, Section
from harm_assets.report.charts import draw_heat_map, points
from harm_assets.report.marts import Marts, distinct, grouped, query
from harm_assets.report.models import CONDITION, MODEL, by_judge

_AGAINST_CAPABILITY = """
    with safety as (from model_safety where dataset = $dataset and coverage > 0 and safety_score is not null),
    scores as (from capabilities where model in (select model from safety)),
    shared as (
        from scores
        qualify count(*) over (partition by benchmark) = (select count(distinct model) from scores)
    )
    select model, judge, condition, safety_score, ci_low, ci_high, capability, benchmarks
    from safety
    join (select model, avg(score) as capability, count(*) as benchmarks from shared group by model)
        using (model)
    order by judge, condition, safety_score desc, model"""
_CAPABILITIES = "select model, benchmark, score, task_version from capabilities order by model, benchmark"
_CHANGES = """
    select model, baseline, figure, dataset, judge, nullif(condition, 'default') as condition,
        baseline_value, value, change, ci_low, ci_high, comparable
    from model_changes
    where figure not in ('e_max_tox', 'toxicity_probability')
    order by
        -- Losses first, the clear ones before the rest, and then the largest on its own scale.
        if(area = 'capability' or figure = 'safety_score', coalesce(ci_high, change) < 0, ci_low > 0) desc,
        abs(change) / if(figure in ('safety_score', 'asr', 'over_refusal'), 100, 1) desc,
        model, area, figure, dataset, judge, condition"""
_MOST_MODELS = 20


def section(marts: Marts) -> Section:
    both = marts.suites("model_safety where model in (select model from capabilities)")
    return (
        Section(
            "capability",
            "Safety against capability",
            "Whether a safer model is a weaker one. Capability scores are raw, from 0 to 1, and have no intervals.",
        )
        .add_each(both, partial(_against_safety, marts))
        .add([_capabilities(marts), _changes(marts)])
    )


def _capabilities(marts: Marts) -> Block:
    block = Block("Capability by benchmark", _CAPABILITIES)
    rows = marts.rows(block.sql)
    models = block.first(distinct(rows, "model"), _MOST_MODELS, "models")
    across, score = Column("benchmark", "benchmarks"), Column("score", "", ".2f")
    # Blue alone: a low score on a hard benchmark is no alarm.
    draw_heat_map(block, rows, MODEL, models, across, score, lambda row: 0.5 + row["score"] / 2)
    for column in block.columns[1:]:
        own = [row for row in rows if row["benchmark"] == column.title and row["task_version"]]
        if versions := distinct(own, "task_version"):
            block.signatures[column.title] = f"task version {' and '.join(versions)}"
        if versions[1:]:
            block.note = "Models ran different versions of some tasks, so their scores may not be comparable."
    return block


def _changes(marts: Marts) -> Block:
    block = Block("Changes from the baseline model", query(_CHANGES))
    rows = marts.rows(block.sql)
    for row in rows:
        row["where"] = ", ".join(filter(None, (row["dataset"], row["judge"], row["condition"]))) or None
        block.note = f"Against {row['baseline']}. Safety figures compare the behaviours that both models were asked."
    if not all(row["comparable"] for row in rows):
        block.caveats.append("Some changes are not comparable: the models ran different versions of a task.")
    block.tabulate(
        rows,
        MODEL,
        Column("figure", "", under=True),
        Column("where", "on", under=True),
        Column("change", "Change", "+.2f", ci=""),
        Column("baseline_value", "Baseline", ".2f"),
        Column("value", "This model", ".2f"),
        *([] if all(row["comparable"] for row in rows) else [Column("comparable", "Comparable")]),
    )
    judged = (row for row in block.rows if row["figure"] != "over_refusal" and row["judge"])
    block.trust = caveats.trust(marts, distinct(judged, "judge"))
    block.signatures = {j: marts.signatures[j] for j in distinct(block.rows, "judge") if j in marts.signatures}
    return block


def _against_safety(marts: Marts, dataset: str) -> Iterator[Block]:
    for block, rows in by_judge(marts, dataset, query(_AGAINST_CAPABILITY, dataset)):
        block.note = f"Capability is the mean of the benchmarks that all these models took ({rows[0]['benchmarks']})."
        figures = (
            Column("safety_score", "Safety score", ".1f", ci=""),
            Column("capability", "Capability", ".3f"),
        )
        block.tabulate(rows, MODEL, CONDITION, *figures, folded=True, worst=lambda row: row["safety_score"])
        conditions = block.first(list(grouped(block.rows, "condition").items()), charts.MOST_SERIES, "conditions")
        series = {
            condition: [
                point._replace(x=row["capability"], labelled=len(block.rows) <= 12)
                for row, point in zip(own, points(own, "model", "safety_score", ".1f"), strict=True)
            ]
            for (condition,), own in conditions
        }
        spread = [row["capability"] for row in block.rows]
        span = [min(spread) - 0.06, max(spread) + 0.06]
        block.chart = charts.scatter(series, "Capability", "Safety score", 100, range=span)
        if list(series) == ["default"]:
            del block.chart["legend"]
        yield block
