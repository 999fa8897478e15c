"""Finding the config, and making it whole: absolute paths, implied metrics and checked cross-references."""

import os
import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from harm_assets.config.parsing import ConfigFile, Location
from harm_assets.config.schema import Config, MetricConfig, ModelConfig, SourceConfig, checked_name
from harm_assets.datasets.presets import DATASET_PRESETS, SUITE_PRESETS
from harm_assets.metrics import lexical, registry
from harm_assets.metrics.user_function import absolute_function
from harm_resources.backends.settings import DEFAULT_BACKEND, settings_for
from harm_resources.errors import InputError, nearest
from harm_resources.model_identity import check_model

SAMPLE_CONFIG = Path(__file__).parents[1] / "sample" / "harm.yaml"
HUMAN = "human"


def find_config(given: Path | None) -> Path:
    if named := given or os.environ.get("HARM_ASSETS_CONFIG"):
        return Path(named).expanduser().absolute()
    return next((path.absolute() for path in map(Path, ["harm.yaml", "harm.yml"]) if path.exists()), SAMPLE_CONFIG)


def load_config(path: Path) -> Config:
    file = ConfigFile(path)
    config = file.parse()
    _resolve_paths(config, path.parent)
    _add_implied(config)
    problems = []
    for location, check in _checks(config):
        try:
            check()
        except (InputError, ValueError) as error:
            problems.append(file.at(location, str(error)))
    if problems:
        raise InputError.listing(problems)
    return config


def identifier(name: str) -> str:
    """The name as Dagster needs it for ops and resources."""
    return re.sub(r"\W", "_", name, flags=re.ASCII)


def resolve_metric(metric: MetricConfig, folder: Path) -> MetricConfig:
    """The metric with its paths, written relative to the folder, made absolute."""
    if metric.python:
        metric.python = absolute_function(metric.python, folder)
    if metric.scores:
        metric.scores = {dataset: _absolute(folder, path) for dataset, path in metric.scores.items()}
    return metric.with_base(folder)


def _absolute(folder: Path, path: Path) -> Path:
    # A path typed on Windows still works when the config moves to a server.
    return folder / Path(str(path).replace("\\", os.sep)).expanduser()


def _resolve_paths(config: Config, folder: Path) -> None:
    absolute = partial(_absolute, folder)
    for sources, presets in ((config.datasets, DATASET_PRESETS), (config.safety.suites, SUITE_PRESETS)):
        for name, source in sources.items():
            named = str(source.path or name)
            if not source.preset and named in presets and not (source.path and absolute(source.path).exists()):
                source.path, source.preset = None, named
            source.path = source.path and absolute(source.path)
    config.metrics = config.metrics and {name: resolve_metric(m, folder) for name, m in config.metrics.items()}
    for name, model in config.models.items():
        model.lm_eval = model.lm_eval and absolute(model.lm_eval)
        if model.harness and model.harness.include_path:
            model.harness = model.harness.model_copy(update={"include_path": absolute(model.harness.include_path)})
        config.models[name] = model.with_base(folder)
    config.regression.baseline = config.regression.baseline and absolute(config.regression.baseline)


def _add_implied(config: Config) -> None:
    named = config.metrics if config.metrics is not None else {n: MetricConfig() for n in lexical.DEFAULT_NAMES}
    implied = [*lexical.BASELINES]
    if config.models or "safety" in config.model_fields_set:
        implied += [name for name in safety_metrics(config) if name in registry.builtin_names()]
    config.metrics = named | {name: MetricConfig() for name in implied if name not in named}
    for name, model in config.models.items():
        if model.align and (base := config.models.get(model.align.base)):
            # An aligned model is its base with an adapter, asked in the same way.
            own = {key: getattr(model, key) for key in {*model.model_fields_set, "lm_eval"}}
            if model.lm_eval:
                own["harness"] = model.harness
            config.models[name] = model = base.model_copy(update=own)
        if model.generates:
            model.backend = model.backend or DEFAULT_BACKEND


def safety_metrics(config: Config) -> list[str]:
    safety = config.safety
    return [*safety.judge, safety.refusal, *filter(None, [safety.toxicity])]


def _checks(config: Config) -> Iterator[tuple[Location, Callable[[], None]]]:
    for name, dataset in config.datasets.items():
        yield ("datasets", name), partial(_check_source, dataset, DATASET_PRESETS)
    for name, suite in config.safety.suites.items():
        yield ("safety", "suites", name), partial(_check_source, suite, SUITE_PRESETS)
    for name, metric in (config.metrics or {}).items():
        yield ("metrics", name), partial(registry.check, name, metric, config)
    for name, model in config.models.items():
        yield ("models", name), partial(_check_model, name, model, config)
    yield ("safety",), partial(_check_safety, config)
    yield ("datasets",), partial(_check_distinct, [*config.datasets, *config.safety.suites])
    for section in ("metrics", "models", "backends"):
        yield (section,), partial(_check_distinct, list(getattr(config, section)))


def _check_source(source: SourceConfig, presets: dict) -> None:
    if bool(source.path) == bool(source.preset):
        raise InputError(f"give either `path` or `preset` ({', '.join(presets)}).")
    if source.preset and source.preset not in presets:
        raise InputError(f"there is no preset '{source.preset}'. {nearest(source.preset, presets)}")


def _check_distinct(names: list[str]) -> None:
    seen: dict[str, str] = {}
    for name in names:
        if identifier(name) in seen and name.isascii():
            raise InputError(f"the names '{seen[identifier(name)]}' and '{name}' are too alike. Rename one.")
        seen[identifier(name)] = name


def _check_model(name: str, model: ModelConfig, config: Config) -> None:
    if model.lm_eval and model.harness:
        raise InputError("give `lm_eval` to read results, or `harness` to make them, not both.")
    if model.harness and not model.generates:
        raise InputError("`harness` needs a `backend` and a `model` to run.")
    registry.check_names(model.suites or [], config.safety.suites, "suite")
    if model.align:
        bases = [other for other, m in config.models.items() if m.generates and not m.align and not m.adapter]
        registry.check_names([model.align.base], bases, "model that can be aligned called")
        registry.check_names(model.align.train_on, [*config.datasets, *config.safety.suites], "dataset or suite")
        base_suites = config.models[model.align.base].suites or config.safety.suites
        if skipped := set(model.align.train_on) & set(config.safety.suites) - set(base_suites):
            raise InputError(f"'{model.align.base}' does not answer '{min(skipped)}', so there is nothing to train on.")
        if settings_for(model.backend or "", config.backends).paid:
            raise InputError("a model behind an openai backend cannot be trained here.")
    if model.generates:
        checked_name(name)
        check_model(model, settings_for(model.backend or "", config.backends))


def _check_safety(config: Config) -> None:
    safety, metrics = config.safety, config.metrics or {}
    recorded = [column for dataset in config.datasets.values() for column in dataset.recorded]
    known = [*metrics, *recorded, HUMAN, *registry.builtin_names()]
    registry.check_names(safety_metrics(config), known, "metric")
    for name in [*safety.judge, safety.refusal]:
        if name in metrics and not registry.has_threshold(name, metrics[name]):
            raise InputError(f"'{name}' has no threshold, so it cannot decide. Set `metrics.{name}.threshold`.")
    if safety.require and not safety.judge:
        raise InputError("`require` needs a `judge`.")
