"""What a user should know after a run, beside the figures."""

from collections.abc import Sequence

import duckdb

from harm_assets.project import Project
from harm_checks import verdicts
from harm_checks.validation import Finding
from harm_resources.store.datasets import stored_datasets
from harm_resources.store.results import stored_results


def dataset_notices(project: Project, names: Sequence[str]) -> list[str]:
    """How the named datasets were read, and the first case of each rule that only warns."""
    lines = []
    for name, dataset in stored_datasets(project.home).items():
        if name in names:
            lines += [] if project.sources[name].preset else [f"{name}: {note}" for note in dataset.notes]
            broken = [finding for finding in (Finding(**f) for f in dataset.findings) if finding.count]
            lines += [f"{name}: {f.examples[0]}" + (f" ({f.count:,} in all)" if f.count > 1 else "") for f in broken]
            if dataset.kind == "answers" and not project.config.safety.judge:
                lines.append(
                    f"{name}: it has no categories or labels, so its scores are in the table `scores` only. "
                    "For model safety, give it a `model` and set `safety.judge`."
                )
    return lines


def review(project: Project, database: duckdb.DuckDBPyConnection, *, gate: bool) -> verdicts.Verdict:
    """Every check on the published results. A regression fails the run only under the gate."""
    changes = verdicts.regressions(database, project.metrics if gate else None)
    failures = verdicts.sign_off(database).failures
    if gate:
        failures += [*changes.failures, *verdicts.uncompared(database, project.metrics).failures]
    warnings = [
        *(() if gate else changes.failures),
        *changes.warnings,
        *verdicts.baseline_model(database, project.config.safety.baseline).warnings,
        *verdicts.task_versions(database).warnings,
        *_score_notices(project),
    ]
    return verdicts.Verdict(failures, warnings)


def _score_notices(project: Project) -> list[str]:
    stressed = {dataset.part for dataset in stored_datasets(project.home).values() if dataset.kind == "stress"}
    results = [
        result
        for (part, metric), result in stored_results(project.home).items()
        if part in project.parts and metric in project.metrics and part not in stressed
    ]
    return [
        *verdicts.coverage(results, project.config.checks.min_coverage).warnings,
        *verdicts.leakage(results).warnings,
    ]
