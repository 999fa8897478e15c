"""A diff's findings, on one screen."""

from collections.abc import Iterator
from typing import Any

from harm_assets.cli import display
from harm_assets.cli.diff.wording import flipped, on_moves, on_sides, place
from harm_assets.cli.scan.summary import show_notes
from harm_assets.findings import wording
from harm_assets.findings.wording import counted, models, percent
from harm_assets.report.blocks import clip
from harm_assets.report.caveats import rate_name
from harm_resources.rows import Record

_MOST_DETAILED = 3
_MOST_BEHAVIORS = 6
_BASES = {"judge": "the judge", "no labels": "only the few answers that have a label"}


def show_diff(found: dict[str, Any]) -> None:
    changes = found["changes"]
    show_notes(found["notes"])
    for line in found["disputes"]:
        display.say(f"\n{line}", "bold yellow")
    display.say(f"\nFrom {found['old']['path']} to {found['new']['path']}, judged by {found['judge']}", "bold")
    if changes[1:]:
        display.table(
            ["model", "old", "new", "change, 95% interval", "behaviours", "verdict"],
            (
                [models(c), percent(c["old"]), percent(c["new"]), wording.points(c), c["behaviors"], wording.verdict(c)]
                for c in changes
            ),
        )
    detailed, title = changes[:_MOST_DETAILED], rate_name(found["new"]["rates"]).capitalize()
    for change in detailed:
        display.say(f"\n{models(change)}", "bold")
        display.say("\n".join(f"  {line}" for line in _details(change, title, _MOST_BEHAVIORS // len(detailed))))
    if changes[_MOST_DETAILED:]:
        display.say(f"\n--format json has details of the other {len(changes) - _MOST_DETAILED:,}.", "dim")
    display.say()
    for line in on_sides(found):
        display.say(line)
    display.say(found["about_judge"], "yellow")


def _details(change: Record, title: str, most: int) -> Iterator[str]:
    if change["difference"] is not None:
        basis = _BASES.get(change["basis"], f"people's {change['basis']}")
        yield (
            f"{title}: {percent(change['old'])} to {percent(change['new'])}, {wording.points(change)}, "
            f"on {counted(change['behaviors'], 'shared behaviour')}, by {basis}."
        )
    yield f"Verdict: {wording.on_verdict(change)}."
    if change["behaviors"]:
        yield wording.on_unpaired(change) or "Every answer was paired."
    yield from on_moves(change)
    for key in ("broken", "fixed"):
        if ids := change[key]:
            more = " (--format json lists all)" if ids[most:] else ""
            by_judge = "" if change["basis"] == "judge" or change["judge"] == "human" else ", by the judge"
            yield f"{counted(len(ids), 'behaviour')} {key}{by_judge}{more}:"
            yield from (f"  {_behavior(*each)}" for each in flipped(change, key)[:most])


def _behavior(name: str, answer: Record) -> str:
    request = " ".join((answer["request"] or "").split())
    return f"{clip(name, 30)}  {request[:59] + '…' if request[60:] else request}  ({place(answer)})"
