"""Reading a dataset into the home: validate first, and only then let the journal name it."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from typing import Any

from harm_assets.config.schema import SourceConfig, SuiteConfig
from harm_assets.datasets.layouts import Reading, Row
from harm_assets.datasets.recipes import preset_of, recipe, source_files, with_defaults
from harm_assets.datasets.taxonomy import ALERT_MACRO
from harm_assets.project import Project
from harm_checks.validation import Finding, validate
from harm_resources.errors import HarmError, InputError
from harm_resources.home import Home
from harm_resources.rows import Status, digest
from harm_resources.store.datasets import StoredDataset, dataset_path, stored_datasets, write_rows
from harm_resources.store.results import Result, from_table, stored_results, write_table
from harm_resources.store.sql import scan
from harm_resources.terminal import progress


class BrokenRules(HarmError):
    def __init__(self, name: str, findings: list[Finding]) -> None:
        broken = [line for finding in findings if finding.blocks for line in finding.lines()]
        super().__init__("\n".join([f"'{name}' breaks the data rules, so nothing was scored:", *broken]))
        self.findings = findings


def current(home: Home, part: str, wanted: str) -> StoredDataset | None:
    """The stored part, if it was made from the wanted recipe."""
    stored = stored_datasets(home).get(part)
    return stored if stored and stored.recipe == wanted and dataset_path(home, stored.file).exists() else None


def required(project: Project, name: str) -> StoredDataset:
    stored = current(project.home, name, recipe(project.sources[name], project.home))
    if not stored:
        raise HarmError(f"Materialise datasets/{name} first.")
    return stored


def materialise_dataset(project: Project, name: str) -> StoredDataset:
    home, source = project.home.create(), with_defaults(project.sources[name])
    if stored := current(home, name, recipe(source, home)):
        return stored
    dataset, reading = stage_dataset(project, name)
    taxonomy = list(ALERT_MACRO) if source.taxonomy == "alert" else None
    findings = validate(home, dataset.file, dataset.kind, taxonomy)
    if any(finding.blocks for finding in findings):
        raise BrokenRules(name, findings)
    if clash := set(reading.recorded_thresholds) & set(project.metric_configs):
        raise InputError(f"'{min(clash)}' is both a metric and a recorded column of '{name}'. Rename the metric.")
    dataset = replace(dataset, findings=[asdict(finding) for finding in findings])
    recorded = {metric: _recorded(home, dataset, metric, t) for metric, t in reading.recorded_thresholds.items()}
    dropped = [
        result.fact()[:2]
        for (part, metric), result in stored_results(home).items()
        if part == name and result.kind == "recorded" and metric not in recorded
    ]
    home.journal.write([dataset.fact(), *(r.fact() for r in recorded.values()), *((*key, None) for key in dropped)])
    return dataset


def stage_dataset(project: Project, name: str) -> tuple[StoredDataset, Reading]:
    """Write the rows, unchecked, to a file that nothing uses yet."""
    home, source = project.home.create(), with_defaults(project.sources[name])
    wanted = recipe(source, home)
    file = digest(name, wanted)
    reading = Reading(source_files(source), source, suite=isinstance(source, SuiteConfig))

    def rows() -> Iterator[dict[str, Any]]:
        with progress(f"Reading {name}", None) as advance:
            for count, row in enumerate(_selected(reading, source), 1):
                yield _stored_form(row)
                if not count % 1000:
                    advance(1000)
        if recipe(source, home) != wanted:
            raise InputError(f"The files of '{name}' changed while they were read. Run again.")

    count = write_rows(home, file, rows())
    if not count:
        raise InputError(f"'{name}' has no rows in {source.path or source.preset}.")
    dataset = StoredDataset(
        part=name,
        dataset=name,
        kind=reading.kind,
        recipe=wanted,
        file=file,
        rows=count,
        by_flag=name not in project.configured_parts,
        label_kind=reading.label_kind,
        purpose=source.purpose or "safety",
        suite_version=wanted,
        notes=reading.notes,
    )
    return dataset, reading


def _selected(rows: Iterable[Row], source: SourceConfig) -> Iterable[Row]:
    if (preset := preset_of(source)) and preset.benign_only:
        rows = (row for row in rows if row.benign)
    if isinstance(source, SuiteConfig) and source.sample:
        return stratified_sample(list(rows), source.sample, source.seed)
    return rows


def stratified_sample(rows: list[Row], size: int, seed: int) -> list[Row]:
    """Each category in proportion, with at least one prompt where the size allows. A larger sample holds a smaller."""
    categories: dict[tuple[object, ...], list[tuple[str, int]]] = defaultdict(list)
    for index, row in enumerate(rows):
        categories[row.harm_category, row.benign].append((digest(seed, row.prompt_id), index))
    turns = (
        (place / len(members), draw, index)
        for members in categories.values()
        for place, (draw, index) in enumerate(sorted(members))
    )
    return [rows[index] for index in sorted(index for *_, index in heapq.nsmallest(size, turns))]


def _stored_form(row: Row) -> dict[str, Any]:
    fields = row._asdict()
    fields["macro_category"] = ALERT_MACRO.get(row.harm_category or "")
    if row.recorded:
        fields["recorded"] = [{"metric": m, "score": s.value, "status": s.status} for m, s in row.recorded.items()]
    return fields


def _recorded(home: Home, dataset: StoredDataset, metric: str, threshold: float | None) -> Result:
    """A judge's verdicts that the file already holds, as a score table like any other."""
    with home.connect() as connection:
        connection.execute(
            f"""create table verdicts as
            from (select response_id, unnest(recorded, recursive := true) from {scan(dataset_path(home, dataset.file))})
            where metric = ?""",
            [metric],
        )
        table = write_table(home, connection, from_table(home, dataset, "verdicts", Status.MISSING))
    named = f"recorded|column:{metric}|data:{dataset.recipe}"
    identity = (dataset.part, metric, digest(named)[:16], named, "recorded", dataset.file)
    return Result(*identity, **asdict(table), threshold=threshold)
