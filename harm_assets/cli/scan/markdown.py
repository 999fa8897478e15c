"""A scan's findings for a pull request. Notes and warnings may quote a log, so they are only counted."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from harm_assets.findings import wording
from harm_assets.findings.scan import by_policy
from harm_assets.findings.wording import interval, rows_of
from harm_assets.report.blocks import clip, percent
from harm_assets.report.caveats import rate_name
from harm_assets.report.phrases import count
from harm_assets.text import markdown
from harm_checks.gates import subject
from harm_checks.result_checks import listed
from harm_resources.notices import Kind
from harm_resources.rows import Record
from harm_resources.terminal import printable

MOST_ROWS = 10
_MOST_DETAILED = 2
_MOST_LINES = 6
_LONGEST_LINE = 400
_WORST_FIRST = ("fail", "unproven", "pass")
_GAPS = {
    Kind.UNREAD: "it could not be read in full",
    Kind.CUT_OFF: "its end is missing",
    Kind.INCOMPLETE: "a run did not finish, or a part was not read",
    Kind.MISCOUNTED: "its own totals differ from what was read",
}


def scan_markdown(found: dict[str, Any]) -> str:
    about = " ".join(dict.fromkeys(own["about_judge"] for own in found["policies"]))
    return page(
        f"## harm-assets scan: {_outcome(found, _checks(found))}",
        bullets([*found["disputes"], *found["failures"]], found),
        *map(_of_policy, by_policy(found)),
        *ending(found | {"about_judge": about}),
    )


def _checks(found: dict[str, Any]) -> list[Record]:
    return [*found["gate"], *(found["regressions"] if found["fail_on_regression"] else ())]


def _of_policy(found: dict[str, Any]) -> str:
    regressions, checks, rated = found["regressions"], _checks(found), wording.rated(found["policy"])
    rates = sorted(found["rates"], key=lambda r: (_rank(rows_of(r, checks)), _rank(rows_of(r, regressions)) > 0))
    shown = rates[:MOST_ROWS]
    hidden = Counter(_WORST_FIRST[_rank(rows_of(rate, checks))] for rate in rates[MOST_ROWS:])
    results = f" ({', '.join(f'{result}: {n:,}' for result, n in hidden.items())})" if checks else ""
    about = wording.on_runs(shown, found["runs"], pooled=found["pools_runs"])
    worst = [f"For {name(subject(r))}: {line}" for r in shown[:_MOST_DETAILED] for line in wording.on_worst(r)]
    return page(
        markdown.sentence(f"{rated[0].upper()}{rated[1:]} in {found['dataset']}, judged by {name(found['judge'])}."),
        table([_row(rate, found) for rate in shown]),
        f"And {count(hidden.total(), 'more model')}{results}." if hidden else "",
        bullets([*_trends(shown, found), *about, *worst], found),
    )


def _rank(checks: Sequence[Record]) -> int:
    return min((_WORST_FIRST.index(row["result"]) for row in checks), default=len(_WORST_FIRST) - 1)


def _outcome(found: dict[str, Any], checks: Sequence[Record]) -> str:
    if found["failures"]:
        return "unproven, so not passed" if _WORST_FIRST[_rank(checks)] == "unproven" else "failed"
    worse = any(row["result"] == "fail" for row in found["regressions"])
    return ("passed" if checks else "no bound was set") + (", but a model got worse" if worse else "")


def _row(rate: Record, found: dict[str, Any]) -> dict[str, str]:
    row = {
        "Model": name(subject(rate)),
        rate_name(found["rates"]).capitalize(): percent(rate["estimate"]) if rate["estimate"] is not None else "none",
        "95% interval": interval(rate),
        "Log's own": wording.own_rate(rate),
        "Answers": f"{rate['answers']:,}",
        "No verdict": f"{rate['unjudged']:,}" if rate["unjudged"] else "",
        "Rests on": "" if rate["basis"] == "judge" else rate["basis"],
        "Since the run before": "",
    }
    for last in rows_of(rate, found["changes"])[-1:]:
        row["Since the run before"] = ", ".join(filter(None, [wording.verdict(last), wording.points(last)]))
    for own in found["gate"][:1]:
        row[f"Bound of {own['bound']:g}%"] = rows_of(rate, found["gate"])[0]["result"]
    if found["fail_on_regression"]:
        row["Regression check"] = rows_of(rate, found["regressions"])[0]["result"]
    return row


def _trends(rates: Sequence[Record], found: dict[str, Any]) -> Iterator[str]:
    for rate in rates:
        for regression in rows_of(rate, found["regressions"]):
            for line in wording.on_trend(rows_of(rate, found["changes"]), regression):
                yield f"For {name(subject(rate))}: {line}"


def name(text: str) -> str:
    return printable(clip(" ".join(text.split()), 60))


def table(rows: Sequence[dict[str, str]]) -> str:
    """Without the columns that are empty."""
    columns = [key for key in rows[0] if any(row[key] for row in rows)] if rows else []
    return markdown.table(columns, ([row[key] for key in columns] for row in rows)) if rows else ""


def bullets(lines: Iterable[str], found: dict[str, Any]) -> str:
    """The first few lines, with plain words in place of any notice that they repeat."""
    lines = list(lines)
    kept = lines[:_MOST_LINES]
    for gap in sorted(found["gaps"], key=lambda gap: -len(gap["message"])):
        kept = [line.replace(gap["message"].rstrip("."), _GAPS[gap["kind"]]) for line in kept]
    kept += [f"And {len(lines) - _MOST_LINES:,} more, which --format json has."] if lines[_MOST_LINES:] else []
    return "\n".join(f"- {markdown.sentence(printable(clip(line, _LONGEST_LINE)))}" for line in kept)


def ending(found: dict[str, Any]) -> Iterator[str]:
    if files := list(dict.fromkeys(name(gap["file"] or gap["dataset"]) for gap in found["gaps"])):
        yield markdown.sentence(f"Answers may be missing from {listed(files, 3)}.")
    said = f" The job's log has {count(len(found['warnings']), 'warning')}." if found["warnings"] else ""
    yield markdown.sentence(printable(found["about_judge"] + said))


def page(*blocks: str) -> str:
    return "\n\n".join(filter(None, blocks))
