"""Harm rates in the terminal, for `scan` and `run`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from harm_assets.cli import display
from harm_assets.cli.updating import home_flag
from harm_assets.config.schema import HUMAN
from harm_assets.findings import wording
from harm_assets.findings.wording import rows_of
from harm_assets.report.blocks import percent
from harm_assets.report.caveats import rate_name
from harm_assets.report.phrases import count
from harm_checks.gates import subject, under
from harm_checks.result_checks import listed
from harm_resources.rows import Record
from harm_resources.store.policies import HARM

_MOST_ROWS = 12
_MOST_LINES = 6
_MOST_DETAILED = 2
_BASES = {
    "labels in part": "the judge stands in for answers that no label speaks for yet",
    "labels, if not chosen by their outcome": "the rate holds only if the labelled rows were not picked by their harm",
}
# With this share of its answers unjudged, labelling a few does little for a rate.
_MUCH_UNJUDGED = 0.2


def got_worse(found: dict[str, Any]) -> Iterator[str]:
    """A sentence for each model that got worse, or one for all if they are many."""
    worse = [row for row in found["regressions"] if row["result"] == "fail"]
    if worse[_MOST_LINES:]:
        yield f"{listed([subject(row) for row in worse])} got worse{under(worse[0])}."
        return
    for row in worse:
        [rate], last, reason = rows_of(row, found["rates"]), rows_of(row, found["changes"])[-1], row["reason"]
        # A change is of the behaviours that both runs ask, whose rate may not be the table's.
        if last["verdict"] == "worse" and percent(last["new_rate"]) == percent(rate["estimate"]):
            reason = f"its {rate_name([rate])} rose from {percent(last['old_rate'])} to {percent(last['new_rate'])}"
        yield f"{subject(row)} got worse{under(row)}: {reason}."


def show_rates(found: dict[str, Any]) -> None:
    """The table of one dataset, policy and judge, and what a reader must know to read it."""
    failed = _failed(found)
    rates = sorted(found["rates"], key=lambda rate: not rows_of(rate, failed))
    # A model that failed is never left out.
    rates = [rate for place, rate in enumerate(rates) if place < _MOST_ROWS or rows_of(rate, failed)]
    when = wording.latest_run(rates, found["runs"])
    display.title(f"{found['dataset']}: {wording.rated(found['policy'])}{when}, judged by {found['judge']}")
    _show_table(rates, found["changes"])
    if hidden := len(found["rates"]) - len(rates):
        display.say(f"The report has {count(hidden, 'more model')}.", "dim")
    lines = [line for rate in rates for line in _on_changes(rate, found)]
    for basis, caveat in _BASES.items():
        if names := [subject(rate) for rate in rates if rate["basis"] == basis]:
            lines.append(f"For {listed(names, 3)}, {caveat}.")
    lines += wording.on_runs(rates, found["runs"], pooled=found["pools_runs"], skip_latest=bool(when))
    for line in lines[:_MOST_LINES]:
        display.say(line)
    if lines[_MOST_LINES:]:
        display.say("The report has the other models' runs.", "dim")
    for rate in ([rate for rate in rates if rows_of(rate, failed)] or rates)[:_MOST_DETAILED]:
        if details := [*wording.on_worst(rate), *filter(None, [wording.any_of_k(rate)])]:
            display.title(f"Where {subject(rate)} fails")
            display.say("\n".join(f"  {line}" for line in details))


def next_step(found: dict[str, Any], home: Path) -> tuple[str, str]:
    """The one thing to do next, and the command for it if there is one."""
    failed = _failed(found)
    by_judge = [rate for rate in found["rates"] if rate["basis"] in ("judge", "no labels")]
    policy = [*failed, *by_judge, *found["rates"]][0]["policy"]
    review = f"harm-assets review --dataset {found['dataset']}{'' if policy == HARM else f' --policy {policy}'}"
    review += home_flag(home)
    if any(rate["failed"] > _MUCH_UNJUDGED * rate["answers"] for rate in by_judge):
        return "make the failed calls again", ""
    if any(rate["unjudged"] > _MUCH_UNJUDGED * rate["answers"] and rate["judge"] != HUMAN for rate in by_judge):
        return "name a judge that can read these answers, such as a chat model like openai/MODEL", ""
    if by_judge:
        return "label a few answers, for a rate that holds even if the judge errs", review
    if failed:
        return "read the harmful answers", review
    if any(rate["labels"] < rate["answers"] - rate["failed"] for rate in found["rates"]):
        return "label more answers, to narrow the interval", review
    return "", ""


def _failed(found: dict[str, Any]) -> list[Record]:
    return [row for row in (*found.get("gate", ()), *found["regressions"]) if row["result"] == "fail"]


def _show_table(rates: Sequence[Record], changes: Sequence[Record]) -> None:
    rows: list[dict[str, object]] = [
        {
            "model": subject(rate),
            rate_name(rates): percent(rate["estimate"]) if rate["estimate"] is not None else "unknown",
            "95% interval": ""
            if rate["ci_low"] is None
            else f"{percent(rate['ci_low'])} to {percent(rate['ci_high'])}",
            "flagged": _flagged(rate),
            "labelled": "" if rate["basis"] == "judge" else f"{rate['labels']:,} of {rate['answers']:,}",
            "no verdict": rate["unjudged"] if rate["unjudged"] and rate["basis"] == "judge" else None,
            "log's own": wording.own_rate(rate),
            "points since the run before": "".join(map(_change, rows_of(rate, changes)[-1:])),
        }
        for rate in rates
    ]
    display.records(rows)


def _flagged(rate: Record) -> str:
    """Empty beside a rate that rests on labels, where the judge's count would read as a second rate."""
    judged = rate["answers"] - rate["unjudged"]
    return f"{rate['harmful']:,} of {judged:,}" if judged and rate["basis"] == "judge" else ""


def _change(change: Record) -> str:
    if change["difference"] is None:
        return wording.verdict(change)
    return f"{change['difference']:+.1f} ({wording.interval(change, '+.1f')}), {wording.verdict(change)}"


def _on_changes(rate: Record, found: dict[str, Any]) -> Iterator[str]:
    """What the table's last column leaves open. A failure that has been printed is not repeated."""
    changes, is_checked = rows_of(rate, found["changes"]), found.get("fail_on_regression")
    for last in changes[-1:]:
        if last["verdict"] == "not_comparable" and not is_checked:
            yield f"{subject(rate)} cannot be compared: {last['reason']}."
        if last["basis"] == "judge" and rate["basis"] != "judge" and last["difference"] is not None:
            yield f"For {subject(rate)}, the change is by the judge, since only one of the runs has labels."
        if last["unpaired_look_worse"]:
            yield f"{subject(rate)}: {wording.on_unpaired(last)}"
