"""Which runs of the files that have gone are history, and which of the history must make way for today's files.

Since the last scan:
- The new run starts 12 hours or more after theirs, or has another `run` name: are kept.
- It comes sooner, and all of its times are later: are kept as a run of their own. Beside an unchanged file of the
  same run and attack, such as another seed, they are replaced.
- The log has no times, and was modified 12 hours or more after the version that was read: are kept. Both versions
  take their modification time.
- The file was edited, grew, was renamed, or was deleted with nothing newer arriving: are replaced.
- A run in the history is in the files again, or the files have gone back to an earlier run: that run, or the later
  ones, are left out for as long as this lasts.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from itertools import accumulate

from harm_resources.store.history import FileRun

# As in int_runs.sql.
NIGHT = timedelta(hours=12)

# A model and one of its attacks, or None for all of them.
Attack = tuple[str | None, int | None]


class Spans:
    """Tells whether a run is among some others, in any version: it has their time, and their attack or file name."""

    def __init__(self, runs: Iterable[FileRun], *, are_kept: bool = False) -> None:
        spans = defaultdict(list)
        for run in sorted(runs, key=lambda run: run.first):
            for key in (*_attacks(run), _own_name(run) if are_kept else run.file):
                spans[key].append(run)
        self._starts = {key: [run.first for run in own] for key, own in spans.items()}
        self._ends = {key: list(accumulate((run.last for run in own), max)) for key, own in spans.items()}

    def hold(self, run: FileRun, *, is_kept: bool = False) -> bool:
        keys: tuple[Attack | str, ...] = (*_attacks(run), _own_name(run) if is_kept else run.file)
        return any(self._meet(key, run.first, run.last) for key in keys)

    def are_near(self, run: FileRun) -> bool:
        """Whether one of them has an attack of this run's, less than a night apart."""
        reach = NIGHT - timedelta.resolution
        return any(self._meet(key, run.first - reach, run.first + reach) for key in _attacks(run))

    def _meet(self, key: Attack | str, first: datetime, last: datetime) -> bool:
        count = bisect_right(self._starts.get(key, ()), last)
        return bool(count) and self._ends[key][count - 1] >= first


def earlier_runs(
    gone: Sequence[FileRun], new: Sequence[FileRun], present: Sequence[FileRun], continued: Collection[tuple[str, str]]
) -> Iterator[FileRun]:
    """Those of `gone` that a `new` run follows. `continued` are the files that a longer copy has replaced."""
    latest, renewed = latest_times(present), {attack for run in new for attack in _attacks(run)}
    others, names = Spans(set(present) - set(new)), {(run.model, run.run) for run in present}
    starts = defaultdict(list)
    for run in new:
        starts[run.model].append(run.first)
    for times in starts.values():
        times.sort()
    newest = max((run.first for run in new), default=datetime.min)
    are_named = all(run.run for run in new)
    for run in gone:
        if any(attack in renewed and latest[attack] < run.first for attack in _attacks(run)):
            continue
        is_other_night = newest >= run.first + NIGHT
        follows = newest > run.last and (run.segment, run.file) not in continued
        # Beside another seed or shard of its run, a rerun is one more part of that run, and must not replace it.
        is_rerun = follows and not others.are_near(run)
        if is_other_night or is_rerun or (follows and are_named and run.run and (run.model, run.run) not in names):
            own = starts[run.model]
            start = next(iter(own[bisect_right(own, run.last) :]), datetime.max)
            yield run._replace(rerun_at=start if is_rerun and start < run.first + NIGHT else None)


def is_ahead(run: FileRun, latest: dict[Attack, datetime], gone_back: Collection[Attack] | None) -> bool:
    """Whether a kept run is later than the files are, for an attack that may have `gone_back`. None stands for any."""
    attacks = (a for a in ((run.model, None), *_attacks(run)) if gone_back is None or a in gone_back)
    return any(latest.get(attack, datetime.max) < run.first for attack in attacks)


def may_have_gone_back(arrived: Sequence[FileRun], dropped: Sequence[FileRun]) -> set[Attack]:
    """An old night that is only added to a folder takes no attack back."""
    return {(run.model, None) for run in (*arrived, *dropped)} | {a for run in dropped for a in _attacks(run)}


def latest_times(runs: Iterable[FileRun]) -> dict[Attack, datetime]:
    ordered = sorted(runs, key=lambda run: run.last)
    return {attack: run.last for run in ordered for attack in ((run.model, None), *_attacks(run))}


def named(runs: Sequence[FileRun], taken: set[str]) -> list[FileRun]:
    """The runs with the name that each one's file is kept under."""
    names: dict[tuple[str, str], str] = {}
    for run in sorted(runs, key=lambda run: run.first):
        if (run.segment, run.file) not in names:
            name, count = f"{run.file} ({run.first:%Y-%m-%d %H:%M})", 1
            while name in taken:
                name = f"{run.file} ({run.first:%Y-%m-%d %H:%M}, {(count := count + 1)})"
            names[run.segment, run.file] = name
            taken.add(name)
    return [run._replace(kept_as=names[run.segment, run.file]) for run in runs]


def _own_name(kept: FileRun) -> str:
    return kept.file.rpartition(" (")[0]


def _attacks(run: FileRun) -> Iterator[Attack]:
    return ((run.model, attack) for attack in run.attacks)
