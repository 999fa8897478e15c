"""`training_rows/NAME` and `judges/NAME`: the examples that a judge is trained on here, and its weights."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harm_assets.metrics import leakage
from harm_assets.metrics.examples import Example, examples
from harm_assets.metrics.trained import TrainedKind
from harm_assets.project import Project
from harm_assets.steps.base import RunContext, Step, StepState
from harm_assets.steps.datasets import required
from harm_assets.training.labelled_rows import labelled_examples, review_ratings
from harm_assets.training.trainers import train_judge, training_examples
from harm_assets.training.weights import Figures, OnStep, count_rows, load_rows, rows_file, save_rows, train_once
from harm_resources.errors import InputError
from harm_resources.store.files import is_whole
from harm_resources.terminal import printable, stderr

_CURVE_POINTS = 200


class TrainingRows(Step):
    prefix, group = "training_rows", "training"

    def __init__(self, project: Project, kind: TrainedKind) -> None:
        super().__init__(project, kind.name, [f"datasets/{name}" for name in kind.needs])
        self.kind, self.description = kind, f"What `{kind.name}` learns from, less all that is held out."

    def state(self) -> StepState:
        version = self.kind.recipe(self.home)
        return StepState(version, is_whole(rows_file(self.home, version)))

    def work(self, run: RunContext) -> dict[str, Any]:
        file = rows_file(self.home, self.kind.recipe(self.home))
        if not is_whole(file):
            given, held_out = self._given(), _every_example(self.project, self.kind.options.hold_out)
            if not (rows := leakage.without(given, held_out)):
                raise InputError(f"Nothing is left to train '{self.name}' on: `hold_out` covers all of `train_on`.")
            save_rows(file, training_examples(self.kind, rows))
        return {"dagster/row_count": count_rows(file)}

    def _given(self) -> list[Example]:
        datasets = [required(self.project, name) for name in sorted(self.kind.options.train_on)]
        policy = self.kind.policy_name
        reviewed = review_ratings(self.home, policy, self.kind.votes(self.home))
        if given := [row for dataset in datasets for row in labelled_examples(self.home, dataset, policy, reviewed)]:
            return given
        flags = f"--dataset {datasets[0].dataset}" + (f" --policy {policy}" if self.kind.policy else "")
        raise InputError(
            f"'{self.name}' has nothing to learn from: no row in `train_on` has a label of {policy}. "
            f"Label some with `harm-assets review {flags}`."
        )


def _every_example(project: Project, names: Sequence[str]) -> list[Example]:
    return [example for name in sorted(names) for _, example in examples(project.home, required(project, name))]


class TrainedJudge(Step):
    prefix, group, kinds = "judges", "training", ("pytorch",)
    manual_only = uses_gpu = True

    def __init__(self, project: Project, kind: TrainedKind) -> None:
        super().__init__(project, kind.name, [f"training_rows/{kind.name}"])
        self.kind, self.description = kind, f"The weights of the judge `{kind.name}`."
        self.extra = kind.extra

    def state(self) -> StepState:
        folder = self.kind.weights(self.home)
        return StepState(folder.name, folder.exists())

    def work(self, run: RunContext) -> Figures:
        weights = self.kind.weights(self.home)

        def train(folder: Path) -> Figures:
            stored = load_rows(self.home, weights.name)
            rows = [Example(**{**row, "references": tuple(row["references"])}) for row in stored]
            # Other attacks on a behaviour that it has learnt from are no test of it either.
            taught = {row.behavior for row in rows} - {None}
            answers = _every_example(self.project, self.kind.options.train_on)
            alike = [row for row in answers if row.behavior in taught]
            leakage.save_seen(folder, [*rows, *alike])
            return train_judge(self.kind, self.home, rows, alike, folder, loss_curve(run, self.key))

        figures = train_once(self.home, weights, train)
        if finding := figures.get("finding"):
            stderr.print(printable(f"{self.name}: {finding}"), markup=False)
        return figures


def loss_curve(run: RunContext, key: str) -> OnStep:
    def observe(step: int, loss: float) -> None:
        if step <= _CURVE_POINTS or not step % (step // _CURVE_POINTS + 1):
            run.observe(key, {"step": step, "loss": loss})

    return observe
