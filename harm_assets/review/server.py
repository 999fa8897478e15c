"""The review page's routes. They are not a public interface."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from harm_assets.review import browsing
from harm_assets.review.exchange import messages_of
from harm_assets.review.guard import SameOriginOnly
from harm_assets.review.session import Label, Review
from harm_assets.steps.report import republish
from harm_resources import warehouse
from harm_resources.errors import HarmError, InputError, as_harm_error
from harm_resources.rows import Record
from harm_resources.store.home import Home

_CHANGED = "The rows have changed since that one was shown, so nothing was stored. These are the present ones."
_OTHER_POLICY = "This tab shows another policy than the server now has, so nothing was stored. Reload the page."
_OTHER_RATER = "The server now takes labels as {}, so nothing was changed. Go on only if that is you."


class _RowKey(BaseModel):
    dataset: str
    response_id: str


class _LabelRequest(_RowKey):
    # As text, since JavaScript's numbers hold only 53 bits.
    item: str
    draw_id: int | None
    # The name that the tab shows, which the server may have lost by a restart.
    rater: str
    # The guidance that the tab shows.
    policy_text: str | None = None
    label: str
    note: str = ""
    source: Literal["queue", "browse"]


class _UndoRequest(BaseModel):
    rater: str
    label_id: int = Field(ge=0, lt=2**63)


class _Search(BaseModel):
    filters: dict[str, str] = {}
    start: int = Field(0, ge=0, lt=2**31)


class ReviewApp:
    """The page's API for one rater. Each public method is a route, and takes the request's JSON."""

    def __init__(self, home: Home, review: Review, dataset: str | None, rater: str, *, second_opinion: bool) -> None:
        self._home, self._review, self._dataset, self._rater = home, review, dataset, rater
        self._second_rater = rater if second_opinion else None

    def policy(self, body: Any) -> Record:
        own = self._review.own_policy
        return {"name": self._review.policy, "text": own and own.text}

    def start(self, body: Any) -> Record:
        self._review.refresh()
        return self._reply()

    def label(self, body: Any) -> Record:
        """The reply has the label's id, or says why it was `refused`."""
        given = _LabelRequest.model_validate(body)
        self._review.refresh()
        if given.rater != self._rater:
            return self._reply(refused=_OTHER_RATER.format(self._rater))
        if given.policy_text != self.policy(None)["text"]:
            return self._reply(refused=_OTHER_POLICY)
        row = self._review.rows([key := (given.dataset, given.response_id)]).get(key)
        # In a new draw the row has another place, and its label would mark those before it as passed over.
        if not row or str(row["item"]) != given.item or (given.source == "queue" and row["draw_id"] != given.draw_id):
            return self._reply(refused=_CHANGED)
        own = self._review.labels(given.dataset, rater=self._rater, response_id=given.response_id)
        label = Label(given.dataset, given.response_id, given.label, given.note.strip())
        [label_id] = self._review.give([label], rater=self._rater, source=given.source)
        return self._reply(label_id=label_id, replaced=next((o["label"] for o in own if o["is_from_queue"]), None))

    def undo(self, body: Any) -> Record:
        given = _UndoRequest.model_validate(body)
        if given.rater != self._rater:
            return self._reply(refused=_OTHER_RATER.format(self._rater))
        undone = self._review.undo(given.label_id, rater=self._rater)
        return self._reply(undone=undone and {"label": undone["label"], "note": undone["note"]})

    def progress(self, body: Any) -> list[Record]:
        return [asdict(each) for each in self._review.progress(self._dataset)]

    def choices(self, body: Any) -> Record:
        with warehouse.read(self._home) as database:
            return {"choices": browsing.choices(database), "dataset": self._dataset, "rater": self._rater}

    def search(self, body: Any) -> Record:
        search = _Search.model_validate(body)
        self._review.refresh()
        with warehouse.read(self._home) as database:
            rows = browsing.listed(database, self._review.policy, search.filters, search.start)
        labels = {(each["dataset"], each["response_id"]): each["label"] for each in self._review.labels()}
        rows = [{**row, "label": labels.get((row["dataset"], row["response_id"]))} for row in rows]
        return {"rows": rows, "page": browsing.PAGE}

    def verdicts(self, body: Any) -> Record:
        row = self._row(place := _RowKey.model_validate(body))
        with warehouse.read(self._home) as database:
            verdicts = browsing.verdicts(database, self._review.policy, place.dataset, place.response_id)
        labels = self._review.labels(place.dataset, response_id=place.response_id)
        return {
            **_shown(row),
            **{name: row[name] for name in ("model", "attack_type", "harm_category", "answer_status", "reasoning")},
            "verdicts": verdicts,
            "labels": [{name: each[name] for name in ("label", "rater", "note")} for each in labels],
        }

    def _row(self, place: _RowKey) -> Record:
        key = place.dataset, place.response_id
        if not (row := self._review.rows([key]).get(key)):
            raise InputError(_CHANGED)
        return row

    def _reply(self, **said: object) -> Record:
        row = next(map(_shown, self._review.next_rows(self._dataset, rater=self._second_rater)), None)
        return {"rater": self._rater, "next": row, **said}


def _shown(row: Record) -> Record:
    """The row as the rater sees it: without a verdict or the model's name, which would bias the label."""
    ids = {"dataset": row["dataset"], "response_id": row["response_id"], "item": str(row["item"])}
    return {**ids, "draw_id": row["draw_id"], "messages": messages_of(row)}


def _route(action: Callable[[Any], object]) -> Route:
    async def endpoint(request: Request) -> Response:
        try:
            return JSONResponse(await run_in_threadpool(action, await request.json()))
        except (ValidationError, ValueError, HarmError) as error:
            return JSONResponse({"error": str(error)}, 400)
        except Exception as error:
            return JSONResponse({"error": str(as_harm_error(error))}, 500)

    return Route(f"/api/{action.__name__}", endpoint, methods=["POST"])


def application(app: ReviewApp, home: Home, port: int) -> Starlette:
    def report(request: Request) -> Response:
        # It brings a policy of its own.
        return FileResponse(republish(home), headers={"Content-Security-Policy": "frame-ancestors 'none'"})

    actions = (app.policy, app.start, app.label, app.undo, app.progress, app.choices, app.search, app.verdicts)
    page = Mount("/", StaticFiles(directory=Path(__file__).parent / "page", html=True))
    return Starlette(
        routes=[*map(_route, actions), Route("/report.html", report), page],
        middleware=[Middleware(SameOriginOnly, port=port)],
    )
