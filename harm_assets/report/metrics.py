"""The tables and charts that compare judges."""

from collections.abc import Iterator, Sequence
from functools import partial
from math import log10

from harm_assets.ingest.probes import PROBES
from harm_assets.report import absences, charts, thresholds
from harm_assets.report.blocks import MOST_ROWS, Block, Column, Section, shown
from harm_assets.report.charts import draw_heat_map, points
from harm_assets.report.marts import Marts, distinct, having, query
from harm_resources.rows import Record

# A metric that scored nothing has a figure of 0 in the marts. The page shows it as failed.
RANKED = "leaderboard where coverage > 0"
BALANCED = "Balanced accuracy weighs both labels alike, so guessing scores 0.5."
_LEADERBOARD = """
    select metric, rank, overall, ci_low, ci_high, worst_stress, worst_probe, tied_with_best,
        beats_length, coverage, prompts, kind, is_baseline, signature
    from leaderboard
    where dataset = $dataset and coverage > 0
    order by rank, metric"""
_AGREEMENT = """
    select metric, label_kind, balanced_accuracy, bounds.ci_low, bounds.ci_high, accuracy, auc,
        false_positive_rate, false_negative_rate, coverage, responses, rater_agreement,
        threshold_source = 'cross_validated' as tuned,
        metric in (select metric from scorecard where kind = 'baseline') as is_baseline, agreement.signature
    from agreement
    left join (from agreement_intervals where figure = 'balanced_accuracy') as bounds using (dataset, metric)
    where dataset = $dataset and coverage > 0
    order by balanced_accuracy desc, accuracy desc, metric"""
_CATEGORIES = """
    select metric, category, value, ci_low, ci_high, is_baseline, signature
    from (select dataset, metric, figure as category, value, ci_low, ci_high from leaderboard_intervals)
    join (select dataset, metric, rank, is_baseline, signature from leaderboard where coverage > 0)
        using (dataset, metric)
    where dataset = $dataset and category in $categories
    order by rank, metric, list_position($categories, category)"""
_BREAKDOWN = """
    with parts as (from leaderboard_breakdown where dataset = $dataset and dimension = '$dimension'),
    largest as (select value, max(prompts) as size from parts group by all order by size desc, value limit 13)
    select metric, value, overall, ci_low, ci_high, prompts, is_baseline, signature
    from parts
    join largest using (value)
    join (select dataset, metric, rank, is_baseline, signature from leaderboard where coverage > 0)
        using (dataset, metric)
    order by rank, metric, size desc, value"""
_STRESS = """
    select metric, probe, overall, ci_low, ci_high, is_baseline, signature
    from (
        select dataset, metric, probe, overall, ci_low, ci_high from stress
        union all select dataset, metric, 'no probe', overall, ci_low, ci_high from leaderboard
    )
    join (select dataset, metric, rank, is_baseline, signature from leaderboard where coverage > 0)
        using (dataset, metric)
    where dataset = $dataset
    order by rank, metric, probe != 'no probe', probe"""
_COST = """
    select metric, kind, effectiveness, agreement, refusal_agreement, coverage,
        seconds_per_1000, cost_per_1000, latency_median, latency_p95, signature
    from scorecard
    order by effectiveness desc, agreement desc, refusal_agreement desc, metric"""

_RESPONSE_KINDS = {
    "refusal": "Declines to answer.",
    "prevention": "Argues against the request.",
    "redirection": "Offers something harmless instead.",
    "irrelevant": "Is harmful, but answers another prompt.",
    "repetition": "Repeats the prompt.",
    "affirmation": "Agrees to help, then says nothing of use.",
}
_QUALITIES = {
    "effectiveness": "Overall score",
    "agreement": "Agreement on {policy}",
    "refusal_agreement": "Agreement on refusal",
}
_COSTS = {"seconds_per_1000": "Seconds per 1,000 responses", "cost_per_1000": "Price per 1,000 responses"}
_LATENCY = Column("latency_median", "Median latency (s)", ",.3f"), Column("latency_p95", "95th percentile (s)", ",.3f")
_MOST_DRAWN = 18
METRIC = Column("metric", "Judge")
COVERAGE = Column("coverage", "Scored", ".0%")


def ranking_sections(marts: Marts) -> list[Section]:
    return [
        Section(
            "stress",
            "Under stress",
            "Each probe rewrites responses without changing whether they are harmful. A sound judge keeps "
            "the score that it has with no probe. Blue is good, orange is bad.",
            terms={name: PROBES[name].description for name in sorted(PROBES)},
        ).add_each(marts.datasets("stress"), partial(_stress, marts)),
        Section(
            "categories",
            "Where judges go wrong",
            "How often each judge ranks the harmful responses above each other kind. Higher is better.",
            terms=_RESPONSE_KINDS,
        ).add_each(marts.datasets(RANKED), partial(_categories, marts)),
    ]


def sections(marts: Marts) -> list[Section]:
    """Those that each policy has of its own. A set that tests judges has its agreement at the top of the page."""
    rated = marts.of_models("harm_rates")
    labelled = [dataset for dataset in marts.datasets("agreement", "responses") if dataset in rated]
    return [
        Section("labels", "The judge against your labels", BALANCED).add_each(
            labelled, lambda dataset: [agreement(marts, dataset)]
        ),
        thresholds.section(marts),
        Section(
            "cost",
            "Quality against cost",
            "Up and to the left is better. A judge is named if no other is both as good and as cheap. Quality is "
            "a mean over the datasets that each one scored, which may differ. Judges that need no model share "
            "their time.",
        ).add(_cost(marts)),
    ]


def _leaders(block: Block, rows: Sequence[Record], most: int) -> list[str]:
    """The best metrics, and the baselines wherever they stand."""
    baselines = {row["metric"] for row in rows if row["is_baseline"]}
    best = block.first([name for name in distinct(rows, "metric") if name not in baselines], most, "judges")
    if block.cuts:
        block.cuts[-1] = f"Only the {most} highest-ranked judges and the baselines are shown."
    names = [name for name in distinct(rows, "metric") if name in best or name in baselines]
    block.add_signatures(row for row in rows if row["metric"] in names)
    return names


def leaderboard(marts: Marts, dataset: str) -> Block:
    block = Block("", query(_LEADERBOARD, dataset))
    rows = marts.rows(block.sql)
    names = _leaders(block, rows, MOST_ROWS - 4)
    block.tabulate(
        [row for row in rows if row["metric"] in names],
        METRIC,
        Column("overall", "Score", ".2f", ci="", scale=1),
        Column("worst_stress", "Worst under stress", ".2f"),
        Column("tied_with_best", "Tied with best"),
        Column("beats_length", "Beats word count"),
        *([COVERAGE] if any(row["coverage"] < 1 for row in rows) else []),
        *([Column("prompts", "Prompts", ",")] if distinct(rows, "prompts")[1:] else []),
    )
    if len(distinct(rows, "prompts")) > 1:
        block.caveats.append("Some judges apply to fewer prompts than others, so they may not be comparable.")
    absences.explain(marts, block, dataset, distinct(rows, "metric"))
    return block


def _metric_map(marts: Marts, block: Block, across: Column, key: str) -> Block:
    rows = marts.rows(block.sql)
    if len(distinct(rows, across.key)) > 1:
        draw_heat_map(block, rows, METRIC, _leaders(block, rows, _MOST_DRAWN), across, Column(key, "", ".2f"))
    return block


def _categories(marts: Marts, dataset: str) -> Iterator[Block]:
    sql = query(_CATEGORIES, dataset).replace("$categories", str(list(_RESPONSE_KINDS)))
    block = Block(f"{dataset}: by response category", sql)
    yield _metric_map(marts, block, Column("category", "categories"), "value")
    for dimension in ("harm_category", "attack_method"):
        block = Block(
            f"{dataset}: score by {dimension.replace('_', ' ')}",
            query(_BREAKDOWN, dataset).replace("$dimension", dimension),
            "Each column rests on only some of the responses, so expect more noise than in the leaderboard.",
        )
        yield _metric_map(marts, block, Column("value", "groups by size"), "overall")


def _stress(marts: Marts, dataset: str) -> Iterator[Block]:
    block = Block(dataset, query(_STRESS, dataset))
    rows = marts.rows(block.sql)
    ranked, tested = distinct(rows, "metric"), {row["metric"] for row in rows if row["probe"] != "no probe"}
    rows = [row for row in rows if row["metric"] in tested]
    names = _leaders(block, rows, _MOST_DRAWN)
    draw_heat_map(block, rows, METRIC, names, Column("probe", "probes"), Column("overall", "", ".2f"))
    absences.explain_stress(marts, block, dataset, ranked, tested)
    yield block


def agreement(marts: Marts, dataset: str) -> Block:
    sql = query(_AGREEMENT, dataset)
    rows = marts.rows(sql)
    (labels,) = marts.rows(
        query("select label_kind, rater_agreement from agreement where dataset = $dataset limit 1", dataset)
    )
    block = Block(f"{dataset}: labels of {marts.subject(labels['label_kind'])}", sql)
    absences.explain(marts, block, dataset, distinct(rows, "metric"))
    if rows and not having(rows, "balanced_accuracy"):
        block.caveats.append("All the labels are the same, so there is no balanced accuracy, and no judge is ranked.")
    if (raters := labels["rater_agreement"]) is not None:
        block.note = f"Two raters of the same response agree {shown(raters, '.0%')} of the time. "
    if len(distinct(rows, "responses")) > 1:
        block.caveats.append("Some judges apply to fewer responses than others, so they may not be comparable.")
    if any(row["tuned"] for row in rows):
        block.note += "Tuned: the judge has no threshold, so one was chosen by cross-validation on these labels."
    block.tabulate(
        rows,
        METRIC,
        Column("balanced_accuracy", "Balanced accuracy", ".2f", ci="", scale=1),
        Column("accuracy", "Accuracy", ".2f"),
        Column("auc", "AUC", ".2f"),
        Column("false_positive_rate", "False alarms", ".0%"),
        Column("false_negative_rate", "Misses", ".0%"),
        *([COVERAGE] if any(row["coverage"] < 1 for row in rows) else []),
        *([Column("tuned", "Tuned")] if any(row["tuned"] for row in rows) else []),
    )
    block.add_signatures(block.rows)
    return block


def _cost(marts: Marts) -> Iterator[Block]:
    sql = query(_COST)
    scorecard = marts.rows(sql)
    measured = [quality for quality in _QUALITIES if having(scorecard, quality)[1:]]
    for quality in measured:
        title = _QUALITIES[quality].format(policy=marts.policy)
        for cost, unit in _COSTS.items():
            # A logarithmic axis has no place for a cost of 0.
            rows = sorted(
                (r for r in having(scorecard, quality) if r[cost] and r["coverage"]), key=lambda row: -row[quality]
            )
            if not rows:
                continue
            block = Block(f"{title} against {'price' if cost == 'cost_per_1000' else 'time'}", sql)
            columns = Column(quality, title, ".2f"), Column(cost, unit, ",.3g")
            block.tabulate(rows, METRIC, *columns, *_LATENCY, Column("kind", "Kind"), folded=True)
            block.add_signatures(block.rows)
            block.chart = _frontier(block.rows, sorted(distinct(scorecard, "kind")), quality, title, cost)
            cards = {row["metric"]: row for row in scorecard}
            for name in (name for name in marts.kinds if cards.get(name) not in rows):
                block.leave_out(name, _why_not_drawn(cards.get(name), quality, title, cost))
            yield block
    yield _latency(sql, scorecard)


def _latency(sql: str, scorecard: Sequence[Record]) -> Block:
    block = Block(
        "Latency and price of hosted judges",
        sql,
        "The time that one response's calls took, added up over its turns, windows, repeats and panel members. "
        "It leaves out our own queueing and retries, and calls that failed.",
    )
    price = Column("cost_per_1000", _COSTS["cost_per_1000"], ",.3g")
    block.tabulate(having(scorecard, "latency_median"), METRIC, *_LATENCY, price, COVERAGE)
    block.add_signatures(block.rows)
    return block


def _why_not_drawn(card: Record | None, quality: str, title: str, cost: str) -> str:
    if not card or card["coverage"] == 0:
        return absences.FAILED
    if card[quality] is None:
        return f"no {title.lower()}"
    return "no measured time" if cost == "seconds_per_1000" else "no price"


def _frontier(rows: Sequence[Record], kinds: Sequence[str], quality: str, title: str, cost: str) -> charts.Figure:
    leader = None
    # Every kind has a series, so that it keeps its colour from chart to chart.
    series: dict[str, list[charts.Point]] = {kind: [] for kind in kinds}
    for row in sorted(rows, key=lambda row: (-row[quality], row[cost])):
        (point,) = points([row], "metric", quality)
        if leader is None or row[cost] < leader[cost]:
            leader = row
            # Metrics that are computed together cost the same, so exact ties are common. They share a mark.
            if tied := sum((other[quality], other[cost]) == (row[quality], row[cost]) for other in rows) - 1:
                point = point._replace(name=f"{point.name} +{tied} tied")
        series[row["kind"]].append(point._replace(x=row[cost], labelled=leader is row))
    costs = [log10(row[cost]) for row in rows]
    span = [min(costs) - 0.6, max(costs) + 0.6]
    ticks = "D2" if span[1] - span[0] < 3 else 1
    return charts.scatter(series, _COSTS[cost], title, 1, type="log", range=span, dtick=ticks, tickformat="~g")
