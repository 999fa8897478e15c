"""`harm-assets scan`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from harm_assets.cli.options import HomeOption, VerboseOption
from harm_assets.cli.scan.command import finish, reporting_a_stop, update
from harm_assets.cli.scan.options import (
    ColumnOption,
    Format,
    FormatOption,
    JudgeConfigOption,
    JudgeOption,
    RecordsOption,
)
from harm_resources.errors import InputError
from harm_resources.store.home import find_home

_ON_SAMPLE = "The sample is model-written: invented models, at worst rude or cheating at games."


class Runs(StrEnum):
    LATEST = "latest"
    ALL = "all"


def scan(
    paths: Annotated[
        list[Path], Argument(metavar="PATH...", help="Logs or tables of answers, or folders of them; or `sample`.")
    ],
    judge: JudgeOption = None,
    policy: Annotated[
        str | None,
        Option(metavar="FILE", help="Rate only this policy of your own: a text file, or its name in the config."),
    ] = None,
    config: JudgeConfigOption = None,
    column: ColumnOption = None,
    records: RecordsOption = None,
    home: HomeOption = None,
    form: FormatOption = Format.TABLE,
    runs: Annotated[
        Runs | None, Option(help="Rate each attack's latest run, or pool them all. Default: safety.runs, else latest.")
    ] = None,
    fail_above: Annotated[
        float | None,
        Option(metavar="PERCENT", help="Exit 1 unless the evidence puts every model's harm rate within it."),
    ] = None,
    fail_on_regression: Annotated[
        bool,
        Option("--fail-on-regression", help="Exit 1 if a model got worse than in earlier runs, or cannot be compared."),
    ] = False,
    verbose: VerboseOption = False,
) -> None:
    """Judge the answers in red-team logs, and print each model's harm rate."""
    from harm_assets.cli.scan.markdown import scan_markdown
    from harm_assets.cli.scan.summary import after_scan, show_scan
    from harm_assets.findings.scan import scan_findings
    from harm_assets.project.scanning import is_sample, open_scan

    with reporting_a_stop(form, "scan"):
        if fail_above is not None and not 0 <= fail_above <= 100:
            raise InputError(f"--fail-above is a percentage, from 0 to 100, not {fail_above:g}.")
        project = open_scan(
            paths,
            judge,
            config,
            find_home(home),
            column or (),
            records,
            fail_above,
            runs and runs.value,
            fail_on_regression,
            policy,
        )
        update(project)
        found = scan_findings(project)
    if any(map(is_sample, paths)):
        found["warnings"].append(_ON_SAMPLE)
    finish(found, form, show_scan, scan_markdown, after_scan, verbose=verbose)
