"""`report`: the last asset, whose check fails the run if anything before it did not finish."""

import os
from collections.abc import Sequence

import dagster as dg

from harm_assets.assets import nodes
from harm_assets.pipeline.plan import Plan
from harm_assets.pipeline.summaries import materialise_report
from harm_checks.asset_checks import check_result
from harm_checks.verdicts import Verdict


def report_asset(plan: Plan, marts: Sequence[dg.AssetKey]) -> dg.AssetsDefinition:
    description = "One HTML file, built from the marts. It holds no prompt or response text."
    spec = dg.AssetSpec(
        "report", deps=marts, group_name="report", description=description, kinds={"plotly"}, skippable=True
    )
    check = dg.AssetCheckSpec(
        "all_finished",
        asset=spec.key,
        blocking=True,
        description="Every metric and model in this run finished.",
    )

    @dg.multi_asset(name="report", specs=[spec], check_specs=[check], can_subset=True, required_resource_keys={"store"})
    def report(context: dg.AssetExecutionContext) -> nodes.Events:
        file = materialise_report(plan.project.home)
        links = {
            "path": dg.MetadataValue.path(file),
            "open": dg.MetadataValue.url(os.environ.get("HARM_ASSETS_REPORT_URL") or file.as_uri()),
        }
        verdict = Verdict([str(error) for error in plan.failures])
        result: dg.MaterializeResult = dg.MaterializeResult(asset_key=spec.key, metadata=links)
        yield from nodes.selected(context, [result, check_result(spec.key, check.name, verdict)])

    return report
