"""Which datasets and metrics a command works on."""

from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, field

from harm_assets.config.schema import DEFAULT_JUDGE, Config, answers_part, stress_name
from harm_assets.metrics import lexical
from harm_assets.project.flags import Flags
from harm_assets.project.loading import LoadedConfig
from harm_resources.store.datasets import StoredDataset, bears_on_refusals
from harm_resources.store.home import Home

Condition = Callable[[Home, StoredDataset], bool]


@dataclass(frozen=True)
class Selection:
    # The datasets and suites to read.
    datasets: Sequence[str]
    metrics: Sequence[str]
    # Everything that the metrics score, and the asset that makes it.
    parts: Mapping[str, str]
    # What is stored under these names is retired once the config stops naming it. The rest stays until it is pruned.
    configured_metrics: Set[str]
    configured_parts: Set[str]
    # No flag narrows the work, so whatever the config has stopped naming can be retired.
    is_whole: bool = False
    stressed: Sequence[str] = ()
    # Each model that generates answers, and the selected suites that it answers.
    answering: Mapping[str, list[str]] = field(default_factory=dict)
    # A model that nobody asked for by name is too slow to run on every row, so it scores only where it is needed.
    only_where: Mapping[str, Condition] = field(default_factory=dict)
    # The scans among a config's datasets, each with its judges' metrics, and those that score nothing else.
    scans: Mapping[str, Set[str]] = field(default_factory=dict)
    only_for_scans: Set[str] = frozenset()


def select(loaded: LoadedConfig, flags: Flags) -> Selection:
    config, written = loaded.config, loaded.written
    metrics = list(dict.fromkeys([*(flags.metric_names or loaded.metrics), *lexical.BASELINES]))
    datasets = _datasets(loaded, metrics)
    files = [name for name in datasets if name in config.datasets]
    stressed = [name for name in files if flags.stress or config.datasets[name].stress]
    suites = {model: [suite for suite in _suites_of(model, config) if suite in datasets] for model in config.models}
    return Selection(
        datasets=datasets,
        metrics=metrics,
        parts={name: f"datasets/{name}" for name in (*files, *map(stress_name, stressed))}
        | {answers_part(suite, model): f"answers/{model}" for model in suites for suite in suites[model]},
        configured_metrics={*(written.metrics or ()), *(name for name, kind in loaded.metrics.items() if kind.policy)},
        configured_parts={
            *written.sources,
            *(stress_name(name) for name, dataset in written.datasets.items() if dataset.stress),
            *(answers_part(suite, model) for model in config.models for suite in _suites_of(model, config)),
        },
        is_whole=not (flags.datasets or flags.metrics),
        stressed=stressed,
        answering={model: own for model, own in suites.items() if own},
        only_where=_conditions(loaded),
    )


def _suites_of(model: str, config: Config) -> list[str]:
    settings = config.models[model]
    return list(settings.suites or config.safety.suites) if settings.generates else []


def _datasets(loaded: LoadedConfig, metrics: Sequence[str]) -> list[str]:
    """Those that flags name, or else all; and whatever the selected judges and models are trained on."""
    config = loaded.config
    selected = list(loaded.named_datasets or config.sources)
    selected += [dataset for metric in metrics for dataset in loaded.metrics[metric].needs]
    for name, model in config.models.items():
        if model.align and (model.harness or set(selected) & set(_suites_of(name, config))):
            selected += model.align.train_on
    return list(dict.fromkeys(selected))


def _conditions(loaded: LoadedConfig) -> dict[str, Condition]:
    safety = loaded.config.safety
    conditions: dict[str, Condition] = {DEFAULT_JUDGE: _has_answers, safety.refusal: bears_on_refusals}
    unasked = loaded.implied - {*safety.judge, safety.toxicity}
    used = {name: test for name, test in conditions.items() if name in unasked and loaded.metrics[name].ships_trained}
    return used | {name: _is_held_to_policies for name, kind in loaded.metrics.items() if kind.policy}


def _is_held_to_policies(_home: Home, dataset: StoredDataset) -> bool:
    return dataset.has_answers


def _has_answers(_home: Home, dataset: StoredDataset) -> bool:
    return (dataset.kind, dataset.purpose) == ("answers", "safety")
