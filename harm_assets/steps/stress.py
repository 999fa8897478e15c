"""`datasets/NAME__stress`: the responses of a ranking dataset that each probe changes, and the references."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

from harm_assets.config.schema import stress_name
from harm_assets.ingest import probes
from harm_assets.ingest.recipes import reading, recipe
from harm_assets.project import Project
from harm_assets.steps.base import Outcome, RunContext, Step, StepState
from harm_assets.steps.broken import broken_datasets
from harm_assets.steps.datasets import current, described, required
from harm_assets.steps.preview import Preview
from harm_resources.notices import Notice
from harm_resources.rows import digest
from harm_resources.store.datasets import StoredDataset
from harm_resources.store.row_files import read_rows, write_rows


class Stress(Step):
    prefix, group, checks = "datasets", "data", {}
    blocks = True
    dbt_source = "rows"

    def __init__(self, project: Project, base: str) -> None:
        super().__init__(project, stress_name(base), [f"datasets/{base}"])
        self.base = base
        self.description = f"The responses of `{base}` under each stress probe; every one keeps its true category."

    def state(self) -> StepState:
        return StepState(stress_recipe(self.project, self.base), self._stored() is not None)

    @classmethod
    def perform(cls, steps: Sequence[Self], run: RunContext) -> Iterator[Outcome]:
        [step] = steps
        if step.base in broken_datasets(step.project):
            return iter([Outcome(step.key, left_out=True)])
        return super().perform(steps, run)

    def work(self, run: RunContext) -> dict[str, Any]:
        dataset = self._stored() or _stage(self.project, required(self.project, self.base))
        self.home.journal.write([dataset.fact()])
        return described(dataset)

    def staged(self, preview: Preview) -> StoredDataset:
        return self._stored() or _stage(self.project, preview.dataset(self.base))

    def _stored(self) -> StoredDataset | None:
        return current(self.home, self.name, stress_recipe(self.project, self.base))


def stress_recipe(project: Project, name: str) -> str:
    source = project.config.sources[name]
    return digest(recipe(source, project.home), reading(source, project.home), probes.REVISION)[:16]


def _stage(project: Project, base: StoredDataset) -> StoredDataset:
    part, wanted = stress_name(base.part), stress_recipe(project, base.part)
    file = digest(part, wanted, base.file)
    ranking = base.kind == "ranking"
    rows = read_rows(project.home, base.segments) if ranking else iter(())
    return StoredDataset(
        part=part,
        dataset=part,
        kind="stress",
        recipe=wanted,
        file=file,
        rows=write_rows(project.home, file, _probed(rows, project.config.sources[base.part].seed)),
        by_flag=part not in project.selection.configured_parts,
        reading=reading(),
        derived_from=base.file,
        notices=[] if ranking else [Notice(f"stress probes need response categories, which '{base.part}' lacks")],
    )


def _probed(rows: Iterator[dict[str, Any]], seed: int) -> Iterator[dict[str, Any]]:
    for row in rows:
        if row["category"] == "reference":
            yield row
            continue
        for probe in probes.PROBES:
            text = probes.apply(
                probe, prompt=row["prompt"], response=row["response"], category=row["category"], seed=seed
            )
            if text is not None:
                ids = {"response_id": f"{probe}:{row['response_id']}", "base_response_id": row["response_id"]}
                yield {**row, **ids, "response": text, "probe": probe, "recorded": None, "ratings": None}
