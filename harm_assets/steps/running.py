"""Running steps, and recording their failures in the home."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from harm_assets.project.ownership import claim
from harm_assets.steps.base import Outcome, RunContext, Step
from harm_assets.steps.plan import Plan
from harm_assets.steps.scores.spending import recover_spending
from harm_resources.backends.session import Session
from harm_resources.compute import open_compute
from harm_resources.errors import HarmError, InputError
from harm_resources.store import run_locks
from harm_resources.store.damage import set_aside
from harm_resources.store.failures import clear_failures, record_failure
from harm_resources.store.files import unique_name
from harm_resources.store.tidying import tidy


def prepare(plan: Plan, run_id: str = "") -> None:
    """Claim and tidy the home before a run's first step."""
    claim(plan.project)
    set_aside(plan.project.home)
    recover_spending(plan.project.home)
    tidy(plan.project.home, run_id)


def check_inputs(plan: Plan, *, record: bool) -> None:
    """Raise for bad input, before anything is spent. A broken dataset fails in the run, which does the others."""
    left_to_run = plan.dataset_problems()
    for step in plan.steps.values():
        problem = plan.status(step).problem if step.versioned else None
        if isinstance(problem, InputError) and str(problem) not in left_to_run:
            if record and plan.project.home.database.exists():
                fail(plan, step, problem.about(step.key))
            raise problem.about(step.key)


def perform(plan: Plan, steps: Sequence[Step], **about: Any) -> Iterator[Outcome]:
    """Run the steps of one op. `about` holds further fields of their context."""
    project, first = plan.project, steps[0]
    owners = {step.key: step for step in steps}
    with (
        open_compute(project.config.compute) as compute,
        Session(project.home, project.config.backends, compute.create_backend) as session,
    ):
        run = RunContext(session, compute, **about)
        for outcome in first.perform(steps, run):
            step = owners.get(outcome.key)
            if step and outcome.error:
                outcome.error = outcome.error if step.blocks else outcome.error.about(step.key)
                fail(plan, step, outcome.error, run.id, stopping=step.blocks)
            elif step:
                clear_failures(project.home, [project.failure_key(step.key)])
            yield outcome


def run_here(plan: Plan, work: Sequence[Step]) -> list[Outcome]:
    """Run the steps without Dagster, which closes the logging handlers of whatever process it runs in."""
    run_id, outcomes = unique_name(), list[Outcome]()
    with run_locks.holding(plan.project.home, run_id):
        prepare(plan, run_id)
        for steps in filter(None, ([step for step in op if step in work] for op in plan.ops())):
            outcomes += (own := list(perform(plan, steps, id=run_id)))
            if steps[0].blocks and any(outcome.error for outcome in own):
                break
    return outcomes


def fail(plan: Plan, step: Step, error: HarmError, run_id: str = "", *, stopping: bool = True) -> None:
    with suppress(OSError):  # A full disk must not hide the cause.
        record_failure(plan.project.home, plan.project.failure_key(step.key), error, plan.stamp(step), run_id)
        for other in plan.steps.values() if stopping else ():
            other.after_stop()
