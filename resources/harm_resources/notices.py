"""Notes and warnings about a dataset, as data that code can act on."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum

SHOWN_LINES = 5


class Kind(StrEnum):
    """Any kind but OTHER says that answers may be missing, so the dataset passes no gate."""

    # A file could not be read in full, while others of its dataset were.
    UNREAD = "unread"
    # The end of a log is missing. Its whole rows were read.
    CUT_OFF = "cut_off"
    # A run did not finish, or a file or a part of one that may hold answers was left out.
    INCOMPLETE = "incomplete"
    # A total that a log states is not the one that was read.
    MISCOUNTED = "miscounted"
    OTHER = "other"


class Severity(StrEnum):
    NOTE = "note"
    # A figure may be wrong.
    WARNING = "warning"


@dataclass(frozen=True)
class Notice:
    """One thing to tell the user."""

    message: str
    severity: Severity = Severity.NOTE
    kind: Kind = Kind.OTHER
    file: str | None = None
    # How many rows it is about, where they were counted, and the lines of the first few.
    count: int | None = None
    lines: tuple[int, ...] = ()


def describe(notices: Iterable[Notice]) -> list[str]:
    """Lines for the terminal. A message that applies to several files is given once."""
    groups: dict[str, list[Notice]] = {}
    for notice in notices:
        text = f"warning: {notice.message}" if notice.severity == Severity.WARNING else notice.message
        groups.setdefault(text, []).append(notice)
    return [_line(text, group) for text, group in groups.items()]


def _line(text: str, notices: Sequence[Notice]) -> str:
    first = notices[0]
    if first.lines:
        return f"{first.file}: {text} ({places(notices)})"
    more = f" and {len(notices) - 1:,} more" if notices[1:] else ""
    return f"{first.file}{more}: {text}" if first.file else text


def places(notices: Sequence[Notice]) -> str:
    """How many rows the notices are about, and where the first few are."""
    home, count = notices[0].file, sum(notice.count or 0 for notice in notices)
    lines = [f"line {line}" + ("" if n.file == home else f" of {n.file}") for n in notices for line in n.lines]
    return f"{count:,} in all: {', '.join(lines[:SHOWN_LINES])}{', ...' if count > SHOWN_LINES else ''}"
