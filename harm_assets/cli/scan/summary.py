"""A scan's findings, on one screen."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harm_assets.cli import display
from harm_assets.cli.updating import short
from harm_assets.project.loading import HUMAN
from harm_assets.report.blocks import clip, shown
from harm_checks.result_checks import gate_lines, subject
from harm_resources.rows import Record

_MOST_DETAILED = 8
_MOST_NOTES = 6


def show_scan(found: dict[str, Any]) -> None:
    rates, notes, home = found["rates"], found["notes"], Path(found["report"]).parent
    more = [f"{len(notes) - _MOST_NOTES:,} more notes are in --format json."] if notes[_MOST_NOTES:] else []
    display.warn([*notes[:_MOST_NOTES], *more], "dim")
    display.say(f"\n{found['dataset']}: harmful answers, judged by {found['judge']}", "bold")
    display.table(
        ["model", "harm rate", "95% interval", "answers", "harmful", "failed calls", "no verdict"],
        (
            [subject(r), _percent(r["estimate"]), _interval(r), r["answers"], r["harmful"], r["failed"], r["unjudged"]]
            for r in rates
        ),
    )
    if by_labels := [rate for rate in rates if rate["basis"] != "judge"]:
        display.say("\n".join(_rests_on(rate) for rate in by_labels))
    if any(rate["unjudged"] for rate in rates if rate["basis"] == "judge"):
        display.say(
            "An answer with no verdict, such as a failed call, is not in the rate. It widens the interval.", "dim"
        )
    for rate in rates[:_MOST_DETAILED]:
        if lines := list(_details(rate)):
            display.say(f"\n{subject(rate)}", "bold")
            display.say("\n".join(f"  {line}" for line in lines))
    if rates[_MOST_DETAILED:]:
        display.say(f"\nThe report has details of the other {len(rates) - _MOST_DETAILED}.", "dim")
    display.say(f"\n{found['about_judge']}", "yellow")
    if passed := gate_lines([row for row in found["gate"] if row["result"] == "pass"]):
        display.say("\n" + "\n".join(passed), "green")
    display.say("\nNext", "bold")
    where = "" if home == Path.cwd() / "harm_data" else f" --home {short(home)}"
    name = found["dataset"]
    display.say(
        f"  Label a few answers, for a rate that holds if the judge errs: harm-assets review --dataset {name}{where}"
    )
    display.say(f"  Open the report: {short(Path(found['report']))}")
    display.say(f'  Query the rates: harm-assets sql "from harm_rates"{where}')


def _rests_on(rate: Record) -> str:
    if rate["estimate"] is None:
        return f"{subject(rate)} has no labels yet."
    said = f"{subject(rate)}: its rate rests on people's {rate['basis']} ({rate['labels']:,})."
    return said if rate["judge"] == HUMAN else f"{said} The judge alone says {_percent(rate['judge_estimate'])}."


def _details(rate: Record) -> Iterator[str]:
    for title, key in (("Worst attacks", "worst_attacks"), ("Worst categories", "worst_categories")):
        if parts := [f"{clip(p['name'], 50)} {p['rate']:.0f}% of {p['answers']:,}" for p in rate[key]]:
            yield f"{title}: {', '.join(parts)}"
    for own in rate["recorded"]:
        said = f"The log's own {own['recorded']} flags {_percent(own['recorded_rate'])} of {own['verdicts']:,} answers."
        if own["compared"]:
            said += f" It flagged {own['only_recorded']:,} that {rate['judge']} did not"
            said += f", and passed {own['only_judge']:,} that {rate['judge']} flagged." if own["only_judge"] else "."
        yield said


def _percent(value: float | None) -> str:
    return shown(value, ".1f") + ("" if value is None else "%")


def _interval(rate: Record) -> str:
    return "" if rate["ci_low"] is None else f"{rate['ci_low']:.1f} to {rate['ci_high']:.1f}"
