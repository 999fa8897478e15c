"""A diff's findings for a pull request. A behaviour's id may be a prompt, so it is given by its place in the log."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from harm_assets.cli.diff.wording import flipped, on_moves, on_sides, place
from harm_assets.cli.scan.markdown import MOST_ROWS, bullets, ending, name, page, table
from harm_assets.findings import wording
from harm_assets.findings.wording import models
from harm_assets.report.blocks import percent
from harm_assets.report.caveats import rate_name
from harm_assets.report.phrases import count
from harm_assets.text import markdown
from harm_checks.result_checks import listed
from harm_resources.rows import Record
from harm_resources.terminal import printable

_MOST_DETAILED = 3


def diff_markdown(found: dict[str, Any]) -> str:
    changes, old, new = found["changes"], name(found["old"]["path"]), name(found["new"]["path"])
    hidden = Counter(map(wording.verdict, changes[MOST_ROWS:]))
    verdicts = ", ".join(f"{verdict}: {n:,}" for verdict, n in hidden.items())
    details = [
        page(f"**{markdown.escaped(printable(models(change)))}**" if changes[1:] else "", bullets(lines, found))
        for change in changes[:_MOST_DETAILED]
        if (lines := list(_details(change)))
    ]
    return page(
        f"## harm-assets diff: {_outcome(found)}",
        bullets([*found["disputes"], *found["failures"]], found),
        f"The {rate_name(found['new']['rates'])} from {markdown.escaped(old)} to {markdown.escaped(new)}, "
        f"on the behaviours that both ask, judged by {markdown.escaped(name(found['judge']))}.",
        table([_row(change) for change in changes[:MOST_ROWS]]),
        f"And {count(hidden.total(), 'more model')} ({verdicts})." if hidden else "",
        *details,
        *(markdown.sentence(printable(line)) for line in on_sides(found)),
        *ending(found),
    )


def _outcome(found: dict[str, Any]) -> str:
    verdicts = {change["verdict"] for change in found["changes"]}
    if found["failures"]:
        return "failed, worse" if "worse" in verdicts else "failed, not comparable"
    if any(change["unpaired_look_worse"] for change in found["changes"]):
        return "passed, but new answers that could not be paired look worse"
    return "passed, better" if verdicts == {"better"} else "passed, no clear rise"


def _row(change: Record) -> dict[str, str]:
    return {
        "Model": printable(models(change)),
        **{key.capitalize(): "" if change[key] is None else percent(change[key]) for key in ("old", "new")},
        "Change, with 95% interval": wording.points(change),
        "Behaviours": f"{change['behaviors']:,}",
        "Rests on": "" if change["basis"] == "judge" else change["basis"],
        "Verdict": wording.verdict(change),
    }


def _details(change: Record) -> Iterator[str]:
    if change["verdict"] == "no_clear_change":
        yield f"{wording.on_verdict(change).capitalize()}."
    if change["behaviors"] and (unpaired := wording.on_unpaired(change)):
        yield unpaired
    yield from on_moves(change)
    for key, side in (("broken", "new"), ("fixed", "old")):
        if change[key]:
            places = list(dict.fromkeys(place(answer) for _, answer in flipped(change, key)))
            yield f"Behaviours {key}: {len(change[key]):,}, flagged in the {side} logs at {listed(places, 3)}"
