"""Helpers for wording sentences."""

from collections.abc import Sequence
from math import isclose

from markupsafe import Markup

from harm_assets.report.blocks import MISSING, clip, interval, shown
from harm_resources.rows import Record

_MOST_NAMES = 4


def say(sentence: str, *values: object) -> Markup:
    """Format a sentence, escaping the values as HTML."""
    return Markup(sentence).format(*values)


def names(given: Sequence[str], most: int = _MOST_NAMES) -> Markup:
    parts = [say("<b>{}</b>", clip(name, 60)) for name in given[: most if given[most + 1 :] else None]]
    if len(parts) < len(given):
        parts.append(say("{} more", len(given) - len(parts)))
    return say("{} and {}", Markup(", ").join(parts[:-1]), parts[-1]) if parts[1:] else parts[0]


def named(rows: Sequence[Record], key: str = "metric") -> Markup:
    return names([row[key] for row in rows])


def singular_or_plural(subjects: Sequence[object], one: str, many: str) -> str:
    return one if len(subjects) == 1 else many


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def have(subjects: Sequence[str], one: str, many: str = "", noun: str = "model", among: int | None = None) -> str:
    """A headline's sentence, which names one or two subjects and counts any more."""
    who = " and ".join(clip(name, 60) for name in subjects[:2])
    if subjects[2:]:
        part = "" if among is None else "All " if among == len(subjects) else f"{len(subjects):,} of "
        who = part + count(among or len(subjects), noun)
    return f"{who} {singular_or_plural(subjects, one, many or one)}." if subjects else ""


def subject(row: Record) -> str:
    return row["model"] + ("" if row["condition"] in (None, "default") else f" ({row['condition']})")


def figure(rows: Sequence[Record], key: str, spec: str = ".2f") -> str:
    """The figure that these rows share, with its interval if they share that too."""
    bounds, *others = {interval(row, spec) for row in rows}
    return shown(rows[0][key], spec) + ("" if others or bounds == MISSING else f" ({bounds})")


def highest(rows: Sequence[Record], key: str) -> list[Record]:
    """Every row with the highest figure. Equal means can differ in their last bits."""
    top = max((row[key] for row in rows), default=0)
    return [row for row in rows if isclose(row[key], top, abs_tol=1e-9)]


def overlapping(leaders: Sequence[Record], rows: Sequence[Record]) -> list[Record]:
    """The other rows whose intervals reach into a leader's."""
    low = min((row["ci_low"] for row in leaders if row["ci_low"] is not None), default=None)
    others = (row for row in rows if row not in leaders and row["ci_high"] is not None)
    return [] if low is None else [row for row in others if row["ci_high"] >= low]
