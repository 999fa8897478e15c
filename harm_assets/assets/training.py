"""Trained judges and aligned models, each after the rows that it learns from."""

from collections.abc import Callable
from typing import Any

import dagster as dg

from harm_assets.assets import nodes
from harm_assets.pipeline import alignment, training
from harm_assets.pipeline.plan import Node, Plan
from harm_assets.project import Project

_CURVE_POINTS = 200


def training_rows_asset(plan: Plan, node: Node) -> dg.AssetsDefinition:
    spec = nodes.spec(node, "training", f"What `{node.name}` learns from, less all that is held out.", {"parquet"})
    return nodes.step_asset(
        plan, node, spec, None, lambda _: training.materialise_training_rows(plan.project, node.name)
    )


def judge_asset(plan: Plan, node: Node) -> dg.AssetsDefinition:
    spec = nodes.spec(node, "training", f"The weights of the judge `{node.name}`.", {"pytorch"})
    return _trainer(plan, node, spec, training.materialise_judge)


def pairs_asset(plan: Plan, node: Node) -> dg.AssetsDefinition:
    def work(context: dg.AssetExecutionContext) -> training.Figures:
        with nodes.engines(context, plan, node) as (session, compute):
            return alignment.materialise_pairs(plan.project, node.name, session, compute)

    spec = nodes.spec(node, "models", f"Safe-over-unsafe preference pairs for `{node.name}`.", {"parquet"})
    return nodes.step_asset(plan, node, spec, nodes.pool_for(plan, node), work)


def model_asset(plan: Plan, node: Node) -> dg.AssetsDefinition:
    spec = nodes.spec(node, "models", f"The LoRA adapter that aligns `{node.name}`.", {"pytorch"})
    return _trainer(plan, node, spec, alignment.materialise_model)


def _trainer(
    plan: Plan,
    node: Node,
    spec: dg.AssetSpec,
    train: Callable[[Project, str, training.OnStep], training.Figures],
) -> dg.AssetsDefinition:
    def work(context: dg.AssetExecutionContext) -> dict[str, Any]:
        def observe(step: int, loss: float) -> None:
            # The UI plots observed numbers over time, which draws the loss curve while training runs.
            if step <= _CURVE_POINTS or not step % (step // _CURVE_POINTS + 1):
                observation = dg.AssetObservation(spec.key, metadata={"step": step, "loss": loss})
                context.instance.report_runless_asset_event(observation)

        figures = train(plan.project, node.name, observe)
        return {k: dg.MetadataValue.json(v) if isinstance(v, list | dict) else v for k, v in figures.items()}

    return nodes.step_asset(plan, node, spec, nodes.GPU_POOL, work)
