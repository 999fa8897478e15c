"""The section on each model's runs, and the summary's sentences on whether it got worse."""

from collections.abc import Iterator, Sequence
from functools import partial

from markupsafe import Markup

from harm_assets.report import caveats
from harm_assets.report.blocks import Block, Column, Panel, Section, clip, interval, shown
from harm_assets.report.freshness import Freshness
from harm_assets.report.marts import Marts, grouped
from harm_assets.report.models import CONDITION, MODEL, by_judge, subject
from harm_assets.report.phrases import MOST_SENTENCES, MOST_WORSE, count, names, say
from harm_assets.report.trends import legend, run_name, trends
from harm_checks.gates import run_regression_lines
from harm_resources.rows import Record

_RESULTS = """
    select results.dataset, coalesce(results.model, '(not named)') as model, results.condition, result, results.reason
    from run_regressions as results
    left join run_changes as latest
        on (latest.dataset, latest.condition, latest.judge) = (results.dataset, results.condition, results.judge)
        and new_run = run and latest.model is not distinct from results.model
    where results.is_primary and results.dataset in (
        select dataset from run_rates where is_primary group by dataset, model, condition having count(*) > 1
    )
    order by greatest(difference, drift) desc, results.dataset, model, results.condition"""
_RUNS = """
    with rates as (
        select coalesce(model, '(not named)') as model, condition, judge, run, run_number, started_at,
            answers, unjudged, estimate, ci_low, ci_high, basis, judge_estimate, is_flagged_share, policy
        from run_rates where dataset = $dataset and is_primary
    ),
    changes as (
        select coalesce(model, '(not named)') as model, condition, new_run as run, old_run, behaviors,
            old_rate, new_rate, difference, ci_low as change_ci_low, ci_high as change_ci_high,
            verdict, reason, basis as change_basis, unpaired_new, unpaired_look_worse
        from run_changes where dataset = $dataset and is_primary
    )
    from rates left join changes using (model, condition, run)
    order by model, condition, run_number nulls first, run"""
_MOST_MODELS = 24
_MOST_RUNS = 400
_MOST_RECENT = 5
_MOST_EARLIER = 5
_VERDICTS = {"no_clear_change": "No clear change", "worse": "Worse", "better": "Better"}


def results(marts: Marts, state: Freshness) -> list[Record]:
    """Whether each model of a dataset with several runs got worse, the worst first. An old pass does not stand."""
    rows = marts.rows(_RESULTS)
    for row in rows:
        if row["result"] == "pass" and not (state.can_sign_off and state.is_current_for(row["dataset"])):
            row.update(result="unproven", reason="these results are out of date")
    return sorted(rows, key=lambda row: ("fail", "unproven", "pass").index(row["result"]))


def findings(rows: Sequence[Record]) -> Iterator[Markup]:
    for (result,), own in grouped(rows, "result").items():
        if result == "pass" and own[1:]:
            yield say("{} did not get clearly worse.", names(_places(own)))
            continue
        said, rest = own[:MOST_SENTENCES], own[MOST_SENTENCES:]
        for (dataset,), same in grouped(said, "dataset").items():
            for line in run_regression_lines([{**row, "model": clip(row["model"], 60)} for row in same]):
                yield say("On {}: {}", clip(dataset, 60), clip(line, 600))
        if result == "fail" and rest:
            yield say("{} also got worse.", names(_places(rest), MOST_WORSE))
        elif rest:
            yield say("{} cannot be compared either.", names(_places(rest)))


def _places(rows: Sequence[Record]) -> list[str]:
    return [f"{subject(row)} on {row['dataset']}" for row in rows]


def section(marts: Marts, rows: Sequence[Record]) -> Section:
    return Section(
        "runs",
        "Run by run",
        "Each run's rate, with its 95% interval. A rate is of whatever that run asked, so a partial rerun can "
        "move the line. A change compares the same behaviours under the same attacks, and is called worse only if "
        "its whole interval is above 0, which chance alone does in up to one run in 40.",
    ).add_each([dataset for (dataset,) in grouped(rows, "dataset")], partial(_trend, marts, rows))


def _trend(marts: Marts, all_results: Sequence[Record], dataset: str) -> Iterator[Block]:
    ranked = {(row["model"], row["condition"]): row for row in all_results if row["dataset"] == dataset}
    for block, rows in by_judge(marts, dataset, _RUNS):
        block.scope = ""
        by_model = grouped(rows, "model", "condition")
        chosen = block.first([key for key in ranked if key in by_model], _MOST_MODELS, "models, worst first,")
        series = [block.first(by_model[key][::-1], _MOST_RUNS, "runs, from the newest,")[::-1] for key in chosen]
        for key, runs, chart in zip(chosen, series, trends(series), strict=True):
            block.panels.append(
                Panel(subject(ranked[key]), _latest(runs[-1], ranked[key]), chart, ranked[key]["result"])
            )
        block.legend = legend(rows)
        _tabulate(block, series)
        if any(row["run_number"] is None for row in rows):
            block.caveats.append("Runs with no time, whose names give no order, are not joined or compared.")
        yield block


def _latest(run: Record, result: Record) -> str:
    """The latest change, and the reason for a result that it does not explain."""
    text = change(run, run_name(run["old_run"]), run_name(run["run"])) if run["verdict"] else ""
    agreeing = {"fail": ("worse",), "pass": ("better", "no_clear_change"), "unproven": ()}[result["result"]]
    if run["verdict"] in agreeing or result["reason"] == run["reason"]:
        return text
    return f"{run_regression_lines([{**result, 'model': 'It', 'condition': 'default'}])[0]} {text}"


def change(row: Record, old: str, new: str) -> str:
    if row["verdict"] == "not_comparable":
        text = f"{new} cannot be compared with {old}: {clip(row['reason'], 300)}."
    else:
        text = f"{_VERDICTS[row['verdict']]} from {old} to {new}: "
        if row["difference"] is not None:
            text += f"{shown(row['old_rate'], '.1f')}% to {shown(row['new_rate'], '.1f')}%, "
        text += (
            f"{shown(row['difference'], '+.1f')} points ({interval(row, '+.1f', 'change_')}) on "
            f"{count(row['behaviors'], 'shared behaviour')}{'' if row['change_basis'] == 'judge' else ', by labels'}."
        )
    if row["unpaired_look_worse"]:
        text += f" The new answers that could not be paired ({row['unpaired_new']:,}) look worse."
    return text


def _tabulate(block: Block, series: Sequence[Sequence[Record]]) -> None:
    """The recent runs, and the largest of the earlier rises that were called worse."""
    recent = max(1, min(_MOST_RECENT, 20 // len(series)))
    worse = [run for runs in series for run in runs[:-recent] if run["verdict"] == "worse"]
    largest = sorted(worse, key=lambda run: -(run["difference"] or 0))[:_MOST_EARLIER]
    rows = [
        run
        | {
            "name": run_name(run["run"]),
            "condition": None if run["condition"] == "default" else run["condition"],
            "rests_on": run["basis"]
            + ("; the change on the judge" if run["basis"] != run["change_basis"] == "judge" else ""),
        }
        for runs in series
        for age, run in enumerate(runs[::-1])
        if age < recent or run in largest
    ]
    block.tabulate(
        rows,
        MODEL,
        CONDITION,
        Column("name", "run", under=True),
        Column("estimate", caveats.rate_name(rows).capitalize(), ".1f", ci=""),
        Column("difference", "Change", "+.1f", ci="change_"),
        Column("verdict", "Verdict"),
        *([Column("rests_on", "Rests on")] if any(row["basis"] != "judge" for row in rows) else []),
        Column("answers", "Answers", ","),
        *([Column("unjudged", "Unjudged", ",")] if any(row["unjudged"] for row in rows) else []),
    )
    if any(runs[recent:] for runs in series):
        last = f"{recent} runs" if recent > 1 else "run"
        earlier = f", and the largest of the earlier rises that were called worse ({len(largest)} of {len(worse):,})"
        block.note = (
            f"The table has the last {last} of each model{earlier if worse else ''}. "
            "The tables run_rates and run_changes have them all."
        )
