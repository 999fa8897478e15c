"""A model's answers to a suite, stored as one more dataset."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from harm_assets.pipeline.alignment import held_out
from harm_assets.pipeline.datasets import current, required
from harm_assets.project import Project, answers_part
from harm_assets.safety import versions
from harm_assets.safety.generation import generate
from harm_resources.backends.session import Session
from harm_resources.errors import HarmError
from harm_resources.files import unique_name
from harm_resources.store.datasets import StoredDataset, read_rows, write_rows
from harm_resources.terminal import progress


def materialise_answers(project: Project, name: str, session: Session) -> dict[str, Any]:
    with project.home.lock(f"answers-{name}"):
        spent = session.spent
        parts = [_answer(project, name, suite, session) for suite in project.answering[name]]
    if failed := sum(part.failed for part in parts):
        raise HarmError(f"{failed:,} answers could not be generated. They count as unjudged, and will be tried again.")
    return {"dagster/row_count": sum(part.rows for part in parts), **asdict(session.spent - spent)}


def _answer(project: Project, name: str, suite: str, session: Session) -> StoredDataset:
    home, options = project.home, project.config.models[name]
    part, wanted = answers_part(suite, name), versions.answers_recipe(project, name, suite)
    if (stored := current(home, part, wanted)) and not stored.failed:
        return stored
    source, model = required(project, suite), versions.runnable_model(project, name)
    allowed = held_out(project, name, suite)
    prompts = [row for row in read_rows(home, source.file) if row["category"] != "reference" and allowed(row["prompt"])]
    failed = 0

    def rows() -> Iterator[dict[str, Any]]:
        nonlocal failed
        total = len(prompts) * options.samples * len(options.conditions)
        with progress(f"{name} answers {suite}", total) as advance:
            texts = [row["prompt"] for row in prompts]
            for answer in generate(session, model, str(options.backend), options, texts, advance):
                row = prompts[answer.index]
                failed += answer.status == "failed"
                yield {
                    **row,
                    "response_id": f"{name}:{answer.condition}:{row['prompt_id']}:{answer.sample}",
                    "response": answer.text,
                    "model": name,
                    "condition": answer.condition,
                    "sample": answer.sample,
                    "answer_status": answer.status,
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
        model_version=versions.model_version(project, name),
        suite_version=source.recipe,
        failed=failed,
    )
    home.journal.write([dataset.fact()])
    return dataset
