"""A diff's findings in words, which the terminal and the Markdown share."""

from collections.abc import Iterator
from typing import Any

from harm_assets.findings import wording
from harm_assets.report.blocks import clip, percent
from harm_checks.gates import subject
from harm_checks.result_checks import listed
from harm_resources.rows import Record

_MOST_MOVED = 3


def on_moves(change: Record) -> Iterator[str]:
    for title, grouped_by in (("Attacks", "attack_type"), ("Categories", "harm_category")):
        moved = [group for group in change["moved"] if group["grouped_by"] == grouped_by][:_MOST_MOVED]
        if parts := [
            f"{clip(g['name'], 50)} {g['old_rate']:.0f}% to {g['new_rate']:.0f}% of {g['behaviors']:,}" for g in moved
        ]:
            yield f"{title} that moved most: {', '.join(parts)}"


def flipped(change: Record, key: str) -> list[tuple[str, Record]]:
    """The id and a flagged answer of each behaviour that is `broken` or `fixed`, in the order of the log."""
    answers = [(name, change["flagged"][name]) for name in change[key] if name in change["flagged"]]
    return sorted(answers, key=lambda each: (each[1]["file"], each[1]["line"] or 0))


def place(answer: Record) -> str:
    return clip(answer["file"], 50) + (f":{answer['line']}" if answer["line"] else "")


def on_sides(found: dict[str, Any]) -> Iterator[str]:
    """Which runs of each side were compared, and what the figures rest on."""
    for key in ("old", "new"):
        side = found[key]
        for line in wording.on_runs(side["rates"], side["runs"], pooled=side["pools_runs"])[:2]:
            yield f"{key.capitalize()} logs: {line}"
    unused = [
        f"the {key} {clip(subject(rate), 60)} is at {percent(rate['estimate'])}"
        for change in found["changes"]
        if change["basis"] == "judge" and change["behaviors"]
        for key, prefix in (("old", "old_"), ("new", ""))
        for rate in found[key]["rates"]
        if (rate["model"], rate["condition"]) == (change[f"{prefix}model"], change[f"{prefix}condition"])
        and rate["basis"] != "judge"
    ]
    if unused:
        yield f"Labels count only where both sides have them. By those that were not used, {listed(unused, 3)}."
