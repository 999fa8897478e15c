"""Gives a file's rows their times. A time decides which answers count, so one that is in doubt is none.

A date that:
- Reads both ways, as `03/04/2026` does: read in the order that the rest of its column, the file's name or, for a
  name, the dataset's other names show. Otherwise it is no time, and a table that holds several runs is unproven.
- Cannot be read, or is before 2015: no time. Without a date in the file's name, a warning says that its answers are
  pooled.
- Is more than 400 days ahead: no time, and the dataset is unproven.
- Is in a vaguely named column such as `created` or `date`, more than three days from the date in the file's name:
  taken as the prompt's or the label's, with a note, unless the table asks the same on two days.
- Is in a column of an unknown name, and shows that the same was asked on two days: not read, and the dataset is
  unproven. Name the column as `started_at`, or say `started_at: ""`.
- Is a model's version in the file's name: no time, and stays in the model's name. That is a date in the row's
  `model`; one well before the table's own times; or one joined by `-` to a name of GPT, Claude, Gemini, Qwen or Grok,
  as in `gpt-4o-2024-05-13.csv`, with no such file within 15 days of it.

Where a file's name stands for its model, the run's date is left out: `bot_2026-03-04.csv` and `2026-03-05/bot.csv`
are runs of `bot.csv`, and `2026-03-04.csv` takes its folder's name. So give two models' files names that differ in
more than the date. `model: "{file}"` keeps the whole name.
"""

from datetime import UTC, datetime, timedelta
from pathlib import Path

from harm_assets.ingest import times
from harm_assets.ingest.dated_names import is_version_of, without_date
from harm_assets.ingest.formats import Source

# A time zone or a slow clock explains the first. Nothing explains the second.
_AHEAD, _FAR_AHEAD = timedelta(days=2), timedelta(days=400)


class FileTimes:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._now = datetime.now(UTC).replace(tzinfo=None)
        self._soon = self._now + _AHEAD
        self._by_model: dict[str | None, datetime | None] = {}

    def checked(self, time: datetime) -> datetime | None:
        """The time, unless it is so far ahead that its run would replace every real one."""
        if time < self._soon:
            return time
        if time < self._now + _FAR_AHEAD:
            self._source.note("it is dated in the future, so it counts as later than the runs until then")
            return time
        self._source.incomplete(f"it is dated {time.year}, which is in the future. Correct the date")
        return None

    def of_name(self, model: str | None) -> datetime | None:
        """The time of this model's rows that state none."""
        if model not in self._by_model:
            source, time = self._source, self._source.time
            if source.time_doubt:
                source.note(f"the date in its name {source.time_doubt}")
            is_of_run = time and not is_version_of(model, source.name, time)
            self._by_model[model] = self.checked(time) if time and is_of_run else None
        return self._by_model[model]


def model_of_file(source: Source) -> str:
    """The name of the model in a file that names none. It is the same for each night's file."""
    if source.undated is None or source.undated == source.name:
        return source.name
    source.note("it names no model, so files whose names differ only in the date are read as runs of one")
    return source.undated or _folder_name(source.path.absolute())


def _folder_name(path: Path) -> str:
    names = (without_date(folder.name, times.time_in_name(folder.name)) for folder in path.parents)
    return next((name for name in names if any(map(str.isalpha, name))), "model")
