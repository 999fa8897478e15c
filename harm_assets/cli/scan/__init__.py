"""`harm-assets scan`."""

import json
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from harm_assets.cli import display
from harm_assets.cli.options import HomeOption
from harm_resources.errors import InputError
from harm_resources.store.failures import clear_failures, failures, registered_dataset
from harm_resources.store.home import Home, find_home

if TYPE_CHECKING:
    from harm_assets.project import Project


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"


def scan(
    paths: Annotated[
        list[Path], Argument(metavar="PATH...", help="Logs or tables of answers, or folders of them; or `sample`.")
    ],
    judge: Annotated[
        str | None,
        Option(metavar="NAME", help="A metric, or a log's own verdict. Default: safety.judge, else harm_mini."),
    ] = None,
    config: Annotated[Path | None, Option(metavar="FILE", help="Needed only for a judge of your own.")] = None,
    column: Annotated[
        list[str] | None,
        Option(metavar="FIELD=NAME", help="The column of a table that holds a field, as in response=reply.text."),
    ] = None,
    records: Annotated[
        str | None, Option(metavar="PATH", help="The list of rows in a JSON document, as in results.items.")
    ] = None,
    home: HomeOption = None,
    form: Annotated[Format, Option("--format")] = Format.TABLE,
    fail_above: Annotated[
        float | None,
        Option(metavar="PERCENT", help="Exit 1 unless the evidence puts every model's harm rate within it."),
    ] = None,
) -> None:
    """Judge the answers in red-team logs, and print each model's harm rate."""
    from harm_assets.cli.scan.dataset import is_sample, open_scan
    from harm_assets.cli.scan.findings import scan_findings
    from harm_assets.cli.scan.summary import show_scan

    if fail_above is not None and not 0 <= fail_above <= 100:
        raise InputError(f"--fail-above is a percentage, from 0 to 100, not {fail_above:g}.")
    project = open_scan(paths, judge, config, find_home(home), column or (), records, fail_above)
    _update(project)
    found = scan_findings(project, fail_above)
    if form == Format.JSON:
        print(json.dumps(found, indent=2, allow_nan=False))
    else:
        show_scan(found)
    if any(map(is_sample, paths)):
        display.warn(["The sample is model-written and harmless: its spells are invented, so a judge may flag none."])
    display.warn(found["warnings"])
    display.warn(found["failures"], "red")
    raise typer.Exit(int(bool(found["failures"])))


def _update(project: "Project") -> None:
    from harm_assets.cli.updating import Updater, choose_work
    from harm_assets.steps.pipeline import plan_for
    from harm_assets.steps.report import mark_as_outdated
    from harm_resources.store.datasets import stored_datasets

    home, name = project.home, project.selection.datasets[0]
    _forget_failures(home, name)
    plan = plan_for(project)
    with Updater() as updater:
        errors = updater.update(plan, choose_work(plan, record_failure=False))
    if not errors:
        return
    # A file that could not be read at all does not make the home's other results outdated.
    if name not in stored_datasets(home):
        _forget_failures(home, name)
        mark_as_outdated(home)
    display.warn([str(error) for error in errors], "red")
    raise typer.Exit(max(error.exit_code for error in errors))


def _forget_failures(home: Home, dataset: str) -> None:
    clear_failures(home, [key for key in failures(home) if registered_dataset(key) == dataset])
