"""The asset graph, and which of it is stale: wanted versions are compared with stored ones."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from harm_assets.config.loading import identifier
from harm_assets.datasets.recipes import recipe
from harm_assets.pipeline.benchmarks import benchmarks_recipe
from harm_assets.pipeline.datasets import current
from harm_assets.pipeline.scoring import is_fresh
from harm_assets.pipeline.stress import stress_recipe
from harm_assets.pipeline.training import rows_file, trained_judge
from harm_assets.project import Project, answers_part, stress_name
from harm_assets.safety import versions
from harm_resources.errors import HarmError
from harm_resources.rows import Status, digest
from harm_resources.store.datasets import stored_datasets
from harm_resources.store.results import stored_results

# An asset's wanted version, whether the home holds it, and whether some of its rows failed.
State = tuple[str, bool, bool]


@dataclass(frozen=True)
class Node:
    """One asset that comes from the config. dbt's models and the report follow them all."""

    stage: str
    name: str
    deps: tuple[str, ...] = ()
    backend: str | None = None
    # None, with `problem` saying why, when a file or the model hub cannot tell it.
    version: str | None = None
    problem: HarmError | None = None
    stale: bool = True
    has_errors: bool = False

    @property
    def key(self) -> str:
        prefix = "datasets" if self.stage == "stress" else self.stage
        name = stress_name(self.name) if self.stage == "stress" else self.name
        return f"{prefix}/{identifier(name) if self.stage == 'benchmarks' and '/' in name else name}"


class Plan:
    def __init__(self, project: Project) -> None:
        self.project = project
        self._datasets, self._results = stored_datasets(project.home), stored_results(project.home)
        # What has gone wrong while carrying out this plan. A run stays in one process, so its steps share it.
        self.failures: list[HarmError] = []
        self.nodes: dict[str, Node] = {}
        for node, state in self._graph():
            try:
                version, held, has_errors = state()
                self.nodes[node.key] = replace(node, version=version, stale=not held, has_errors=has_errors)
            except HarmError as problem:
                self.nodes[node.key] = replace(node, problem=problem)

    def work(self, *, retry: bool, without: frozenset[str] = frozenset()) -> list[Node]:
        """The stale assets and the scores that follow from them, less `without` and whatever needs it."""
        chosen: dict[str, Node] = {}
        held_back = set(without)
        for key, node in self.nodes.items():
            # Scores can still be made for the datasets that are ready.
            needs = [dep for dep in node.deps if node.stage != "scores" or dep.startswith("judges/")]
            if key in held_back or held_back.intersection(needs):
                held_back.add(key)
            elif node.stale or (retry and node.has_errors) or (node.stage == "scores" and chosen.keys() & node.deps):
                chosen[key] = node
        return list(chosen.values())

    def is_paid(self, node: Node) -> bool:
        return node.backend is not None and self.project.backend_settings(node.backend).paid

    def stamp(self, node: Node) -> str:
        """Changes whenever running the asset again could give another result."""
        return digest(node.version, [self.stamp(self.nodes[dep]) for dep in node.deps])[:12]

    def _graph(self) -> Iterator[tuple[Node, Callable[[], State]]]:
        """Every asset after those that it depends on."""
        project = self.project
        for name in project.datasets:
            yield (
                Node("datasets", name),
                partial(self._part, name, partial(recipe, project.sources[name], project.home)),
            )
        for name in project.stressed:
            wanted = partial(stress_recipe, project, name)
            yield Node("stress", name, (f"datasets/{name}",)), partial(self._part, stress_name(name), wanted)
        trained = [name for name in project.metrics if project.metric_configs[name].train_on]
        for name in trained:
            config = project.metric_configs[name]
            sources = tuple(f"datasets/{source}" for source in [*config.train_on, *config.hold_out])
            yield Node("training_rows", name, sources), partial(self._training_rows, name)
            yield Node("judges", name, (f"training_rows/{name}",)), partial(self._judge, name)
        for name in sorted(project.config.models, key=lambda name: bool(project.config.models[name].align)):
            yield from self._model_graph(name, trained)
        for name in project.metrics:
            deps = [*dict.fromkeys(project.parts[part] for part in project.parts_for(name))]
            deps += [f"judges/{name}"] if name in trained else []
            yield Node("scores", name, tuple(deps), project.backend_of(name)), partial(self._scores, name)

    def _model_graph(self, name: str, trained: list[str]) -> Iterator[tuple[Node, Callable[[], State]]]:
        project = self.project
        model, suites = project.config.models[name], project.answering.get(name, [])
        weights: tuple[str, ...] = ()
        if model.align and (suites or model.harness):
            judge = next((name for name in project.config.safety.judge[:1] if name in project.metrics), None)
            deps = [
                f"answers/{model.align.base}" if s in project.config.safety.suites else f"datasets/{s}"
                for s in model.align.train_on
            ]
            deps += [f"judges/{judge}"] if judge in trained else []
            backend = project.backend_of(judge) if judge else None
            yield Node("pairs", name, tuple(dict.fromkeys(deps)), backend), partial(self._pairs, name)
            yield Node("models", name, (f"pairs/{name}",)), partial(self._model, name)
            weights = (f"models/{name}",)
        if suites:
            node = Node("answers", name, (*(f"datasets/{suite}" for suite in suites), *weights), model.backend)
            yield node, partial(self._answers, name)
        if model.lm_eval:
            yield Node("benchmarks", name), partial(self._benchmarks, name)
        elif model.harness:
            yield Node("benchmarks", name, weights, model.backend), partial(self._benchmarks, name)

    def _part(self, part: str, wanted: Callable[[], str]) -> State:
        version = wanted()
        stored = current(self.project.home, part, version)
        return version, stored is not None, bool(stored and stored.failed)

    def _training_rows(self, name: str) -> State:
        version = trained_judge(self.project, name).recipe
        return version, rows_file(self.project.home, version).exists(), False

    def _judge(self, name: str) -> State:
        judge = trained_judge(self.project, name)
        return judge.recipe, judge.folder.exists(), False

    def _pairs(self, name: str) -> State:
        version = versions.pairs_recipe(self.project, name)
        return version, rows_file(self.project.home, version).exists(), False

    def _model(self, name: str) -> State:
        folder = versions.adapter_folder(self.project, name)
        return folder.name, folder.exists(), False

    def _answers(self, name: str) -> State:
        recipes, held, failed = zip(
            *(
                self._part(answers_part(suite, name), partial(versions.answers_recipe, self.project, name, suite))
                for suite in self.project.answering[name]
            ),
            strict=True,
        )
        return (
            f"{versions.model_version(self.project, name)}|asked:{digest(recipes)[:12]}",
            all(held),
            any(failed),
        )

    def _benchmarks(self, name: str) -> State:
        version = benchmarks_recipe(self.project, name)
        return (
            version,
            (self.project.home.journal.get("capabilities", name) or {}).get("recipe") == version,
            False,
        )

    def _scores(self, name: str) -> State:
        metric = self.project.metric(name)
        parts = [part for part in self.project.parts_for(name) if part in self._datasets]
        results = [self._results.get((part, name)) for part in parts]
        held = all(
            is_fresh(self.project.home, result, metric.version, self._datasets[part])
            for part, result in zip(parts, results, strict=True)
        )
        return metric.signature, held, any(result.count(Status.ERROR) for result in results if result)
