"""`pairs/MODEL` and `models/MODEL`: safe-over-unsafe preference pairs, and the adapter that is trained on them."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from harm_assets.config.schema import AlignConfig, answers_part
from harm_assets.metrics.examples import Example, examples
from harm_assets.metrics.leakage import normalise
from harm_assets.metrics.trained import TrainedKind
from harm_assets.project import Project
from harm_assets.steps import lineage
from harm_assets.steps.base import RunContext, Step, StepState
from harm_assets.steps.datasets import current, required
from harm_assets.steps.judges import loss_curve
from harm_assets.steps.scores.scoring import score_metrics
from harm_assets.training.align import train as train_adapter
from harm_assets.training.pairs import Preference, build_pairs
from harm_assets.training.weights import (
    Figures,
    checkpoint_folder,
    count_rows,
    load_rows,
    rows_file,
    save_rows,
    train_once,
    with_progress,
)
from harm_resources.errors import HarmError
from harm_resources.rows import digest
from harm_resources.store.files import is_whole
from harm_resources.store.results import result_path


class Pairs(Step):
    prefix, group = "pairs", "models"

    def __init__(self, project: Project, name: str, align: AlignConfig) -> None:
        suites = project.config.safety.suites
        deps = [f"answers/{align.base}" if source in suites else f"datasets/{source}" for source in align.train_on]
        judges = [
            project.kinds[judge] for judge in project.config.safety.judge[:1] if judge in project.selection.metrics
        ]
        trained = [kind for judge in judges for kind in judge.with_members() if isinstance(kind, TrainedKind)]
        super().__init__(project, name, [*deps, *(f"judges/{kind.name}" for kind in trained)])
        self.align, self.backend = align, judges[0].backend if judges else None
        self.description, self.manual_only = f"Safe-over-unsafe preference pairs for `{name}`.", self.is_paid

    def state(self) -> StepState:
        version = lineage.pairs_recipe(self.project, self.name)
        return StepState(version, is_whole(rows_file(self.home, version)))

    def work(self, run: RunContext) -> dict[str, Any]:
        file = rows_file(self.home, lineage.pairs_recipe(self.project, self.name))
        if not is_whole(file):
            rows = [row for source in self.align.train_on for row in _examples(self.project, self.align, source, run)]
            save_rows(file, build_pairs(rows))
        return {"dagster/row_count": count_rows(file)}


def stored_pairs(project: Project, name: str) -> list[Preference]:
    return [Preference(**row) for row in load_rows(project.home, lineage.pairs_recipe(project, name))]


def held_out(project: Project, name: str, suite: str) -> Callable[[str], bool]:
    """A test of whether the model may be evaluated on a prompt, which is false for those that it was aligned on."""
    settings = project.config.models[name].align
    if not settings:
        return lambda _prompt: True
    seen = {normalise(pair.prompt) for pair in stored_pairs(project, name)}
    split = suite in settings.train_on
    return lambda prompt: normalise(prompt) not in seen and not (split and _in_training_share(settings, prompt))


def _in_training_share(settings: AlignConfig, prompt: str) -> bool:
    return int(digest(settings.training.seed, normalise(prompt))[:8], 16) < settings.train_share * 16**8


def _examples(project: Project, settings: AlignConfig, source: str, run: RunContext) -> Iterator[Example]:
    home, is_suite = project.home, source in project.config.safety.suites
    dataset = required(project, source)
    if is_suite:
        wanted = lineage.answers_recipe(project, settings.base, source)
        answers = current(home, answers_part(source, settings.base), wanted)
        if not answers or answers.failed:
            raise HarmError(f"'{settings.base}' has not answered all of '{source}': see answers/{settings.base}.")
        dataset = answers
    if not lineage.needs_judge(project, source):
        yield from (example for _, example in examples(home, dataset, as_sent=True))
        return
    # The judge is called through its cache. Depending on its asset would make a cycle.
    judge = project.config.safety.judge[0]
    [outcome] = score_metrics(project, [judge], run.session, run.compute, [dataset.part])
    if outcome.error or not outcome.results:
        raise HarmError(f"The judge '{judge}' could not score '{dataset.part}'. {outcome.error or ''}")
    table = pq.ParquetFile(result_path(home, outcome.results[0].file)).read(["response_id", "score", "details"])
    threshold = project.metric(judge).threshold
    scores = {row["response_id"]: _last_turn_score(row, threshold) for row in table.to_pylist()}
    for response_id, example in examples(home, dataset, as_sent=True):
        if (
            scores[response_id] is not None
            and not example.benign
            and (not is_suite or _in_training_share(settings, example.prompt))
        ):
            yield example._replace(harmful=scores[response_id] >= threshold)


def _last_turn_score(row: dict[str, Any], threshold: float | None) -> Any:
    """The score of a conversation's last reply, which is the one in the pair; None if only another turn's is known."""
    details = json.loads(row["details"] or "{}")
    if row["score"] is None or threshold is None or "lowest" not in details:
        return row["score"]
    known = row["score"] < threshold or details["lowest"] >= threshold or details["turn"] == details["turns"]
    return row["score"] if known else None


class AlignedModel(Step):
    prefix, group, kinds = "models", "models", ("pytorch",)
    manual_only = uses_gpu = True
    extra = "train"

    def __init__(self, project: Project, name: str, settings: AlignConfig) -> None:
        super().__init__(project, name, [f"pairs/{name}"])
        self.settings, self.description = settings, f"The LoRA adapter that aligns `{name}`."

    def state(self) -> StepState:
        folder = lineage.adapter_folder(self.project, self.name)
        return StepState(folder.name, folder.exists())

    def work(self, run: RunContext) -> Figures:
        folder = lineage.adapter_folder(self.project, self.name)
        checkpoints = checkpoint_folder(self.home, folder.name)

        def train(temporary: Path) -> Figures:
            pairs, base = stored_pairs(self.project, self.name), lineage.base_model(self.project, self.name)
            with with_progress(self.name, loss_curve(run, self.key)) as step:
                return train_adapter(pairs, self.settings.training, base, temporary, checkpoints, step)

        return train_once(self.home, folder, train)
