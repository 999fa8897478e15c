"""`harm-assets diff`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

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
from harm_resources.store.home import find_home


def diff(
    old: Annotated[Path, Argument(metavar="OLD", help="The earlier log or table of answers, or a folder of them.")],
    new: Annotated[Path, Argument(metavar="NEW", help="The later one.")],
    judge: JudgeOption = None,
    config: JudgeConfigOption = None,
    column: ColumnOption = None,
    records: RecordsOption = None,
    home: HomeOption = None,
    form: FormatOption = Format.TABLE,
    verbose: VerboseOption = False,
) -> None:
    """Say whether the model got worse between two logs. Exit 1 if it did, or if they cannot be compared."""
    from harm_assets.cli.diff.markdown import diff_markdown
    from harm_assets.cli.diff.summary import after_diff, show_diff
    from harm_assets.findings.diff import diff_findings
    from harm_assets.project.diffing import open_diff

    with reporting_a_stop(form, "diff"):
        project = open_diff(old, new, judge, config, find_home(home), column or (), records)
        update(project)
        found = diff_findings(project, old, new)
    finish(found, form, show_diff, diff_markdown, after_diff, verbose=verbose)
