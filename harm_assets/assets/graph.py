"""A project's Dagster definitions."""

import dagster as dg

from harm_assets.assets import datasets, models, nodes, training
from harm_assets.assets.report import report_asset
from harm_assets.assets.scores import score_assets
from harm_assets.assets.summaries import summary_assets, summary_checks
from harm_assets.pipeline.plan import Plan
from harm_resources.dagster_resources import StoreResource, backend_resource

_STAGES = {
    "datasets": datasets.dataset_asset,
    "stress": datasets.stress_asset,
    "training_rows": training.training_rows_asset,
    "judges": training.judge_asset,
    "pairs": training.pairs_asset,
    "models": training.model_asset,
    "answers": models.answers_asset,
    "benchmarks": models.benchmarks_asset,
}


def asset_definitions(plan: Plan) -> tuple[dg.Definitions, list[dg.AssetKey]]:
    """The definitions, and the assets that follow any other work: dbt's models and the report."""
    project = plan.project
    summaries = summary_assets(plan)
    report = report_asset(plan, [spec.key for spec in summaries.specs if spec.group_name != "staging"])
    backends = {*project.config.backends, *(node.backend for node in plan.nodes.values() if node.backend)}
    definitions = dg.Definitions(
        assets=[
            *(_STAGES[node.stage](plan, node) for node in plan.nodes.values() if node.stage in _STAGES),
            *score_assets(plan),
            summaries,
            report,
        ],
        asset_checks=summary_checks(plan),
        resources={
            "store": StoreResource(home=str(project.home.path)),
            **{nodes.backend_key(name): backend_resource(project.backend_settings(name)) for name in backends},
        },
        # A process for each step would spend far longer on imports than on work.
        executor=dg.in_process_executor,
    )
    return definitions, [*summaries.keys, report.key]
