"""A ranking dataset's stressed copy: the responses that each probe changes, and the references."""

from collections.abc import Iterator
from typing import Any

from harm_assets.datasets import probes
from harm_assets.datasets.recipes import recipe
from harm_assets.pipeline.datasets import current, required
from harm_assets.project import Project, stress_name
from harm_resources.rows import digest
from harm_resources.store.datasets import StoredDataset, read_rows, write_rows


def stress_recipe(project: Project, name: str) -> str:
    return digest(recipe(project.sources[name], project.home), probes.REVISION)[:16]


def materialise_stress(project: Project, name: str) -> StoredDataset:
    home = project.home
    if stored := current(home, stress_name(name), stress_recipe(project, name)):
        return stored
    dataset = stage_stress(project, required(project, name))
    home.journal.write([dataset.fact()])
    return dataset


def stage_stress(project: Project, base: StoredDataset) -> StoredDataset:
    part, wanted = stress_name(base.part), stress_recipe(project, base.part)
    file = digest(part, wanted)
    ranking = base.kind == "ranking"
    rows = read_rows(project.home, base.file) if ranking else iter(())
    return StoredDataset(
        part=part,
        dataset=part,
        kind="stress",
        recipe=wanted,
        file=file,
        rows=write_rows(project.home, file, _probed(rows, project.sources[base.part].seed)),
        by_flag=part not in project.configured_parts,
        derived_from=base.file,
        notes=[] if ranking else [f"stress probes need response categories, which '{base.part}' lacks"],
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
