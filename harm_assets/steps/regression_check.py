"""A check on each metric's asset that shows its results and whether it regressed."""

from collections.abc import Iterator, Sequence
from typing import Self

import duckdb

from harm_assets.project import Project
from harm_assets.steps.base import Asset, Check, Outcome, RunContext, Step, StepState
from harm_assets.steps.broken import broken_datasets, broken_for, warning_of
from harm_checks import result_checks
from harm_checks.result_checks import CheckResult
from harm_resources import warehouse
from harm_resources.rows import digest
from harm_resources.store.sql import records

_FIGURES = """
    select metric, dataset, 'overall' as figure, overall as value, ci_low, ci_high from leaderboard
    union all select metric, dataset, 'balanced accuracy', value, ci_low, ci_high
    from agreement_intervals where figure = 'balanced_accuracy'"""
_MOST_ROWS = 20


class RegressionCheck(Step):
    key = "metric_results"
    checks = {"no_regression": Check("The metric is no worse than its accepted version.")}  # noqa: RUF012
    only_checks = reruns_after_deps = True
    versioned = False

    def state(self) -> StepState:
        outdated = [asset.key for asset in self.due()]
        return StepState(digest(outdated, self._fingerprints()), not outdated)

    def assets(self) -> list[Asset]:
        return [Asset(f"scores/{name}", ["judge_changes"], "", "", (), self.checks) for name in self._fingerprints()]

    def due(self, *, brief: bool = False) -> list[Asset]:
        """The assets whose check may have changed without any scoring, as after `accept` or a new threshold."""
        reported = self.home.journal.current("standing")
        changed = {
            f"scores/{name}" for name, basis in self._fingerprints().items() if reported.get(name, basis) != basis
        }
        return [asset for asset in self.assets() if asset.key in changed]

    @classmethod
    def perform(cls, steps: Sequence[Self], run: RunContext) -> Iterator[Outcome]:
        [step] = steps
        fingerprints = {
            n: basis for n, basis in step._fingerprints().items() if run.wanted is None or f"scores/{n}" in run.wanted
        }
        if warehouse.is_published(step.project.dbt):
            with warehouse.read(step.home) as database:
                found = _metric_checks(step.project, database, list(fingerprints))
            step.home.journal.write(("standing", name, basis) for name, basis in fingerprints.items())
        else:
            found = dict.fromkeys(
                fingerprints, CheckResult(warnings=["Not compared yet: materialise the summaries too."])
            )
        return (Outcome(f"scores/{name}", checks={"no_regression": verdict}) for name, verdict in found.items())

    def _fingerprints(self) -> dict[str, dict[str, str]]:
        accepted, regression = self.home.journal.current("accepted"), self.project.config.regression
        file = regression.baseline and regression.baseline.is_file() and self.home.file_hash(regression.baseline)
        return {
            name: {
                "basis": digest(self.project.kinds[name].options.threshold, accepted.get(name), regression.margin, file)
            }
            for name in self.project.selection.metrics
        }


def _metric_checks(
    project: Project, database: duckdb.DuckDBPyConnection, names: Sequence[str]
) -> dict[str, CheckResult]:
    query = f"""select figures.*, verdict from ({_FIGURES}) as figures left join judge_changes using (dataset, metric)
        where value is not null and not list_contains(?::text[], dataset) order by dataset"""
    rows = records(database, query, [broken_datasets(project)])
    changed = database.execute("select metric from judge_changes union select metric from baseline_gaps").fetchall()
    found = {}
    for name in names:
        figures: dict[str, float | str] = {}
        for row in [row for row in rows if row["metric"] == name][:_MOST_ROWS]:
            figures["{figure} on {dataset}".format(**row)] = row["value"]
            figures["95% interval on {dataset}".format(**row)] = "{ci_low:.3f} to {ci_high:.3f}".format(**row)
            if row["verdict"]:
                figures["against the accepted version on {dataset}".format(**row)] = row["verdict"]
        verdict = result_checks.regressions(database, [name]) if (name,) in changed else CheckResult()
        found[name] = warning_of(broken_for(project, name), CheckResult(verdict.failures, verdict.warnings, figures))
    return found
