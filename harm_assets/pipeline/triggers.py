"""Deciding what an automatic run may do."""

from dataclasses import dataclass, field

from harm_assets.metrics import lexical
from harm_assets.pipeline.estimates import Estimator, total
from harm_assets.pipeline.plan import Node, Plan
from harm_resources.downloads import offline

_TRAINING = ("judges", "models")


@dataclass
class Allowance:
    """The assets to run, and a sentence for each reason to leave others to the user."""

    run: list[Node] = field(default_factory=list)
    waiting: list[str] = field(default_factory=list)


def allowance(plan: Plan, attempted: frozenset[str]) -> Allowance:
    """`attempted` are assets that were launched at their present versions and are still stale."""
    project, waiting = plan.project, []
    held = {node.key for node in plan.nodes.values() if _lacks_data(plan, node)}
    if failed := sorted(attempted - held):
        waiting.append(f"Not trying again until they change: {', '.join(failed)}.")
    held |= attempted

    def work() -> list[Node]:
        return plan.work(retry=False, without=frozenset(held))

    # The harness's cost cannot be estimated, so on a paid backend it waits as training does.
    slow = [n.key for n in work() if n.stage in _TRAINING or (n.stage in ("pairs", "benchmarks") and plan.is_paid(n))]
    if slow:
        waiting.append(f"Waiting for you to start: {', '.join(slow)}.")
        held.update(slow)

    paid = [node for node in work() if plan.is_paid(node)]
    spend, budget = (
        total([line.estimate for line in Estimator(project).lines(paid)]),
        project.config.automation.budget,
    )
    if spend.rows > budget.rows or (spend.cost or 0) > budget.cost:
        cost = "" if spend.cost is None else f" and cost about {spend.cost:,.2f}"
        waiting.append(
            f"Waiting for you to start: {', '.join(node.key for node in paid)} would send {spend.rows:,} rows{cost}, "
            f"over automation.budget ({budget.rows:,} rows, cost {budget.cost:g})."
        )
        held.update(node.key for node in paid)
    return Allowance(work(), waiting)


def _lacks_data(plan: Plan, node: Node) -> bool:
    project = plan.project
    is_lexical = node.stage == "scores" and project.family(node.name) == "lexical"
    return is_lexical and offline() and not lexical.is_ready(project.preset_of(node.name))
