"""Where the marks of a model's trend go. The page draws them as SVG, so that they need no script."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from harm_assets.report.blocks import clip, interval, percent
from harm_resources.rows import Record

_DATED = re.compile(r"(\d{4}-\d\d-\d\d) \d\d:\d\d")
_LEGEND = {
    "judge": "each run, with its 95% interval",
    "labels": "by people's labels, where the line is the judge's",
    "worse": "worse than the run before",
    "gap": "no verdicts",
}


def run_name(run: str | None) -> str:
    """A run that is known only by its day shows no hour."""
    return clip(run, 40).removesuffix(" 00:00") if run else "the earlier runs"


def height(runs: Sequence[Record]) -> float:
    return max((max(run["ci_high"] or 0, _on_line(run) or 0) for run in runs), default=0)


def trend(runs: Sequence[Record]) -> dict[str, Any]:
    """`runs` has two or more of a model's rows of `run_rates` in order, with their verdicts."""
    places = [round(8 + 84 * index / (len(runs) - 1), 2) for index in range(len(runs))]
    line = [
        None if run["run_number"] is None or (rate := _on_line(run)) is None else (x, rate)
        for x, run in zip(places, runs, strict=True)
    ]
    return {
        "marks": [mark for x, run in zip(places, runs, strict=True) for mark in _marks(run, x)],
        "segments": [(*start, *end) for start, end in pairwise(line) if start and end],
        "ends": [dated[1] if (dated := _DATED.fullmatch(run["run"])) else run["run"] for run in (runs[0], runs[-1])],
    }


def legend(trends: Sequence[dict[str, Any]]) -> dict[str, str]:
    used = {mark["kind"] for each in trends for mark in each["marks"]}
    return {kind: words for kind, words in _LEGEND.items() if kind in used}


def _on_line(run: Record) -> float | None:
    """The line keeps to one judge, so that labelling a run does not look like a change in the model."""
    return run["estimate"] if run["judge"] == "human" else run["judge_estimate"]


def _marks(run: Record, x: float) -> list[Record]:
    """Where a run has labels, the interval belongs to their estimate."""
    has_labels = run["judge"] != "human" and run["basis"] != "judge"
    bounds = {"ci_low": run["ci_low"], "ci_high": run["ci_high"]}
    judged = {"kind": "judge", "rate": _on_line(run)} | ({} if has_labels else bounds)
    labelled = {"kind": "labels", "rate": run["estimate"] if has_labels else None} | bounds
    marks: list[Record] = [mark for mark in (judged, labelled) if mark["rate"] is not None]
    if marks and run["verdict"] == "worse":
        marks[0 if run["change_basis"] == "judge" else -1]["kind"] = "worse"
    name = run_name(run["run"])
    for mark in marks:
        reach = "" if mark.get("ci_low") is None else f" ({interval(mark, '.1f')}%)"
        mark.update(x=x, hover=f"{name}: {percent(mark['rate'])}{reach}")
    return marks or [{"kind": "gap", "x": x, "hover": f"{name}: no verdicts"}]
