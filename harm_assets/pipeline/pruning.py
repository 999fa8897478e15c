"""Finding what a home no longer needs. Evaluation records and the journal are never removed."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from filelock import Timeout

from harm_assets import judges
from harm_assets.metrics.registry import check_names
from harm_assets.metrics.trained import as_judge
from harm_assets.pipeline.plan import Plan
from harm_assets.pipeline.summaries import retirement_facts
from harm_assets.pipeline.training import trained_judge
from harm_assets.project import Project, stress_name
from harm_assets.safety import versions
from harm_resources.errors import HarmError
from harm_resources.files import TEMPORARY_PREFIX, remove, unique_name
from harm_resources.replies import folder_for
from harm_resources.store.datasets import stored_datasets
from harm_resources.store.results import Result, stored_results


class Pruning:
    """`removals` has a description, the paths and their size for each kind of thing; `apply` removes them."""

    def __init__(self, project: Project, datasets: Sequence[str], metrics: Sequence[str], *, replies: bool) -> None:
        self._project, self._home = project, project.home
        journal, stored = self._home.journal, stored_datasets(self._home)
        self._seen = len(journal.entries())
        check_names(datasets, {dataset.dataset for dataset in stored.values()}, "stored dataset")
        check_names(metrics, journal.current("metric"), "scored metric")
        parts = {part for part, d in stored.items() if d.dataset in (*datasets, *map(stress_name, datasets))}
        self.retired = list(retirement_facts(project, parts, set(metrics)))

        plan = Plan(project)
        if unknown := next((node for node in plan.nodes.values() if node.problem), None):
            raise HarmError(f"Cannot tell what is still needed. {unknown.key}: {unknown.problem}")
        live = {name: body["version"] for name, body in journal.current("metric").items() if name not in metrics}
        accepted = {name: body["version"] for name, body in journal.current("accepted").items() if name in live}
        history = [Result(**entry.body) for entry in journal.entries("result") if entry.body]
        kept = [
            result
            for result in [
                *stored_results(self._home).values(),
                *stored_results(self._home, "baseline").values(),
                *{(r.part, r.metric): r for r in history if accepted.get(r.metric) == r.version}.values(),
            ]
            if result.part in stored and result.part not in parts and result.metric not in metrics
        ]
        wanted = {project.metric(name).version for name in project.metrics if name not in metrics}
        # A trained judge's signature names its weights, so those of accepted versions stay too.
        recipes = {str(node.version) for node in plan.nodes.values()} | {r.signature.rpartition(":")[2] for r in kept}
        found = {
            "cached scores of old versions": self._others("scores", {*wanted, *(result.version for result in kept)}),
            "old score tables": self._others("results", {result.file for result in kept}),
            "old copies of datasets": self._others("datasets", {d.file for p, d in stored.items() if p not in parts}),
            "old weights and training data": [
                path
                for folder in ("weights", "checkpoints", "training", "harness")
                for path in self._others(folder, recipes)
            ],
            "replies of unused models": self._others("replies", self._reply_folders()) if replies else [],
            "leftovers of interrupted runs": sorted(self._home.path.glob(f"**/{TEMPORARY_PREFIX}*")),
        }
        self.removals = [(what, paths, _size(paths)) for what, paths in found.items() if paths]

    def apply(self) -> None:
        for file in (self._home.path / "locks").glob("run-*.lock"):
            try:
                with self._home.file_lock(file.stem).acquire(timeout=0):
                    pass
            except Timeout:
                raise HarmError("A run is under way. Prune when it has finished.") from None
        if len(self._home.journal.entries()) != self._seen:
            raise HarmError("The home has changed since that list was made. Nothing was removed; prune again.")
        self._home.journal.write([*self.retired, ("pruned", unique_name(), {"what": [r[0] for r in self.removals]})])
        for _, paths, _ in self.removals:
            for path in paths:
                remove(path)

    def _others(self, folder: str, keep: set[str]) -> list[Path]:
        return sorted(path for path in (self._home.path / folder).glob("[!.]*") if path.stem not in keep)

    def _reply_folders(self) -> set[str]:
        project, folders = self._project, []
        for name in project.metrics:
            if project.backend_of(name):
                options = as_judge(name, project.metric_configs[name])
                if options.train_on and (adapter := trained_judge(project, name).folder).exists():
                    options = options.model_copy(update={"adapter": adapter})
                folders.append(judges.reply_folder(name, options, project.config.backends, self._home))
        for name in project.answering:
            if not project.config.models[name].align or versions.adapter_folder(project, name).exists():
                folders.append(folder_for(self._home, versions.runnable_model(project, name)))
        return {folder.name for folder in folders if folder}


def _size(paths: Iterable[Path]) -> int:
    return sum(file.stat().st_size for path in paths for file in [path, *path.rglob("*")] if file.is_file())
