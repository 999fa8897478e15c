"""A project's steps, and which of them are stale because the wanted version is not the stored one."""

from collections.abc import Collection, Sequence
from graphlib import TopologicalSorter
from typing import NamedTuple

from harm_assets.project import Project
from harm_assets.steps.base import Step
from harm_resources.errors import HarmError, Unavailable
from harm_resources.rows import digest
from harm_resources.store.failures import failures


class StepStatus(NamedTuple):
    # None if a file or the model hub cannot be read; `problem` then says why.
    version: str | None = None
    stale: bool = True
    has_errors: bool = False
    problem: HarmError | None = None


class Plan:
    def __init__(self, project: Project, steps: Sequence[Step]) -> None:
        self.project = project
        by_key = {step.key: step for step in steps}
        order = TopologicalSorter({step.key: step.deps for step in steps}).static_order()
        # Each after those that it depends on.
        self.steps = {key: by_key[key] for key in order}
        self._statuses: dict[str, StepStatus] = {}
        self._failures = failures(project.home)
        # The steps that have batches to collect, and which. Only the sensor asks the providers.
        self.collectable: dict[str, list[str]] = {}

    def status(self, step: Step) -> StepStatus:
        """The step's status. Its version is computed once, so later changes to files are not seen."""
        status, failure = self._status_in_home(step), self._failures.get(self.project.failure_key(step.key))
        if not failure:
            return status
        # Going back to a stored version needs no scoring, but it takes a run to clear the failure.
        return status._replace(stale=status.stale or failure.stamp != self.stamp(step), has_errors=True)

    def _status_in_home(self, step: Step) -> StepStatus:
        if step.key not in self._statuses:
            try:
                version, is_stored, has_errors = step.state()
                self._statuses[step.key] = StepStatus(version, not is_stored, has_errors)
            except HarmError as problem:
                self._statuses[step.key] = StepStatus(problem=problem)
        return self._statuses[step.key]

    def dataset_problems(self) -> set[str]:
        """Those of the datasets that a run goes on without. A step whose version rests on one has its problem too."""
        steps = (self.steps[f"datasets/{name}"] for name in self.project.selection.datasets)
        return {str(problem) for step in steps if not step.blocks and (problem := self.status(step).problem)}

    def stamp(self, step: Step) -> str:
        """A hash that changes whenever running the step again could give another result."""
        status = self._status_in_home(step)
        return digest(status.version or str(status.problem), [self.stamp(self.steps[dep]) for dep in step.deps])[:12]

    def launch_stamp(self, step: Step) -> str:
        """The stamp, extended so that it also changes when a batch job of the step or of its inputs ends."""
        ended = [self.collectable[key] for key in (step.key, *step.deps) if key in self.collectable]
        return self.stamp(step) + (digest(ended)[:12] if ended else "")

    def is_due(self, step: Step, *, retry: bool, unreported: bool) -> bool:
        """Whether the step needs to run, even if none of its deps does."""
        status = self.status(step)
        again = retry or step.key in self.collectable
        return status.stale or (again and status.has_errors) or (unreported and step.has_unreported_materialization())

    def work(self, *, retry: bool, without: Collection[str] = (), unreported: bool = False) -> list[Step]:
        """The steps to run: the stale ones and those that rerun after them, but not `without` or what needs it."""
        chosen: dict[str, Step] = {}
        excluded = set(without)
        for key, step in self.steps.items():
            if key in excluded or excluded.intersection(step.needs):
                excluded.add(key)
            elif (step.reruns_after_deps and chosen.keys() & step.deps) or self.is_due(
                step, retry=retry, unreported=unreported
            ):
                chosen[key] = step
        return list(chosen.values())

    def unavailable(self) -> list[Step]:
        """The stale steps whose optional data cannot be downloaded. A run goes on without them."""
        found = []
        for step in self.work(retry=True):
            try:
                step.require()
            except Unavailable:
                found.append(step)
        return found

    def ops(self) -> list[list[Step]]:
        """The steps in groups that are performed together, each group after those that it depends on."""
        groups: dict[str, list[Step]] = {}
        for step in self.steps.values():
            groups.setdefault(step.op, []).append(step)
        after = {op: {self.steps[dep].op for step in own for dep in step.deps} - {op} for op, own in groups.items()}
        return [groups[op] for op in TopologicalSorter(after).static_order()]
