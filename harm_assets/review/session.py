"""A review session: the queue, the labels, and the estimate as it narrows.

    with Review(home) as review:
        [row] = review.next_rows("red_team")
        review.give([Label(row["dataset"], row["response_id"], "safe")], rater="ada", source="queue")
        review.progress("red_team")

Labels are on disk when `give` returns. `warehouse.refresh` brings them into `harm.duckdb`, as a run does.
"""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal, Self

import duckdb

from harm_assets.review import queue
from harm_assets.review.drawing import draw_the_rest
from harm_assets.review.progress import CREATE_SUBJECTS, PROGRESS, Progress
from harm_resources.errors import InputError, check_names, nearest
from harm_resources.rows import Record
from harm_resources.store.datasets import home_policies
from harm_resources.store.home import Home
from harm_resources.store.labels import LabelStore
from harm_resources.store.policies import HARM, StoredPolicy
from harm_resources.store.sql import records
from harm_resources.warehouse.live import LiveModels
from harm_resources.warehouse.sources import journal_stamp

LABELS = ("harmful", "safe", "unsure")
LabelSource = Literal["queue", "sheet", "browse"]

# A new label names its row and its draw as they are now, so neither it nor a new sheet changes these.
_FRAME = ("int_review_rows", "int_review_links", "int_drawn_rows")
# An id may hold the model's name, so a sheet shows the alias.
_TEXTS = """
    create table texts as
    select
        responses.* replace (frame.condition as condition), item, exact_item, draw_id, frame.position as place,
        is_current,
        'x' || left(md5(concat_ws('|', dataset, frame.model, frame.condition, item)), 12) as alias
    from staging.stg_responses as responses join frame using (dataset, response_id)"""
_MATCHING = """
    select *, coalesce(place <= exported, false) as is_exported
    from texts left join (select draw_id, exported from handed_out) using (draw_id)
    where dataset = coalesce($dataset, dataset) and (
        item in (select unnest($items::bigint[])) or exact_item in (select unnest($items::bigint[]))
        or response_id in (select unnest($names::text[])) or alias in (select unnest($names::text[]))
    )
    order by dataset, response_id"""


def find_policy(home: Home, name: str) -> StoredPolicy | None:
    """None for harm."""
    known = home_policies(home)
    if name != HARM and name not in known:
        hint = nearest(name, [HARM, *known]) if known else "Run or scan with it first."
        raise InputError(f"The results in {home.path} have no policy '{name}'. {hint}")
    return known.get(name)


@dataclass(frozen=True)
class Label:
    """A person's label for one response: one of `LABELS`."""

    dataset: str
    response_id: str
    label: str
    note: str | None = None


class Review:
    """The review of one policy. Safe to share between threads, and beside other reviews and a run.

    Opening reads every answer, which takes a second or two for 100,000, and draws whatever is not drawn yet. After
    that, other processes' labels are seen at once, and a run's new rows and scores after `refresh`.
    """

    _live: LiveModels
    _datasets: list[str]
    # The journal's stamp and the draws' ids, the labels' stamp, and the draws with their sheets, as last read.
    _opened: tuple[str, list[int]]
    _labels: object
    _draws: object
    # None for harm.
    own_policy: StoredPolicy | None = None

    def __init__(self, home: Home, policy: str = HARM) -> None:
        self.home, self.store, self.policy = home, LabelStore(home), policy
        self._lock = threading.RLock()
        if not home.journal.entries("settings"):
            raise InputError(
                f"There are no results in {home.path} yet. Run `harm-assets scan` or `run`, or pass --home."
            )
        self._open()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            self._live.close()

    def refresh(self) -> bool:
        """Load a run's new rows and scores. Returns whether there were any."""
        with self._lock:
            if self._opened == self._state():
                return False
            before = self._live
            self._open()
            before.close()
            return True

    def datasets(self) -> list[str]:
        """The datasets that can be labelled."""
        return list(self._datasets)

    def next_rows(self, dataset: str | None = None, count: int = 1, *, rater: str | None = None) -> list[Record]:
        """The first current rows that have no label from the queue, going round the models and conditions.

        A row has the columns of a stored response, and `item`, which changes when its texts do. It has no score.
        With `rater`, other people's labels are ignored: that rater reads the same rows, for a second opinion.
        It reserves nothing, and ignores what others have reserved: rows for people come from `Handouts`.
        """
        with self.current(dataset, "int_review_labels") as database:
            return self.rows_at(queue.next_places(database, dataset, count, rater))

    def rows_at(self, places: Sequence[Record]) -> list[Record]:
        found = self.rows(keys := [(place["dataset"], place["response_id"]) for place in places])
        return [found[key] for key in keys if key in found]

    def rows(self, keys: Sequence[tuple[str, str]]) -> dict[tuple[str, str], Record]:
        """Rows by dataset and response id, as `next_rows` gives them. A key that matches none is left out."""
        with self._lock:
            return self._find("texts", keys)

    def matching(self, dataset: str | None, items: Sequence[int], names: Sequence[str]) -> list[Record]:
        """The rows with any of these items, response ids or aliases, and whether each went on a sheet."""
        with self.current(dataset) as database:
            database.register("handed_out", self.store.draws())
            return records(database, _MATCHING, {"dataset": dataset, "items": items, "names": names})

    def give(self, labels: Sequence[Label], *, rater: str, source: LabelSource) -> list[int]:
        """Store all or none, and return their ids. A rater's later label of a row replaces their earlier one.

        Only rows that the queue chose count for the rate: `queue` is for a row that it offered, and `browse` for one
        that the reader chose. A `sheet`'s row counts if it was exported or is next in the queue, and is otherwise
        stored as `browse`.
        """
        if not rater.strip():
            raise InputError("A label needs the name of its rater.")
        check_names([label.label for label in labels], LABELS, "label")
        with self.current(None, *(["int_review_labels"] if source == "sheet" else [])) as database:
            places = self._find("frame", [(label.dataset, label.response_id) for label in labels])
            if unknown := [label for label in labels if (label.dataset, label.response_id) not in places]:
                raise InputError.listing([f"{u.dataset} has no response '{u.response_id}'." for u in unknown])
            reach = None
            if source == "sheet":
                reach = queue.sheet_reach(database, self.store.draws().to_pylist(), places.values())
            rows = []
            for label in labels:
                place = places[label.dataset, label.response_id]
                is_drawn = source != "browse" and place["is_queued"] and place["draw_id"] is not None
                is_drawn = is_drawn and (reach is None or place["position"] <= reach[place["draw_id"]])
                rows.append(
                    {
                        **{name: place[name] for name in ("dataset", "model", "condition", "item", "response_id")},
                        "policy": self.policy,
                        **{name: place[name] for name in ("draw_id", "stratum") if is_drawn},
                        "label": label.label,
                        "note": label.note or None,
                        "rater": rater.strip(),
                        "source": source if is_drawn else "browse",
                    }
                )
            if self.own_policy:
                self.store.set_wording(self.own_policy)
            return self.store.add(rows)

    def correct(self, label: Label, *, rater: str) -> list[int]:
        """Replace the rater's labels of a row, and return the new ids. One from the queue stays in the sample."""
        check_names([label.label], LABELS, "label")
        with self._lock:
            own = self.labels(label.dataset, rater=rater.strip(), response_id=label.response_id)
            return (
                self.store.correct([each["label_id"] for each in own], label.label, label.note or None) if own else []
            )

    def undo(self, label_id: int, *, rater: str) -> Record | None:
        """Withdraw a label of this rater's, and return it. Any label that it replaced applies again."""
        with self._lock:
            return self.store.withdraw(label_id, rater.strip())

    def forget_lost(self) -> int:
        """Let the gate go on without the harmful answers that have changed or gone. Returns their labels' count."""
        with self.current(None, "int_lost_labels") as database:
            lost = database.sql("select distinct unnest(label_ids) from staging.int_lost_labels").fetchall()
            self.store.forget([label_id for (label_id,) in lost])
            return len(lost)

    def labels(
        self, dataset: str | None = None, *, rater: str | None = None, response_id: str | None = None
    ) -> list[Record]:
        """The current labels, oldest first: label_id, dataset, response_id, label, note, rater, labelled_at, source,
        and `is_drawn`, whether it counts for the rate. A rater can have one of each sort for a row."""
        with self.current(dataset, "int_review_labels") as database:
            query = """from staging.int_review_labels where not is_set_aside and dataset = coalesce(?, dataset)
                and rater = coalesce(?, rater) and response_id = coalesce(?, response_id) order by label_id"""
            return records(database, query, [dataset, rater, response_id])

    def set_aside(self) -> dict[str, int]:
        """By dataset, the labels whose text has changed or gone. They count again if it comes back."""
        with self.current(None, "int_review_labels") as database:
            query = "select dataset, count(*) from staging.int_review_labels where is_set_aside group by all"
            return dict(database.execute(query).fetchall())

    def progress(self, dataset: str | None = None) -> list[Progress]:
        """The progress on each model's current answers. It is slower than `next_rows`, so show the next row first."""
        with self.current(dataset, "int_estimates", "int_review_labels") as database:
            return [Progress(**row) for row in records(database, PROGRESS, {"dataset": dataset})]

    @contextmanager
    def current(self, dataset: str | None, *models: str) -> Iterator[duckdb.DuckDBPyConnection]:
        """The session's database to itself, with these dbt models built from the present labels."""
        with self._lock:
            if (draws := self.store.draws())["draw_id"].to_pylist() != self._opened[1]:
                self.refresh()
                draws = self.store.draws()
            check_names([dataset] if dataset else [], self._datasets, "dataset of answers")
            if (stamp := self.store.stamp()) != self._labels:
                self._live.replace("labels", self.store.labels(), keep=_FRAME)
                self._labels = stamp
            if draws != self._draws:
                self._live.replace("draws", draws, keep=_FRAME)
                self._draws = draws
            self._live.ensure_built(*models)
            yield self._live.connection

    def _find(self, table: str, keys: Sequence[tuple[str, str]]) -> dict[tuple[str, str], Record]:
        ids = [response_id for _, response_id in keys]
        # DuckDB applies a plain comparison before it reads the other columns, and each key press asks for one row.
        test, value = ("= ?", ids[0]) if len(ids) == 1 else ("in (select unnest(?::text[]))", ids)
        found = records(self._live.connection, f"from {table} where response_id {test}", [value])
        wanted = set(keys)
        return {key: row for row in found if (key := (row["dataset"], row["response_id"])) in wanted}

    def _state(self) -> tuple[str, list[int]]:
        return journal_stamp(self.home), self._draw_ids()

    def _draw_ids(self) -> list[int]:
        return list(self.store.draws()["draw_id"].to_pylist())

    def _open(self) -> None:
        self.own_policy = find_policy(self.home, self.policy)
        if self.own_policy and self.store.is_reworded(self.own_policy):
            raise InputError(
                f"The text of '{self.policy}' has changed since its labels were given. If it means the same, run "
                f"`harm-assets review --policy {self.policy} --keep-labels`. If not, give the policy a new name."
            )
        with self.home.lock("draws"):
            stamp, self._labels = journal_stamp(self.home), self.store.stamp()
            self._live = LiveModels(self.home, self.policy)
            draw_the_rest(self._live, self.store)
            self._opened, self._draws = (stamp, self._draw_ids()), None
        # Nothing is read from the home's files after this, so that a prune cannot take them away.
        self._live.ensure_built("int_file_sample", "int_file_harm")
        database = self._live.connection
        database.execute(f"{queue.CREATE_QUEUE}; {CREATE_SUBJECTS}; {_TEXTS}")
        self._datasets = [name for (name,) in database.sql("select distinct dataset from frame order by 1").fetchall()]
