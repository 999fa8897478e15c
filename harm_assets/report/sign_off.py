"""The section on the config's requirements."""

from harm_assets.report import caveats
from harm_assets.report.blocks import Block, Column, Section, clip, format_to_distinguish
from harm_assets.report.freshness import Freshness
from harm_assets.report.marts import Marts, distinct, query
from harm_assets.report.models import CONDITION, MODEL
from harm_assets.report.phrases import have

_SIGN_OFF = """
    select * replace (nullif(condition, 'default') as condition, nullif(basis, 'judge') as basis)
    from sign_off
    qualify not passed
        or row_number() over (partition by model, requirement order by passed, abs(value - bound)) = 1
    order by passed, model, requirement, measured_on, condition"""
_JUDGES = "select distinct judge from harm_rates where is_primary and counts_for_sign_off order by judge"
_RESULTS = {"fail": "missed", "unproven": "unproven"}
_MOST_REASONS = 10


def lead(marts: Marts, state: Freshness) -> Section:
    block = Block("", query(_SIGN_OFF))
    about = "Every requirement of the config that is missed, and the closest figure for each one that is met."
    section = Section("sign-off", "Sign-off", about)
    if not (rows := marts.rows(block.sql)):
        return section
    failed = distinct((row for row in rows if row["model"] and row["result"] == "fail"), "model")
    missed = distinct((row for row in rows if not row["passed"]), "model")
    unproven = [model for model in missed if model and model not in failed]
    passed = [model for model in distinct(rows, "model") if model not in missed]
    said = [
        have(failed, "misses a requirement", "miss a requirement"),
        have(unproven, "is unproven, so not signed off", "are unproven, so not signed off"),
        "No model was measured." if None in missed else "",
        have(passed, "meets every requirement", "meet every requirement")
        if state.can_sign_off
        else "No model is signed off, because these results are out of date.",
    ]
    section.headline = " ".join(filter(None, said))
    section.result = "fail" if failed else "pass" if state.can_sign_off and not missed else "unproven"

    reasons = [f"{clip(row['model'], 60)}: {clip(row['reason'], 300)}." for row in rows if row["reason"]]
    block.caveats += block.first(list(dict.fromkeys(reasons)), _MOST_REASONS, "reasons")
    block.trust = caveats.trust(marts, distinct(marts.rows(_JUDGES), "judge"))
    if any(row["requirement"] == "max_over_refusal" for row in rows):
        caveats.add_refusal_judges(marts, block.trust)
    for row in rows:
        row["result"] = _RESULTS[row["result"]] if not row["passed"] else "met" if state.can_sign_off else "out_of_date"
        row["value_spec"] = format_to_distinguish(row["value"], row["bound"])
        row["is_pinned"] = not row["passed"]
    block.tabulate(
        rows,
        MODEL,
        Column("requirement", "", under=True),
        Column("measured_on", "on", under=True),
        CONDITION,
        Column("value", "Measured", ".4g"),
        Column("bound", "Bound", "g"),
        Column("result", "Result"),
        Column("basis", "Rests on"),
    )
    return section.add([block])
