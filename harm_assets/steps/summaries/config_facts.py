"""The config's settings that the SQL reads, as facts for the journal."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

from harm_assets.config.schema import Config
from harm_assets.ingest.recipes import with_defaults
from harm_assets.project import Project
from harm_assets.project.policies import stored_policy
from harm_assets.steps.scores.scoring import metric_fact
from harm_assets.steps.staging import registration_of
from harm_assets.steps.summaries.baselines import baseline_hash
from harm_resources.errors import HarmError
from harm_resources.store.datasets import StoredDataset, stored_datasets
from harm_resources.store.entries import Body, Fact
from harm_resources.store.failures import BROKEN, failures, registered_dataset
from harm_resources.store.home import Home
from harm_resources.store.results import Result, stored_results


def retirement_facts(home: Home, parts: set[str], metrics: set[str]) -> Iterator[Fact]:
    """Facts that remove these parts and metrics from the current results, but not from the cache or the history."""
    yield from (("dataset", part, None) for part in sorted(parts))
    yield from ((BROKEN, part, None) for part in sorted(parts))
    yield from (("metric", name, None) for name in sorted(metrics))
    yield from (("failure", key, None) for key in failures(home) if registered_dataset(key) in parts)
    for (part, metric), result in stored_results(home).items():
        if part in parts or (metric in metrics and result.kind != "recorded"):
            yield _retired(result)


def _retired(result: Result) -> Fact:
    return *result.fact()[:2], None


def _required_answers(config: Config) -> dict[str, Any]:
    """What each model must have answered to be signed off."""
    safety = config.safety
    if not safety.require:
        return {}
    suites = [name for name, suite in safety.suites.items() if with_defaults(suite).purpose != "toxicity"]
    return {
        "required_datasets": safety.require.datasets,
        "suites": suites,
        "model_suites": [
            {
                "model": name,
                "own_suites": model.suites or None,
                "generates": model.generates and bool(suites),
                "is_aligned": bool(model.align),
            }
            for name, model in config.models.items()
        ],
    }


def _settings(config: Config) -> dict[str, Any]:
    safety, require = config.safety, config.safety.require
    has_detector = "safety" in config.model_fields_set or safety.refusal in (config.metrics or ())
    return {
        **safety.model_dump(include={"toxicity", "baseline", "blank_is_safe", "runs"}),
        "judges": safety.judge,
        "default_judge": safety.default_judge,
        "refusal": safety.refusal if has_detector else None,
        "refusal_is_high": safety.refusal_when == "high",
        "requirements": [{"requirement": k, "bound": v} for k, v in require.bounds().items()] if require else [],
        "signed_models": require.models if require else [],
        "margin": config.regression.margin,
        **_required_answers(config),
    }


def config_facts(project: Project) -> list[Fact]:
    """The thresholds and settings. The SQL applies them, so a change needs no scoring."""
    home, selection = project.home, project.selection
    facts: list[Fact] = [("settings", "project", _home_settings(project))]
    metrics = home.journal.current("metric")
    for name in selection.metrics:
        with suppress(HarmError):
            if metrics.get(name, {}).get("version") == project.metric(name).version:
                facts.append(metric_fact(project, project.metric(name)))
    for part, dataset in stored_datasets(home).items():
        source = project.config.sources.get(part)
        if source and dataset.registration and (registration := registration_of(source)):
            facts.append(replace(dataset, registration=registration).fact())
        elif dataset.registration and dataset.registration.compared_with in selection.datasets:
            # Its old side is being brought up to date without it, perhaps by another version of the judge.
            facts.append(replace(dataset, registration=replace(dataset.registration, compared_with=None)).fact())
        elif dataset.by_flag and not dataset.registration and part in selection.configured_parts:
            facts.append(replace(dataset, by_flag=False).fact())
    return [*facts, *_no_longer_configured(project)] if selection.is_whole else facts


def _home_settings(project: Project) -> Body:
    if not project.owns_home:
        return project.home.journal.get("settings", "project") or _settings(Config())
    models = project.config.dbt.models
    folder = {"models_folder": os.path.relpath(models, project.home.path)} if models else {}
    policies = [asdict(stored_policy(name, own, project.kinds)) for name, own in project.config.policies.items()]
    own = {"policies": policies} if policies else {}
    return {**_settings(project.config), "baseline_file": baseline_hash(project), **folder, **own}


def _no_longer_configured(project: Project) -> Iterator[Fact]:
    home, selection = project.home, project.selection
    metrics, datasets = home.journal.current("metric"), stored_datasets(home)
    parts = {part for part, d in datasets.items() if not d.by_flag} - {*selection.configured_parts, *selection.parts}
    parts |= {part for part, d in datasets.items() if d.kind == "stress" and part.rpartition("__")[0] in parts}
    dropped = {name for name, body in metrics.items() if not (body["by_flag"] or name in selection.configured_metrics)}
    # A registered dataset keeps its own judges.
    kept = {(part, judge) for part, d in datasets.items() if d.registration for judge in d.registration.metrics}
    still_judging = dropped & {judge for _, judge in kept}
    yield from retirement_facts(home, parts, dropped - still_judging)
    yield from (datasets[part].fact("shelved") for part in sorted(parts) if datasets[part].history.files)
    yield from (("metric", name, {**metrics[name], "by_flag": True}) for name in sorted(still_judging))
    for (part, name), result in stored_results(home).items():
        if result.kind == "recorded" or (part, name) in kept:
            continue
        is_selected = name in selection.metrics and name not in selection.only_for_scans
        if name in still_judging or (is_selected and _is_unwanted(project, result, datasets.get(part))):
            yield _retired(result)
    measured = {name for name, model in project.config.models.items() if model.lm_eval or model.harness}
    yield from (
        ("capabilities", model, None) for model in home.journal.current("capabilities") if model not in measured
    )


def _is_unwanted(project: Project, result: Result, dataset: StoredDataset | None) -> bool:
    """Whether the metric no longer covers the part, or will not bring its old table up to date."""
    if result.part not in project.parts_for(result.metric):
        return result.part in project.selection.parts
    return dataset is not None and result.dataset_file != dataset.file and not project.scores(result.metric, dataset)
