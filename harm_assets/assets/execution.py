"""Running part of the graph in this process, recorded in the home's Dagster instance."""

from collections.abc import Sequence

import dagster as dg

from harm_assets.assets.graph import asset_definitions
from harm_assets.assets.instance import end_dead_runs, open_instance
from harm_assets.assets.nodes import asset_key
from harm_assets.pipeline.plan import Node, Plan
from harm_resources.errors import HarmError

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def execute(plan: Plan, work: Sequence[Node]) -> list[HarmError]:
    """Materialise the work, the summaries and the report. Returns what failed."""
    home = plan.project.home
    definitions, following = asset_definitions(plan)
    job = definitions.resolve_implicit_global_asset_job_def()
    with open_instance(home) as instance:
        end_dead_runs(instance, home)
        result = job.execute_in_process(
            instance=instance,
            asset_selection=[*(asset_key(node.key) for node in work), *following],
            run_config=_QUIET,
            raise_on_error=False,
        )
    if any(map(_is_interruption, result.all_events)):
        raise KeyboardInterrupt
    errors = list(plan.failures)
    if not result.success and not errors:
        causes = [event.step_failure_data.error for event in result.get_step_failure_events()]
        errors = [HarmError((error.cause or error).message.strip()) for error in causes if error]
        errors = errors or [HarmError(f"The run failed. `harm-assets ui` shows it as {result.run_id}.")]
    return errors


def _is_interruption(event: dg.DagsterEvent) -> bool:
    """Dagster records Ctrl-C as one more failure."""
    error = getattr(event.event_specific_data, "error", None)
    return error is not None and error.cls_name in ("DagsterExecutionInterruptedError", "KeyboardInterrupt")
