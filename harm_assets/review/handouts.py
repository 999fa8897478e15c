"""Handing out the queue's rows to tabs and sheets, so that no two get the same one."""

import os
import time
from collections.abc import Iterable

from harm_assets.review import queue
from harm_assets.review.session import Review
from harm_resources.rows import Record
from harm_resources.store.reservations import Reservation, reservations

# A row that nobody labels widens the interval until it is offered again, so a forgotten tab must not keep it long.
TAB_SECONDS = 10 * 60
SHEET_SECONDS = 7 * 24 * 60 * 60


class Handouts:
    """With `second_opinion`, that rater gets every row that they have not labelled, whoever else has it."""

    def __init__(self, review: Review, dataset: str | None = None, second_opinion: str | None = None) -> None:
        self._review, self._dataset, self._second_rater = review, dataset, second_opinion

    def to_tab(self, tab: str, rater: str, *, first: int | None = None, reserved_too: bool = False) -> Record | None:
        """The next row, which takes the place of the one that the tab had."""
        with reservations(self._review.home) as held:
            held[:] = [each for each in held if each.tab != tab]
            places = self._next(1, held, first) or (self._next(1, [], first) if reserved_too else [])
            until = time.time() + TAB_SECONDS
            held += [Reservation(place["draw_id"], place["item"], until, tab, rater, os.getpid()) for place in places]
            return next(iter(self._review.rows_at(places)), None)

    def to_sheet(self, count: int) -> list[Record]:
        """The next rows. Their labels count whenever the sheet comes back, even after others have been given them."""
        self._review.refresh()
        with reservations(self._review.home) as held:
            places = self._next(count, held)
            with self._review.current(self._dataset, "int_review_sample") as database:
                last = queue.last_positions(places)
                self._review.store.mark_exported(last, queue.sheet_ends(database, last))
            held += [Reservation(place["draw_id"], place["item"], time.time() + SHEET_SECONDS) for place in places]
            return self._review.rows_at(places)

    def release_tabs(self, tab: str | None = None) -> None:
        """Put back the row of one tab, or those of all that this process serves."""
        with reservations(self._review.home) as held:
            held[:] = [each for each in held if (each.tab != tab if tab else each.process != os.getpid())]

    def release_sheet(self, rows: Iterable[Record]) -> None:
        back = {(row["draw_id"], row["item"]) for row in rows}
        with reservations(self._review.home) as held:
            held[:] = [each for each in held if each.tab or (each.draw_id, each.item) not in back]

    def count(self) -> tuple[int, int]:
        """How many rows without a label are free, and how many are out on a sheet or in a tab."""
        with reservations(self._review.home) as held:
            free = len(self._next(None, held))
            return free, len(self._next(None, [])) - free

    def _next(self, count: int | None, held: list[Reservation], first: int | None = None) -> list[Record]:
        rater = self._second_rater
        others = [each for each in held if rater in (None, each.rater)]
        with self._review.current(self._dataset, "int_review_labels") as database:
            return queue.next_places(database, self._dataset, count, rater, others, first)
