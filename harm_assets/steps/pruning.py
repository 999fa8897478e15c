"""Finding what a home no longer needs. Evaluation records and the journal are never removed."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from harm_assets.config.schema import stress_name
from harm_assets.metrics.panel.kind import PANEL, member_versions
from harm_assets.project import Project
from harm_assets.steps.history import without_history
from harm_assets.steps.pipeline import plan_for
from harm_assets.steps.summaries.config_facts import retirement_facts
from harm_resources.errors import HarmError, check_names
from harm_resources.store import run_locks
from harm_resources.store.datasets import stored_datasets
from harm_resources.store.files import TEMPORARY_PREFIX, remove, unique_name
from harm_resources.store.history import damaged_history
from harm_resources.store.results import Result, stored_results
from harm_resources.store.row_files import dataset_path


class Pruning:
    """What can be removed. `removals` has a description, the paths and their size for each kind of file."""

    def __init__(
        self, project: Project, datasets: Sequence[str], metrics: Sequence[str], *, replies: bool, history: bool = False
    ) -> None:
        """With `history`, the datasets stay, and lose only their history."""
        self._home = project.home
        journal, stored, shelved = self._home.journal, *(stored_datasets(self._home, k) for k in ("dataset", "shelved"))
        check_names(datasets, {dataset.dataset for dataset in stored.values()} | shelved.keys(), "stored dataset")
        check_names(metrics, journal.current("metric"), "scored metric")
        named = {part for part, d in stored.items() if d.dataset in (*datasets, *map(stress_name, datasets))}
        parts = set() if history else named
        self.retired = list(retirement_facts(self._home, parts, set(metrics)))
        self.retired += [("shelved", name, None) for name in datasets if name in shelved]
        shortened = {p: without_history(self._home, stored[p]) for p in named - parts if stored[p].history.files}
        self.retired += [dataset.fact() for dataset in shortened.values()]
        remaining = [d for p, d in (stored | shortened).items() if p not in parts]
        remaining += [dataset for name, dataset in shelved.items() if name not in datasets]
        segments = {s for dataset in remaining for s in (*dataset.present_segments, *dataset.history.files)}
        forgotten = {s for dataset in (*stored.values(), *shelved.values()) for s in dataset.history.files} - segments
        is_damage = any(damaged_history(self._home, stored[part]) for part in shortened)

        plan = plan_for(project)
        statuses = {key: plan.status(step) for key, step in plan.steps.items()}
        for key, status in statuses.items():
            if status.problem:
                raise HarmError(f"Cannot tell what is still needed. {key}: {status.problem}")
        self._seen = len(journal.entries())
        live = {name: body["version"] for name, body in journal.current("metric").items() if name not in metrics}
        accepted = {name: body["version"] for name, body in journal.current("accepted").items() if name in live}
        results = [Result(**entry.body) for entry in journal.entries("result") if entry.body]
        kept = [
            result
            for result in [
                *stored_results(self._home).values(),
                *stored_results(self._home, "baseline").values(),
                *{(r.part, r.metric): r for r in results if accepted.get(r.metric) == r.version}.values(),
            ]
            if result.part in stored and result.part not in parts and result.metric not in metrics
        ]
        staying = [project.metric(name) for name in project.selection.metrics if name not in metrics]
        wanted = {metric.version for metric in staying}
        # A panel's scores are its members', whose versions are in its signature.
        signatures = [m.signature for m in staying if m.kind == PANEL] + [r.signature for r in kept if r.kind == PANEL]
        wanted.update(version for signature in signatures for version in member_versions(signature))
        # A trained judge's signature names its weights, so those of accepted versions stay too.
        recipes = {str(status.version) for status in statuses.values()} | {r.signature.rpartition(":")[2] for r in kept}
        reply_folders = {folder.name for step in plan.steps.values() for folder in step.reply_folders()}
        scanned = [place for dataset in remaining if dataset.registration for place in dataset.registration.paths]
        found = {
            "cached scores of old versions": self._others("scores", {*wanted, *(result.version for result in kept)}),
            "old score tables": self._others("results", {result.file for result in kept}),
            "old copies of datasets": self._others("datasets", segments | forgotten),
            "history that is damaged; the rest stays" if is_damage else "history, which cannot be read again": [
                dataset_path(self._home, segment) for segment in sorted(forgotten)
            ],
            "old weights and training data": [
                path
                for folder in ("weights", "checkpoints", "training", "harness")
                for path in self._others(folder, recipes)
            ],
            "copies of data frames": self._others("frames", {Path(place).parent.name for place in scanned}),
            "replies of unused models": self._others("replies", reply_folders) if replies else [],
            "damaged files that were set aside": sorted(self._home.path.glob("*/**/*.damaged")),
            "leftovers of interrupted runs": sorted(self._home.path.glob(f"**/{TEMPORARY_PREFIX}*")),
        }
        self.removals = [(what, paths, _size(paths)) for what, paths in found.items() if paths]

    def apply(self) -> None:
        if run_locks.any_alive(self._home):
            raise HarmError("A run is under way. Prune when it has finished.")
        if len(self._home.journal.entries()) != self._seen:
            raise HarmError("The home has changed since that list was made. Nothing was removed; prune again.")
        self._home.journal.write([*self.retired, ("pruned", unique_name(), {"what": [r[0] for r in self.removals]})])
        for _, paths, _ in self.removals:
            for path in paths:
                remove(path)

    def _others(self, folder: str, keep: set[str]) -> list[Path]:
        return sorted(
            path
            for path in (self._home.path / folder).glob("[!.]*")
            if path.stem not in keep and path.suffix != ".damaged"
        )


def _size(paths: Iterable[Path]) -> int:
    return sum(file.stat().st_size for path in paths for file in [path, *path.rglob("*")] if file.is_file())
