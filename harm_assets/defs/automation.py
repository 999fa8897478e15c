"""The sensor that keeps results current, and the schedule that looks for silent changes."""

import json
import os

import dagster as dg
from pydantic import BaseModel

from harm_assets.defs.assets import selection
from harm_assets.defs.deployed import Deployed
from harm_assets.defs.instance import INTERRUPTED, end_dead_runs, is_busy
from harm_assets.project import Project
from harm_assets.project.scans import with_scans
from harm_assets.steps.pipeline import plan_for
from harm_assets.steps.plan import Plan
from harm_assets.steps.scores.canaries import check_for_model_changes
from harm_assets.steps.triggers import plan_automatic_run, poll_batches, standing_faults
from harm_resources.errors import HarmError
from harm_resources.rows import digest

_CURRENT = "Everything is current."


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


def sensor(deployed: Deployed) -> dg.SensorDefinition:
    loaded = deployed.loaded
    ours = [deployed.key(a.key) for step in loaded.steps.values() if not step.only_checks for a in step.assets()]
    shape, versions = _shape(loaded), _versions(loaded)

    @dg.sensor(
        name=deployed.name("keep_current"),
        description="Compares wanted with stored versions, and runs exactly what is stale.",
        asset_selection=dg.AssetSelection.assets(*ours),
        minimum_interval_seconds=loaded.project.config.automation.interval_seconds,
        default_status=dg.DefaultSensorStatus.RUNNING,
        required_resource_keys=deployed.resource_keys,
    )
    def keep_current(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        memory = _Memory.model_validate_json(context.cursor or "{}")
        try:
            # As it would load now, and as it would run with the resources, which may have been overridden.
            project = deployed.project(context.resources)
            written = plan_for(with_scans(Project.open(deployed.config, project.home, project.flags)))
            plan = written if written.project.config.backends == project.config.backends else plan_for(project)
            end_dead_runs(context.instance, project.home)
            settings = project.config.model_dump(exclude={"datasets": set(project.selection.scans)})
            before, memory.seen = memory.seen, digest(_shape(written), _versions(written), settings)
            if before != memory.seen:
                return dg.SkipReason("Something changed; waiting one tick for it to settle.")
            # A run reads the config afresh, so new versions alone need no reload; the UI would only show old ones.
            url = os.environ.get("HARM_ASSETS_UI_URL")
            if _shape(written) != shape or (url and _versions(written) != versions):
                return _reload(url)
            if not project.config.automation.sensor:
                return dg.SkipReason("automation.sensor is off.")
            if is_busy(context.instance, ours):
                return dg.SkipReason("A run is under way.")
            return _decide(context, deployed, plan, memory)
        except HarmError as error:
            # The tick fails, so that alerts see it. Dagster shows an error's causes, which here say nothing more.
            raise dg.Failure(str(error)) from None
        finally:
            # With spaces, at which the sensor's page can wrap it.
            context.update_cursor(json.dumps(memory.model_dump()))

    return keep_current


def _shape(plan: Plan) -> str:
    """Changes when the loaded definitions no longer describe the config."""
    steps = plan.steps.values()
    assets = [(a.key, a.deps, a.checks, step.op) for step in steps for a in (*step.assets(), *step.assets_by_run())]
    return digest(assets, plan.project.config_path, plan.project.config.model_dump(include={"backends", "automation"}))


def _versions(plan: Plan) -> str:
    statuses = [plan.status(step) for step in plan.steps.values() if step.versioned]
    return digest([(status.version, str(status.problem)) for status in statuses])


def _reload(url: str | None) -> dg.SkipReason:
    from harm_assets.defs.reloading import reload_in_background

    if not url:
        return dg.SkipReason("The config has changed. Reload the definitions, or set HARM_ASSETS_UI_URL.")
    reload_in_background(url)
    return dg.SkipReason("Reloading the definitions.")


def _decide(
    context: dg.SensorEvaluationContext, deployed: Deployed, plan: Plan, memory: _Memory
) -> dg.RunRequest | dg.SkipReason:
    batches = poll_batches(plan)
    stale = {step.key: plan.launch_stamp(step) for step in plan.work(retry=False, unreported=True)}
    # A step that only follows one that is held back did not fail.
    memory.launched = {
        key: stamp
        for key, stamp in memory.launched.items()
        if stale.get(key) == stamp and plan.is_due(plan.steps[key], retry=False, unreported=True)
    }
    again = bool(memory.launched) and not memory.second_try and _was_interrupted(context, deployed)
    attempted = sorted(() if again else memory.launched)
    situation = digest(memory.seen, stale, attempted, batches)
    if situation == memory.waiting_for:
        if faults := standing_faults(plan):
            raise HarmError("\n".join([*faults, memory.waiting]).strip())
        return dg.SkipReason(memory.waiting or _CURRENT)

    allowed = plan_automatic_run(plan, attempted)
    if not allowed.run:
        memory.waiting_for, memory.waiting = situation, " ".join([*batches, *allowed.waiting])
        # Dagster drops the cursor of a failed tick, so this one keeps the decision and the next one fails.
        return dg.SkipReason(" ".join([*standing_faults(plan), memory.waiting]).strip() or _CURRENT)
    # The summaries follow any other work, so only a launch of them alone counts as their attempt.
    launched = [step for step in allowed.run if step.versioned] or allowed.run
    memory.launched |= {step.key: stale[step.key] for step in launched}
    memory.second_try = again
    for sentence in allowed.waiting:
        context.log.warning(sentence)
    assets, checks = selection(deployed, allowed.run)
    return dg.RunRequest(asset_selection=assets, asset_check_keys=checks)


def _was_interrupted(context: dg.SensorEvaluationContext, deployed: Deployed) -> bool:
    ours = dg.RunsFilter(tags={"dagster/sensor_name": deployed.name("keep_current")})
    return any(INTERRUPTED in run.tags for run in context.instance.get_runs(ours, limit=1))


def schedule(deployed: Deployed, cron: str) -> dg.ScheduleDefinition:
    @dg.op(name=deployed.name("ask_hub_and_canaries"), required_resource_keys=deployed.resource_keys)
    def ask(context: dg.OpExecutionContext) -> None:
        changes, unasked = check_for_model_changes(deployed.project(context.resources))
        for change in changes:
            context.log.warning(change)
        if unasked:
            raise dg.Failure("\n".join(unasked))

    description = "Looks for new hub revisions and for hosted judges that changed. The sensor rescores."

    @dg.job(name=deployed.name("check_judges"), description=description)
    def check_judges() -> None:
        ask()

    return dg.ScheduleDefinition(
        job=check_judges,
        cron_schedule=cron,
        execution_timezone=deployed.loaded.project.config.automation.timezone,
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )
