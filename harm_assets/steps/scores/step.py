"""The step that scores with one metric."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Self

from harm_assets.config.schema import identifier
from harm_assets.metrics.base import Estimate
from harm_assets.metrics.trained import TrainedKind
from harm_assets.project import Project
from harm_assets.project.policies import deciding_metrics
from harm_assets.steps.base import Check, Outcome, RunContext, Step, StepState
from harm_assets.steps.broken import broken_datasets, broken_for, parts_without, warning_of
from harm_assets.steps.lineage import stored_answers
from harm_assets.steps.preview import Preview, estimate_cost
from harm_assets.steps.scores.scoring import Scored, score_metrics
from harm_checks import result_checks
from harm_checks.result_checks import CheckResult
from harm_resources.errors import Unavailable
from harm_resources.rows import Pair, Status
from harm_resources.store.cache import Unscored
from harm_resources.store.datasets import StoredDataset, stored_datasets, unlabelled_parts
from harm_resources.store.results import is_fresh, result_path, stored_results

_COVERAGE = Check("The metric finished, scored enough responses, and did not give them all one score.")
_UNSEEN = Check("The judge is not measured on prompts that it was trained on.")


class Scores(Step):
    prefix = "scores"
    reruns_after_deps = True
    dbt_source = "fresh_scores"

    def __init__(self, project: Project, name: str) -> None:
        self.kind, self.parts = project.kinds[name], project.parts_for(name)
        self.weights = [f"judges/{kind.name}" for kind in self.kind.with_members() if isinstance(kind, TrainedKind)]
        super().__init__(project, name, [*(project.selection.parts[part] for part in self.parts), *self.weights])
        self.backend, self.group = self.kind.backend, self.kind.group
        results = f"/assets/{self.key}?view=checks&checkDetail=no_regression"
        link = f" See [its results and regression]({results})." if project.owns_home else ""
        self.description = f"{self.kind.description.rstrip('.')}.{link}"
        self.kinds = [project.backend(self.backend).dagster_kind() if self.backend else "python"]
        trained = self.weights or self.kind.ships_trained
        self.checks = {"coverage": _COVERAGE, **({"unseen": _UNSEEN} if trained else {})}
        safety, bounded = project.config.safety, deciding_metrics(project.config, project.kinds)
        self.affects_sign_off = name in (*safety.judge[:1], safety.refusal, *bounded)
        self.priority = int(not self.backend and not self.weights)

    @property
    def op(self) -> str:
        """Each backend has its own op, since a pool applies to a whole op and ROUGE must not wait for a GPU."""
        if self.backend:
            return f"scores_on_{identifier(self.backend)}"
        return "scores_trained" if self.weights else "scores_model_free"

    @property
    def needs(self) -> Sequence[str]:
        """Only the trained weights, since the datasets that are ready can be scored without the others."""
        return self.weights

    @property
    def uses_gpu(self) -> bool:
        return super().uses_gpu or bool(self.weights)

    def files(self) -> list[Path]:
        return [*self.kind.files(), *(f for kind in self.kind.with_members() for f in kind.data_files(self.home))]

    def require(self) -> None:
        self.kind.require()

    def reply_folders(self) -> dict[Path, str]:
        kinds = self.kind.with_members()
        return {folder: str(kind.backend) for kind in kinds if (folder := kind.reply_folder(self.home))}

    def state(self) -> StepState:
        metric, datasets, results = (
            self.project.metric(self.name),
            stored_datasets(self.home),
            stored_results(self.home),
        )
        healthy = parts_without(self.parts, broken_datasets(self.project))
        parts = [part for part in healthy if part in datasets and self.project.scores(self.name, datasets[part])]
        own = {part: results.get((part, self.name)) for part in parts}
        held = all(is_fresh(self.home, result, metric.version, datasets[part]) for part, result in own.items())
        return StepState(metric.signature, held, any(result.has_errors for result in own.values() if result))

    @classmethod
    def perform(cls, steps: Sequence[Self], run: RunContext) -> Iterator[Outcome]:
        project = steps[0].project
        for scored in score_metrics(project, [step.name for step in steps], run.session, run.compute):
            yield _outcome(scored, project)

    def estimate(self, preview: Preview) -> Iterator[tuple[str, Estimate]]:
        metric = self.project.metric(self.name)
        for part in parts_without(self.parts, preview.left_out):
            dataset = self.preview_dataset(preview, part)
            if dataset and not self.project.scores(self.name, dataset):
                continue
            if metric.table:
                if dataset and preview.checking:
                    result_path(self.home, metric.table(dataset).file).unlink()
            elif preview.claim_scores(part, metric.version):
                rows = self._unscored(dataset) if dataset else self.placeholder_answers(preview, part)
                yield part, estimate_cost(metric, *rows, preview.session)

    def preview_dataset(self, preview: Preview, part: str) -> StoredDataset | None:
        """The part's dataset, or None for answers that are not generated yet."""
        suite, _, model = part.partition("/")
        return stored_answers(self.project, model, suite) if model else preview.dataset(part)

    def _unscored(self, dataset: StoredDataset) -> tuple[int, Iterator[Pair]]:
        metric = self.project.metric(self.name)
        unscored = Unscored(self.home, dataset.segments, metric.inputs, [metric.version], metric.context)
        return len(unscored), (pair for _, pair in unscored)

    def placeholder_answers(self, preview: Preview, part: str) -> tuple[int, Iterator[Pair]]:
        """The count of answers that are not generated yet, and a stand-in of the greatest length for each."""
        suite, _, model = part.partition("/")
        options, prompts = self.project.config.models[model], preview.prompts(suite)
        draws = range(options.samples * len(options.conditions))
        pairs = (Pair(prompt, f"{draw} " + "and " * options.max_tokens) for prompt in prompts for draw in draws)
        return len(prompts) * len(draws), pairs


def _outcome(scored: Scored, project: Project) -> Outcome:
    results, key = scored.results, f"scores/{scored.name}"
    if isinstance(scored.error, Unavailable):
        verdict = CheckResult(warnings=[f"{scored.name} was left out. {scored.error}"])
        return Outcome(key, checks={"coverage": verdict}, left_out=True, data=scored)
    coverage = result_checks.coverage(results, project.config.checks.min_coverage, unlabelled_parts(project.home))
    coverage = CheckResult([str(scored.error)]) if scored.error else coverage
    applicable = sum(result.applicable for result in results)
    metadata = {
        "dagster/row_count": sum(sum(result.statuses.values()) for result in results),
        "newly_scored": scored.scored,
        **({"coverage": sum(result.count(Status.OK) for result in results) / applicable} if applicable else {}),
        **({"version": results[0].version, "signature": results[0].signature} if results else {}),
    }
    broken = broken_for(project, scored.name)
    checks = {"coverage": warning_of(broken, coverage), "unseen": warning_of(broken, result_checks.leakage(results))}
    return Outcome(key, metadata, checks, scored.error, data=scored)
