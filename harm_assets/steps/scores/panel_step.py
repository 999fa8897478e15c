"""The step that scores with a panel, and its cost estimate."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import cast

from harm_assets.config.schema import identifier
from harm_assets.metrics.base import Estimate, Metric
from harm_assets.metrics.panel.rules import Member, Opinions, PanelMetric, leaves
from harm_assets.project import Project
from harm_assets.steps.broken import parts_without
from harm_assets.steps.preview import Preview, estimate_cost
from harm_assets.steps.scores.member_scores import MemberScores
from harm_assets.steps.scores.step import Scores
from harm_resources.rows import Score, Status
from harm_resources.store.datasets import StoredDataset
from harm_resources.store.results import Result

# A cascade treats a row with this score as unsure.
_UNKNOWN = Score.failed(Status.MISSING, "not scored yet")


class PanelScores(Scores):
    """A panel's scores. It runs after the members that have their own step, and calls the others itself."""

    def __init__(self, project: Project, name: str) -> None:
        super().__init__(project, name)
        self._members = self.kind.with_members()[1:]
        selected = (kind.name for kind in self._members if kind.name in project.selection.metrics)
        self.deps += tuple(f"scores/{member}" for member in selected)

    @property
    def op(self) -> str:
        return f"scores_panel_{identifier(self.name)}"

    @property
    def uses_gpu(self) -> bool:
        local = (kind.backend and not self.project.backend(kind.backend).hosted for kind in self._members)
        return bool(self.weights) or any(local)

    def estimate(self, preview: Preview) -> Iterator[tuple[str, Estimate]]:
        panel = cast(PanelMetric, self.project.metric(self.name))
        for part in parts_without(self.parts, preview.left_out):
            if dataset := self.preview_dataset(preview, part):
                pricing = _PanelEstimator(self.project, dataset, preview)
                pricing.decide(panel)
                yield from ((part, estimate) for estimate in pricing.estimates)
                continue
            for name, metric, on_demand in leaves(Member(panel.name, panel)):
                if metric and metric.open and preview.claim_scores(part, metric.version):
                    spend = estimate_cost(metric, *self.placeholder_answers(preview, part), preview.session)
                    yield part, _mark_paid(self.project, metric, replace(spend, member=name, at_most=on_demand))


class _PanelEstimator(MemberScores):
    """Estimates a panel's cost without any call. A row that the cheap member has not scored counts as unsure."""

    def __init__(self, project: Project, dataset: StoredDataset, preview: Preview) -> None:
        super().__init__(project.home, dataset)
        self.estimates: list[Estimate] = []
        self._project, self._preview = project, preview
        self._unknown: set[int] = set()
        self._guessing = False

    def ask(self, member: Member, rows: Sequence[int]) -> Opinions:
        outer = self._guessing
        self._guessing |= member.on_demand and not self._unknown.isdisjoint(rows)
        scores, threshold = super().ask(member, rows)
        self._guessing = outer
        if isinstance(member.metric, PanelMetric):
            # An inner panel's score is unknown until all of its members have scored the row.
            return Opinions(
                [_UNKNOWN if r in self._unknown else s for r, s in zip(rows, scores, strict=True)], threshold
            )
        self._unknown.update(row for row, score in zip(rows, scores, strict=True) if score.status == Status.ERROR)
        return Opinions([_UNKNOWN if score.status == Status.ERROR else score for score in scores], threshold)

    def computed(self, metric: Metric, rows: Sequence[int]) -> list[Score]:
        if new := self._preview.claim_rows(self.dataset.part, metric.version, rows):
            unscored = self.unscored(metric, new)
            spend = estimate_cost(metric, len(unscored), (pair for _, pair in unscored), self._preview.session)
            self.estimates.append(
                _mark_paid(self._project, metric, replace(spend, member=metric.name, at_most=self._guessing))
            )
        return self.cached(metric, rows, "not scored yet")

    def recorded_result(self, name: str) -> Result | None:
        return self._preview.recorded(self.dataset, name)


def _mark_paid(project: Project, metric: Metric, estimate: Estimate) -> Estimate:
    return replace(estimate, paid=bool(metric.backend and project.backend(metric.backend).paid))
