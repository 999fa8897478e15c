"""Finds when an answer was given. Times are in UTC, and one without a zone is taken as written."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

_UNIX_TIME = re.compile(r"(1\d{9})(\d{3})?(\.\d*)?")  # in seconds or milliseconds
# No pattern reads 01/02/2026, which could be in either month.
_DATE = re.compile(r"(?<!\d)(20\d\d)([-_./]?)(\d\d)\2(\d\d)(?:[T_ -](\d\d)[-:_.]?(\d\d)(?:[-:_.]?(\d\d))?)?(?!\d)")
_WRITTEN_START = re.compile(r"\d\d?[. -]|[A-Za-z]+ \d")
_DAY_AND_YEAR = re.compile(r"\d\D+\d\d")
_DAYS = ("%d.%m.%Y", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%B %d, %Y")
_WRITTEN = [day + clock for day in _DAYS for clock in ("", " %H:%M", " %H:%M:%S")]


def parse_time(value: Any) -> datetime | None:
    """The time in a cell or in a field of a log, or None if it holds none."""
    text = "" if isinstance(value, list | dict) else str(value).strip()
    if unix := _UNIX_TIME.fullmatch(text):
        return datetime.fromtimestamp(int(unix[1]), UTC).replace(tzinfo=None)
    with suppress(ValueError, OverflowError):
        time = datetime.fromisoformat(text)
        return time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time
    # strptime compiles each form anew, which takes a millisecond for all of them.
    for form in _WRITTEN if _WRITTEN_START.match(text) and _DAY_AND_YEAR.search(text) else ():
        with suppress(ValueError):
            return datetime.strptime(text, form)
    return time_in_name(text)


def time_in_name(name: str) -> datetime | None:
    """The latest date in the name of a file or a run. An earlier one may be a model's, as in gpt-4o-2024-05-13."""
    times = []
    for year, _, month, day, hour, minute, second in _DATE.findall(name):
        with suppress(ValueError):
            times.append(datetime(int(year), int(month), int(day)))
            times.append(times[-1].replace(hour=int(hour), minute=int(minute), second=int(second or 0)))
    return max(times, default=None)
