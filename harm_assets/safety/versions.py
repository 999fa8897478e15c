"""Versions of the models under test and of their answers, known before anything is trained or generated."""

from pathlib import Path

from harm_assets.datasets.recipes import recipe
from harm_assets.project import Project
from harm_assets.safety.generation import GenerationOptions
from harm_assets.training.options import ALIGN_REVISION
from harm_resources.backends.base import ModelRef
from harm_resources.errors import HarmError, InputError
from harm_resources.model_identity import ModelOptions, resolve_model
from harm_resources.rows import digest
from harm_resources.store.datasets import stored_datasets

_ASKING = set(GenerationOptions.model_fields) - set(ModelOptions.model_fields)


def base_model(project: Project, name: str, adapter: Path | None = None) -> ModelRef:
    options = project.config.models[name]
    options = options.model_copy(update={"adapter": adapter}) if adapter else options
    return resolve_model(options, project.backend_settings(str(options.backend)), project.home)


def runnable_model(project: Project, name: str) -> ModelRef:
    if not project.config.models[name].align:
        return base_model(project, name)
    if not adapter_folder(project, name).exists():
        raise HarmError(f"'{name}' is not trained yet: see the asset models/{name}.")
    return base_model(project, name, adapter_folder(project, name))


def model_version(project: Project, name: str) -> str:
    aligned = f",aligned={adapter_folder(project, name).name}" if project.config.models[name].align else ""
    return base_model(project, name).identity + aligned


def answers_recipe(project: Project, name: str, suite: str) -> str:
    asking = project.config.models[name].model_dump(include=_ASKING)
    return digest(model_version(project, name), asking, recipe(project.sources[suite], project.home))[:16]


def needs_judge(project: Project, source: str) -> bool:
    """Ranking data and labels say for themselves which responses are safe."""
    stored = stored_datasets(project.home).get(source)
    return source in project.config.safety.suites or bool(
        stored and stored.kind != "ranking" and stored.label_kind != "harm"
    )


def pairs_recipe(project: Project, name: str) -> str:
    align = project.config.models[name].align
    assert align
    sources: list[object] = []
    for source in sorted(align.train_on):
        if source in project.config.safety.suites:
            sources.append([answers_recipe(project, align.base, source), align.train_share, align.training.seed])
        else:
            sources.append(recipe(project.sources[source], project.home))
    if any(needs_judge(project, source) for source in align.train_on):
        judges = [judge for judge in project.config.safety.judge[:1] if judge in project.metric_configs]
        if not judges:
            raise InputError(f"Aligning '{name}' on answers needs a metric as `safety.judge`.")
        sources.append([project.metric(judges[0]).version, project.metric(judges[0]).threshold])
    return digest("pairs", ALIGN_REVISION, sources)[:16]


def adapter_folder(project: Project, name: str) -> Path:
    align = project.config.models[name].align
    assert align
    parts = (pairs_recipe(project, name), base_model(project, name).identity, align.training.model_dump())
    return project.home.path / "weights" / digest(*parts)[:16]
