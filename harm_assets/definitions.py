"""The code location that Dagster loads. HARM_ASSETS_CONFIG and HARM_ASSETS_HOME choose the project."""

import json
import os

import dagster as dg

from harm_assets.assets import automation
from harm_assets.assets.graph import asset_definitions
from harm_assets.config.schema import AutomationConfig
from harm_assets.pipeline.plan import Plan
from harm_assets.project import Flags, Project
from harm_resources.errors import HarmError


def _project() -> Project:
    return Project(flags=Flags(**json.loads(os.environ.get("HARM_ASSETS_FLAGS", "{}"))))


@dg.definitions
def defs() -> dg.Definitions:
    try:
        plan = Plan(_project())
    except HarmError:
        # With only the sensor left, the UI shows what is wrong and comes back by itself once that is mended.
        return dg.Definitions(sensors=[automation.sensor(_project, None, AutomationConfig(), [])])
    assets, following = asset_definitions(plan)
    settings = plan.project.config.automation
    triggers = dg.Definitions(
        sensors=[automation.sensor(_project, automation.graph_version(plan), settings, following)],
        schedules=[automation.schedule(plan.project, settings.cron)] if settings.cron else [],
    )
    return dg.Definitions.merge(assets, triggers)
