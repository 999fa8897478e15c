"""`scores/<metric>`: a score table for each metric, over every dataset."""

from collections.abc import Iterator
from itertools import groupby

import dagster as dg

from harm_assets.assets import nodes
from harm_assets.config.loading import identifier
from harm_assets.metrics.registry import describe
from harm_assets.pipeline.plan import Node, Plan
from harm_assets.pipeline.scoring import Outcome, score_metrics
from harm_checks import verdicts
from harm_checks.asset_checks import check_result
from harm_resources.errors import Unavailable
from harm_resources.rows import Status

_COVERAGE = "The metric finished, scored enough responses, and did not give them all one score."
_LEAKAGE = "The judge is not measured on prompts that it was trained on."


def score_assets(plan: Plan) -> Iterator[dg.AssetsDefinition]:
    """A pool applies to a whole step, so each backend has its own, and ROUGE never waits for a GPU."""

    def step(node: Node) -> str:
        if node.backend:
            return f"scores_on_{identifier(node.backend)}"
        return "scores_trained" if plan.project.metric_configs[node.name].train_on else "scores_model_free"

    # A judge that was trained here follows training, which must not hold up the model-free step.
    for name, members in groupby(sorted((n for n in plan.nodes.values() if n.stage == "scores"), key=step), step):
        yield _score_asset(plan, name, {node.name: node for node in members})


def _score_asset(plan: Plan, step: str, members: dict[str, Node]) -> dg.AssetsDefinition:
    project, first = plan.project, next(iter(members.values()))
    specs = {name: _spec(plan, node) for name, node in members.items()}
    trained = {name for name in members if project.metric_configs[name].train_on}

    @dg.multi_asset(
        name=step,
        specs=list(specs.values()),
        check_specs=[
            *(dg.AssetCheckSpec("coverage", asset=spec.key, description=_COVERAGE) for spec in specs.values()),
            *(dg.AssetCheckSpec("unseen", asset=specs[name].key, description=_LEAKAGE) for name in sorted(trained)),
        ],
        can_subset=True,
        op_tags={"dagster/priority": str(int(step == "scores_model_free"))},
        pool=nodes.GPU_POOL if step == "scores_trained" else nodes.pool_for(plan, first),
        required_resource_keys=nodes.resources_for(first),
    )
    def scores(context: dg.AssetExecutionContext) -> nodes.Events:
        keys = {
            *context.selected_asset_keys,
            *(check.asset_key for check in context.selected_asset_check_keys),
        }
        with nodes.engines(context, plan, first) as (session, compute):
            for outcome in score_metrics(
                project, [n for n, spec in specs.items() if spec.key in keys], session, compute
            ):
                node, key = members[outcome.name], specs[outcome.name].key
                if isinstance(outcome.error, Unavailable):
                    verdict = verdicts.Verdict(warnings=[f"{outcome.name} was left out. {outcome.error}"])
                elif outcome.error:
                    verdict = nodes.note_failure(plan, node, outcome.error)
                else:
                    verdict = verdicts.coverage(outcome.results, project.config.checks.min_coverage)
                unseen = check_result(key, "unseen", verdicts.leakage(outcome.results))
                yield from nodes.selected(
                    context, [_materialised(node, outcome), check_result(key, "coverage", verdict), unseen]
                )

    return scores


def _spec(plan: Plan, node: Node) -> dg.AssetSpec:
    project = plan.project
    preset = project.preset_of(node.name)
    if project.family(node.name) != "lexical":
        group = "scores_judges"
    else:
        group = "scores_rouge" if preset.startswith("rouge") else "scores_words"
    kind = project.backend_settings(node.backend).kind if node.backend else "python"
    description = describe(node.name, project.metric_configs[node.name])
    return nodes.spec(node, group, description, {"huggingface" if kind == "transformers" else kind})


def _materialised(node: Node, outcome: Outcome) -> dg.MaterializeResult:
    results = outcome.results
    applicable = sum(result.applicable for result in results)
    metadata = {
        "dagster/row_count": sum(sum(result.statuses.values()) for result in results),
        "newly_scored": outcome.scored,
        **({"coverage": sum(result.count(Status.OK) for result in results) / applicable} if applicable else {}),
        **({"version": results[0].version, "signature": results[0].signature} if results else {}),
    }
    return nodes.materialised(node, metadata, [result.file for result in results])
