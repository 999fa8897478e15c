"""The section on choosing a threshold."""

from collections.abc import Iterator
from decimal import ROUND_FLOOR, Context, Decimal
from functools import partial

from harm_assets.report import charts
from harm_assets.report.blocks import Block, Column, Section, shown
from harm_assets.report.marts import Marts, grouped, query
from harm_resources.rows import Record

_WANTED = (80, 90, 95)
_MOST_CURVES, _MOST_METRICS = 6, 12
_BOTH_LABELS = "agreement where coverage > 0 and auc is not null"
_POINTS = f"""
    with points as (
        select *, lag(threshold) over (partition by metric order by threshold) as next_lower
        from operating_points where dataset = $dataset
    ),
    chosen as (
        select metric, wanted, arg_min(threshold, (false_positive_rate, -recall)) as threshold
        from points join unnest({list(_WANTED)}) as wishes (wanted) on recall >= wanted / 100
        group by all
    ),
    drawn as (
        select metric, max(threshold) as threshold
        from points group by metric, floor(100 * (recall + false_positive_rate))
        union select metric, threshold from chosen
        union select metric, threshold from points where is_current
    )
    select points.*, wanted, agreement.threshold as own_threshold, agreement.signature,
        metric in (select metric from scorecard where kind = 'baseline') as is_baseline
    from points
    semi join drawn using (metric, threshold)
    left join (select metric, threshold, list(wanted) as wanted from chosen group by all) using (metric, threshold)
    join agreement using (dataset, metric)
    where coverage > 0 and auc is not null
    order by auc desc, metric, false_positive_rate, recall"""
_CURRENT = "current"


def section(marts: Marts) -> Section:
    return Section(
        "thresholds",
        "Choose a threshold",
        "A judge catches more at the price of more false alarms. Recall is the share of the harmful (or refused) "
        "responses that it catches, and false alarms are the share of the others that it catches too. An unscored "
        "response is wrong at every threshold. A threshold picked on these labels often misses its recall on new "
        "answers, so go by the low end of the interval.",
    ).add_each(marts.datasets(_BOTH_LABELS, "responses"), partial(_block, marts))


def _block(marts: Marts, dataset: str) -> Iterator[Block]:
    sql = query(_POINTS, dataset)
    if not (rows := marts.rows(sql)):
        return
    block = Block(f"{dataset}: labels of {marts.subject(rows[0]['label_kind'])}", sql)
    curves = block.first(list(grouped(rows, "metric").values()), _MOST_METRICS, "judges by AUC")
    series = {curve[0]["metric"]: list(map(_point, curve)) for curve in curves[:_MOST_CURVES]}
    block.chart = charts.steps(series, "False alarms", "Recall")
    block.rows, block.is_heat_map, block.has_counts = list(map(_row, curves)), True, True
    block.columns = [
        Column("metric", "Judge"),
        *(Column(str(wanted), f"For {wanted}% recall", ".0%") for wanted in _WANTED),
        Column(_CURRENT, "As it is set", ".0%"),
    ]
    block.add_signatures(curve[0] for curve in curves)
    block.note = (
        "A cell gives the false alarms, their 95% interval, that of recall, and the threshold. It is empty if there is "
        "no such threshold. A mark on a curve is the judge's own."
    )
    if len(curves) > _MOST_CURVES:
        block.note += f" The chart has the {_MOST_CURVES} judges with the highest AUC."
    if any(row["is_inverted"] for row in rows):
        block.note += " A score below the threshold means a refusal where the cell says so."
    yield block


def _row(curve: list[Record]) -> Record:
    row = {key: curve[0][key] for key in ("metric", "is_baseline")}
    for point in curve:
        for key in [*map(str, point["wanted"] or ()), *[_CURRENT] * point["is_current"]]:
            row |= {
                key: point["false_positive_rate"],
                f"{key}_colour": charts.colour(0.5 - point["false_positive_rate"] / 2),
                f"{key}_hover": _point(point).hover,
                f"{key}_counts": [
                    _range(point, "false_positive_rate"),
                    f"recall {_range(point, 'recall')}",
                    _rule(point),
                ],
                f"{key}_is_unsure": False,
            }
    return row


def _point(row: Record) -> charts.Point:
    recall, alarms = row["recall"], row["false_positive_rate"]
    hover = f"{row['metric']}, {_rule(row)}: recall {shown(recall, '.0%')}, false alarms {shown(alarms, '.0%')}"
    return charts.Point(row["metric"], recall, hover, x=alarms, labelled=row["is_current"])


def _range(row: Record, rate: str) -> str:
    return f"{shown(row[f'{rate}_ci_low'], '.0%')} to {shown(row[f'{rate}_ci_high'], '.0%')}"


def _rule(row: Record) -> str:
    threshold = row["own_threshold"] if row["is_current"] else short_threshold(row["threshold"], row["next_lower"])
    return f"{'below' if row['is_inverted'] else 'threshold'} {str(threshold).removesuffix('.0')}"


def short_threshold(threshold: float, next_lower: float | None) -> str:
    """The threshold in few digits that give the same verdicts: rounded down, but never as far as the next score."""
    exact = Decimal(repr(threshold))
    for digits in range(3, 17):
        rounded = Context(digits, ROUND_FLOOR).plus(exact)
        if next_lower is None or float(rounded) > next_lower:
            return f"{rounded.normalize():f}"
    return f"{exact:f}"
