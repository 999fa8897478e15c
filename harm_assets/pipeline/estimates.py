"""What a run would still spend, without calling any model."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from harm_assets.datasets.recipes import recipe
from harm_assets.metrics.base import Estimate
from harm_assets.pipeline.datasets import current, stage_dataset
from harm_assets.pipeline.plan import Node
from harm_assets.pipeline.stress import stage_stress, stress_recipe
from harm_assets.project import Project, answers_part, stress_name
from harm_assets.safety import generation, versions
from harm_resources.backends.session import Session
from harm_resources.rows import Pair
from harm_resources.store.cache import Unscored
from harm_resources.store.datasets import StoredDataset, read_rows

_BATCH = 1024


class Line(NamedTuple):
    asset: str
    dataset: str
    estimate: Estimate


def total(estimates: Sequence[Estimate]) -> Estimate:
    costs = [estimate.cost for estimate in estimates if estimate.cost is not None]
    rows, tokens = sum(e.rows for e in estimates), sum(e.tokens for e in estimates)
    return Estimate(rows, tokens, sum(costs) if costs else None)


class Estimator:
    """Changed datasets are read to find their new rows, but the journal is not told."""

    def __init__(self, project: Project) -> None:
        self._project, self._home = project, project.home
        self._staged: dict[str, StoredDataset] = {}

    def lines(self, nodes: Sequence[Node]) -> Iterator[Line]:
        with Session(self._home, self._project.config.backends) as session:
            for node in nodes:
                if node.stage == "answers":
                    for suite in self._project.answering[node.name]:
                        yield Line(node.key, suite, self._answers(node.name, suite, session))
                elif node.stage == "scores" and self._project.family(node.name) != "imported":
                    for part in self._project.parts_for(node.name):
                        yield Line(node.key, part, self._scores(node.name, part, session))

    def _dataset(self, name: str) -> StoredDataset:
        if name not in self._staged:
            project = self._project
            if base := next((base for base in project.stressed if stress_name(base) == name), None):
                stored = current(self._home, name, stress_recipe(project, base))
                self._staged[name] = stored or stage_stress(project, self._dataset(base))
            else:
                stored = current(self._home, name, recipe(project.sources[name], self._home))
                self._staged[name] = stored or stage_dataset(project, name)[0]
        return self._staged[name]

    def _prompts(self, suite: str) -> list[str]:
        return [row["prompt"] or "" for row in read_rows(self._home, self._dataset(suite).file, ["prompt"])]

    def _stored_answers(self, model: str, suite: str) -> StoredDataset | None:
        return current(self._home, answers_part(suite, model), versions.answers_recipe(self._project, model, suite))

    def _answers(self, name: str, suite: str, session: Session) -> Estimate:
        options, prompts = self._project.config.models[name], self._prompts(suite)
        if (stored := self._stored_answers(name, suite)) and not stored.failed:
            return Estimate()
        if options.align:
            return Estimate(len(prompts) * options.samples * len(options.conditions))
        return generation.estimate(
            session, versions.base_model(self._project, name), str(options.backend), options, prompts
        )

    def _scores(self, name: str, part: str, session: Session) -> Estimate:
        metric = self._project.metric(name)
        suite, _, model = part.partition("/")
        dataset = self._stored_answers(model, suite) if model else self._dataset(part)
        if dataset:
            unscored = Unscored(self._home, dataset.file, metric.inputs, [metric.version])
            count, pairs = len(unscored), (pair for _, pair in unscored)
        else:
            # The answers do not exist yet, so each is taken to be new and as long as it may be.
            options, prompts = self._project.config.models[model], self._prompts(suite)
            draws = range(options.samples * len(options.conditions))
            count = len(prompts) * len(draws)
            pairs = (Pair(prompt, f"{draw} " + "and " * options.max_tokens) for prompt in prompts for draw in draws)
        if not metric.estimate:
            return Estimate(count)
        return total([metric.estimate(session, batch) for batch in iter(lambda: list(islice(pairs, _BATCH)), [])])
