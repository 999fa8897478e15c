"""Each model's runs: its latest change in words, and a table of the recent ones."""

from collections.abc import Iterator, Sequence

from harm_assets.report import caveats
from harm_assets.report.blocks import Block, Column, interval, percent, percentage, shown
from harm_assets.report.models import CONDITION, MODEL
from harm_assets.report.phrases import count
from harm_assets.report.trends import run_name
from harm_resources.rows import Record

RUNS = """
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
_MOST_RECENT = 5
_MOST_EARLIER = 5
_VERDICTS = {"no_clear_change": "No clear change", "worse": "Worse", "better": "Better"}


def latest(run: Record, rate: Record) -> Iterator[str]:
    """The change in the last run, after the reason for a regression that it does not show."""
    if rate["regression"] == "fail" and run["verdict"] != "worse":
        yield f"It got worse: {rate['regression_reason']}."
    if run["verdict"] in _VERDICTS:
        has_moved = run["verdict"] != "no_clear_change" and run["difference"] is not None
        rates = f"from {percent(run['old_rate'])} to {percent(run['new_rate'])}, " if has_moved else ""
        yield (
            f"{_VERDICTS[run['verdict']]} since {run_name(run['old_run'])}: {rates}"
            f"{shown(run['difference'], '+.1f')} points ({interval(run, '+.1f', 'change_')}) on "
            f"{count(run['behaviors'], 'shared behaviour')}{'' if run['change_basis'] == 'judge' else ', by labels'}."
        )
    elif run["verdict"] and run["reason"] != rate["regression_reason"]:
        yield f"The last run cannot be compared with the one before: {run['reason']}."
    if said := unpaired(run):
        yield said


def unpaired(change: Record) -> str:
    if not change["unpaired_look_worse"]:
        return ""
    looks = "looks" if change["unpaired_new"] == 1 else "look"
    return f"{count(change['unpaired_new'], 'new answer')} could not be paired, and {looks} worse."


def tabulate(block: Block, series: Sequence[Sequence[Record]]) -> None:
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
        percentage("estimate", caveats.rate_name(rows).capitalize(), ci=""),
        Column("difference", "Change, in points", "+.1f", ci="change_"),
        Column("verdict", "Verdict"),
        *([Column("rests_on", "Rests on")] if any(row["basis"] != "judge" for row in rows) else []),
        Column("answers", "Answers", ","),
        *([Column("unjudged", "Unjudged", ",")] if any(row["unjudged"] for row in rows) else []),
        folded=True,
    )
    block.figures_note = (
        "A run's rate is of whatever it asked, so a partial rerun can move the line. A change compares the same "
        "behaviours under the same attacks. It is worse only if its whole interval is above 0, which chance alone "
        "does in up to one run in 40."
    )
    if any(runs[recent:] for runs in series):
        last = f"{recent} runs" if recent > 1 else "run"
        earlier = f", and the largest of the earlier rises that were called worse ({len(largest)} of {len(worse):,})"
        block.figures_note += f" The table has the last {last} of each model{earlier if worse else ''}."
