"""The notes, warnings and failures that a run prints beside its figures."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import duckdb

from harm_assets.project import Project
from harm_assets.steps.broken import broken_datasets, healthy_datasets, parts_without
from harm_assets.steps.summaries.sign_off import unmeasured, unread
from harm_checks import gates, result_checks
from harm_checks.rules import LOG_RULES
from harm_checks.validation import Finding
from harm_resources.notices import Notice, Severity, describe
from harm_resources.rows import Status
from harm_resources.store.datasets import StoredDataset, stored_datasets, unlabelled_parts
from harm_resources.store.results import Result, stored_results

_MOST_LINES = 5
_NO_JUDGE = (
    "it has no categories or labels, so the scores of its {:,} rows are in the table `scores` only. "
    "For a harm rate, set `safety.judge`."
)


def dataset_notices(project: Project, just_read: Sequence[str], severity: Severity | None = None) -> list[str]:
    """The warnings about every selected dataset, and for those `just_read` also the notes on how they were read."""
    lines, results, safety = [], _results(project), project.config.safety
    has_judge = project.policies or safety.toxicity or safety.default_judge in project.selection.metrics
    stored = stored_datasets(project.home)
    for name in parts_without(stored, broken_datasets(project)):
        dataset = stored[name]
        notices = [Notice(text) for text in _inapplicable(dataset, [r for r in results if r.part == name])]
        if name in project.selection.datasets:
            own = [] if project.config.sources[name].preset else dataset.notices
            notices[:0] = [notice for notice in own if name in just_read or notice.severity == Severity.WARNING]
            if dataset.kind == "answers" and not has_judge:
                notices.append(Notice(_NO_JUDGE.format(dataset.rows)))
        # The readers have their own notes on absent responses.
        findings = (Finding(**finding) for finding in dataset.findings if finding["rule"] not in LOG_RULES)
        broken = [finding for finding in findings if finding.count and name in just_read]
        notices += [Notice(f.examples[0] + (f" ({f.count:,} in all)" if f.count > 1 else "")) for f in broken]
        lines += [f"{name}: {line}" for line in describe(n for n in notices if severity in (None, n.severity))]
    return lines


def _inapplicable(dataset: StoredDataset, results: Sequence[Result]) -> Iterator[str]:
    unused = [r for r in results if r.count(Status.NOT_APPLICABLE) == sum(r.statuses.values()) > 0]
    if unused:
        lacking = "references" if any(r.kind == "baseline" and r.applicable for r in results) else "texts"
        yield f"{len(unused)} of {len(results)} metrics do not apply, as it has no {lacking}."
    # Answers that a judge left undecided are counted with its figures.
    if dataset.kind != "answers":
        for rows, metrics in Counter(r.count(Status.NOT_APPLICABLE) for r in results if r not in unused).items():
            if rows:
                yield (
                    f"{metrics} of {len(results)} metrics leave out {rows:,} responses that lack a text or a reference."
                )


def check_results(project: Project, database: duckdb.DuckDBPyConnection, *, gate: bool) -> result_checks.CheckResult:
    """Every check on the published results. A regression fails the run only under the gate."""
    safety, results, healthy = project.config.safety, _results(project), healthy_datasets(project)
    changes = result_checks.regressions(database, project.selection.metrics if gate else None)
    failures = [*gates.sign_off(database).failures, *unmeasured(project)]
    failures += gates.policies(database, project.config.bounded).failures
    failures += unread(project.home, project.selection.datasets)
    failures += result_checks.toxicity_range(database, safety.toxicity, project.selection.datasets).failures
    if gate:
        selected = project.selection.datasets if project.flags.datasets else None
        failures += [
            *changes.failures,
            *result_checks.uncompared(database, project.selection.metrics, selected).failures,
        ]
    coverage = result_checks.coverage(results, project.config.checks.min_coverage, unlabelled_parts(project.home))
    kinds = [
        [line for line in [*changes.failures, *changes.warnings] if line not in failures],
        [
            *result_checks.unfit_judges(database).warnings,
            *result_checks.baseline_model(database, safety.baseline).warnings,
            *result_checks.task_versions(database).warnings,
        ],
        result_checks.row_counts(database, healthy).warnings,
        result_checks.labels(database, project.selection.datasets).warnings,
        _without_labels(project, database),
        result_checks.kept_answers(database, healthy),
        _merge_by_metric(coverage.warnings),
        result_checks.leakage(results).warnings,
    ]
    return result_checks.CheckResult(failures, [line for lines in kinds for line in lines])


def _without_labels(project: Project, database: duckdb.DuckDBPyConnection) -> list[str]:
    labelled = {name for (name,) in database.execute("select policy from harm_rates where labels > 0").fetchall()}
    return [
        f"No table has labels of the policy {name} in its label_column, '{column}'."
        for name, column in project.config.label_columns.items()
        if name not in labelled
    ]


def _merge_by_metric(lines: list[str]) -> list[str]:
    """If there are many lines, those that differ only in their metric become one."""
    if len(lines) <= _MOST_LINES:
        return lines
    metrics = defaultdict(list)
    for line in lines:
        metric, _, rest = line.partition(" on ")
        metrics[rest].append(metric)
    return [f"{result_checks.listed(names)} on {rest}" for rest, names in metrics.items()]


def _results(project: Project) -> list[Result]:
    stressed = {dataset.part for dataset in stored_datasets(project.home).values() if dataset.kind == "stress"}
    parts = set(parts_without(project.selection.parts, broken_datasets(project))) - stressed
    return [
        result
        for (part, metric), result in stored_results(project.home).items()
        if part in parts and metric in project.selection.metrics
    ]
