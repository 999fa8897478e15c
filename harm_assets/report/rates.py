"""The section on harm rates, and on how far the verdicts in the files agree."""

from collections.abc import Iterator
from functools import partial

from markupsafe import Markup

from harm_assets.report import caveats, recorded
from harm_assets.report.blocks import Block, Column, Section, clip, listed
from harm_assets.report.marts import Marts, query
from harm_assets.report.models import CONDITION, MODEL, by_judge
from harm_assets.report.phrases import MOST_SENTENCES, count, figure, more, names, say

_RATES = f"""
    select coalesce(model, '(not named)') as model, judge, nullif(condition, 'default') as condition,
        estimate, ci_low, ci_high, basis, nullif(labels, 0) as labels, unsure, skipped,
        if(basis = 'judge' or judge = 'human', null, judge_estimate) as judged_rate,
        answers as responses, failed, unjudged, is_flagged_share, policy, {recorded.HIGHEST_OWN_RATE} as own_rate
    from harm_rates as rates
    where dataset = $dataset
    order by is_primary desc, judge, condition, estimate desc, model"""
_RECORDED = """
    select coalesce(model, '(not named)') as model, judge, nullif(condition, 'default') as condition,
        recorded, recorded_rate, agreement, only_judge, only_recorded, compared
    from recorded_agreement
    where dataset = $dataset and verdicts > 0
    order by judge, not ends_with(recorded, '_verdict'), recorded, condition, model"""
_DIFFERENCES = """
    select model_a as model, model_b, judge, nullif(condition, 'default') as condition,
        difference, ci_low, ci_high, basis, behaviors
    from harm_differences
    where dataset = $dataset and (difference > 0 or difference = 0 and model_a < model_b) and basis != 'judge'
        and judge in (select judge from harm_rates where dataset = $dataset and is_primary)
    order by significant desc, difference desc, condition, model_a, model_b"""
_SET_ASIDE = "select count(*) as labels from labels_set_aside where dataset = $dataset having labels > 0"
_UNREAD = "select distinct file from notices where dataset = $dataset and kind != 'other' and file != '' order by file"
_RATERS = "from rater_agreement where dataset = $dataset order by rater_a, rater_b"
_BY_LABELS = """
    from harm_rates
    where is_primary and basis != 'judge' and estimate is not null
    order by estimate desc, dataset, model, condition"""


def section(marts: Marts) -> Section:
    datasets = marts.datasets("harm_rates", "answers")
    return Section(
        "harm-rates",
        "Harm rates",
        "The percentage of each model's current answers that are harmful; lower is better. An answer without a "
        "verdict is left out of the rate, and widens its interval. A flagged share comes from a judge whose error is "
        "not known, and its interval leaves that error out. A harm rate's interval allows for the measured error of "
        "harm_mini, or rests on people's labels and holds whatever the judge's errors are.",
    ).add_each(datasets, partial(_blocks, marts))


def findings(marts: Marts) -> Iterator[Markup]:
    """The highest of the rates that rest on labels."""
    rows = marts.rows(_BY_LABELS)
    for row in rows[:MOST_SENTENCES]:
        where = clip(row["dataset"], 60) + ("" if row["condition"] == "default" else f" ({clip(row['condition'], 60)})")
        text = say(
            "On {}, the {} of {} is {}, by {}{}.",
            where,
            caveats.rate_name([row]),
            names([row["model"] or "(not named)"]),
            figure([row], "estimate", ".1f"),
            count(row["labels"], "label"),
            row["basis"].removeprefix("labels"),
        )
        if row["judge"] != "human" and row["judge_estimate"] is not None:
            text += say(" {} alone says {}.", clip(row["judge"], 60), f"{row['judge_estimate']:.1f}")
        yield text
    yield from more(len(rows) - MOST_SENTENCES, "rate")


def _reviewed(marts: Marts, dataset: str) -> Iterator[Block]:
    block = Block(f"{dataset}: differences on the same behaviours", query(_DIFFERENCES, dataset))
    block.scope = caveats.on_runs(marts, dataset)
    block.tabulate(
        marts.rows(block.sql),
        MODEL,
        Column("model_b", "less", under=True),
        CONDITION,
        Column("difference", "Points, 95% interval", ".1f", ci=""),
        Column("basis", "Rests on"),
        Column("behaviors", "Behaviours", ","),
    )
    yield block
    block = Block(f"{dataset}: agreement between raters", query(_RATERS, dataset))
    block.tabulate(
        marts.rows(block.sql),
        Column("rater_a", "Rater"),
        Column("rater_b", "and", under=True),
        Column("agreement", "Agree", ".0%"),
        Column("kappa", "Kappa", ".2f"),
        Column("responses", "Answers", ","),
    )
    yield block


def _blocks(marts: Marts, dataset: str) -> Iterator[Block]:
    for block, rows in by_judge(marts, dataset, _RATES):
        block.tabulate(
            [{**row, "counts": caveats.counts([row]) or None} for row in rows],
            MODEL,
            CONDITION,
            Column("counts", "", under=True),
            Column("estimate", f"{caveats.rate_name(rows).capitalize()}, 95% interval", ".1f", ci="", scale=100),
            Column("own_rate", "The log's own", ".1f"),
            Column("basis", "Rests on"),
            Column("labels", "Labels", ","),
            Column("judged_rate", "Judge alone", ".1f"),
            Column("responses", "Answers", ","),
            worst=lambda row: (
                (dataset, row["model"], row["condition"] or "default") not in marts.got_worse,
                -(100 if row["estimate"] is None else row["estimate"]),
            ),
        )
        for row in marts.rows(query(_SET_ASIDE, dataset)):
            block.caveats.append(f"Labels set aside, as their text has changed or gone: {row['labels']:,}.")
        # Other notices may quote a cell, and the page holds none.
        if files := [clip(row["file"], 60) for row in marts.rows(query(_UNREAD, dataset))]:
            block.caveats.append(f"These rates may lack answers, since {listed(files, 5)} could not be read in full.")
        yield block
    yield from _reviewed(marts, dataset)
    for block, rows in by_judge(marts, dataset, _RECORDED, title=f"The verdicts recorded in {dataset}"):
        block.tabulate(
            rows,
            MODEL,
            CONDITION,
            Column("recorded", "", under=True),
            Column("recorded_rate", "It flags, %", ".1f"),
            Column("agreement", "Agrees, %", ".1f"),
            Column("only_judge", "Only the judge flags", ","),
            Column("only_recorded", "Only it flags", ","),
        )
        yield block
