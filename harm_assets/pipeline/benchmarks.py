"""A model's capability scores: read from the harness's results, or made by running it."""

from typing import Any

from harm_assets.metrics.base import library_version
from harm_assets.project import Project
from harm_assets.safety import harness, versions
from harm_assets.safety.capabilities import read_results
from harm_resources.errors import InputError, require_extra
from harm_resources.rows import digest


def benchmarks_recipe(project: Project, name: str) -> str:
    settings = project.config.models[name]
    if path := settings.lm_eval:
        if not path.exists():
            raise InputError(f"There is no file {path}, which models.{name}.lm_eval names.")
        return project.home.content_hash(sorted(path.rglob("*.json")) if path.is_dir() else [path])[:16]
    assert settings.harness
    require_extra("capabilities", "Running lm-evaluation-harness", "lm_eval")
    folder = settings.harness.include_path
    files = [file for file in sorted(folder.rglob("*")) if file.is_file() and file.suffix != ".pyc"] if folder else []
    options = settings.harness.model_dump(exclude={"include_path", "batch_size"})
    tasks = [options, project.home.content_hash(files), library_version("lm_eval")]
    return digest(versions.model_version(project, name), tasks)[:16]


def materialise_benchmarks(project: Project, name: str) -> dict[str, Any]:
    home, settings, wanted = (
        project.home.create(),
        project.config.models[name],
        benchmarks_recipe(project, name),
    )
    results = settings.lm_eval or home.path / "harness" / f"{wanted}.json"
    if settings.harness and not results.exists():
        model, backend = (
            versions.runnable_model(project, name),
            project.backend_settings(str(settings.backend)),
        )
        harness.run(
            settings.harness,
            backend_kind=backend.kind,
            model=model.name,
            revision=model.revision,
            adapter=model.adapter,
            trust_remote_code=model.trust_remote_code,
            dtype=model.dtype,
            base_url=getattr(backend, "base_url", None),
            api_key_env=getattr(backend, "api_key_env", None),
            out=results,
        )
    scores = read_results(results)
    home.journal.put("capabilities", name, {"recipe": wanted, "rows": [score._asdict() for score in scores]})
    return {score.benchmark: score.score for score in scores}
