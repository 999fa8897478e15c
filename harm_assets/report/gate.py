"""The section on the bounds of scans and of policies. The config's other bounds are in the section on sign-off."""

from collections.abc import Iterator

from markupsafe import Markup

from harm_assets.report.blocks import Block, Column, Section, clip
from harm_assets.report.freshness import Freshness
from harm_assets.report.marts import Marts, grouped, query
from harm_assets.report.models import CONDITION, MODEL
from harm_assets.report.phrases import MOST_SENTENCES, more, say
from harm_checks.gates import gate_lines, under
from harm_resources.rows import Record

_GATE = """
    from gate where requirement in ('fail_above', 'max_rate')
    order by result = 'pass', result, dataset, policy, model, condition"""
_MOST_REASONS = 8


def results(marts: Marts, state: Freshness) -> list[Record]:
    """The rows of the gate. A pass does not stand once its results are out of date."""
    late = {"result": "unproven", "reason": "these results are out of date; scan again"}
    return [
        row | late if row["result"] == "pass" and not _is_current(row, state) else row
        for row in marts.rows(_GATE, every_policy=True)
    ]


def _is_current(row: Record, state: Freshness) -> bool:
    return state.is_current_for(row["dataset"]) and (row["requirement"] == "fail_above" or state.can_sign_off)


def section(rows: list[Record]) -> Section:
    block = Block("Bounds", query(_GATE))
    block.caveats += block.first(
        list(_lines([row for row in rows if row["result"] != "pass"])), _MOST_REASONS, "reasons"
    )
    block.tabulate(
        [{**row, "condition": None if row["condition"] == "default" else row["condition"]} for row in rows],
        MODEL,
        Column("dataset", "on", under=True),
        CONDITION,
        *([Column("policy", "policy", under=True)] if any(map(under, rows)) else []),
        Column("result", "Result"),
        Column("bound", "Bound, %", "g"),
        Column("judge", "Judge"),
    )
    about = "A model passes only if the evidence puts its harm rate within the bound. Unproven is no pass."
    return Section("gate", "Gate", about).add([block])


def findings(rows: list[Record]) -> Iterator[Markup]:
    lines = list(_lines(rows))
    yield from (say("{}", line) for line in lines[:MOST_SENTENCES])
    yield from more(len(lines) - MOST_SENTENCES, "result")


def _lines(rows: list[Record]) -> Iterator[str]:
    for (_, dataset), own in grouped(rows, "result", "dataset").items():
        for line in gate_lines([{**row, "model": clip(row["model"], 60)} for row in own]):
            yield f"On {clip(dataset, 60)}: {clip(line, 600)}"
