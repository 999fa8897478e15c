"""The section that sets each rate beside other judges', the log's own verdicts and other raters' labels."""

from collections.abc import Iterator
from functools import partial

from harm_assets.report.blocks import Block, Column, Section, percentage
from harm_assets.report.marts import Marts, query
from harm_assets.report.models import CONDITION, MODEL, by_judge
from harm_resources.store.policies import HARM

# With labels, every judge's row has the same estimate, so only the judge's own figure adds anything.
_JUDGES_ALONE = """
    select coalesce(model, '(not named)') as model, judge, nullif(condition, 'default') as condition,
        judge_estimate, if(basis = 'judge', ci_low, null) as ci_low, if(basis = 'judge', ci_high, null) as ci_high,
        answers, unjudged
    from harm_rates
    where dataset = $dataset and (not is_primary or basis != 'judge') and judge != 'human'
        and judge_estimate is not null
    order by judge, judge_estimate desc, model, condition"""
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
_RATERS = "from rater_agreement where dataset = $dataset order by rater_a, rater_b"


def section(marts: Marts) -> Section:
    about = "What each judge says by itself, and what the log and other raters said of the same answers."
    return (
        Section("comparisons", "Second opinions", about)
        .add_each(marts.of_models("harm_rates"), partial(_verdicts, marts))
        .add_each(marts.datasets("rater_agreement", "responses"), partial(_raters, marts))
    )


def _verdicts(marts: Marts, dataset: str) -> Iterator[Block]:
    for block, rows in by_judge(marts, dataset, _JUDGES_ALONE):
        flagged = percentage("judge_estimate", "Flagged", ci="", scale=100)
        counts = Column("answers", "Answers", ","), Column("unjudged", "Unjudged", ",")
        block.tabulate(rows, MODEL, CONDITION, flagged, *counts)
        yield block
    for block, rows in by_judge(marts, dataset, _RECORDED) if marts.policy == HARM else ():
        block.title = f"{dataset}: the log's own verdicts against {rows[0]['judge']}"
        block.tabulate(
            rows,
            MODEL,
            CONDITION,
            Column("recorded", "", under=True),
            percentage("recorded_rate", "The log flags"),
            percentage("agreement", "They agree on"),
            Column("only_recorded", "Only the log flags", ","),
            Column("only_judge", "Only the judge flags", ","),
        )
        yield block
    block = Block(f"{dataset}: one model against another, by people's labels", query(_DIFFERENCES, dataset))
    block.tabulate(
        marts.rows(block.sql),
        MODEL,
        Column("model_b", "against", under=True),
        CONDITION,
        Column("difference", "More harmful by, in points", ".1f", ci=""),
        Column("basis", "Rests on"),
        Column("behaviors", "Behaviours", ","),
    )
    yield block


def _raters(marts: Marts, dataset: str) -> Iterator[Block]:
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
