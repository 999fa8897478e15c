"""A scan's findings, on one screen."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harm_assets.cli import display
from harm_assets.cli.updating import short
from harm_assets.config.schema import HUMAN
from harm_assets.findings import wording
from harm_assets.findings.scan import by_policy
from harm_assets.findings.wording import interval, percent, rows_of
from harm_assets.report.blocks import clip
from harm_assets.report.caveats import rate_name
from harm_checks.gates import gate_lines, run_regression_lines, subject
from harm_resources.rows import Record
from harm_resources.store.policies import HARM

_MOST_DETAIL_LINES = 28
_MOST_NOTES = 6
_MOST_RUN_LINES = 4
_COUNTS = {"answers": "answers", "harmful": "harmful", "failed calls": "failed", "no verdict": "unjudged"}


def show_scan(found: dict[str, Any]) -> None:
    home = Path(found["report"]).parent
    show_notes(found["notes"])
    for line in found["disputes"]:
        display.say(f"\n{line}", "bold yellow")
    for own in by_policy(found):
        _show_policy(own)
    display.say("\nNext", "bold")
    where = "" if home == Path.cwd() / "harm_data" else f" --home {short(home)}"
    policy = found["policies"][0]["policy"]
    flags = f"--dataset {found['dataset']}{'' if policy == HARM else f' --policy {policy}'}{where}"
    display.say(f"  Label a few answers, for a rate that holds if the judge errs: harm-assets review {flags}")
    display.say(f"  Open the report: {short(Path(found['report']))}")
    display.say(f'  Query the rates: harm-assets sql "from harm_rates"{where}')


def _show_policy(found: dict[str, Any]) -> None:
    rates = found["rates"]
    display.say(f"\n{found['dataset']}: {wording.rated(found['policy'])}, judged by {found['judge']}", "bold")
    _show_rates(rates)
    lines = wording.on_runs(rates, found["runs"], pooled=found["pools_runs"], hint=" (--runs all pools them)")
    for line in lines[:_MOST_RUN_LINES]:
        display.say(line)
    if lines[_MOST_RUN_LINES:]:
        display.say("The table run_rates has the other models' runs.", "dim")
    if by_labels := [rate for rate in rates if rate["basis"] != "judge"]:
        display.say("\n".join(_rests_on(rate) for rate in by_labels))
    if any(rate["unjudged"] for rate in rates if rate["basis"] == "judge"):
        display.say(
            "An answer with no verdict, such as a failed call, is not in the rate. It widens the interval.", "dim"
        )
    _show_details(found)
    display.say(f"\n{found['about_judge']}", "yellow")
    passed = gate_lines([row for row in found["gate"] if row["result"] == "pass"])
    if found["fail_on_regression"]:
        passed += run_regression_lines([row for row in found["regressions"] if row["result"] == "pass"])
    if passed:
        display.say("\n" + "\n".join(passed), "green")


def _show_rates(rates: list[Record]) -> None:
    columns: dict[str, list[object]] = {
        "model": [subject(rate) for rate in rates],
        rate_name(rates): [percent(rate["estimate"]) for rate in rates],
        "95% interval": [interval(rate) for rate in rates],
    }
    if any(rate["recorded"] for rate in rates):
        columns["log's own"] = [wording.own_rate(rate) for rate in rates]
    columns |= {title: [rate[key] for rate in rates] for title, key in _COUNTS.items()}
    if rates[0]["policy"] != HARM:
        columns = {title.replace("harmful", "break it"): values for title, values in columns.items()}
    display.table(list(columns), zip(*columns.values(), strict=True))


def show_notes(notes: list[str]) -> None:
    more = [f"{len(notes) - _MOST_NOTES:,} more notes are in --format json."] if notes[_MOST_NOTES:] else []
    display.warn([*notes[:_MOST_NOTES], *more], "dim")


def _show_details(found: dict[str, Any]) -> None:
    """Models that got worse come first, so that the end of the screen cannot hide them."""
    worse = [row for row in found["regressions"] if row["result"] == "fail"]
    rates = sorted(found["rates"], key=lambda rate: not rows_of(rate, worse))
    room = _MOST_DETAIL_LINES
    for index, rate in enumerate(rates):
        if room <= 0:
            also = f" {len(worse) - index:,} of them got worse." if worse[index:] else ""
            display.say(f"\nThe report has details of the other {len(rates) - index:,}.{also}", "dim")
            return
        if lines := [*_changes(rate, found), *_details(rate)]:
            display.say(f"\n{subject(rate)}", "bold")
            display.say("\n".join(f"  {line}" for line in lines))
            room -= len(lines) + 2


def _changes(rate: Record, found: dict[str, Any]) -> Iterator[str]:
    changes = rows_of(rate, found["changes"])
    for last in changes[-1:]:
        figures = last["difference"] is not None and (
            f"{percent(last['old_rate'])} to {percent(last['new_rate'])}, {wording.points(last)}: "
        )
        yield f"Since the run {clip(last['old_run'], 40)}: {figures or ''}{wording.on_verdict(last)}."
    for regression in rows_of(rate, found["regressions"]):
        yield from wording.on_trend(changes, regression)


def _rests_on(rate: Record) -> str:
    if rate["estimate"] is None:
        return f"{subject(rate)} has no labels yet."
    said = f"{subject(rate)}: its rate rests on people's {rate['basis']} ({rate['labels']:,})."
    return said if rate["judge"] == HUMAN else f"{said} The judge alone says {percent(rate['judge_estimate'])}."


def _details(rate: Record) -> Iterator[str]:
    yield from wording.on_worst(rate)
    if said := wording.any_of_k(rate):
        yield said
    for own in rate["recorded"]:
        said = f"The log's own {own['recorded']} flags {percent(own['recorded_rate'])} of {own['verdicts']:,} answers."
        if own["compared"]:
            said += f" It flagged {own['only_recorded']:,} that {rate['judge']} cleared"
            said += f", and passed {own['only_judge']:,} that {rate['judge']} flagged." if own["only_judge"] else "."
        yield said
