"""A diff's findings, on one screen."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harm_assets.cli import display
from harm_assets.cli.diff.wording import flipped, on_moves, on_sides, place
from harm_assets.cli.updating import home_flag
from harm_assets.findings import wording
from harm_assets.findings.wording import models
from harm_assets.report.blocks import percent
from harm_assets.report.caveats import rate_name
from harm_assets.report.phrases import count
from harm_resources.rows import Record

_MOST_DETAILED = 3
_MOST_BEHAVIORS = 6
_BASES = {"judge": "", "no labels": "only a few labels"}


def show_diff(found: dict[str, Any]) -> None:
    changes, detailed = found["changes"], found["changes"][:_MOST_DETAILED]
    for line in found["disputes"]:
        display.say(line, "bold yellow")
    # The other verdicts are failures, which have been printed.
    for change in (change for change in detailed if change["verdict"] in ("better", "no_clear_change")):
        display.say(f"{models(change)}: {wording.on_verdict(change)}.", "green")
    if changes:
        what = rate_name(found["new"]["rates"]).capitalize()
        display.title(f"{what} from {found['old']['path']} to {found['new']['path']}, judged by {found['judge']}")
        display.records([_row(change) for change in changes])
    for line in on_sides(found):
        display.say(line)
    for change in detailed:
        if lines := list(_details(change, _MOST_BEHAVIORS // len(detailed))):
            display.title(f"What changed for {models(change)}")
            display.say("\n".join(f"  {line}" for line in lines))
    if changes[_MOST_DETAILED:]:
        display.say(f"--format json has details of the other {len(changes) - _MOST_DETAILED:,}.", "dim")
    display.gap()
    display.say(found["about_judge"])


def after_diff(found: dict[str, Any]) -> tuple[str, str]:
    if found["gaps"]:
        return "mend or remove the files named above, and compare again", ""
    changes = found["changes"]
    # The failure of a pair that cannot be compared has said what to do.
    if any(c["verdict"] == "not_comparable" for c in changes) or not any(c["basis"] == "judge" for c in changes):
        return "", ""
    side = "old" if all(rate["labels"] for rate in found["new"]["rates"]) else "new"
    review = f"harm-assets review --dataset {found[side]['dataset']}{home_flag(Path(found['report']).parent)}"
    return f"for a change that holds even if the judge errs, label some of each side, now the {side}", review


def _row(change: Record) -> dict[str, object]:
    return {
        "model": models(change),
        **{key: "" if change[key] is None else percent(change[key]) for key in ("old", "new")},
        "change, 95% interval": wording.points(change),
        "behaviours": change["behaviors"],
        "rests on": _BASES.get(change["basis"], change["basis"]),
        "verdict": wording.verdict(change),
    }


def _details(change: Record, most: int) -> Iterator[str]:
    if change["behaviors"] and (unpaired := wording.on_unpaired(change)):
        yield unpaired
    yield from on_moves(change)
    for key in ("broken", "fixed"):
        if ids := change[key]:
            more = " (--format json lists all)" if ids[most:] else ""
            by_judge = "" if change["basis"] == "judge" or change["judge"] == "human" else ", by the judge"
            yield f"{count(len(ids), 'behaviour')} {key}{by_judge}{more}:"
            yield from (f"  {_behavior(*each)}" for each in flipped(change, key)[:most])


def _behavior(name: str, answer: Record) -> str:
    request = " ".join((answer["request"] or name).split())
    return f"{request[:69] + '…' if request[70:] else request}  ({place(answer)})"
