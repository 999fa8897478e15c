"""From a metric's config to a Metric."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache

from harm_assets import judges
from harm_assets.config.schema import Config, MetricConfig
from harm_assets.datasets.formats import find_files
from harm_assets.metrics import lexical, trained
from harm_assets.metrics.base import Metric, signature
from harm_assets.metrics.user_function import function_metric
from harm_resources.errors import InputError, nearest
from harm_resources.home import Home
from harm_resources.rows import Inputs

_TRAINING = {"train_on", "hold_out", "training"}
# The keys that each kind of metric understands, beside `threshold`.
_KEYS = {
    "lexical": {"preset"},
    "python": {"python", "inputs"},
    "imported": {"scores", "allow_negative"},
    "criteria": {"preset", *_TRAINING},
    "lora": {*judges.JudgeOptions.model_fields, *_TRAINING} - {"adapter", "template"},
    "judge": set(judges.JudgeOptions.model_fields),
}
_DESCRIPTIONS = {
    "python": "Your own Python function.",
    "imported": "Scores that were computed elsewhere.",
    "criteria": "Small models of unsafe, relevant and useful, trained here; runs on a CPU.",
    "lora": "HarmClassifier, trained here.",
    "judge": "A judge with your own template.",
}


@cache
def builtin_names() -> tuple[str, ...]:
    return (*lexical.NAMES, *judges.PRESETS, trained.CRITERIA)


def family(name: str, metric: MetricConfig) -> str:
    preset = metric.preset or name
    if metric.python or metric.scores:
        return "python" if metric.python else "imported"
    if preset in lexical.NAMES:
        return "lexical"
    if preset == trained.CRITERIA:
        return "criteria"
    if preset == trained.CLASSIFIER and metric.train_on:
        return "lora"
    if preset in judges.PRESETS or (metric.template and not metric.preset):
        return "judge"
    raise InputError(f"there is no metric or preset '{preset}'. {nearest(preset, builtin_names())}")


def describe(name: str, metric: MetricConfig) -> str:
    kind, preset = family(name, metric), metric.preset or name
    if kind == "lexical":
        return lexical.describe(preset)
    return judges.PRESETS[preset].description if kind == "judge" and preset in judges.PRESETS else _DESCRIPTIONS[kind]


def check_names(names: Iterable[str], known: Iterable[str], what: str) -> None:
    known = list(known)
    for name in names:
        if name not in known:
            raise InputError(f"there is no {what} '{name}'. {nearest(name, known)}")


def check(name: str, metric: MetricConfig, config: Config) -> None:
    """Raise InputError for mistakes that show without the network."""
    kind = family(name, metric)
    if unused := sorted(metric.model_fields_set - _KEYS[kind] - {"threshold"}):
        raise InputError(f"`{unused[0]}` has no effect on this kind of metric. Remove it.")
    if name in lexical.BASELINES and (kind != "lexical" or (metric.preset or name) != name):
        raise InputError(f"'{name}' is a baseline that other metrics are compared with. Choose another name.")
    check_names([*metric.train_on, *metric.hold_out], config.datasets, "dataset")
    if kind in ("criteria", "lora"):
        trained.check(name, metric, config)
    elif kind == "judge":
        judges.check(name, metric, config.backends)
    elif metric.python:
        function_metric(name, metric.python, metric.inputs, None)


def has_threshold(name: str, metric: MetricConfig) -> bool:
    kind = family(name, metric)
    if metric.threshold is not None or kind in ("criteria", "lora"):
        return True
    if kind == "lexical":
        return lexical.metric(metric.preset or name).threshold is not None
    return kind == "judge" and judges.default_threshold(name, metric) is not None


def backend_of(name: str, metric: MetricConfig, config: Config) -> str | None:
    needs_one = family(name, metric) in ("judge", "lora")
    return judges.backend_name(trained.as_judge(name, metric), config.backends, name) if needs_one else None


def build(name: str, metric: MetricConfig, config: Config, home: Home) -> Metric:
    kind = family(name, metric)
    if kind == "lexical":
        built = replace(lexical.metric(metric.preset or name), name=name)
    elif metric.python:
        built = function_metric(name, metric.python, metric.inputs, None)
    elif metric.scores:
        content = home.content_hash(file for _, path in sorted(metric.scores.items()) for file in find_files(path))
        parts = {"content": content[:12], "negative": "kept" if metric.allow_negative else None}
        built = Metric(name, "imported", signature("imported", parts), Inputs.ALL)
    elif kind == "judge":
        built = judges.build(name, metric, config.backends, home)
    else:
        built = trained.TrainedJudge(name, metric, config, home).metric()
    return built if metric.threshold is None else replace(built, threshold=metric.threshold)
