"""`harm-assets run`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from harm_assets.cli import display
from harm_assets.cli.options import ConfigOption, DatasetOption, HomeOption, MetricOption, StressOption, VerboseOption
from harm_resources.errors import InputError
from harm_resources.store.home import find_home

if TYPE_CHECKING:
    from harm_assets.steps.base import Step
    from harm_assets.steps.plan import Plan
    from harm_assets.steps.preview import CostLine


def run(
    config: ConfigOption = None,
    home: HomeOption = None,
    dataset: DatasetOption = None,
    metric: MetricOption = None,
    stress: StressOption = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Show the rows, tokens and cost still to spend.")] = False,
    refresh: Annotated[
        bool, Option("--refresh", help="First look for new hub revisions and swapped hosted judges.")
    ] = False,
    fail_on_regression: Annotated[
        bool, Option("--fail-on-regression", help="Exit 1 if a metric is worse than its baseline.")
    ] = False,
    baseline: Annotated[Path | None, Option(metavar="FILE", help="A file from `accept --export`.")] = None,
    watch: Annotated[bool, Option("--watch", help="Stay, run again on each save, and print what changed.")] = False,
    verbose: VerboseOption = False,
) -> None:
    """Bring every result up to date, and print the answer."""
    from harm_assets.cli.summary import show_run
    from harm_assets.cli.updating import Updater, choose_work, conclude, name_left_out, open_checked
    from harm_assets.project import Flags
    from harm_assets.steps.pipeline import plan_for
    from harm_assets.steps.scores.canaries import check_for_model_changes

    if watch and dry_run:
        raise InputError("Give --watch or --dry-run, not both.")
    flags = Flags(tuple(dataset or ()), tuple(metric or ()), stress, baseline)
    project = open_checked(config, find_home(home), flags, record_failure=not dry_run)
    if refresh and not dry_run:
        changes, failures = check_for_model_changes(project)
        display.warn([*changes, *failures])
    if watch:
        from harm_assets.cli.watching import watch_and_run

        watch_and_run(config, project, gate=fail_on_regression, verbose=verbose)
    plan = plan_for(project)
    work = choose_work(plan, gate=fail_on_regression and not dry_run, record_failure=not dry_run)
    if dry_run:
        _show_estimates(plan, work)
        name_left_out(plan)
        return
    with Updater() as updater:
        errors = updater.update(plan, work)
    show = partial(show_run, project=project)
    raise typer.Exit(conclude(plan, work, errors, show, gate=fail_on_regression, verbose=verbose))


def _show_estimates(plan: "Plan", work: list["Step"]) -> None:
    from harm_assets.steps.preview import Preview, total

    every = list(Preview(plan.project, plan.steps, checking=True).lines(work))
    lines = [line for line in every if line.estimate.rows]
    free = [line for line in lines if not line.step.backend]
    shown = [line for line in lines if line.step.backend] if len(free) > 8 else lines
    rows = [(_asset_label(line), line.dataset, line.estimate) for line in shown]
    if shown != lines:
        count = len({line.step for line in free})
        rows.append((f"{count} metrics without a backend", "", total([line.estimate for line in free])))
    rows.append(("total", "", total([line.estimate for line in lines])))
    display.table(
        ["asset", "dataset", "rows", "tokens", "cost"],
        ((asset, name, e.rows, e.tokens or None, e.cost) for asset, name, e in rows),
        digits=4,
    )
    estimated = {line.step for line in every}
    if other := [step.key for step in work if (step.uses_gpu or step.backend) and step not in estimated]:
        display.say(f"Also to run, not estimated: {', '.join(other)}.")
    if ceilings := sorted({line.step.name for line in lines if line.estimate.at_most}):
        display.say(
            f"At most: a cheap member of {', '.join(ceilings)} has yet to score some rows, so each of those counts "
            "as unsure. For the real figure, first run that member alone, with --metric."
        )
    display.say("Tokens and cost are estimates. No model was called.")


def _asset_label(line: "CostLine") -> str:
    member, ceiling = line.estimate.member, ", at most" * line.estimate.at_most
    return f"{line.step.key} (asks {member}{ceiling})" if member else line.step.key
