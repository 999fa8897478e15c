"""What one command or run works on: a checked config, a selection from it, and a home."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from harm_assets.config.loading import find_config
from harm_assets.config.schema import STRESS_SUFFIX, Config
from harm_assets.metrics.base import Metric
from harm_assets.metrics.kind import MetricKind
from harm_assets.project.flags import Flags
from harm_assets.project.loading import load_config
from harm_assets.project.selection import Selection, select
from harm_resources.backends.settings import BackendSettings, settings_for
from harm_resources.store.datasets import StoredDataset
from harm_resources.store.failures import registered_key
from harm_resources.store.home import Home
from harm_resources.store.policies import HARM
from harm_resources.warehouse.project import DbtProject

__all__ = ["Flags", "Project"]


@dataclass(frozen=True)
class Project:
    config_path: Path
    config: Config
    kinds: Mapping[str, MetricKind]
    selection: Selection
    home: Home
    dbt: DbtProject
    flags: Flags = field(default_factory=Flags)
    # Whether the user named the config, which may then take over a home that has another.
    config_was_named: bool = False
    # False if the config only lends its judges. The home then keeps its settings, baselines and failures.
    owns_home: bool = True
    _metrics: dict[str, Metric] = field(default_factory=dict, init=False)

    @classmethod
    def open(
        cls,
        config: Path | None,
        home: Home,
        flags: Flags | None = None,
        backends: Mapping[str, BackendSettings] | None = None,
    ) -> Self:
        """`backends` take the place of the config's own, and their models then decide the versions."""
        flags = flags or Flags()
        loaded = load_config(find_config(config), flags, backends)
        dbt, named = DbtProject(home, loaded.config.dbt.models), bool(config or os.environ.get("HARM_ASSETS_CONFIG"))
        return cls(loaded.path, loaded.config, loaded.metrics, select(loaded, flags), home, dbt, flags, named)

    @property
    def kinds_in_use(self) -> list[MetricKind]:
        """The selected metrics, and the members of those that are panels."""
        every = (kind for name in self.selection.metrics for kind in self.kinds[name].with_members())
        return list({kind.name: kind for kind in every}.values())

    @property
    def policies(self) -> dict[str, str]:
        """Each policy that the config names a judge for, harm first, with the judge that decides."""
        named = {HARM: self.config.safety.judge} | {name: own.judge for name, own in self.config.policies.items()}
        return {name: judges[0] for name, judges in named.items() if judges}

    def metric(self, name: str) -> Metric:
        """The metric at the version that it had when it was first asked for."""
        if name not in self._metrics:
            self._metrics[name] = self.kinds[name].metric(self.home)
        return self._metrics[name]

    def parts_for(self, metric: str) -> list[str]:
        """The parts that the metric may score. Scores from a file cover only the datasets that they were made for."""
        covered, scans = self.kinds[metric].covers, self.selection.scans
        is_shared = metric not in self.selection.only_for_scans
        parts = [part for part in self.selection.parts if (metric in scans[part] if part in scans else is_shared)]
        return [part for part in parts if not covered or part.split("/")[0].removesuffix(STRESS_SUFFIX) in covered]

    def scores(self, metric: str, dataset: StoredDataset) -> bool:
        """Whether the metric is to have a table of scores for the dataset."""
        is_needed = None if dataset.part in self.selection.scans else self.selection.only_where.get(metric)
        return dataset.part in self.parts_for(metric) and (not is_needed or is_needed(self.home, dataset))

    def backend(self, name: str) -> BackendSettings:
        return settings_for(name, self.config.backends)

    def failure_key(self, asset: str) -> str:
        """The key under which the home records that this asset failed."""
        for scan, judges in self.selection.scans.items():
            if asset in (f"datasets/{scan}", *(f"scores/{name}" for name in judges & self.selection.only_for_scans)):
                return registered_key(scan, asset)
        return asset if self.owns_home or "/" not in asset else registered_key(self.selection.datasets[0], asset)
