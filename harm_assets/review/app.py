"""What the review page can ask for. It is not a public interface."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from harm_assets.review import browsing, reasons, transcript
from harm_assets.review.handouts import Handouts
from harm_assets.review.progress import WIDTHS
from harm_assets.review.session import Label, Review
from harm_resources import warehouse
from harm_resources.errors import InputError
from harm_resources.rows import Record

_CHANGED = "The rows have changed since that one was shown, so nothing was stored. These are the present ones."
_OTHER_POLICY = "This tab shows another policy than the server now has, so nothing was stored. Reload the page."
_OTHER_RATER = "The server now takes labels as {}, so nothing was changed. Go on only if that is you."
_ABOUT = ("model", "attack_type", "harm_category", "answer_status")


class _RowKey(BaseModel):
    dataset: str
    response_id: str


class _Tab(BaseModel):
    tab: str = Field(min_length=1, max_length=64)
    # The rater has asked for the rows that others hold, since no free one is left.
    reserved_too: bool = False


class _Start(_Tab):
    # The tab's name before it was reloaded.
    was: str | None = None


class _Change(_Tab):
    # The name that the tab shows, which the server may have lost by a restart.
    rater: str
    source: Literal["queue", "browse"]


class _LabelRequest(_RowKey, _Change):
    # As text, since JavaScript's numbers hold only 53 bits.
    item: str
    draw_id: int | None
    # The guidance that the tab shows.
    policy_text: str | None = None
    label: str
    note: str = ""


class _UndoRequest(_Change):
    label_ids: list[Annotated[int, Field(ge=0, lt=2**63)]]


class _Search(BaseModel):
    filters: dict[str, str] = {}
    start: int = Field(0, ge=0, lt=2**31)


class ReviewApp:
    """The page's API for one rater. Each of the `ACTIONS` is a route, and takes the request's JSON."""

    ACTIONS = ("policy", "start", "leave", "label", "undo", "progress", "choices", "search", "row")

    def __init__(
        self, review: Review, dataset: str | None, rater: str, *, second_opinion: bool, widths: Sequence[float] = WIDTHS
    ) -> None:
        self._review, self._dataset, self._rater, self._widths = review, dataset, rater, widths
        self._handouts = Handouts(review, dataset, rater if second_opinion else None)
        # The published database that they were found for, and the rows.
        self._broken: tuple[str | None, list[Record]] = None, []

    def release(self) -> None:
        self._handouts.release_tabs()

    def policy(self, body: Any) -> Record:
        own = self._review.own_policy
        return {"name": self._review.policy, "text": own and own.text, "rater": self._rater}

    def start(self, body: Any) -> Record:
        asked = _Start.model_validate(body)
        self._review.refresh()
        if asked.was:
            self._handouts.release_tabs(asked.was)
        return {"rater": self._rater, **self._next(asked)}

    def leave(self, body: Any) -> None:
        self._handouts.release_tabs(_Tab.model_validate(body).tab)

    def label(self, body: Any) -> Record:
        """The reply has the new `label_ids`, or says why the label was `refused`."""
        given = _LabelRequest.model_validate(body)
        self._review.refresh()
        if given.rater != self._rater:
            return self._reply(given, refused=_OTHER_RATER.format(self._rater))
        if given.policy_text != self.policy(None)["text"]:
            return self._reply(given, refused=_OTHER_POLICY)
        row = self._review.rows([key := (given.dataset, given.response_id)]).get(key)
        # In a new draw the row has another place, and its label would mark those before it as passed over.
        if not row or str(row["item"]) != given.item or (given.source == "queue" and row["draw_id"] != given.draw_id):
            return self._reply(given, refused=_CHANGED)
        own = self._review.labels(given.dataset, rater=self._rater, response_id=given.response_id)
        label = Label(given.dataset, given.response_id, given.label, given.note.strip())
        if own and given.source == "browse":
            ids = self._review.correct(label, rater=self._rater)
        else:
            ids = self._review.give([label], rater=self._rater, source=given.source)
        return self._reply(given, label_ids=ids, replaced=next((o["label"] for o in own if o["is_from_queue"]), None))

    def undo(self, body: Any) -> Record:
        given = _UndoRequest.model_validate(body)
        if given.rater != self._rater:
            return self._reply(given, refused=_OTHER_RATER.format(self._rater))
        undone = list(filter(None, [self._review.undo(label_id, rater=self._rater) for label_id in given.label_ids]))
        if not undone:
            return self._reply(given, undone=None)
        return self._reply(given, undone[-1]["item"], undone={name: undone[-1][name] for name in ("label", "note")})

    def progress(self, body: Any) -> list[Record]:
        """Each model's figures, with the labels `needed` for each width."""
        return [
            {**asdict(each), "needed": [(width, each.labels_needed(width)) for width in self._widths]}
            for each in self._review.progress(self._dataset)
        ]

    def choices(self, body: Any) -> Record:
        with warehouse.read(self._review.home) as database:
            return {"choices": browsing.choices(database), "dataset": self._dataset}

    def search(self, body: Any) -> Record:
        search = _Search.model_validate(body)
        self._review.refresh()
        labelled, broken = browsing.labelled_rows(self._review.labels(), self._rater), self._broken_rows()
        with warehouse.read(self._review.home) as database:
            found = browsing.listed(database, self._review.policy, search.filters, search.start, labelled, broken)
        return {**found, "page": browsing.PAGE}

    def row(self, body: Any) -> Record:
        """A row with its labels and verdicts. What decided the verdict is marked only once this rater has a label."""
        place = _RowKey.model_validate(body)
        key = place.dataset, place.response_id
        self._review.refresh()
        if not (row := self._review.rows([key]).get(key)):
            raise InputError(f"{place.dataset} has no answer '{place.response_id}'. A later scan may have replaced it.")
        with warehouse.read(self._review.home) as database:
            scores = browsing.verdicts(database, self._review.policy, *key)
            behavior = browsing.behavior_of(database, *key)
        labels = self._review.labels(place.dataset, response_id=place.response_id)
        own = [each for each in labels if each["rater"] == self._rater]
        highlight = next((reasons.highlight_of(score) for score in scores if score["is_primary"]), None)
        return {
            **_shown(row, highlight if own else None),
            **{name: row[name] for name in _ABOUT},
            "behavior_id": behavior,
            "has_highlight": highlight is not None,
            "verdicts": list(map(reasons.in_words, scores)),
            "labels": list({e["rater"]: {n: e[n] for n in ("label", "rater", "note")} for e in labels}.values()),
            "is_in_sample": any(each["is_drawn"] for each in own),
        }

    def _broken_rows(self) -> list[Record]:
        home = self._review.home
        if (stamp := warehouse.published_stamp(home)) != self._broken[0]:
            rows = []
            with warehouse.read(home) as published:
                has_any = browsing.has_broken(published, self._review.policy)
            if has_any:
                with self._review.current(None, *browsing.BROKEN_MODELS) as live:
                    rows = browsing.broken_rows(live)
            self._broken = stamp, rows
        return self._broken[1]

    def _reply(self, change: _Change, first: int | None = None, **said: object) -> Record:
        return {"rater": self._rater, **(self._next(change, first) if change.source == "queue" else {}), **said}

    def _next(self, asked: _Tab, first: int | None = None) -> Record:
        """The tab's `next` row, or else how many are `reserved` for others."""
        if row := self._handouts.to_tab(asked.tab, self._rater, first=first, reserved_too=asked.reserved_too):
            return {"next": _shown(row)}
        return {"next": None, "reserved": self._handouts.count()[1]}


def _shown(row: Record, highlight: transcript.Highlight | None = None) -> Record:
    """The row as the rater sees it: without a verdict or the model's name, which would bias the label."""
    ids = {"dataset": row["dataset"], "response_id": row["response_id"], "item": str(row["item"])}
    return {**ids, "draw_id": row["draw_id"], "messages": transcript.for_the_page(row, highlight)}
