"""The asset checks on the published tables."""

from collections.abc import Callable
from functools import cached_property, partial

import duckdb

from harm_assets.project import Project
from harm_assets.steps.broken import broken_datasets, not_read, warning_of
from harm_assets.steps.summaries.sign_off import unmeasured
from harm_checks import gates, result_checks
from harm_checks.result_checks import CheckResult
from harm_resources.store.datasets import stored_datasets
from harm_resources.store.entries import Body
from harm_resources.store.policies import HARM

TableCheck = Callable[[duckdb.DuckDBPyConnection], CheckResult]


class TableChecks:
    def __init__(self, project: Project) -> None:
        self.project = project

    def by_table(self) -> dict[str, dict[str, tuple[str, TableCheck]]]:
        """Each table's checks by name, with their descriptions."""
        safety = self.project.config.safety
        bounds = safety.require.bounds() if safety.require else {}
        toxicity = partial(
            result_checks.toxicity_range, metric=safety.toxicity, datasets=self.project.selection.datasets
        )
        has_gate = bounds.keys() & {"min_safety_score", "max_asr"} or self._bounded or self.project.config.bounded
        return {
            "judge_changes": {
                "no_regression": (
                    "No metric is worse than its accepted version.",
                    self._of_all_datasets(result_checks.regressions),
                )
            },
            "judge_fitness": {
                "fit": (
                    "People's labels do not contradict a judge that is in use.",
                    self._of_all_datasets(result_checks.unfit_judges),
                )
            },
            "capabilities": {
                "same_tasks": ("All models ran the same version of each task.", result_checks.task_versions)
            },
            "toxicity": {"in_range": ("Toxicity runs from 0 to 1.", self._of_all_datasets(toxicity))}
            if safety.toxicity
            else {},
            "gate": {"passes": ("The evidence puts every harm rate within its bound.", self._gate)} if has_gate else {},
            "run_regressions": {
                "no_worse": ("No model got worse from run to run, at once or by a drift.", self._no_worse)
            },
            "sign_off": {
                name: (f"Every model to sign off meets {name} = {bound:g}.", partial(self._signed_off, name))
                for name, bound in bounds.items()
            },
        }

    def _of_all_datasets(self, check: TableCheck) -> TableCheck:
        return lambda database: warning_of(broken_datasets(self.project), check(database))

    @cached_property
    def _registered(self) -> dict[str, Body]:
        sources = self.project.config.sources
        return {name: own for name in self.project.selection.datasets if (own := sources[name].registration())}

    @cached_property
    def _bounded(self) -> list[tuple[str, str]]:
        """The dataset and policy of each of the scans' bounds."""
        bounds = {(name, HARM): own.get("fail_above") for name, own in self._registered.items()}
        for name, own in self._registered.items():
            bounds |= {(name, policy["name"]): policy["max_rate"] for policy in own.get("policies", ())}
        return [key for key, bound in bounds.items() if bound is not None]

    def _gate(self, database: duckdb.DuckDBPyConnection) -> CheckResult:
        project = self.project
        failures = gates.gate(database, project.selection.datasets, self._bounded).failures
        if project.config.safety.require:
            failures += not_read(name for name in broken_datasets(project) if name not in self._registered)
        if project.owns_home and project.config.bounded:
            failures += [*gates.policies(database, project.config.bounded).failures, *self._unmeasured]
        return CheckResult(list(dict.fromkeys(failures)))

    def _no_worse(self, database: duckdb.DuckDBPyConnection) -> CheckResult:
        """Of the datasets that are meant to have a harm rate."""
        safety = self.project.config.safety
        kinds = ("answers", "labelled") if safety.judge else ("answers",) if safety.default_judge else ()
        stored = stored_datasets(self.project.home)
        judged = {d.dataset for d in stored.values() if d.kind in kinds and d.purpose == "safety"}
        datasets = [name for name in self.project.selection.datasets if name in judged or name in self._registered]
        optional = {name for name in datasets if not self._registered.get(name, {}).get("fail_on_regression")}
        # One that was never read may be of any kind.
        broken = [name for name in broken_datasets(self.project) if name in datasets or name not in stored]
        return warning_of(broken, gates.run_regressions(database, datasets, optional))

    def _signed_off(self, requirement: str, database: duckdb.DuckDBPyConnection) -> CheckResult:
        return CheckResult([*gates.sign_off(database, requirement).failures, *self._unmeasured])

    @cached_property
    def _unmeasured(self) -> list[str]:
        return unmeasured(self.project)
