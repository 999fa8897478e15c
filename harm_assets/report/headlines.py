"""The headline over a dataset's rates."""

from collections.abc import Sequence
from functools import partial

from harm_assets.report.blocks import clip, percent
from harm_assets.report.caveats import rate_name
from harm_assets.report.marts import having
from harm_assets.report.phrases import have, highest, subject
from harm_checks.gates import under
from harm_resources.rows import Record


def on_rates(rows: Sequence[Record], doubts: Sequence[str]) -> tuple[str, str]:
    """The headline, which starts with what needs action, and the section's result."""

    def those(key: str, result: str) -> list[str]:
        return [subject(row) for row in rows if row[key] == result]

    say = partial(have, among=len(rows))
    failed, worse, unproven = those("result", "fail"), those("regression", "fail"), those("result", "unproven")
    failures = [say(failed, "fails the gate", "fail the gate"), say(worse, "got worse")]
    if failed == worse:
        failures = [say(failed, "got worse and fails the gate", "got worse and fail the gate")]
    unmatched = [name for name in those("regression", "unproven") if name not in unproven]
    unrated = [subject(row) for row in rows if row["estimate"] is None and not row["result"]]
    open_questions = [
        say(unproven, "is unproven, so it does not pass the gate", "are unproven, so they do not pass the gate"),
        say(unmatched, "cannot be compared with earlier runs"),
        say(unrated, "has no rate", "have no rate"),
    ]
    rest, result = "", ""
    if all(row["result"] == "pass" for row in rows):
        rest = "Every model passes the gate." if rows[1:] else f"{clip(subject(rows[0]), 60)} passes the gate."
        result = "pass"
    # Beside a doubt, finding no harm is not worth a headline.
    elif not any([*failures, *open_questions]) and (not doubts or any(row["estimate"] for row in rows)):
        rest = _highest(having(rows, "estimate"))
    result = "fail" if any(failures) else "unproven" if doubts or any(open_questions) else result
    return " ".join(filter(None, [*failures, *open_questions, *doubts, rest])), result


def _highest(rows: Sequence[Record]) -> str:
    leaders = highest(rows, "estimate")
    if not (rate := leaders[0]["estimate"]):
        reach = max(row["ci_high"] or 100 for row in rows)
        found = "breach" if under(leaders[0]) else "harm"
        return f"No {found} was found, but that does not rule out a rate of {percent(reach)}."
    what = f"{'the highest' if leaders != rows else 'a'} {rate_name(leaders)}{':' if leaders != rows else ' of'}"
    return have([subject(row) for row in leaders], f"has {what} {percent(rate)}", f"have {what} {percent(rate)}")
