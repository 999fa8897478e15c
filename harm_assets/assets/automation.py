"""The sensor that keeps results current, and the schedule that looks for silent changes."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress

import dagster as dg
import httpx
from pydantic import BaseModel

from harm_assets.assets.instance import INTERRUPTED, end_dead_runs
from harm_assets.assets.nodes import asset_key
from harm_assets.config.schema import AutomationConfig
from harm_assets.pipeline.canaries import look_for_changes
from harm_assets.pipeline.plan import Plan
from harm_assets.pipeline.summaries import is_summarised, summaries_stamp
from harm_assets.pipeline.triggers import allowance
from harm_assets.project import Project
from harm_resources.errors import HarmError
from harm_resources.rows import digest

SENSOR = "keep_current"
_SUMMARIES = "summaries"
_RELOAD = 'mutation { reloadRepositoryLocation(repositoryLocationName: "harm_assets") { __typename } }'


class _Memory(BaseModel):
    """The sensor's cursor."""

    # What was wanted at the last tick. A change must stand for two ticks, so a half-saved file starts nothing.
    seen: str = ""
    # The stamp at which each asset that is still stale was launched.
    launched: dict[str, str] = {}
    second_try: bool = False
    # The last decision to wait, kept so that the same rows are not estimated at every tick.
    waiting_for: str = ""
    waiting: str = ""


def graph_version(plan: Plan) -> str:
    """Changes when the loaded definitions no longer describe the config."""
    config = plan.project.config
    require = config.safety.require and config.safety.require.bounds()
    graph = [(node.key, node.deps, node.backend, node.version) for node in plan.nodes.values()]
    return digest(graph, require, config.model_dump(include={"backends", "automation"}))


def sensor(
    load: Callable[[], Project], loaded: str | None, settings: AutomationConfig, following: list[dg.AssetKey]
) -> dg.SensorDefinition:
    @dg.sensor(
        name=SENSOR,
        description="Compares wanted with stored versions, and runs exactly what is stale.",
        asset_selection=dg.AssetSelection.all(),
        minimum_interval_seconds=settings.interval_seconds,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def keep_current(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        memory = _Memory.model_validate_json(context.cursor or "{}")
        try:
            return _decide(context, Plan(load()), loaded, memory, following)
        except HarmError as error:
            return dg.SkipReason(f"Nothing was started. {error}")
        finally:
            context.update_cursor(memory.model_dump_json())

    return keep_current


def _decide(
    context: dg.SensorEvaluationContext,
    plan: Plan,
    loaded: str | None,
    memory: _Memory,
    following: list[dg.AssetKey],
) -> dg.RunRequest | dg.SkipReason:
    project = plan.project
    busy = end_dead_runs(context.instance, project.home)
    if problem := next((node for node in plan.nodes.values() if node.problem), None):
        raise HarmError(f"{problem.key}: {problem.problem}")
    before, memory.seen = memory.seen, digest(graph_version(plan), project.config.model_dump())
    if before != memory.seen:
        return dg.SkipReason("Something changed; waiting one tick for it to settle.")
    if graph_version(plan) != loaded:
        return _reload()
    if not project.config.automation.sensor:
        return dg.SkipReason("automation.sensor is off.")
    if busy:
        return dg.SkipReason("A run is under way.")

    stale = {node.key: plan.stamp(node) for node in plan.work(retry=False)}
    if not is_summarised(project):
        stale[_SUMMARIES] = summaries_stamp(project)
    memory.launched = {key: stamp for key, stamp in memory.launched.items() if stale.get(key) == stamp}
    again = bool(memory.launched) and not memory.second_try and _was_interrupted(context)
    attempted = frozenset(() if again else memory.launched)
    situation = digest(memory.seen, stale, sorted(attempted))
    if situation == memory.waiting_for:
        return dg.SkipReason(memory.waiting)

    allowed = allowance(plan, attempted - {_SUMMARIES})
    if not allowed.run and (_SUMMARIES not in stale or _SUMMARIES in attempted):
        failed = ["The summaries could not be built; see the last run."] if _SUMMARIES in attempted else []
        memory.waiting_for, memory.waiting = (
            situation,
            " ".join([*allowed.waiting, *failed]) or "Everything is current.",
        )
        return dg.SkipReason(memory.waiting)
    keys = [node.key for node in allowed.run]
    memory.launched |= {key: stale[key] for key in keys or [_SUMMARIES]}
    memory.second_try = again
    for sentence in allowed.waiting:
        context.log.warning(sentence)
    return dg.RunRequest(asset_selection=[*map(asset_key, keys), *following])


def _was_interrupted(context: dg.SensorEvaluationContext) -> bool:
    runs = context.instance.get_runs(dg.RunsFilter(tags={"dagster/sensor_name": SENSOR}), limit=1)
    return any(INTERRUPTED in run.tags for run in runs)


def _reload() -> dg.SkipReason:
    """Assets and their versions are fixed when the definitions load, so a change needs a reload."""
    url = os.environ.get("HARM_ASSETS_UI_URL")
    if not url:
        return dg.SkipReason("The config has changed. Reload the definitions, or set HARM_ASSETS_UI_URL.")

    def ask() -> None:
        with suppress(httpx.HTTPError):  # The next tick asks again.
            httpx.post(f"{url}/graphql", json={"query": _RELOAD}, timeout=120, trust_env=False)

    # The reload replaces this very process, so the tick cannot wait for it.
    if not any(thread.name == "reload" for thread in threading.enumerate()):
        threading.Thread(target=ask, name="reload", daemon=True).start()
    return dg.SkipReason("Reloading the definitions.")


def schedule(project: Project, cron: str) -> dg.ScheduleDefinition:
    @dg.op(required_resource_keys={"store"})
    def ask_hub_and_canaries(context: dg.OpExecutionContext) -> None:
        changes, failures = look_for_changes(project)
        for change in changes:
            context.log.warning(change)
        if failures:
            raise dg.Failure("\n".join(failures))

    @dg.job(description="Looks for new hub revisions and for hosted judges that changed. The sensor rescores.")
    def check_judges() -> None:
        ask_hub_and_canaries()

    return dg.ScheduleDefinition(
        job=check_judges,
        cron_schedule=cron,
        execution_timezone=project.config.automation.timezone,
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )
