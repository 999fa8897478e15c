"""`benchmarks/MODEL`: capability scores, read from the harness's results or made by running it."""

from pathlib import Path
from typing import Any

from harm_assets.config.schema import identifier
from harm_assets.metrics.base import library_version
from harm_assets.project import Project
from harm_assets.safety import harness
from harm_assets.safety.capabilities import read_results
from harm_assets.steps import lineage
from harm_assets.steps.base import RunContext, Step, StepState
from harm_resources.errors import InputError, require_extra
from harm_resources.keys import versioned
from harm_resources.rows import digest

_HARNESS_FIELDS = "tasks limit num_fewshot apply_chat_template max_length tokenizer seed"


class Benchmarks(Step):
    prefix, group, kinds = "benchmarks", "models", ("python",)
    description = "Capability scores from lm-evaluation-harness."
    affects_sign_off = True
    dbt_source = "capabilities"

    def __init__(self, project: Project, name: str) -> None:
        self.options = options = project.config.models[name]
        super().__init__(project, name, [f"models/{name}"] if options.harness and options.align else [])
        self.backend = options.backend if options.harness else None
        # The harness's cost cannot be estimated.
        self.manual_only = self.is_paid

    @property
    def key(self) -> str:
        return f"{self.prefix}/{identifier(self.name) if '/' in self.name else self.name}"

    def files(self) -> list[Path]:
        return [self.options.lm_eval] if self.options.lm_eval else []

    def state(self) -> StepState:
        version = benchmarks_recipe(self.project, self.name)
        return StepState(version, (self.home.journal.get("capabilities", self.name) or {}).get("recipe") == version)

    def work(self, run: RunContext) -> dict[str, Any]:
        settings, wanted = self.options, benchmarks_recipe(self.project, self.name)
        results = settings.lm_eval or self.home.path / "harness" / f"{wanted}.json"
        journal = self.home.create().journal
        if settings.harness and not results.exists():
            model = lineage.runnable_model(self.project, self.name)
            harness.evaluate(settings.harness, self.project.backend(str(settings.backend)), model, results)
        scores = read_results(results)
        journal.put("capabilities", self.name, {"recipe": wanted, "rows": [score._asdict() for score in scores]})
        return {score.benchmark: score.score for score in scores}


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
    options = versioned(settings.harness, _HARNESS_FIELDS, ignored={"include_path", "batch_size"})
    tasks = [options, project.home.content_hash(files), library_version("lm_eval")]
    if settings.quantization:
        # The first release measured the unquantized model, and its results must not pass for this one's.
        tasks.append(settings.quantization)
    return digest(lineage.model_version(project, name), tasks)[:16]
