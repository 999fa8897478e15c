"""Versions of the models under test and of their answers, known before anything is trained or generated."""

import re
from pathlib import Path

from harm_assets.config.models import GenerationOptions
from harm_assets.config.schema import answers_part
from harm_assets.config.training import ALIGN_REVISION
from harm_assets.ingest.recipes import recipe
from harm_assets.project import Project
from harm_assets.steps.datasets import current
from harm_resources.backends.base import ModelRef
from harm_resources.backends.model_identity import ModelOptions, resolve_model
from harm_resources.errors import HarmError, InputError
from harm_resources.keys import versioned
from harm_resources.rows import digest
from harm_resources.store.datasets import StoredDataset, stored_datasets

_GENERATION_FIELDS = "samples temperature max_tokens top_p seed conditions raw template_args"


def base_model(project: Project, name: str, adapter: Path | None = None) -> ModelRef:
    options = project.config.models[name]
    options = options.model_copy(update={"adapter": adapter}) if adapter else options
    return resolve_model(options, project.backend(str(options.backend)), project.home)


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
    options = project.config.models[name]
    ignored = type(options).model_fields.keys() - (GenerationOptions.model_fields.keys() - ModelOptions.model_fields)
    asking = versioned(options, _GENERATION_FIELDS, ignored=ignored)
    return digest(model_version(project, name), asking, recipe(project.config.sources[suite], project.home))[:16]


def needs_judge(project: Project, source: str) -> bool:
    """Whether a judge must say which responses are safe. Ranking data and labels of harm already do."""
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
            sources.append(recipe(project.config.sources[source], project.home))
    if any(needs_judge(project, source) for source in align.train_on):
        judges = [judge for judge in project.config.safety.judge[:1] if judge in project.kinds]
        if not judges:
            raise InputError(f"Aligning '{name}' on answers needs a metric as `safety.judge`.")
        judge = project.metric(judges[0])
        # A correction to our parser is no reason to train a model again.
        first_revision = re.sub(r"\|rev:\d+\.", "|rev:1.", judge.signature)
        sources.append([digest(first_revision)[:16], judge.threshold])
    return digest("pairs", ALIGN_REVISION, sources)[:16]


def adapter_folder(project: Project, name: str) -> Path:
    align = project.config.models[name].align
    assert align
    parts = (pairs_recipe(project, name), base_model(project, name).identity, align.training.identity())
    return project.home.path / "weights" / digest(*parts)[:16]


def stored_answers(project: Project, model: str, suite: str) -> StoredDataset | None:
    return current(project.home, answers_part(suite, model), answers_recipe(project, model, suite))
