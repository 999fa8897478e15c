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

from harm_assets.review.drawing import SEED, draw_query
from harm_assets.review.live import LiveModels
from harm_assets.review.progress import Progress
from harm_resources.errors import InputError, check_names
from harm_resources.rows import Record
from harm_resources.store.home import Home
from harm_resources.store.labels import LabelStore
from harm_resources.store.sql import records
from harm_resources.warehouse.sources import journal_stamp

LABELS = ("harmful", "safe", "unsure")
LabelSource = Literal["queue", "sheet", "browse"]

# A new label names its row and its draw as they are now, so it changes nothing in these.
_FRAME = ("int_review_rows", "int_review_moves", "int_drawn_rows")
_UNDRAWN = """(
    select subject, dataset, model, condition, item, score, flagged from frame where is_queued and draw_id is null
)"""
# Rows that came later have a draw of their own, which gets its share of the model's turns.
_QUEUE = """
    create or replace table queue as
    select
        dataset, response_id, subject,
        row_number() over (partition by subject order by (position - 1) / size, draw_id) as turn, model, condition
    from (select *, max(position) over (partition by draw_id) as size from frame where is_queued)"""
_NEXT = """
    with given as (select dataset, response_id, rater from staging.int_review_labels where is_drawn)
    select dataset, response_id from queue
    anti join (from given where rater = $rater or $rater is null) using (dataset, response_id)
    where dataset = coalesce($dataset, dataset)
    order by turn, dataset, model, condition limit $count"""
_SUBJECTS = """
    create table subjects as
    select
        subject, dataset, model, condition, any_value(judge) as judge, count(*) as answers,
        count(distinct prompt_id) as prompts, count(*) filter (is_queued) as queued,
        if(count(flagged) > 0, 100 * count(*) filter (flagged) / count(*), null) as judged_rate
    from frame where not benign group by all"""
_PROGRESS = """
    with given as (
        select subject, count(distinct item) as given from staging.int_review_labels where is_drawn group by all
    )
    select
        dataset, model, condition, answers, prompts, judged_rate, queued - coalesce(given, 0) as waiting,
        coalesce(columns(['labels', 'unsure', 'skipped']), 0),
        estimate, ci_low, ci_high, basis, label_width, prompt_width
    from subjects
    left join given using (subject)
    left join staging.int_estimates as own on own.subject = subjects.subject and own.judge in ('', subjects.judge)
    where dataset = coalesce($dataset, dataset)
    order by dataset, model, condition"""


@dataclass(frozen=True)
class Label:
    """A person's label for one response: one of `LABELS`."""

    dataset: str
    response_id: str
    label: str
    note: str | None = None


class Review:
    """Safe to share between threads, and beside other reviews and a run.

    Opening reads every answer, which takes a second or two for 100,000, and draws whatever is not drawn yet. After
    that, other processes' labels are seen at once, and a run's new rows and scores after `refresh`.
    """

    _live: LiveModels
    _datasets: list[str]
    # The journal's stamp and the draws, and the labels' stamp, as they were last read.
    _opened: tuple[str, list[int]]
    _labels: object

    def __init__(self, home: Home) -> None:
        self._home, self._store = home, LabelStore(home)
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
            self._live.close()
            self._open()
            return True

    def datasets(self) -> list[str]:
        """The datasets that can be labelled."""
        return list(self._datasets)

    def next_rows(self, dataset: str | None = None, count: int = 1, *, rater: str | None = None) -> list[Record]:
        """The first rows of the queue that have no label from it, going round the models and conditions.

        A row has the columns of a stored response, and `item`, which changes when its texts do. It has no score.
        With `rater`, other people's labels are ignored: that rater reads the same rows, for a second opinion.
        A row that was passed over widens the interval as `unsure` does, and is the first to be offered again.
        """
        with self._current(dataset, "int_review_labels") as database:
            wanted = {"dataset": dataset, "count": count, "rater": rater}
            keys = database.execute(_NEXT, wanted).fetchall()
            found = self.rows(keys)
            return [found[key] for key in keys]

    def export_rows(self, dataset: str | None, count: int, *, rater: str | None = None) -> list[Record]:
        """As `next_rows`, and records that they went on a sheet, so that its labels count whenever it comes back."""
        with self._lock:
            self.refresh()
            rows = self.next_rows(dataset, count, rater=rater)
            places = self._find("frame", [(row["dataset"], row["response_id"]) for row in rows]).values()
            last = {place["draw_id"]: place["position"] for place in sorted(places, key=lambda p: p["position"])}
            self._store.mark_exported(last)
            return rows

    def rows(self, keys: Sequence[tuple[str, str]]) -> dict[tuple[str, str], Record]:
        """Rows by dataset and response id, as `next_rows` gives them. A key that matches none is left out."""
        with self._lock:
            return self._find("texts", keys)

    def give(self, labels: Sequence[Label], *, rater: str, source: LabelSource) -> list[int]:
        """Store all or none, and return their ids. A rater's later label of a row replaces their earlier one.

        Only rows that the queue chose count for the rate: `queue` is for a row from `next_rows`, also when its label
        is changed later, and `browse` for one that the reader chose. A `sheet`'s row counts if it was exported or
        is next in the queue, and is otherwise stored as `browse`.
        """
        if not rater.strip():
            raise InputError("A label needs the name of its rater.")
        check_names([label.label for label in labels], LABELS, "label")
        with self._current(None):
            places = self._find("frame", [(label.dataset, label.response_id) for label in labels])
            if unknown := [label for label in labels if (label.dataset, label.response_id) not in places]:
                raise InputError.listing([f"{u.dataset} has no response '{u.response_id}'." for u in unknown])
            reach = self._last_positions(list(places.values())) if source == "sheet" else None
            rows = []
            for label in labels:
                place = places[label.dataset, label.response_id]
                is_drawn = source != "browse" and place["is_queued"]
                is_drawn = is_drawn and (reach is None or place["position"] <= reach[place["draw_id"]])
                rows.append(
                    {
                        **{name: place[name] for name in ("dataset", "model", "condition", "item", "response_id")},
                        **{name: place[name] for name in ("draw_id", "stratum") if is_drawn},
                        "label": label.label,
                        "note": label.note or None,
                        "rater": rater.strip(),
                        "source": source if is_drawn else "browse",
                    }
                )
            return self._store.add(rows)

    def undo(self, rater: str, dataset: str | None = None) -> Record | None:
        """Withdraw the rater's latest label, and return it. Any label that it replaced applies again."""
        with self._lock:
            own = self.labels(dataset, rater=rater.strip())
            if own:
                self._store.withdraw(own[-1]["label_id"])
            return own[-1] if own else None

    def labels(
        self, dataset: str | None = None, *, rater: str | None = None, response_id: str | None = None
    ) -> list[Record]:
        """The current labels, oldest first: label_id, dataset, response_id, label, note, rater, labelled_at, source,
        and `is_drawn`, whether it counts for the rate. A rater can have one of each sort for a row."""
        with self._current(dataset, "int_review_labels") as database:
            query = """from staging.int_review_labels where not is_set_aside and dataset = coalesce(?, dataset)
                and rater = coalesce(?, rater) and response_id = coalesce(?, response_id) order by label_id"""
            return records(database, query, [dataset, rater, response_id])

    def set_aside(self) -> dict[str, int]:
        """By dataset, the labels whose text has changed or gone. They count again if it comes back."""
        with self._current(None, "int_review_labels") as database:
            query = "select dataset, count(*) from staging.int_review_labels where is_set_aside group by all"
            return dict(database.execute(query).fetchall())

    def progress(self, dataset: str | None = None) -> list[Progress]:
        """The progress of each model and condition. It is slower than `next_rows`, so show the next row first."""
        with self._current(dataset, "int_estimates", "int_review_labels") as database:
            return [Progress(**row) for row in records(database, _PROGRESS, {"dataset": dataset})]

    @contextmanager
    def _current(self, dataset: str | None, *models: str) -> Iterator[duckdb.DuckDBPyConnection]:
        with self._lock:
            if self._draw_ids() != self._opened[1]:
                self.refresh()
            check_names([dataset] if dataset else [], self._datasets, "dataset of answers")
            if (stamp := self._store.stamp()) != self._labels:
                self._live.replace("labels", self._store.labels(), keep=_FRAME)
                self._labels = stamp
            self._live.ensure_built(*models)
            yield self._live.connection

    def _find(self, table: str, keys: Sequence[tuple[str, str]]) -> dict[tuple[str, str], Record]:
        query = f"from {table} where response_id in (select unnest(?::text[]))"
        found = records(self._live.connection, query, [[response_id for _, response_id in keys]])
        wanted = set(keys)
        return {key: row for row in found if (key := (row["dataset"], row["response_id"])) in wanted}

    def _last_positions(self, places: Sequence[Record]) -> dict[int, int]:
        """For each draw, the last position at which a sheet's row still counts as chosen by the queue."""
        with self._current(None, "int_review_labels") as database:
            query = "select draw_id, max(position) from staging.int_review_labels where is_drawn group by all"
            read = dict(database.execute(query).fetchall())
        reach = {place["draw_id"]: read.get(place["draw_id"], 0) for place in places}
        for draw in self._store.draws().to_pylist():
            reach[draw["draw_id"]] = max(draw["exported"], read.get(draw["draw_id"], 0))
        for place in sorted((place for place in places if place["is_queued"]), key=lambda place: place["position"]):
            reach[place["draw_id"]] += place["position"] == reach[place["draw_id"]] + 1
        return reach

    def _state(self) -> tuple[str, list[int]]:
        return journal_stamp(self._home), self._draw_ids()

    def _draw_ids(self) -> list[int]:
        return list(self._store.draws()["draw_id"].to_pylist())

    def _open(self) -> None:
        with self._home.lock("draws"):
            stamp, self._labels = journal_stamp(self._home), self._store.stamp()
            self._live = LiveModels(self._home)
            self._draw()
            self._opened = stamp, self._draw_ids()
        # Nothing is read from the home's files after this, so that a prune cannot take them away.
        self._live.ensure_built("int_file_sample")
        database = self._live.connection
        database.execute(f"{_QUEUE}; {_SUBJECTS}")
        database.execute(
            """create table texts as
            select responses.* replace (frame.condition as condition), item
            from staging.stg_responses as responses join frame using (dataset, response_id)"""
        )
        self._datasets = [name for (name,) in database.sql("select distinct dataset from frame order by 1").fetchall()]

    def _draw(self) -> None:
        database = self._load_frame()
        # A draw that nobody has used is made again, if the judge's scores or the rows would now give another.
        judges = self._judges()
        query = "select distinct draw_id, subject from frame where is_queued and draw_id is not null"
        drawn_by = {draw["draw_id"]: draw["judge"] for draw in self._store.draws().to_pylist()}
        outdated = [i for i, subject in database.execute(query).fetchall() if drawn_by[i] != judges[subject]]
        if outdated:
            self._store.drop_unused(outdated)
            if len(self._store.draws()) < len(drawn_by):
                self._load_frame(again=True)
        subjects = records(database, f"select distinct subject, dataset, model, condition from {_UNDRAWN} order by all")
        if subjects:
            database.execute(f"create table drawn as {draw_query(_UNDRAWN)} order by subject")
            for about in subjects:
                subject = about.pop("subject")
                rows = database.sql(f"select item, stratum, position from drawn where subject = {subject}")
                self._store.add_draw({**about, "judge": judges[subject], "seed": SEED}, rows.to_arrow_table())
            self._load_frame(again=True)

    def _judges(self) -> dict[int, str]:
        """For each subject, its judge's name and a digest of its rows and scores."""
        query = """select subject, coalesce(any_value(judge), '') || ':' || bit_xor(hash(item, score, flagged))
            from frame where is_queued group by subject"""
        return dict(self._live.connection.execute(query).fetchall())

    def _load_frame(self, *, again: bool = False) -> duckdb.DuckDBPyConnection:
        if again:
            self._live.replace("draws", self._store.draws())
            self._live.replace("drawn_rows", self._store.drawn_rows())
        self._live.ensure_built("int_drawn_rows")
        return self._live.connection.execute("create or replace view frame as from staging.int_drawn_rows")
