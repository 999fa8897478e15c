"""The sections on how each metric has changed."""

from collections.abc import Iterator
from functools import partial

from harm_assets.report import charts
from harm_assets.report.blocks import Block, Column, Section, shown
from harm_assets.report.marts import Marts, distinct, grouped, having, query
from harm_assets.report.metrics import METRIC
from harm_assets.report.phrases import have, names, say
from harm_resources.rows import Record

_CHANGES = """
    select metric, dataset, verdict, figure, old_value, new_value, delta, ci_low, ci_high, margin,
        prompts, prompts_worse, prompts_better, old_signature, new_signature, old_threshold, new_threshold
    from judge_changes
    order by list_position(['fail', 'inconclusive', 'pass'], verdict), delta, metric, dataset"""
_HISTORY = """
    select metric, metric_version, strftime(scored_at, '%Y-%m-%d %H:%M') as scored, figure, value,
        is_accepted, is_current, signature,
        -count(*) over (partition by metric order by scored_order desc rows unbounded preceding) + 1 as age
    from metric_history
    where dataset = $dataset and value is not null
    qualify count(*) over (partition by metric) > 1
    order by max(scored_order) over (partition by metric) desc, metric, scored_order"""
_MOST_METRICS = 8
_MOST_VERSIONS = 7


def lead(marts: Marts) -> Section:
    block = _verdicts(marts)
    rows, gaps = marts.rows(block.sql), marts.rows("from baseline_gaps where gap != 'some_rows'")
    section = Section(
        "changes",
        "Changes to judges",
        "Each changed judge is compared with its accepted version on the same prompts. It passes if the interval "
        "rules out a loss beyond the margin, and fails if it shows one, or if the loss is twice the margin or 0.1 "
        "above it.",
    ).add([block])
    failed = distinct((row for row in rows if row["verdict"] == "fail"), "metric")
    doubts = [*(row for row in rows if row["verdict"] != "pass"), *gaps]
    unsure = [metric for metric in distinct(doubts, "metric") if metric not in failed]
    if doubts:
        section.result = "fail" if failed else "unproven"
        said = have(failed, "regressed", noun="judge"), have(unsure, "may have regressed", noun="judge")
        section.headline = " ".join(said).strip()
    elif rows:
        section.result, section.headline = "pass", "No judge regressed."
    if gaps:
        places = names([f"{row['metric']} on {row['dataset']}" for row in gaps])
        section.sentences.append(say("Too little of {} was compared with an accepted version.", places))
    return section


def section(marts: Marts) -> Section:
    revised = """(
        from metric_history where value is not null qualify count(*) over (partition by dataset, metric) > 1
    )"""
    about = "How each judge that you changed has scored, version by version."
    return Section("history", "History of the judges", about).add_each(
        marts.datasets(revised), partial(_history, marts)
    )


def _verdicts(marts: Marts) -> Block:
    block = Block("", query(_CHANGES))
    block.tabulate(
        marts.rows(block.sql),
        METRIC,
        Column("dataset", "on", under=True),
        Column("delta", "Change", "+.2f", ci=""),
        Column("verdict", "Verdict"),
        Column("old_value", "Accepted", ".2f"),
        Column("new_value", "Now", ".2f"),
        Column("figure", "Figure"),
        Column("prompts_worse", "Prompts worse", ","),
    )
    for row in block.rows:
        block.note = f"The margin is {row['margin']:g}. The table judge_flips lists the responses that moved."
        for age, name in (("old", "accepted"), ("new", "now")):
            threshold = row[f"{age}_threshold"]
            suffix = "" if threshold is None else f" (threshold {threshold:g})"
            block.signatures[f"{row['metric']} on {row['dataset']}, {name}"] = row[f"{age}_signature"] + suffix
    return block


def _history(marts: Marts, dataset: str) -> Iterator[Block]:
    block = Block(dataset, query(_HISTORY, dataset))
    metrics = list(grouped(having(marts.rows(block.sql), "value"), "metric").values())
    series = {}
    rows: list[Record] = []
    for versions in block.first(metrics, _MOST_METRICS, "metrics, by latest change,"):
        recent = block.first(versions[::-1], _MOST_VERSIONS, "versions, from the newest,")[::-1]
        rows += recent
        series[recent[0]["metric"]] = [
            charts.Point(row["metric"], row["value"], f"{row['scored']}: {shown(row['value'])}", x=row["age"])
            for row in recent
        ]
    ages = sorted({row["age"] for row in rows})
    figure = rows[0]["figure"].replace("_", " ").capitalize()
    names = [f"{-age} before" if age else "newest" for age in ages]
    block.chart = charts.lines(series, "Version", figure, tickvals=ages, ticktext=names)
    block.tabulate(
        rows,
        METRIC,
        Column("value", figure, ".2f"),
        Column("scored", "Scored at"),
        Column("metric_version", "Version"),
        Column("is_accepted", "Accepted"),
        Column("is_current", "Current"),
        folded=True,
    )
    block.signatures = {f"{row['metric']} {row['metric_version']}": row["signature"] for row in rows}
    yield block
