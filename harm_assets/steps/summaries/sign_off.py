"""Reasons why no model can be signed off. They cover the whole config, even if flags narrowed the run."""

from collections.abc import Sequence

from harm_assets.project import Project
from harm_assets.steps.plan import Plan
from harm_assets.steps.producers import producers
from harm_checks.result_checks import listed
from harm_resources.notices import Kind
from harm_resources.store.datasets import stored_datasets
from harm_resources.store.home import Home


def unread(home: Home, names: Sequence[str]) -> list[str]:
    """A failure message for each of these datasets that has a damaged file. That fails a run even without a bound."""
    damaged = {
        name: list(dict.fromkeys(str(notice.file) for notice in dataset.notices if notice.kind == Kind.UNREAD))
        for name, dataset in stored_datasets(home).items()
        if name in names
    }
    return [
        f"'{name}' cannot pass while {listed(files)} cannot be read in full. Mend or remove the file."
        for name, files in damaged.items()
        if files
    ]


def unmeasured(project: Project) -> list[str]:
    """Failure messages if the requirements depend on anything that is out of date or failed."""
    if not (project.config.safety.require or project.config.bounded):
        return []
    whole = Project.open(project.config_path, project.home, backends=project.config.backends)
    plan = Plan(whole, producers(whole))
    statuses = {key: plan.status(step) for key, step in plan.steps.items() if step.affects_sign_off}
    fate = "is signed off" if project.config.safety.require else "passes a policy's bound"
    behind = [key for key, status in statuses.items() if status.stale or status.has_errors]
    return [f"No model {fate} while these are out of date or failed: {', '.join(behind)}."] if behind else []
