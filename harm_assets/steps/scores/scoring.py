"""Bringing each metric's score tables up to date. One metric's failure stops no other."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass, field
from functools import cached_property
from itertools import groupby
from typing import cast

from harm_assets.metrics.base import Metric
from harm_assets.metrics.panel.rules import PanelMetric
from harm_assets.project import Project
from harm_assets.steps.broken import broken_datasets, parts_without
from harm_assets.steps.scores.cache_filling import CacheFiller
from harm_assets.steps.scores.canaries import record_canary
from harm_assets.steps.scores.panel_tables import PanelTable
from harm_assets.steps.scores.spending import track_spending
from harm_resources.backends.batch_jobs import open_jobs
from harm_resources.backends.session import Session, Spend
from harm_resources.compute import Compute
from harm_resources.errors import BatchPending, HarmError, Unavailable, as_harm_error
from harm_resources.rows import Status
from harm_resources.store.cache import Unscored
from harm_resources.store.datasets import StoredDataset, stored_datasets
from harm_resources.store.entries import Fact
from harm_resources.store.files import unique_name
from harm_resources.store.results import (
    Result,
    ScoreTable,
    from_cache,
    is_fresh,
    stored_results,
    write_table,
)

log = logging.getLogger(__name__)


@dataclass
class Scored:
    """A metric's tables after a run, and what stopped it, if anything did."""

    name: str
    results: list[Result] = field(default_factory=list)
    scored: int = 0
    error: HarmError | None = None

    def __str__(self) -> str:
        return " ".join(result.file for result in self.results)


def metric_fact(project: Project, metric: Metric) -> Fact:
    by_flag = metric.name not in project.selection.configured_metrics
    body = {"version": metric.version, "threshold": metric.threshold, "by_flag": by_flag}
    kind = project.kinds[metric.name]
    doubts = (project.home.journal.get("preflight", metric.version) or {}).get("doubts", [])
    record = " ".join(filter(None, [kind.track_record, *doubts]))
    known = {"rate_margin": kind.rate_margin, "track_record": record or None}
    return "metric", metric.name, body | {key: value for key, value in known.items() if value is not None}


def score_metrics(
    project: Project,
    names: Sequence[str],
    session: Session,
    compute: Compute,
    parts: Sequence[str] | None = None,
) -> Iterator[Scored]:
    metrics = []
    for name in names:
        try:
            project.kinds[name].require()
            metrics.append(project.metric(name))
        except HarmError as error:
            yield Scored(name, error=error)

    def group(metric: Metric) -> tuple[bool, str, str, str]:
        together = metric.together is not None
        return (
            not together,
            metric.backend or "",
            metric.model or "",
            metric.inputs if together else metric.version,
        )

    filler = CacheFiller(project, session, compute)
    parts = parts_without(parts or project.selection.parts, broken_datasets(project))
    for key, members in groupby(sorted(metrics, key=group), key=group):
        # Two runs at once must not pay for the same rows.
        with project.home.lock(f"score-{key[-1]}"):
            yield from _Group(project, list(members), session, filler).score(parts)


def _still_owed(results: Sequence[Result], pending: bool) -> HarmError:
    error = BatchPending if pending else HarmError
    errors, reason = sum(result.count(Status.ERROR) for result in results), str(results[0].first_error)
    if not errors:
        return error(f"The others settled every response, but a member will be asked again: {reason}")
    fate = f"{'has' if errors == 1 else 'have'} no score yet" if pending else "failed and will be tried again"
    return error(f"{errors:,} response{'s' * (errors != 1)} {fate}: {reason}")


class _Group:
    def __init__(self, project: Project, metrics: list[Metric], session: Session, filler: CacheFiller) -> None:
        self.project, self.home, self.metrics = project, project.home, metrics
        self.session, self.filler = session, filler
        self.outcomes = {metric.name: Scored(metric.name) for metric in metrics}
        self.stopped: HarmError | None = None
        self.stopped_members: dict[str, HarmError] = {}

    def score(self, parts: Sequence[str]) -> Iterator[Scored]:
        datasets = stored_datasets(self.home)
        for part in parts:
            if part in datasets:
                self._score_part(datasets[part])
        results = stored_results(self.home)
        for name, outcome in self.outcomes.items():
            outcome.results = [results[part, name] for part in parts if (part, name) in results]
            if not outcome.error and (failing := [result for result in outcome.results if result.has_errors]):
                folders = (kind.reply_folder(self.home) for kind in self.project.kinds[name].with_members())
                outcome.error = _still_owed(failing, any(open_jobs(folder) for folder in folders if folder))
            yield outcome

    def _score_part(self, dataset: StoredDataset) -> None:
        results = stored_results(self.home)
        stale = [
            metric
            for metric in self.metrics
            if self.project.scores(metric.name, dataset)
            and (
                not is_fresh(self.home, results.get((dataset.part, metric.name)), metric.version, dataset)
                or results[dataset.part, metric.name].has_errors
            )
        ]
        if stale and stale[0].table:
            self.home.journal.write(list(self._import(stale, dataset)))
        elif stale and isinstance(stale[0], PanelMetric):
            for panel in cast(list[PanelMetric], stale):
                self._score_panel(panel, dataset)
        elif stale:
            run = {"dataset": dataset.dataset, "metric": stale[0].name, "version": stale[0].version}
            with track_spending(self.home, self.session, run) if stale[0].backend else nullcontext(None) as key:
                self.home.journal.write(list(self._compute(stale, dataset, key)))

    def _import(self, metrics: list[Metric], dataset: StoredDataset) -> Iterator[Fact]:
        for metric in metrics:
            started = time.monotonic()
            try:
                assert metric.table
                table = metric.table(dataset)
            except HarmError as error:
                self.outcomes[metric.name].error = error
                continue
            yield from self._facts(metric, dataset, table, 0, time.monotonic() - started, Spend())

    def _score_panel(self, panel: PanelMetric, dataset: StoredDataset) -> None:
        """What its members spend when it asks them is the panel's spending."""
        started, spent = time.monotonic(), self.session.spent
        run = {"dataset": dataset.dataset, "metric": panel.name, "version": panel.version}
        with track_spending(self.home, self.session, run) as key:
            try:
                writer = PanelTable(self.project, panel, dataset, self.session, self.filler, self.stopped_members)
                table, decided = writer.write()
            except HarmError as error:
                self.outcomes[panel.name].error = error
                return
            seconds, spent = time.monotonic() - started, self.session.spent - spent
            self.home.journal.write(list(self._facts(panel, dataset, table, decided, seconds, spent, key)))

    def _compute(self, metrics: list[Metric], dataset: StoredDataset, key: str | None) -> Iterator[Fact]:
        first = metrics[0]
        unscored = Unscored(
            self.home, dataset.segments, first.inputs, [metric.version for metric in metrics], first.context
        )
        started, spent = time.monotonic(), self.session.spent
        if len(unscored) and not self.stopped:
            label = first.name if len(metrics) == 1 else f"{len(metrics)} metrics"
            try:
                self.filler.fill(metrics, unscored, f"Scoring {dataset.part} with {label}")
            except Exception as error:  # Whatever goes wrong in one judge must not hold back the others.
                log.debug("Scoring with %s failed", label, exc_info=True)
                self.stopped = as_harm_error(error)
        seconds, spent = (time.monotonic() - started) / len(metrics), self.session.spent - spent
        if spent.requests and not self.stopped:
            record_canary(self.project, self.project.kinds[first.name])
        with self.home.connect() as connection:
            for metric in metrics:
                self.outcomes[metric.name].error = self.stopped
                if isinstance(self.stopped, Unavailable):
                    continue
                cause = str(self.stopped or "not scored")
                query = from_cache(self.home, dataset, metric.inputs, metric.version, cause, metric.context)
                table = write_table(self.home, connection, query)
                yield from self._facts(metric, dataset, table, unscored.counts[metric.version], seconds, spent, key)
                spent, key = Spend(), None

    def _facts(
        self,
        metric: Metric,
        dataset: StoredDataset,
        table: ScoreTable,
        asked: int,
        seconds: float,
        spent: Spend,
        key: str | None = None,
    ) -> Iterator[Fact]:
        identity = (dataset.part, metric.name, metric.version, metric.signature, metric.kind, dataset.file)
        result = Result(*identity, **asdict(table), reads_tool_results=metric.reads_tool_results)
        failed = result.count(Status.ERROR)
        if failed and not isinstance(metric, PanelMetric):
            asked -= len(Unscored(self.home, dataset.segments, metric.inputs, [metric.version], metric.context))
        self.outcomes[metric.name].scored += asked
        yield metric_fact(self.project, metric)
        yield result.fact()
        run = {
            "dataset": dataset.dataset,
            "metric": metric.name,
            "version": metric.version,
            "seconds": seconds,
        }
        counts = {"scored": asked, "reused": max(result.applicable - asked - failed, 0), "failed": failed}
        yield "scoring_run", key or unique_name(), {**run, **counts, **asdict(spent)}
        is_own = self.project.owns_home and not dataset.registration
        if result.count(Status.OK) and is_own and metric.name not in self._accepted:
            yield "accepted", metric.name, {"version": metric.version, "threshold": metric.threshold}

    @cached_property
    def _accepted(self) -> set[str]:
        """A metric's first version that scores anything is its baseline; after that, only `accept` moves it."""
        return set(self.home.journal.current("accepted"))
