"""Estimates of the rows, tokens and cost that a run would spend. No model is called."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple, cast

from harm_assets.metrics.base import Estimate, Metric
from harm_assets.project import Project
from harm_assets.steps.base import Step
from harm_resources.backends.session import Session
from harm_resources.rows import Pair
from harm_resources.store.datasets import StoredDataset
from harm_resources.store.results import Result, result_path, stored_results
from harm_resources.store.row_files import read_rows

if TYPE_CHECKING:
    from harm_assets.steps.datasets import Dataset
    from harm_assets.steps.stress import Stress

_BATCH = 1024


class CostLine(NamedTuple):
    step: Step
    dataset: str
    estimate: Estimate


def total(estimates: Sequence[Estimate]) -> Estimate:
    costs = [estimate.cost for estimate in estimates if estimate.cost is not None]
    rows, tokens = sum(e.rows for e in estimates), sum(e.tokens for e in estimates)
    at_most, calls = any(e.at_most and e.rows for e in estimates), sum(e.calls for e in estimates)
    return Estimate(rows, tokens, sum(costs) if costs else None, at_most=at_most, calls=calls)


def estimate_cost(metric: Metric, count: int, pairs: Iterator[Pair], session: Session) -> Estimate:
    if not metric.estimate:
        return Estimate(count)
    return total([metric.estimate(session, batch) for batch in iter(lambda: list(islice(pairs, _BATCH)), [])])


class Preview:
    """A dry run. It reads changed datasets to find their new rows, but writes nothing to the journal."""

    def __init__(
        self, project: Project, steps: Mapping[str, Step], *, checking: bool = False, left_out: Collection[str] = ()
    ) -> None:
        """With `checking`, a dataset that breaks a rule raises as it would in a run. Those `left_out` cost nothing."""
        self.left_out = left_out
        self.checking, self._steps, self._home = checking, steps, project.home
        self.session = Session(project.home, project.config.backends)
        self._staged: dict[str, StoredDataset] = {}
        # By part and version: the rows that have been priced, or None for all.
        self._priced: dict[tuple[str, str], set[int] | None] = {}
        self._leftovers = ExitStack()

    def lines(self, work: Sequence[Step]) -> Iterator[CostLine]:
        with self.session, self._leftovers:
            for step in work:
                yield from (CostLine(step, *found) for found in step.estimate(self))

    def dataset(self, name: str) -> StoredDataset:
        if name not in self._staged:
            self._staged[name] = cast("Dataset | Stress", self._steps[f"datasets/{name}"]).staged(self)
        return self._staged[name]

    def recorded(self, dataset: StoredDataset, name: str) -> Result | None:
        """A verdict that the dataset records, as a run would store it."""
        step = cast("Dataset | None", self._steps.get(f"datasets/{dataset.part}"))
        if staged := step and step.staged_verdicts(dataset, name):
            self._leftovers.callback(result_path(self._home, staged.file).unlink)
            return staged
        stored = stored_results(self._home).get((dataset.part, name))
        return stored if stored and (stored.kind, stored.dataset_file) == ("recorded", dataset.file) else None

    def claim_scores(self, part: str, version: str) -> bool:
        """Whether no earlier step was charged for these scores. Metrics of one version share theirs."""
        first = self._priced.get((part, version), set()) is not None
        self._priced[part, version] = None
        return first

    def claim_rows(self, part: str, version: str, rows: Sequence[int]) -> list[int]:
        """Those of these rows that no earlier step was charged for."""
        if (priced := self._priced.setdefault((part, version), set())) is None:
            return []
        new = [row for row in rows if row not in priced]
        priced.update(new)
        return new

    def prompts(self, suite: str) -> list[str]:
        return [row["prompt"] or "" for row in read_rows(self._home, self.dataset(suite).segments, ["prompt"])]
