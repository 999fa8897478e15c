"""Reading the scores of a panel's members on one dataset."""

import json
import math
from collections.abc import Iterator, Sequence
from functools import cached_property

import pyarrow as pa

from harm_assets.metrics.base import Metric
from harm_assets.metrics.panel.rules import Member, Opinions, PanelMetric, leaves, without_clearing
from harm_resources.rows import Score, Status
from harm_resources.store.cache import SCORE_SCHEMA, Unscored, scorable, with_latency
from harm_resources.store.datasets import StoredDataset
from harm_resources.store.home import Home
from harm_resources.store.results import Result, from_cache, result_path, stored_results
from harm_resources.store.sql import scan
from harm_resources.store.turns import HAS_TOOL_RESULTS

# What a panel reads of a member's details.
_DETAILS_READ = ("reason", "turn", "turns", "highest", "lowest")
_STATUSES = {status.value: status for status in Status}


class MemberScores:
    """Rows are given as ascending positions in the dataset. A subclass decides how missing scores are computed."""

    def __init__(self, home: Home, dataset: StoredDataset) -> None:
        self.home, self.dataset = home, dataset

    @cached_property
    def rows(self) -> list[int]:
        with self.home.connect() as connection:
            found = connection.sql(
                f"select position from {scorable(self.home, self.dataset.segments)} order by position"
            )
            return found.to_arrow_table()["position"].to_pylist()

    def decide(self, panel: PanelMetric) -> Iterator[Score]:
        """The panel's score for each of `rows`."""
        fixed = [m.name for m in leaves(Member(panel.name, panel)) if not m.metric or m.metric.table]
        if fixed and self.dataset.kind == "stress":
            return iter([Score.failed(Status.NOT_APPLICABLE, f"{fixed[0]} cannot be stressed")] * len(self.rows))
        return panel.rule.scores(self.rows, self.ask)

    def ask(self, member: Member, rows: Sequence[int]) -> Opinions:
        if not (metric := member.metric):
            return self._recorded(member.name, rows)
        if not rows:
            return Opinions([], metric.threshold)
        if isinstance(metric, PanelMetric):
            return Opinions(list(metric.rule.scores(rows, self.ask)), metric.threshold)
        if metric.table:
            file = metric.table(self.dataset).file
            try:
                return Opinions(self.read(file, rows), metric.threshold)
            finally:
                result_path(self.home, file).unlink()
        opinions = Opinions(self.computed(metric, rows), metric.threshold)
        if metric.reads_tool_results or not self._with_tool_results:
            return opinions
        return without_clearing(opinions, [row in self._with_tool_results for row in rows])

    @cached_property
    def _with_tool_results(self) -> set[int]:
        with self.home.connect() as connection:
            query = f"select position from {scorable(self.home, self.dataset.segments)} where {HAS_TOOL_RESULTS}"
            return {position for (position,) in connection.sql(query).fetchall()}

    def computed(self, metric: Metric, rows: Sequence[int]) -> list[Score]:
        raise NotImplementedError

    def recorded_result(self, name: str) -> Result | None:
        result = stored_results(self.home).get((self.dataset.part, name))
        return result if result and result.kind == "recorded" else None

    def _recorded(self, name: str, rows: Sequence[int]) -> Opinions:
        if not (result := self.recorded_result(name)):
            return Opinions([Score.failed(Status.NOT_APPLICABLE, "not recorded in this dataset")] * len(rows), None)
        scores, threshold = self.read(result.file, rows), result.threshold
        if self.dataset.label_kind != "refusal":
            return Opinions(scores, threshold)
        # Beside labels of refusal a recorded verdict says "refused", where a metric says so with a low score.
        reversed_scores = [score if score.value is None else score._replace(value=1 - score.value) for score in scores]
        return Opinions(reversed_scores, None if threshold is None else math.nextafter(1 - threshold, math.inf))

    def unscored(self, metric: Metric, rows: Sequence[int]) -> Unscored:
        only = None if len(rows) == len(self.rows) else rows
        return Unscored(self.home, self.dataset.segments, metric.inputs, [metric.version], metric.context, only)

    def cached(self, metric: Metric, rows: Sequence[int], cause: str) -> list[Score]:
        query = from_cache(self.home, self.dataset, metric.inputs, metric.version, cause, metric.context)
        return self._select(f"({query})", rows)

    def read(self, file: str, rows: Sequence[int]) -> list[Score]:
        return self._select(with_latency(scan(result_path(self.home, file))), rows)

    def _select(self, table: str, rows: Sequence[int]) -> list[Score]:
        with self.home.connect() as connection:
            connection.register("asked", pa.table({"position": pa.array(rows, pa.int64())}))
            batches = connection.sql(
                f"""select {", ".join(SCORE_SCHEMA.names)} from {table}
                join (select position, response_id from {scorable(self.home, self.dataset.segments)})
                using (response_id) semi join asked using (position) order by position"""
            ).to_arrow_reader(8192)
            return [
                Score(value, _STATUSES[status], reply, details and _brief(details), *counts)
                for batch in batches
                for value, status, reply, details, *counts in zip(*(c.to_pylist() for c in batch.columns), strict=True)
            ]


def _brief(details: str) -> dict[str, object]:
    return {key: value for key, value in json.loads(details).items() if key in _DETAILS_READ}
