"""The section on the logs that `diff` last compared."""

from harm_assets.report import caveats
from harm_assets.report.blocks import Block, Column, Section, clip, percentage
from harm_assets.report.freshness import Freshness
from harm_assets.report.marts import Marts, distinct, grouped, query
from harm_assets.report.models import CONDITION, MODEL
from harm_assets.report.phrases import have, subject
from harm_assets.report.runs import unpaired
from harm_resources.rows import Record

_DIFFS = """
    select coalesce(model, old_model, '(not named)') as model,
        nullif(old_model, coalesce(model, old_model)) as old_model,
        nullif(coalesce(condition, old_condition), 'default') as condition, dataset, old_dataset, judge,
        difference, ci_low as change_ci_low, ci_high as change_ci_high, verdict, reason, basis as change_basis,
        old_rate, new_rate, behaviors, unpaired_new, unpaired_look_worse,
        if(behaviors > 0, len(broken), null) as broken, if(behaviors > 0, len(fixed), null) as fixed
    from diffs
    order by verdict != 'worse', verdict != 'not_comparable', abs(difference) desc, dataset, model, condition"""
_MOST_REASONS = 8


def lead(marts: Marts, state: Freshness) -> Section:
    block = Block("", query(_DIFFS))
    rows = marts.rows(block.sql)
    block.tabulate(
        rows,
        MODEL,
        CONDITION,
        Column("dataset", "in", under=True),
        Column("old_dataset", "against", under=True),
        Column("old_model", "as", under=True),
        Column("difference", "Change, in points", "+.1f", ci="change_"),
        Column("verdict", "Verdict"),
        percentage("old_rate", "Old"),
        percentage("new_rate", "New"),
        Column("behaviors", "Behaviours", ","),
        Column("broken", "Broken", ","),
        Column("fixed", "Fixed", ","),
    )
    doubts = [
        f"{clip(subject(row), 60)}: {doubt}"
        for row in rows
        for doubt in (row["reason"] and f"{clip(row['reason'], 300)}.", unpaired(row))
        if doubt
    ]
    block.caveats += block.first(doubts, _MOST_REASONS, "reasons")
    if any(row["change_basis"] not in (None, "judge") for row in rows):
        block.note = "Where both logs have labels, the change rests on them."
    for judge, dataset in grouped(block.rows, "judge", "dataset"):
        for name, said in caveats.trust(marts, [judge], dataset).items():
            block.trust.setdefault(name, []).extend(said)
    block.add_signatures(
        {"metric": judge, "signature": marts.signatures.get(judge)} for judge in distinct(rows, "judge")
    )
    about = "The change in the share of harmful answers, on the behaviours that both logs asked. A rise is worse."
    section = Section("diffs", "New log against old", about).add([block])
    if rows:
        section.result, section.headline = _conclusion(rows, state)
    return section


def _conclusion(rows: list[Record], state: Freshness) -> tuple[str, str]:
    worse, unsure = (
        list(dict.fromkeys(subject(row) for row in rows if row["verdict"] == verdict))
        for verdict in ("worse", "not_comparable")
    )
    if worse or unsure:
        said = have(worse, "got worse"), have(unsure, "cannot be compared")
        return "fail" if worse else "unproven", " ".join(said).strip()
    sides = {row[side] for row in rows for side in ("dataset", "old_dataset")}
    if not all(map(state.is_current_for, sides)):
        return "unproven", "This comparison is out of date."
    if any(row["unpaired_look_worse"] for row in rows):
        return "unproven", "No clear rise on the shared behaviours, but the other new answers look worse."
    return "pass", "No model got clearly worse."
