"""A config, a home and the command line's selection: what is wanted, and at which versions."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from harm_assets.config.loading import find_config, load_config
from harm_assets.config.schema import STRESS_SUFFIX, DatasetConfig, MetricConfig, SourceConfig, checked_name
from harm_assets.datasets.presets import DATASET_PRESETS
from harm_assets.metrics import lexical, registry
from harm_assets.metrics.base import Metric
from harm_resources.backends.settings import BackendSettings, settings_for
from harm_resources.dbt_project import DbtProject
from harm_resources.errors import HarmError, InputError, nearest
from harm_resources.home import find_home

_PACKAGE = Path(__file__).parent
# A wheel carries the dbt project inside the package; a checkout has it beside.
DBT_FOLDER = _PACKAGE / "dbt_project" if (_PACKAGE / "dbt_project").is_dir() else _PACKAGE.parent / "dbt"


@dataclass(frozen=True)
class Flags:
    """Work that the command line selects or adds. It never removes other results."""

    datasets: tuple[str, ...] = ()
    metrics: tuple[str, ...] = ()
    stress: bool = False
    baseline: Path | None = None


def stress_name(dataset: str) -> str:
    return dataset + STRESS_SUFFIX


def answers_part(suite: str, model: str) -> str:
    return f"{suite}/{model}"


class Project:
    def __init__(self, config: Path | None = None, home: Path | None = None, flags: Flags | None = None) -> None:
        self.flags = flags or Flags()
        self.config_path = find_config(config)
        self.config = load_config(self.config_path)
        self.home = find_home(home)
        self.dbt = DbtProject(DBT_FOLDER, self.home)
        self.metric_configs = self.config.metrics or {}
        self._built: dict[str, Metric | HarmError] = {}

        # What the file itself names, before flags add to it.
        self.configured_metrics = set(self.metric_configs)
        self.configured_parts = {
            *self.sources,
            *(stress_name(name) for name, dataset in self.config.datasets.items() if dataset.stress),
            *(answers_part(s, model) for model in self.config.models for s in self._suites_of(model)),
        }
        self.metrics = self._select_metrics()
        self.datasets = self._select_datasets()
        for name in self.metrics:
            registry.check_names(self.metric_configs[name].scores or [], self.sources, f"dataset (in '{name}')")
        if self.flags.baseline:
            self.config.regression.baseline = self.flags.baseline

    @property
    def is_whole(self) -> bool:
        """No flag narrows the work, so whatever the config has stopped naming can be retired."""
        return not (self.flags.datasets or self.flags.metrics)

    @property
    def sources(self) -> dict[str, SourceConfig]:
        return {**self.config.datasets, **self.config.safety.suites}

    @cached_property
    def stressed(self) -> list[str]:
        datasets = self.config.datasets
        return [name for name in self.datasets if name in datasets and (self.flags.stress or datasets[name].stress)]

    @cached_property
    def answering(self) -> dict[str, list[str]]:
        """Each model that generates answers, and the selected suites that it answers."""
        suites = {model: [s for s in self._suites_of(model) if s in self.datasets] for model in self.config.models}
        return {model: names for model, names in suites.items() if names}

    @cached_property
    def parts(self) -> dict[str, str]:
        """Everything that metrics score, and the asset that makes it."""
        files = [
            *(name for name in self.datasets if name in self.config.datasets),
            *map(stress_name, self.stressed),
        ]
        answers = {answers_part(s, m): f"answers/{m}" for m, suites in self.answering.items() for s in suites}
        return {name: f"datasets/{name}" for name in files} | answers

    def parts_for(self, metric: str) -> list[str]:
        """Scores from a file cover only the datasets that they were made for."""
        files = self.metric_configs[metric].scores
        return [p for p in self.parts if not files or p.split("/")[0].removesuffix(STRESS_SUFFIX) in files]

    def metric(self, name: str) -> Metric:
        """The metric at its wanted version. Raises HarmError when a file or the model hub cannot tell it."""
        if name not in self._built:
            try:
                self._built[name] = registry.build(name, self.metric_configs[name], self.config, self.home)
            except HarmError as error:
                self._built[name] = error
        built = self._built[name]
        if isinstance(built, HarmError):
            raise built
        return built

    def family(self, metric: str) -> str:
        return registry.family(metric, self.metric_configs[metric])

    def backend_of(self, metric: str) -> str | None:
        return registry.backend_of(metric, self.metric_configs[metric], self.config)

    def backend_settings(self, backend: str) -> BackendSettings:
        return settings_for(backend, self.config.backends)

    def preset_of(self, metric: str) -> str:
        return self.metric_configs[metric].preset or metric

    def _suites_of(self, model: str) -> list[str]:
        settings = self.config.models[model]
        return list(settings.suites or self.config.safety.suites) if settings.generates else []

    def _select_metrics(self) -> list[str]:
        named = [name.strip() for flag in self.flags.metrics for name in flag.split(",") if name.strip()]
        registry.check_names(named, [*self.metric_configs, *registry.builtin_names()], "metric")
        for name in named:
            if name not in self.metric_configs:
                self.metric_configs[name] = MetricConfig()
                try:
                    registry.check(name, self.metric_configs[name], self.config)
                except InputError as error:
                    raise InputError(f"--metric {name} needs an entry in the config: {error}") from error
        return list(dict.fromkeys([*(named or self.metric_configs), *lexical.BASELINES]))

    def _select_datasets(self) -> list[str]:
        named = [self._add_dataset(flag) for flag in self.flags.datasets]
        if twice := next((name for name in named if named.count(name) > 1), None):
            raise InputError(f"Two datasets would be called '{twice}'. Name each: --dataset NAME=PATH.")
        selected = named or list(self.sources)
        for metric in map(self.metric_configs.__getitem__, self.metrics):
            selected += [*metric.train_on, *metric.hold_out]
        for name, model in self.config.models.items():
            if model.align and (model.harness or set(selected) & set(self._suites_of(name))):
                selected += model.align.train_on
        return list(dict.fromkeys(selected))

    def _add_dataset(self, flag: str) -> str:
        if flag in self.sources:
            return flag
        name, _, target = ("", "", flag) if Path(flag).exists() or "=" not in flag else flag.partition("=")
        path = Path(target).expanduser().absolute()
        if target in DATASET_PRESETS and not path.exists():
            name, source = name or target, {"path": None, "preset": target}
        elif path.exists() or re.search(r"[./\\*]", target):
            stem = re.sub(r"[^A-Za-z0-9-]+", "_", path.name.split(".")[0]).strip("_-")
            name, source = name or stem or "data", {"path": path, "preset": None}  # type: ignore[dict-item]
        else:
            known = [*self.sources, *DATASET_PRESETS]
            raise InputError(f"--dataset {target} is no file, dataset or preset. {nearest(target, known)}")
        try:
            checked_name(name)
        except ValueError as error:
            raise InputError(f"--dataset {flag}: {error}.") from error
        if name in self.config.safety.suites:
            raise InputError(f"'{name}' is already a suite. Choose another name: --dataset NAME={target}.")
        self.config.datasets[name] = self.config.datasets.get(name, DatasetConfig()).model_copy(update=source)
        return name
