"""How `scan` and `diff` bring their logs up to date, and how they end."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import typer

from harm_assets.cli import display
from harm_assets.cli.scan.options import Format

if TYPE_CHECKING:
    from harm_assets.project import Project

Findings = dict[str, Any]


@contextmanager
def reporting_a_stop(form: Format, command: str) -> Iterator[None]:
    """An empty summary would look like a quiet night. The error itself may quote a cell, so it is not repeated."""
    try:
        yield
    except Exception:
        if form == Format.MARKDOWN:
            print(f"## harm-assets {command}: failed, with no result\n\nIt stopped on an error. The job's log has it.")
        raise


def update(project: "Project") -> None:
    from harm_assets.cli.updating import Updater, choose_work
    from harm_assets.steps.pipeline import plan_for
    from harm_assets.steps.scan_failures import after_errors, forget_failures

    forget_failures(project)
    plan = plan_for(project)
    with Updater() as updater:
        errors = updater.update(plan, choose_work(plan, record_failure=False))
    if not errors:
        return
    after_errors(project)
    display.warn([str(error) for error in errors], "red")
    raise typer.Exit(max(error.exit_code for error in errors))


def finish(
    found: Findings,
    form: Format,
    show: Callable[[Findings], None],
    markdown: Callable[[Findings], str],
    next_step: Callable[[Findings], tuple[str, str]],
    *,
    verbose: bool,
) -> NoReturn:
    from harm_assets.cli.updating import short

    display.warn(found["failures"], "bold red")
    if form == Format.JSON:
        print(json.dumps(found, indent=2, allow_nan=False))
    elif form == Format.MARKDOWN:
        print(markdown(found))
    else:
        show(found)
    display.warn(found["warnings"])
    display.warn(found["notes"] if verbose else [], "dim")
    if form == Format.TABLE:
        display.close(short(Path(found["report"])), *next_step(found))
    raise typer.Exit(int(bool(found["failures"])))
