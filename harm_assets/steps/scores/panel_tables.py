"""Writing a panel's score table. Members are called only for rows that are not in their caches."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from harm_assets.metrics.base import Metric
from harm_assets.metrics.panel.members import recorded_columns
from harm_assets.metrics.panel.rules import Cascade, Member, Opinions, PanelMetric, Vote
from harm_assets.project import Project
from harm_assets.steps.scores.cache_filling import CacheFiller
from harm_assets.steps.scores.canaries import record_canary
from harm_assets.steps.scores.member_scores import MemberScores
from harm_resources.backends.session import Session
from harm_resources.errors import HarmError, InputError, as_harm_error, nearest
from harm_resources.rows import Score, Status
from harm_resources.store.cache import SCORE_SCHEMA, scorable, score_columns
from harm_resources.store.datasets import StoredDataset
from harm_resources.store.files import is_whole, scratch
from harm_resources.store.results import Result, ScoreTable, is_fresh, result_path, stored_results, write_table
from harm_resources.store.sql import scan

log = logging.getLogger(__name__)
_BATCH = 8192


class PanelTable(MemberScores):
    """A panel's scores on one dataset. `stopped` holds failed members' errors by version, so none is tried twice."""

    def __init__(
        self,
        project: Project,
        panel: PanelMetric,
        dataset: StoredDataset,
        session: Session,
        filler: CacheFiller,
        stopped: dict[str, HarmError],
    ) -> None:
        super().__init__(project.home, dataset)
        self._project, self._panel, self._session, self._filler, self._stopped = (
            project,
            panel,
            session,
            filler,
            stopped,
        )
        self._first_error: str | None = None

    def write(self) -> tuple[ScoreTable, int]:
        """The table, and how many of its rows are newly decided. It has a `first_error` if any member has one."""
        if self.dataset.kind != "stress":
            self._check_recorded(self._panel.rule)
        scores = self.decide(self._panel)
        with scratch(self.home.path / "tmp") as file, self.home.connect() as connection:
            with pq.ParquetWriter(file, SCORE_SCHEMA.insert(0, pa.field("position", pa.int64()))) as writer:
                for batch in self._batches(scores):
                    writer.write_table(pa.table(batch, schema=writer.schema))
            query = f"""select response_id, row_key, decided.* exclude (position) from {scan(file)} as decided
                join {scorable(self.home, self.dataset.segments)} using (position)"""
            table = write_table(self.home, connection, query)
            return replace(table, first_error=self._first_error), self._newly_decided(connection, table)

    def ask(self, member: Member, rows: Sequence[int]) -> Opinions:
        opinions = super().ask(member, rows)
        if failed := next((score for score in opinions.scores if score.status == Status.ERROR), None):
            self._first_error = self._first_error or f"{member.name}: {(failed.details or {}).get('reason')}"
        return opinions

    def computed(self, metric: Metric, rows: Sequence[int]) -> list[Score]:
        # A member with its own step has just scored these rows, so its failed ones are not tried again.
        own = stored_results(self.home).get((self.dataset.part, metric.name))
        if (
            metric.name in self._project.selection.metrics
            and own
            and is_fresh(self.home, own, metric.version, self.dataset)
        ):
            return self.read(own.file, rows)
        with self.home.lock(f"score-{metric.inputs if metric.together else metric.version}"):
            if metric.version not in self._stopped:
                self._fill(metric, rows)
        return self.cached(metric, rows, str(self._stopped.get(metric.version, "not scored")))

    def _fill(self, metric: Metric, rows: Sequence[int]) -> None:
        requests, label = self._session.spent.requests, f"Scoring {self.dataset.part} with {metric.name}"
        try:
            self._filler.fill([metric], self.unscored(metric, rows), label)
        except Exception as error:  # The other members may still decide.
            log.debug("Scoring with %s failed", metric.name, exc_info=True)
            self._stopped[metric.version] = as_harm_error(error)
            return
        if self._session.spent.requests > requests:
            kinds = self._project.kinds[self._panel.name].with_members()
            record_canary(self._project, next(kind for kind in kinds if kind.name == metric.name))

    def _check_recorded(self, rule: Vote | Cascade) -> None:
        """Check the members that are recorded verdicts, whose scale only the rows show, before anything is spent."""
        for member in rule.members:
            if isinstance(member.metric, PanelMetric):
                self._check_recorded(member.metric.rule)
            elif not member.metric and not (result := self.recorded_result(member.name)):
                self._note_absence(member.name)
            elif not member.metric and result and (isinstance(rule, Vote) or member.on_demand):
                _require_threshold(result)

    def _note_absence(self, name: str) -> None:
        known = {result.metric for result in stored_results(self.home).values() if result.kind == "recorded"}
        if name not in known | recorded_columns(self._project.config):
            raise InputError(f"No dataset records a verdict '{name}'. {nearest(name, known) if known else ''}")
        log.warning(
            "%s: '%s' records no %s, so that member has no say there.", self._panel.name, self.dataset.part, name
        )

    def _batches(self, scores: Iterator[Score]) -> Iterator[list[object]]:
        for start in range(0, len(self.rows), _BATCH):
            yield [self.rows[start : start + _BATCH], *score_columns(list(islice(scores, _BATCH)))]

    def _newly_decided(self, connection: duckdb.DuckDBPyConnection, table: ScoreTable) -> int:
        def decided(file: str) -> str:
            left_out = f"'{Status.ERROR}', '{Status.NOT_APPLICABLE}', '{Status.SEEN_IN_TRAINING}'"
            return f"select row_key from {scan(result_path(self.home, file))} where status not in ({left_out})"

        last = stored_results(self.home).get((self.dataset.part, self._panel.name))
        known = last and last.version == self._panel.version and is_whole(result_path(self.home, last.file))
        new = f"{decided(table.file)} except {decided(last.file)}" if last and known else decided(table.file)
        [(count,)] = connection.execute(f"select count(*) from ({new})").fetchall()
        return count


def _require_threshold(result: Result) -> None:
    if result.threshold is None and result.count(Status.OK):
        raise InputError(
            f"The recorded '{result.metric}' of '{result.part}' has no threshold, so it gives no verdict. "
            f"Under that dataset, write `recorded: {{{result.metric}: {{threshold: ...}}}}`."
        )
