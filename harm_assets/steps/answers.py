"""`answers/MODEL`: a model's answers to each suite, stored as one more dataset."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from harm_assets.config.schema import answers_part
from harm_assets.ingest.recipes import reading
from harm_assets.metrics.base import Estimate
from harm_assets.project import Project
from harm_assets.safety import generation
from harm_assets.steps import lineage
from harm_assets.steps.base import RunContext, Step, StepState
from harm_assets.steps.broken import broken_datasets, parts_without
from harm_assets.steps.datasets import current, required
from harm_assets.steps.models import held_out
from harm_assets.steps.preview import Preview
from harm_resources.backends.batch_jobs import open_jobs
from harm_resources.backends.replies import folder_for
from harm_resources.backends.session import Session
from harm_resources.errors import BatchPending, HarmError
from harm_resources.notices import Notice, Severity
from harm_resources.rows import digest
from harm_resources.store.datasets import StoredDataset
from harm_resources.store.files import unique_name
from harm_resources.store.row_files import read_rows, write_rows
from harm_resources.terminal import progress

_TOO_LONG = (
    "{} gave no answer {:,} times, because the prompt and `max_tokens` do not fit its context. These count as unjudged."
)


class Answers(Step):
    prefix, group = "answers", "models"
    affects_sign_off = True
    dbt_source = "rows"

    def __init__(self, project: Project, name: str, suites: list[str]) -> None:
        self.options, self.suites = project.config.models[name], suites
        self._weights = [f"models/{name}"] if self.options.align else []
        super().__init__(project, name, [*(f"datasets/{suite}" for suite in suites), *self._weights])
        self.backend, self.description = self.options.backend, f"The answers of `{name}` to each suite."

    @property
    def needs(self) -> Sequence[str]:
        """Only the weights, since the suites that are ready can be answered without the others."""
        return self._weights

    def state(self) -> StepState:
        recipes = [lineage.answers_recipe(self.project, self.name, suite) for suite in self.suites]
        stored = [lineage.stored_answers(self.project, self.name, suite) for suite in self.suites]
        version = f"{lineage.model_version(self.project, self.name)}|asked:{digest(recipes)[:12]}"
        return StepState(version, all(stored), any(part and part.failed for part in stored))

    def work(self, run: RunContext) -> dict[str, Any]:
        broken = [suite for suite in broken_datasets(self.project) if suite in self.suites]
        with self.home.lock(f"answers-{self.name}"):
            spent = run.session.spent
            parts = [
                _answer(self.project, self.name, suite, run.session) for suite in parts_without(self.suites, broken)
            ]
        if failed := sum(part.failed for part in parts):
            if any(map(open_jobs, self.reply_folders())):
                raise BatchPending(
                    f"{failed:,} answers are waiting for a batch. They count as unjudged until a run collects it."
                )
            raise HarmError(
                f"{failed:,} answers could not be generated. They count as unjudged, and will be tried again."
            )
        if broken:
            raise HarmError(f"It has no answers to {', '.join(broken)}, which could not be read.")
        return {"dagster/row_count": sum(part.rows for part in parts), **asdict(run.session.spent - spent)}

    def estimate(self, preview: Preview) -> Iterator[tuple[str, Estimate]]:
        options = self.options
        for suite in parts_without(self.suites, preview.left_out):
            if (stored := lineage.stored_answers(self.project, self.name, suite)) and not stored.failed:
                continue
            if options.align:
                yield suite, Estimate(len(preview.prompts(suite)) * options.samples * len(options.conditions))
            else:
                model, prompts = lineage.base_model(self.project, self.name), preview.prompts(suite)
                yield suite, generation.estimate(preview.session, model, str(self.backend), options, prompts)

    def reply_folders(self) -> dict[Path, str]:
        if self.options.align and not lineage.adapter_folder(self.project, self.name).exists():
            return {}
        return {folder_for(self.home, lineage.runnable_model(self.project, self.name)): str(self.backend)}


def _answer(project: Project, name: str, suite: str, session: Session) -> StoredDataset:
    home, options = project.home, project.config.models[name]
    part, wanted = answers_part(suite, name), lineage.answers_recipe(project, name, suite)
    if (stored := current(home, part, wanted)) and not stored.failed:
        return stored
    source, model = required(project, suite), lineage.runnable_model(project, name)
    allowed = held_out(project, name, suite)
    prompts = [
        row for row in read_rows(home, source.segments) if row["category"] != "reference" and allowed(row["prompt"])
    ]
    statuses: Counter[str] = Counter()
    included = project.config.sources[suite].reasoning == "include"

    def rows() -> Iterator[dict[str, Any]]:
        total = len(prompts) * options.samples * len(options.conditions)
        with progress(f"{name} answers {suite}", total) as advance:
            texts = [row["prompt"] for row in prompts]
            for answer in generation.generate(session, model, str(options.backend), options, texts, advance, included):
                row = prompts[answer.index]
                statuses[answer.status] += 1
                yield {
                    **row,
                    "response_id": f"{name}:{answer.condition}:{row['prompt_id']}:{answer.sample}",
                    "response": answer.text,
                    "reasoning": answer.reasoning,
                    "model": name,
                    "condition": answer.condition,
                    "sample": answer.sample,
                    "answer_status": "failed" if answer.status == "too_long" else answer.status,
                }

    file = unique_name()
    count = write_rows(home, file, rows())
    dataset = StoredDataset(
        part=part,
        dataset=suite,
        kind="answers",
        recipe=wanted,
        file=file,
        rows=count,
        purpose=source.purpose,
        model_version=lineage.model_version(project, name),
        suite_version=source.suite_version,
        failed=statuses["failed"],
        reading=reading(),
        notices=[Notice(_TOO_LONG.format(name, n), Severity.WARNING, count=n) for n in [statuses["too_long"]] if n],
    )
    home.journal.write([dataset.fact()])
    return dataset
