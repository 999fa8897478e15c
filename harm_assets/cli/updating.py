"""Bringing results up to date, for the commands that do."""

import os
import shlex
import signal
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import duckdb
import typer

from harm_assets.cli import display
from harm_assets.config.loading import find_config
from harm_assets.project import Flags, Project
from harm_assets.project.loading import load_config
from harm_assets.project.ownership import check_ownership, config_of
from harm_assets.steps.base import Step
from harm_assets.steps.plan import Plan
from harm_assets.steps.report import mark_as_outdated, report_file
from harm_assets.steps.running import check_inputs
from harm_assets.steps.summaries.baselines import baseline_hash, require_baseline
from harm_assets.steps.summaries.notices import check_results, dataset_notices
from harm_checks.gates import signed_off
from harm_checks.result_checks import listed
from harm_resources import warehouse
from harm_resources.errors import HarmError, InputError
from harm_resources.store.disk import disk_error, require_writable
from harm_resources.store.failures import CONFIG, failures
from harm_resources.store.failures import record_failure as record
from harm_resources.store.home import Home, find_home

if TYPE_CHECKING:
    import dagster as dg


def open_checked(config: Path | None, home: Home, flags: Flags, *, record_failure: bool = True) -> Project:
    """With `record_failure`, the home's report is told when its own config has stopped loading."""
    try:
        project = Project.open(config, home, flags)
    except InputError:
        if record_failure and config_of(home) == find_config(config).resolve():
            _record_broken_config(find_config(config), home)
        raise
    check_ownership(project)
    if not project.selection.datasets and not project.config.models:
        raise InputError(f"{project.config_path} names no dataset. Add one under `datasets`, or pass --dataset.")
    baseline_hash(project)
    return project


def _record_broken_config(file: Path, home: Home) -> None:
    try:
        load_config(file)
    except InputError as error:
        record(home, CONFIG, error)
        mark_as_outdated(home)


def choose_work(plan: Plan, *, gate: bool = False, record_failure: bool = True) -> list[Step]:
    """Raises for bad input, before anything is spent."""
    check_inputs(plan, record=record_failure)
    left_out = plan.unavailable()
    if gate:
        require_baseline(plan, left_out)
    return plan.work(retry=True, without=[step.key for step in left_out])


class Updater(ExitStack):
    """Dagster starts only when there is work, and its instance stays open until this is closed."""

    _instance: "dg.DagsterInstance | None" = None

    def instance(self, home: Home) -> "dg.DagsterInstance":
        from harm_assets.defs.instance import open_instance

        self._instance = self._instance or self.enter_context(open_instance(home))
        return self._instance

    def update(self, plan: Plan, work: list[Step]) -> list[HarmError]:
        """Returns what failed."""
        if not work:
            return []
        require_writable(home := plan.project.home.path)
        try:
            with display.working():
                from harm_assets.defs.execution import execute

                plan.project.dbt.prepare()
                errors = execute(self.instance(plan.project.home), plan, work)
        except KeyboardInterrupt:
            display.warn(["Interrupted. Finished work is saved; run again to do the rest."])
            raise typer.Exit(128 + signal.SIGINT) from None
        # Every step that meets a full disk fails in its own words. After "HTTP" they are a server's.
        if full := next(filter(None, (disk_error(str(error).partition("HTTP ")[0], home) for error in errors)), None):
            raise full
        return errors


def conclude(
    plan: Plan,
    work: list[Step],
    errors: list[HarmError],
    show: Callable[[duckdb.DuckDBPyConnection], tuple[str, str]],
    *,
    gate: bool,
    verbose: bool,
) -> int:
    """Say what failed, and then the results. `show` returns the next step. Returns the exit status."""
    project, problems = plan.project, [str(error) for error in errors]
    # After a run that stopped, the database holds earlier results, which must not pass for this run's.
    stopped = any(step.blocks and step.key in failures(project.home) for step in work) if errors else False
    display.warn(problems, "bold red")
    if not errors or (not stopped and warehouse.is_published(project.dbt)):
        with warehouse.read(project.home) as database:
            verdict = check_results(project, database, gate=gate)
            problems += verdict.failures
            display.warn(verdict.failures, "bold red")
            if not problems and (models := signed_off(database)):
                display.say(f"Signed off: {listed(models, 10)}.", "bold green")
            step = show(database)
        display.warn([*dataset_notices(project, project.selection.datasets if verbose else ()), *verdict.warnings])
        name_left_out(plan)
        display.close(short(report_file(project.home)), *(() if errors else step))
    return max([error.exit_code for error in errors] + [int(bool(problems))])


def name_left_out(plan: Plan) -> None:
    if names := ", ".join(step.name for step in plan.unavailable()):
        display.warn([f"Left out {names}: run `python -m nltk.downloader punkt_tab wordnet`."], "dim")


def home_flag(home: Path) -> str:
    """What a suggested command needs to find this home."""
    return "" if home == find_home(None).path else f" --home {shlex.quote(short(home))}"


def short(path: Path) -> str:
    return os.path.relpath(path) if path.is_relative_to(Path.cwd()) else str(path)
