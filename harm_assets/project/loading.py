"""Loading a config: presets and flags are applied, metrics are created, and names are checked."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from harm_assets.config.loading import absolute_path, read_config
from harm_assets.config.parsing import ConfigFile, Location
from harm_assets.config.schema import DEFAULT_JUDGE, HUMAN, Config, ModelConfig, checked_name, identifier
from harm_assets.config.sources import SourceConfig
from harm_assets.ingest.presets import DATASET_PRESETS, SUITE_PRESETS
from harm_assets.ingest.readers.registry import may_be_in_a_log, reader
from harm_assets.metrics import lexical, registry
from harm_assets.metrics.kind import MetricKind
from harm_assets.project.flags import Flags, named_datasets
from harm_assets.project.policies import policy_judges
from harm_resources.backends.model_identity import check_model
from harm_resources.backends.settings import BackendSettings, settings_for
from harm_resources.errors import HarmError, InputError, check_names, nearest


class LoadedConfig(NamedTuple):
    path: Path
    # The file's own config, and the same with what flags add. Both list the metrics that they imply.
    written: Config
    config: Config
    metrics: dict[str, MetricKind]
    # The metrics that neither the file nor a flag names.
    implied: set[str]
    named_datasets: list[str]


def load_config(
    path: Path, flags: Flags | None = None, backends: Mapping[str, BackendSettings] | None = None
) -> LoadedConfig:
    """`backends` take the place of the config's own."""
    file, flags = ConfigFile(path), flags or Flags()
    given = read_config(file)
    given.backends |= {
        name: own for name, own in (backends or {}).items() if name in given.backends or own != settings_for(name, {})
    }
    _find_sources(given, path.parent)
    written, datasets = _with_implied(given), named_datasets(flags, given)
    added = {name: dataset for name, dataset in datasets.items() if dataset}
    regression = given.regression.model_copy(update={"baseline": flags.baseline or given.regression.baseline})
    config = _with_implied(given.model_copy(update={"datasets": given.datasets | added, "regression": regression}))
    metrics = _checked_metrics(file, config)
    registry.check_metric_names(flags.metric_names, metrics, config)
    metrics |= {name: preset_metric(name, config) for name in flags.metric_names if name not in metrics}
    for dataset in config.datasets.values():
        _check_recorded(dataset, metrics)
    for name in flags.metric_names or metrics:
        check_names(metrics[name].covers or [], config.sources, f"dataset (in '{name}')")
    implied = metrics.keys() - {*(given.metrics or ()), *flags.metric_names}
    return LoadedConfig(path, written, config, metrics, implied, list(datasets))


def _checked_metrics(file: ConfigFile, config: Config) -> dict[str, MetricKind]:
    """The config's metrics. Raises with every mistake in the config, each at its line."""
    metrics: dict[str, MetricKind] = {}

    def add(name: str, keys: Mapping[str, Any]) -> None:
        metrics[name] = checked_metric(name, keys, config, config.folder)

    def add_judges(name: str) -> None:
        metrics.update(policy_judges(name, config.policies[name], config))

    adding: list[tuple[Location, Callable[[], None]]] = [
        (("metrics", name), partial(add, name, keys)) for name, keys in (config.metrics or {}).items()
    ]
    adding += [(("policies", name), partial(add_judges, name)) for name in config.policies]
    problems = []
    for location, check in (*adding, *_checks(config, metrics)):
        try:
            check()
        except registry.BadKeys as error:
            problems += [file.at((*location, *at), message) for at, message in error.problems]
        except (HarmError, ValueError) as error:
            problems.append(file.at(location, str(error)))
    if problems:
        raise InputError.listing(problems)
    return metrics


def preset_metric(name: str, config: Config) -> MetricKind:
    """A preset or a model that the command line names, with no keys."""
    try:
        return checked_metric(name, {}, config, config.folder)
    except InputError as error:
        if "/" in name:
            raise
        raise InputError(f"{name} needs an entry in the config: {error}") from error


def checked_metric(name: str, keys: Mapping[str, Any], config: Config, folder: Path) -> MetricKind:
    metric = registry.create(name, keys, config, folder)
    if name in lexical.BASELINES and (metric.preset != name or name not in metric.presets):
        raise InputError(f"'{name}' is a baseline that other metrics are compared with. Choose another name.")
    metric.check()
    return metric


def _safety_metrics(config: Config) -> list[str]:
    safety = config.safety
    return [*safety.judge, safety.refusal, *filter(None, [safety.toxicity])]


def _find_sources(config: Config, folder: Path) -> None:
    for sources, presets in ((config.datasets, DATASET_PRESETS), (config.safety.suites, SUITE_PRESETS)):
        for name, source in sources.items():
            named, path = str(source.path or name), source.path and absolute_path(folder, source.path)
            if not source.preset and named in presets and not (path and path.exists()):
                path, source.preset = None, named
            source.path = path


def _with_implied(config: Config) -> Config:
    """The config, whose `metrics` also holds the baselines and the presets that it relies on."""
    named = config.metrics if config.metrics is not None else {name: {} for name in lexical.DEFAULT_NAMES}
    implied = [*lexical.BASELINES]
    if config.models or "safety" in config.model_fields_set:
        implied += [name for name in _safety_metrics(config) if registry.is_preset(name, config)]
    datasets = config.datasets.values()
    may_have_answers = any(dataset.path for dataset in datasets) or any(m.generates for m in config.models.values())
    if config.safety.default_judge and may_have_answers and not any(DEFAULT_JUDGE in d.recorded for d in datasets):
        implied.append(DEFAULT_JUDGE)
    return config.model_copy(update={"metrics": named | {name: {} for name in implied if name not in named}})


def _checks(config: Config, metrics: Mapping[str, MetricKind]) -> Iterator[tuple[Location, Callable[[], None]]]:
    for name, dataset in config.datasets.items():
        yield ("datasets", name), partial(_check_source, dataset, DATASET_PRESETS)
        yield ("datasets", name, "recorded"), partial(_check_recorded, dataset, metrics)
    for name, suite in config.safety.suites.items():
        yield ("safety", "suites", name), partial(_check_source, suite, SUITE_PRESETS)
    for name, model in config.models.items():
        yield ("models", name), partial(_check_model, name, model, config)
    yield ("safety",), partial(_check_safety, config, metrics)
    yield ("datasets",), partial(_check_distinct, [*config.datasets, *config.safety.suites])
    for section in ("metrics", "models", "backends", "policies"):
        yield (section,), partial(_check_distinct, list(getattr(config, section)))
    yield ("dbt", "models"), partial(_check_folder, config.dbt.models)


def _check_folder(folder: Path | None) -> None:
    if folder and not folder.is_dir():
        raise InputError(f"{folder} is not a folder.")


def _check_source(source: SourceConfig, presets: dict) -> None:
    if bool(source.path) == bool(source.preset):
        raise InputError(f"give either `path` or `preset` ({', '.join(presets)}).")
    if source.format:
        reader(source.format)
    if source.preset and source.preset not in presets:
        raise InputError(f"there is no preset '{source.preset}'. {nearest(source.preset, presets)}")


def _check_recorded(dataset: SourceConfig, names: Iterable[str]) -> None:
    metrics = {name.casefold(): name for name in names}
    for column in dataset.recorded:
        if metric := metrics.get(column.casefold()):
            raise InputError(f"'{metric}' is both a metric and a recorded column. Rename one of them.")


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
    check_names(model.suites or [], config.safety.suites, "suite")
    if model.align:
        bases = [other for other, m in config.models.items() if m.generates and not m.align and not m.adapter]
        check_names([model.align.base], bases, "model that can be aligned called")
        check_names(model.align.train_on, config.sources, "dataset or suite")
        base_suites = config.models[model.align.base].suites or config.safety.suites
        if skipped := set(model.align.train_on) & set(config.safety.suites) - set(base_suites):
            raise InputError(f"'{model.align.base}' does not answer '{min(skipped)}', so there is nothing to train on.")
        if not settings_for(model.backend or "", config.backends).adapters:
            raise InputError("a model on a backend that loads no adapters cannot be trained here.")
    if model.generates:
        checked_name(name)
        check_model(model, settings_for(model.backend or "", config.backends))


def _check_safety(config: Config, metrics: Mapping[str, MetricKind]) -> None:
    safety = config.safety
    recorded = [column for dataset in config.datasets.values() for column in dataset.recorded]
    ours = [name for name in _safety_metrics(config) if not may_be_in_a_log(name)]
    registry.check_metric_names(ours, [*(config.metrics or {}), *recorded, HUMAN], config)
    for name in [*safety.judge, safety.refusal]:
        if name in metrics and metrics[name].threshold is None:
            raise InputError(f"'{name}' has no threshold, so it cannot decide. Set `metrics.{name}.threshold`.")
    if safety.require and not safety.judge:
        raise InputError("`require` needs a `judge`.")
    if safety.require:
        check_names(safety.require.datasets or [], config.sources, "dataset or suite")
