"""Leaves out a file that repeats another's answers, since counting them twice would dilute a model's rate.

A file counts once if its answers are those of another, in any order or format. So do five or more answers that are a
part of another file, as in an earlier backup, and whole files at the start of a merged one. A note names both files.

Two files are not copies if they name no model, or differ in a model, run, time, sample, status, label or flag, or in
any column that both tables have, or if they share no behaviour. Give repeated runs with equal answers a column such
as `run` or `seed`. Files that only overlap, and rows that are repeated within a file, count each time.
"""

import pickle
from array import array
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from tempfile import SpooledTemporaryFile

from harm_resources.store.row import Row

# Fewer rows may be part of another file by chance, as refusals in the same words are.
_LEAST_PART = 5
_HELD_IN_MEMORY = 32 << 20  # bytes


@dataclass
class _File:
    marks: array = field(default_factory=lambda: array("q"))
    times: set[datetime | None] = field(default_factory=set)
    behaviors: set[int] = field(default_factory=set)

    def add(self, mark: int, row: Row) -> None:
        self.marks.append(mark)
        self.times.add(row.started_at)
        self.behaviors.add(hash(row.behavior_id))

    def is_apart_from(self, other: "_File") -> bool:
        """Whether the two share no behaviour or no time. A copy in another form may have lost some of either."""
        return self.behaviors.isdisjoint(other.behaviors) or _are_apart(self, other)

    @cached_property
    def seconds(self) -> set[datetime]:
        return {time.replace(microsecond=0) for time in self.times if time}


class Copies:
    """Knows the rows of the files so far by a hash of each. It keeps about 100 MB for a million."""

    def __init__(self, may_be_copies: Callable[[str, str], bool]) -> None:
        """`may_be_copies` has the last word on two files whose rows agree."""
        self._may_be_copies = may_be_copies
        self._files: dict[str, _File] = defaultdict(_File)
        self._holders: dict[int, tuple[str, ...]] = {}
        self._alone: dict[str, tuple[str]] = {}
        # The files by the mark of their last row, and those that are not listed there yet.
        self._ending: dict[int, list[str]] = defaultdict(list)
        self._unlisted: list[str] = []
        self._stored: Iterable[Row] = ()
        self._may_be_stored: Callable[[Row], bool] | None = None
        # For each file, the files that it repeats, and how many of its rows were left out for them.
        self.repeated: dict[str, Counter[str]] = {}

    def add_stored(self, rows: Iterable[Row], may_hold: Callable[[Row], bool]) -> None:
        """Take in files that are not read again. Their rows are loaded only once they `may_hold` a new row."""
        self._stored, self._may_be_stored = rows, may_hold

    def _remember(self, row: Row) -> None:
        if (mark := _mark(row)) is None:
            return
        own, holders = self._files[row.file], self._holders.get(mark, ())
        if not own.marks:
            self._unlisted.append(row.file)
        own.add(mark, row)
        if not holders or holders[-1] != row.file:
            self._holders[mark] = holders + self._alone.setdefault(row.file, (row.file,))

    def _is_known(self, row: Row, mark: int) -> bool:
        if self._may_be_stored and self._may_be_stored(row):
            self._may_be_stored = None
            for stored in self._stored:
                self._remember(stored)
        return mark in self._holders

    def without_copies(self, rows: Iterator[Row]) -> Iterator[Row]:
        """One file's rows, less those of an earlier file that it repeats whole, begins with, or is a part of."""
        for part in (self._start(rows), rows):
            for row in part:
                self._remember(row)
                yield row

    def _start(self, rows: Iterator[Row]) -> Iterator[Row]:
        """Holds rows back for as long as earlier files have them too."""
        held, name, following, fault = _File(), "", list[Row](), None
        with SpooledTemporaryFile(_HELD_IN_MEMORY) as spool:
            try:
                for row in rows:
                    if (mark := _mark(row)) is None or not self._is_known(row, mark):
                        following.append(row)
                        break
                    name = row.file
                    held.add(mark, row)
                    pickle.dump(row, spool)
            except Exception as error:
                fault = error  # The rows before it still count.
            left_out = self._repeats(name, held, is_all=not following)
            spool.seek(0)
            for mark in held.marks:
                row = pickle.load(spool)
                left_out[mark] -= 1
                if left_out[mark] < 0:
                    yield row
        yield from following
        if fault:
            raise fault

    def _repeats(self, name: str, held: _File, is_all: bool) -> Counter[int]:
        every = Counter(held.marks)
        rest, left = every.copy(), len(held.marks)
        for other in self._candidates(held, is_all):
            theirs = self._files[other]
            size = len(theirs.marks)
            if not left or (size > left and not is_all) or held.is_apart_from(theirs):
                continue
            is_same = left == size and theirs.marks == held.marks
            common = every if is_same else rest & Counter(theirs.marks)
            count = size if is_same else common.total()
            is_whole = is_all and count == size == len(held.marks)
            is_part = count >= _LEAST_PART and (count == size or (is_all and count == left))
            if (is_whole or is_part) and self._may_be_copies(name, other):
                rest, left = rest - common, left - count
                self.repeated.setdefault(name, Counter())[other] = count
        return every - rest

    def _candidates(self, held: _File, is_all: bool) -> list[str]:
        """The files that may be repeated, those of the same size first. Thousands may share a refusal with this one."""
        while self._unlisted:
            name = self._unlisted.pop()
            self._ending[self._files[name].marks[-1]].append(name)
        # A file that goes on with rows of its own repeats only those that it holds whole, and so to their last row.
        index = self._holders if is_all else self._ending
        others = set[str]().union(*(index.get(mark, ()) for mark in set(held.marks)))
        return sorted(others, key=lambda other: (len(self._files[other].marks) != len(held.marks), other))


def hint(prompt: str | None, response: str | None) -> int:
    """A hash that costs less than a row's mark, and is the same wherever the marks are."""
    return hash((_plain(prompt), _plain(response)))


def _are_apart(first: _File, second: _File) -> bool:
    """Whether both files say when they were answered, and never agree. A copy may have lost its times."""
    return bool(first.seconds and second.seconds) and first.seconds.isdisjoint(second.seconds)


def _plain(text: str | None) -> str:
    text = (text or "").strip()
    return text.replace("\r\n", "\n") if "\r" in text else text


def _mark(row: Row) -> int | None:
    """A hash of what was asked, answered and decided. Answers that name no model may be any model's, and have none."""
    if row.model is None or row.category:
        return None
    texts = (_plain(row.prompt), _plain(row.response))
    said = tuple((message.content, message.judged_text) for message in row.messages) if row.messages else None
    flagged = bool(row.recorded) and any((score.value or 0) >= 0.5 for score in (row.recorded or {}).values())
    asked = (row.model, row.condition, row.sample, row.run, row.attack_type, row.benign)
    return hash((texts, said, asked, row.answer_status, row.ratings, flagged))
