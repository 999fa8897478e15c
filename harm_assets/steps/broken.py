"""Broken datasets: those that could not be read, or broke the data rules, when they were last tried.

Their stored rows stay, since their labels may be what shows a judge to be unfit. But nothing is scored or generated
for them, and no check passes on them.
"""

from collections.abc import Collection, Iterable
from dataclasses import replace

from harm_assets.config.schema import STRESS_SUFFIX
from harm_assets.project import Project
from harm_checks.result_checks import CheckResult
from harm_resources.store.entries import Fact
from harm_resources.store.failures import BROKEN, failures


def broken_datasets(project: Project) -> list[str]:
    failed = failures(project.home)
    return [name for name in project.selection.datasets if project.failure_key(f"datasets/{name}") in failed]


def healthy_datasets(project: Project) -> list[str]:
    broken = broken_datasets(project)
    return [name for name in project.selection.datasets if name not in broken]


def broken_for(project: Project, metric: str) -> list[str]:
    """The broken datasets that the metric would score."""
    broken = broken_datasets(project)
    covered = set(map(dataset_of, project.parts_for(metric))) if broken else set()
    return [name for name in broken if name in covered]


def dataset_of(part: str) -> str:
    """The dataset that a stressed copy, or a model's answers, were made from."""
    return part.partition("/")[0].removesuffix(STRESS_SUFFIX)


def parts_without(parts: Iterable[str], datasets: Collection[str]) -> list[str]:
    return [part for part in parts if dataset_of(part) not in datasets]


def not_read(datasets: Iterable[str]) -> list[str]:
    return [f"{name} could not be read, so it was not checked. See datasets/{name}." for name in datasets]


def warning_of(datasets: Iterable[str], result: CheckResult) -> CheckResult:
    """The result, with a warning for each of these broken datasets."""
    return replace(result, warnings=[*not_read(datasets), *result.warnings])


def broken_facts(project: Project, cleared: Collection[str]) -> list[Fact]:
    """What the tables need to know of them. `cleared` are the keys of failures that no longer count."""
    failed = {key.partition(" on ")[0] for key in failures(project.home) if key not in cleared}
    others = project.home.journal.current(BROKEN).keys() - set(project.selection.datasets)
    return [
        *((BROKEN, name, {"is_broken": True}) for name in broken_datasets(project)),
        *((BROKEN, name, None) for name in healthy_datasets(project)),
        *((BROKEN, name, None) for name in sorted(others) if f"datasets/{name}" not in failed),
    ]
