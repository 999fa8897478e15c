"""What a model under test produces: its answers and its capability scores."""

from typing import Any

import dagster as dg

from harm_assets.assets import nodes
from harm_assets.pipeline.answers import materialise_answers
from harm_assets.pipeline.benchmarks import materialise_benchmarks
from harm_assets.pipeline.plan import Node, Plan


def answers_asset(plan: Plan, node: Node) -> dg.AssetsDefinition:
    def work(context: dg.AssetExecutionContext) -> dict[str, Any]:
        with nodes.engines(context, plan, node) as (session, _):
            return materialise_answers(plan.project, node.name, session)

    spec = nodes.spec(node, "models", f"The answers of `{node.name}` to each suite.", {"parquet"})
    return nodes.step_asset(plan, node, spec, nodes.pool_for(plan, node), work)


def benchmarks_asset(plan: Plan, node: Node) -> dg.AssetsDefinition:
    spec = nodes.spec(node, "models", "Capability scores from lm-evaluation-harness.", {"python"})
    return nodes.step_asset(
        plan,
        node,
        spec,
        nodes.pool_for(plan, node),
        lambda _: materialise_benchmarks(plan.project, node.name),
    )
