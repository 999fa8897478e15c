"""Deciding what an automatic run may do."""

from collections.abc import Collection
from dataclasses import dataclass, field

from harm_assets.steps.base import Step
from harm_assets.steps.broken import broken_datasets
from harm_assets.steps.plan import Plan
from harm_assets.steps.preview import Preview, total
from harm_resources.backends.batch_jobs import open_jobs
from harm_resources.backends.session import Session
from harm_resources.downloads import offline
from harm_resources.errors import HarmError
from harm_resources.store.failures import failures

_FAULT_LINES = 2


@dataclass
class AutomaticRun:
    """The steps that the sensor may run, and a sentence on why each other one waits for the user."""

    run: list[Step] = field(default_factory=list)
    waiting: list[str] = field(default_factory=list)


def poll_batches(plan: Plan) -> list[str]:
    """Mark the steps whose batch jobs have ended as collectable. Returns a sentence for each that still waits."""
    waiting, failed = [], failures(plan.project.home)
    with Session(plan.project.home, plan.project.config.backends) as session:
        for step in plan.steps.values():
            if not (step.is_paid and (status := plan.status(step)).has_errors and not status.problem):
                continue
            try:
                folders = [(backend, folder) for folder, backend in step.reply_folders().items() if open_jobs(folder)]
                if not folders:
                    # A run may have been killed between saving a batch's replies and using them.
                    if step.key in failed and failed[step.key].pending:
                        plan.collectable[step.key] = []
                elif ended := [name for each in folders for name in session.ended_batches(*each)]:
                    plan.collectable[step.key] = ended
                else:
                    waiting.append(f"{step.key} is waiting for a batch.")
            except HarmError as error:
                waiting.append(f"{step.key}: {error}")
    return waiting


def standing_faults(plan: Plan) -> list[str]:
    """The start of whatever keeps a step of the plan from being current until the user mends it."""
    failed, faults = failures(plan.project.home), dict[str, str]()
    for key, step in plan.steps.items():
        failure, problem = failed.get(plan.project.failure_key(key)), plan.status(step).problem
        if problem:
            faults.setdefault(str(problem), f"{key}: {problem}")
        elif failure and not failure.pending:
            faults[key] = failure.message if failure.message.startswith(key) else f"{key}: {failure.message}"
    return [" ".join(fault.splitlines()[:_FAULT_LINES]) for fault in faults.values()]


def plan_automatic_run(plan: Plan, attempted: Collection[str]) -> AutomaticRun:
    """What the sensor may run. `attempted` are steps that it already ran at this version, and are still stale."""
    waiting = []
    # When online, the run tries the download itself.
    held = {step.key for step in plan.unavailable()} if offline() else set()
    if failed := sorted(set(attempted) - held):
        waiting.append(f"Not trying again until they change: {', '.join(failed)}.")
    held.update(attempted)

    def work() -> list[Step]:
        return plan.work(retry=False, without=held, unreported=True)

    if slow := [step.key for step in work() if step.manual_only]:
        waiting.append(f"Waiting for you to start: {', '.join(slow)}.")
        held.update(slow)
    # A step with a problem of its own spends nothing. One that only lacks a dataset still does the others.
    of_datasets = plan.dataset_problems()
    paid = [
        step
        for step in work()
        if step.is_paid and (not (problem := plan.status(step).problem) or str(problem) in of_datasets)
    ]
    # A broken dataset that this run tries again may have been mended.
    tried = {step.key for step in work()}
    left_out = [name for name in broken_datasets(plan.project) if f"datasets/{name}" not in tried]
    if paid and (reason := _over_budget(plan, paid, left_out)):
        waiting.append(f"Waiting for you to start: {', '.join(step.key for step in paid)} {reason}")
        held.update(step.key for step in paid)
    return AutomaticRun(work(), waiting)


def _over_budget(plan: Plan, paid: list[Step], left_out: Collection[str]) -> str | None:
    try:
        spend = total([e for _, _, e in Preview(plan.project, plan.steps, left_out=left_out).lines(paid) if e.paid])
    except HarmError as error:
        # The rest still runs, and shows the cause on the asset that has it.
        return f"cannot be estimated. {error}"
    budget = plan.project.config.automation.budget
    if spend.rows <= budget.rows and (spend.cost or 0) <= budget.cost:
        return None
    cost = "" if spend.cost is None else f" and cost about {spend.cost:,.2f}"
    rows = f"{'up to ' * spend.at_most}{spend.rows:,}"
    return f"would send {rows} rows{cost}, over automation.budget ({budget.rows:,} rows, cost {budget.cost:g})."
