"""`report`: the last asset, whose check fails the run if anything before it did not finish."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Self

from harm_assets.project import Project
from harm_assets.steps.base import Asset, Check, Outcome, RunContext, Step, StepState
from harm_checks.result_checks import CheckResult
from harm_resources import warehouse
from harm_resources.errors import as_harm_error
from harm_resources.rows import digest
from harm_resources.store.failures import failures, registered_dataset
from harm_resources.store.files import atomic
from harm_resources.store.home import Home
from harm_resources.warehouse.project import DbtProject

_ALL_FINISHED = Check("Every metric and model finished. A failure in an earlier run is a warning.", blocking=True)


class Report(Step):
    key, group, kinds = "report", "report", ("plotly",)
    description = "One HTML file, built from the marts. It holds no prompt or response text."
    checks = {"all_finished": _ALL_FINISHED}  # noqa: RUF012
    blocks = reruns_after_deps = True
    versioned = False

    def __init__(self, project: Project, summaries: Step) -> None:
        super().__init__(project, self.key, [summaries.key])
        self._summaries = summaries

    def assets(self) -> list[Asset]:
        # The address belongs to the UI that is running, so it is not kept with a materialisation.
        links = {"open": url} if (url := os.environ.get("HARM_ASSETS_REPORT_URL")) else {}
        marts = [asset.key for asset in self._summaries.assets() if asset.group.startswith("marts")]
        return [asset._replace(deps=marts, links=links) for asset in super().assets()]

    def state(self) -> StepState:
        return StepState(_stamp(self.home), _is_written(self.home))

    @classmethod
    def perform(cls, steps: Sequence[Self], run: RunContext) -> Iterator[Outcome]:
        [step] = steps
        try:
            step.home.journal.put("failure", step.key, None)
            file = materialise_report(step.home)
        except Exception as cause:
            yield Outcome(step.key, error=as_harm_error(cause))
        else:
            standing = [failure for key, failure in failures(step.home).items() if not registered_dataset(key)]
            own = [failure.message for failure in failures(step.home).values() if failure.run_id == run.id]
            earlier = [failure.message for failure in standing if failure.run_id != run.id]
            yield Outcome(step.key, {"path": file}, {"all_finished": CheckResult(own, earlier)})

    def after_stop(self) -> None:
        mark_as_outdated(self.home)


def report_file(home: Home) -> Path:
    return home.path / "report.html"


def materialise_report(home: Home) -> Path:
    from harm_assets.report.writing import write_report

    if not _is_written(home):
        shown = _stamp(home)
        write_report(home, report_file(home))
        with atomic(home.path / "report.stamp") as temporary:
            temporary.write_text(f"{shown} {report_file(home).stat().st_size}")
    return report_file(home)


def republish(home: Home) -> Path:
    """Rebuild the database and the report from the home. It needs no config, and scores nothing."""
    warehouse.publish(DbtProject.of(home))
    return materialise_report(home)


def mark_as_outdated(home: Home) -> None:
    """After a failure ends a run early, rewrite the report to say so, or else delete it."""
    if warehouse.published_stamp(home) and "report" not in failures(home):
        materialise_report(home)
    else:
        report_file(home).unlink(missing_ok=True)


def _is_written(home: Home) -> bool:
    try:
        return (home.path / "report.stamp").read_text() == f"{_stamp(home)} {report_file(home).stat().st_size}"
    except FileNotFoundError:
        return False


def _stamp(home: Home) -> str:
    messages = {key: failure.message for key, failure in failures(home).items() if key != "report"}
    return digest(warehouse.published_stamp(home), messages)
