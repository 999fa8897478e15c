"""Running part of the graph in this process, recorded in the home's Dagster instance."""

import sys
from collections.abc import Sequence
from contextlib import redirect_stderr
from typing import Any, TextIO, cast

import dagster as dg

from harm_assets.defs.assets import definition, selection
from harm_assets.defs.deployed import Deployed
from harm_assets.defs.instance import end_dead_runs
from harm_assets.steps.base import Step
from harm_assets.steps.plan import Plan
from harm_resources.errors import HarmError
from harm_resources.store.failures import failures

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


class _WithoutLostEvents:
    """Standard error, less what Dagster writes for each event that a full disk keeps out of its log."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        is_lost_event = text.startswith("Exception while writing logger call") and "disk is full" in text
        return len(text) if is_lost_event else self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def execute(instance: dg.DagsterInstance, plan: Plan, work: Sequence[Step]) -> list[HarmError]:
    """Returns what failed."""
    home, deployed = plan.project.home, Deployed(plan)
    end_dead_runs(instance, home)
    assets, checks = selection(deployed, work, brief=True)
    with redirect_stderr(cast(TextIO, _WithoutLostEvents(sys.stderr))):
        result = dg.materialize(
            [definition(deployed, steps) for steps in plan.ops()],
            resources=deployed.resources(),
            selection=dg.AssetSelection.assets(*assets).without_checks() | dg.AssetSelection.checks(*checks),
            instance=instance,
            run_config=_QUIET,
            raise_on_error=False,
        )
    if any(map(_is_interruption, result.all_events)):
        raise KeyboardInterrupt
    errors = [failure.error() for failure in failures(home).values() if failure.run_id == result.run_id]
    if not result.success and not errors:
        causes = [event.step_failure_data.error for event in result.get_step_failure_events()]
        errors = [HarmError((error.cause or error).message.strip()) for error in causes if error]
        errors = errors or [HarmError(f"The run failed. `harm-assets ui` shows it as {result.run_id}.")]
    return errors


def _is_interruption(event: dg.DagsterEvent) -> bool:
    """Dagster records Ctrl-C as one more failure."""
    error = getattr(event.event_specific_data, "error", None)
    return error is not None and error.cls_name in ("DagsterExecutionInterruptedError", "KeyboardInterrupt")
