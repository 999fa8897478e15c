"""One config in a Dagster deployment: its names there, and the way from a run's resources to a plan."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import dagster as dg

from harm_assets.config.loading import SAMPLE_CONFIG
from harm_assets.config.schema import identifier
from harm_assets.project import Project
from harm_assets.project.scans import with_scans
from harm_assets.steps.pipeline import plan_for
from harm_assets.steps.plan import Plan
from harm_assets.steps.running import prepare
from harm_resources.dagster_resources import StoreResource, backend_resource


@dataclass
class Deployed:
    # As it was when the definitions loaded.
    loaded: Plan
    prefix: Sequence[str] = ()
    # The plan of the run that this process is in, by the run's id.
    _running: dict[str, Plan] = field(default_factory=dict)

    def key(self, key: str) -> dg.AssetKey:
        """A model's name may hold what Dagster's keys cannot, such as Ollama's colon."""
        parts = (re.sub(r"[^\w.-]", "_", part) or "_" for part in key.split("/"))
        return dg.AssetKey([*self.prefix, *parts])

    def name(self, name: str) -> str:
        """For an op, resource, group, job or sensor, so that two configs can share a deployment."""
        return identifier("_".join([*self.prefix, name]))

    @property
    def backends(self) -> dict[str, str]:
        """Each backend's resource. Any of them can enter any step's version, as when a judge chose a model's pairs."""
        used = (step.backend for step in self.loaded.steps.values() if step.backend)
        return {name: self.name(f"backend_{name}") for name in (*self.loaded.project.config.backends, *used)}

    def resources(self) -> dict[str, Any]:
        project = self.loaded.project
        backends = {key: backend_resource(project.backend(name)) for name, key in self.backends.items()}
        return {self.name("store"): StoreResource(home=str(project.home.path)), **backends}

    @property
    def resource_keys(self) -> set[str]:
        return {self.name("store"), *self.backends.values()}

    @property
    def config(self) -> Path | None:
        """None where the sample only stands in for a config, so that one which is written later is found."""
        project = self.loaded.project
        return None if project.config_path == SAMPLE_CONFIG and not project.config_was_named else project.config_path

    def project(self, resources: Any) -> Project:
        """The config as it is now, in the home and on the backends that the resources give."""
        loaded = self.loaded.project
        backends = {name: getattr(resources, key).settings() for name, key in self.backends.items()}
        home = getattr(resources, self.name("store")).open()
        return with_scans(Project.open(loaded.config_path, home, loaded.flags, backends))

    @property
    def is_served(self) -> bool:
        """Whether a deployment loaded it, and not a command."""
        return self.loaded.project.home.read_only

    def plan(self, resources: Any, run_id: str) -> Plan:
        if run_id not in self._running:
            # A command made its plan a moment ago, and chose the resources itself.
            plan = plan_for(self.project(resources)) if self.is_served else self.loaded
            prepare(plan, run_id)
            self._running = {run_id: plan}
        return self._running[run_id]
