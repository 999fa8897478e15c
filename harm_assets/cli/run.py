"""`harm-assets run`."""

import os
import signal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from harm_assets.cli import display
from harm_assets.cli.options import ConfigOption, DatasetOption, HomeOption, MetricOption, StressOption
from harm_assets.cli.summary import show_summary
from harm_resources.errors import HarmError, InputError, Unavailable

if TYPE_CHECKING:
    from harm_assets.pipeline.plan import Node, Plan
    from harm_assets.project import Project

_MOST_WARNINGS = 5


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
) -> None:
    """Bring every result up to date, and print the answer."""
    from harm_assets.pipeline.baselines import baseline_hash, require_baseline
    from harm_assets.pipeline.canaries import look_for_changes
    from harm_assets.pipeline.plan import Plan
    from harm_assets.pipeline.summaries import is_summarised
    from harm_assets.project import Flags, Project

    project = Project(config, home, Flags(tuple(dataset or ()), tuple(metric or ()), stress, baseline))
    if not project.datasets and not project.config.models:
        raise InputError(f"{project.config_path} names no dataset. Add one under `datasets`, or pass --dataset.")
    baseline_hash(project)
    if refresh and not dry_run:
        changes, failures = look_for_changes(project)
        display.warn([*changes, *failures])
    plan = Plan(project)
    if bad := [f"{node.key}: {node.problem}" for node in plan.nodes.values() if isinstance(node.problem, InputError)]:
        raise InputError("\n".join(bad[:1]))
    left_out = _left_out(plan)
    work = plan.work(retry=True, without=frozenset(f"scores/{name}" for name in left_out))
    if dry_run:
        _show_estimates(plan, work)
        return
    if fail_on_regression:
        require_baseline(project, [name for name in project.metrics if name not in left_out])

    errors: list[HarmError] = []
    if work or not is_summarised(project):
        assets = f"{len(work)} asset{'s' * (len(work) > 1)} and " if work else ""
        display.warn([f"Updating {assets}the summaries."], "dim")
        from harm_assets.assets.execution import execute

        try:
            errors = execute(plan, work)
        except KeyboardInterrupt:
            display.warn(["Interrupted. Finished work is saved; run again to do the rest."])
            raise typer.Exit(128 + signal.SIGINT) from None
    raise typer.Exit(_conclude(project, work, errors, fail_on_regression))


def _left_out(plan: "Plan") -> list[str]:
    """Metrics whose optional data cannot be had. The run goes on without them."""
    from harm_assets.metrics import lexical

    reasons = {}
    for node in plan.work(retry=True):
        if node.stage == "scores" and plan.project.family(node.name) == "lexical":
            try:
                lexical.require(plan.project.preset_of(node.name))
            except Unavailable as reason:
                reasons[node.name] = f"Left out {node.name}. {reason}"
    display.warn(list(reasons.values()))
    return list(reasons)


def _show_estimates(plan: "Plan", work: list["Node"]) -> None:
    from harm_assets.pipeline.estimates import Estimator, total

    lines = [line for line in Estimator(plan.project).lines(work) if line.estimate.rows]
    free = [line for line in lines if not plan.nodes[line.asset].backend]
    shown = [line for line in lines if line not in free] if len(free) > 8 else lines
    rows = [(line.asset, line.dataset, line.estimate) for line in shown]
    if shown != lines:
        rows.append(
            (
                f"{len({line.asset for line in free})} metrics without a backend",
                "",
                total([line.estimate for line in free]),
            )
        )
    rows.append(("total", "", total([line.estimate for line in lines])))
    display.table(
        ["asset", "dataset", "rows", "tokens", "cost"],
        ((asset, name, e.rows, e.tokens or None, e.cost) for asset, name, e in rows),
        digits=4,
    )
    if other := [node.key for node in work if node.stage in ("judges", "models", "benchmarks")]:
        display.say(f"Also to run, not estimated: {', '.join(other)}.")
    display.say("Tokens and cost are estimates. No model was called.")


def _conclude(project: "Project", work: list["Node"], errors: list[HarmError], gate: bool) -> int:
    """Print the summary and whatever needs attention. Returns the exit status."""
    from harm_assets.pipeline.notices import dataset_notices, review
    from harm_assets.pipeline.plan import Plan
    from harm_assets.pipeline.summaries import is_summarised, report_file
    from harm_resources.store import warehouse

    failures = [str(error) for error in errors]
    # After a broken dataset the database holds earlier results, which must not pass for this run's.
    blocked = bool(errors) and any(n.stage == "datasets" and n.stale for n in Plan(project).nodes.values())
    if not errors or (not blocked and is_summarised(project)):
        display.warn(dataset_notices(project, [node.name for node in work if node.stage == "datasets"]), "dim")
        with warehouse.read(project.home) as database:
            show_summary(database, project.datasets)
            verdict = review(project, database, gate=gate)
        failures += verdict.failures
        display.warn(verdict.warnings, most=_MOST_WARNINGS)
        display.say(f"Report: {_short(report_file(project.home))}   Database: {_short(project.home.database)}")
    display.warn(failures, "red")
    return max([error.exit_code for error in errors] + [int(bool(failures))])


def _short(path: Path) -> str:
    return os.path.relpath(path) if path.is_relative_to(Path.cwd()) else str(path)
