"""Bringing each metric's score tables up to date. One metric's failure stops no other."""

import logging
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from itertools import groupby

from harm_assets.metrics import lexical
from harm_assets.metrics.base import Metric
from harm_assets.pipeline.cache_filling import CacheFiller
from harm_assets.pipeline.canaries import record_canary
from harm_assets.pipeline.imported import import_scores
from harm_assets.project import Project
from harm_resources.backends.session import Session, Spend
from harm_resources.compute import Compute
from harm_resources.errors import HarmError, Unavailable, as_harm_error
from harm_resources.files import unique_name
from harm_resources.home import Home
from harm_resources.journal import Fact
from harm_resources.rows import Status
from harm_resources.store.cache import Unscored
from harm_resources.store.datasets import StoredDataset, stored_datasets
from harm_resources.store.results import (
    Result,
    ScoreTable,
    from_cache,
    result_path,
    stored_results,
    write_table,
)

log = logging.getLogger(__name__)


@dataclass
class Outcome:
    """A metric's tables after a run, and what stopped it, if anything did."""

    name: str
    results: list[Result] = field(default_factory=list)
    scored: int = 0
    error: HarmError | None = None


def is_fresh(home: Home, result: Result | None, version: str, dataset: StoredDataset) -> bool:
    return (
        result is not None
        and (result.version, result.dataset_file) == (version, dataset.file)
        and result_path(home, result.file).exists()
    )


def metric_fact(project: Project, metric: Metric) -> Fact:
    by_flag = metric.name not in project.configured_metrics
    return (
        "metric",
        metric.name,
        {"version": metric.version, "threshold": metric.threshold, "by_flag": by_flag},
    )


def score_metrics(
    project: Project,
    names: Sequence[str],
    session: Session,
    compute: Compute,
    parts: Sequence[str] | None = None,
) -> Iterator[Outcome]:
    metrics = []
    for name in names:
        try:
            if project.family(name) == "lexical":
                lexical.require(project.preset_of(name))
            metrics.append(project.metric(name))
        except HarmError as error:
            yield Outcome(name, error=error)

    def group(metric: Metric) -> tuple[bool, str, str, str]:
        together = project.family(metric.name) == "lexical"
        return (
            not together,
            metric.backend or "",
            metric.model or "",
            metric.inputs if together else metric.version,
        )

    filler = CacheFiller(project, session, compute)
    for key, members in groupby(sorted(metrics, key=group), key=group):
        # Two runs at once must not pay for the same rows.
        with project.home.lock(f"score-{key[-1]}"):
            yield from _Group(project, list(members), session, filler).score(parts or list(project.parts))


class _Group:
    def __init__(self, project: Project, metrics: list[Metric], session: Session, filler: CacheFiller) -> None:
        self.project, self.home, self.metrics = project, project.home, metrics
        self.session, self.filler = session, filler
        self.outcomes = {metric.name: Outcome(metric.name) for metric in metrics}
        self.stopped: HarmError | None = None

    def score(self, parts: Sequence[str]) -> Iterator[Outcome]:
        datasets = stored_datasets(self.home)
        for part in parts:
            if part in datasets:
                self._score_part(datasets[part])
        results = stored_results(self.home)
        for name, outcome in self.outcomes.items():
            outcome.results = [results[part, name] for part in parts if (part, name) in results]
            errors = sum(result.count(Status.ERROR) for result in outcome.results)
            if errors and not outcome.error:
                reason = next(result.first_error for result in outcome.results if result.count(Status.ERROR))
                outcome.error = HarmError(f"{errors:,} responses failed and will be tried again: {reason}")
            yield outcome

    def _score_part(self, dataset: StoredDataset) -> None:
        results = stored_results(self.home)
        stale = [
            metric
            for metric in self.metrics
            if dataset.part in self.project.parts_for(metric.name)
            and (
                not is_fresh(self.home, results.get((dataset.part, metric.name)), metric.version, dataset)
                or results[dataset.part, metric.name].count(Status.ERROR)
            )
        ]
        if stale:
            facts = self._import(stale, dataset) if stale[0].kind == "imported" else self._compute(stale, dataset)
            self.home.journal.write(list(facts))

    def _import(self, metrics: list[Metric], dataset: StoredDataset) -> Iterator[Fact]:
        for metric in metrics:
            config, started = self.project.metric_configs[metric.name], time.monotonic()
            try:
                table = import_scores(
                    self.home, dataset, (config.scores or {}).get(dataset.dataset), config.allow_negative
                )
            except HarmError as error:
                self.outcomes[metric.name].error = error
                continue
            yield from self._facts(metric, dataset, table, 0, time.monotonic() - started, Spend())

    def _compute(self, metrics: list[Metric], dataset: StoredDataset) -> Iterator[Fact]:
        first = metrics[0]
        unscored = Unscored(self.home, dataset.file, first.inputs, [metric.version for metric in metrics])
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
            record_canary(self.project, first.name)
        with self.home.connect() as connection:
            for metric in metrics:
                self.outcomes[metric.name].error = self.stopped
                if isinstance(self.stopped, Unavailable):
                    continue
                query = from_cache(self.home, dataset, metric.inputs, metric.version, str(self.stopped or "not scored"))
                table = write_table(self.home, connection, query)
                yield from self._facts(metric, dataset, table, unscored.counts[metric.version], seconds, spent)
                spent = Spend()

    def _facts(
        self,
        metric: Metric,
        dataset: StoredDataset,
        table: ScoreTable,
        asked: int,
        seconds: float,
        spent: Spend,
    ) -> Iterator[Fact]:
        identity = (dataset.part, metric.name, metric.version, metric.signature, metric.kind, dataset.file)
        result = Result(*identity, **asdict(table))
        failed = result.count(Status.ERROR)
        if failed:
            asked -= Unscored(self.home, dataset.file, metric.inputs, [metric.version]).counts[metric.version]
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
        yield "scoring_run", unique_name(), {**run, **counts, **asdict(spent)}
        if result.count(Status.OK) and metric.name not in self._accepted:
            yield "accepted", metric.name, {"version": metric.version, "threshold": metric.threshold}

    @cached_property
    def _accepted(self) -> set[str]:
        """A metric's first version that scores anything is its baseline; after that, only `accept` moves it."""
        return set(self.home.journal.current("accepted"))
