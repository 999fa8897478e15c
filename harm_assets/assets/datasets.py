"""`datasets/<name>`: validated rows, and their stressed copies."""

import dagster as dg

from harm_assets.assets import nodes
from harm_assets.config.loading import identifier
from harm_assets.pipeline.datasets import BrokenRules, materialise_dataset
from harm_assets.pipeline.plan import Node, Plan
from harm_assets.pipeline.stress import materialise_stress
from harm_checks.asset_checks import check_result, dataset_check_results, dataset_check_specs
from harm_checks.validation import Finding
from harm_checks.verdicts import Verdict
from harm_resources.errors import HarmError
from harm_resources.store.datasets import StoredDataset


def dataset_asset(plan: Plan, node: Node) -> dg.AssetsDefinition:
    source = plan.project.sources[node.name]
    what = "Prompts" if node.name in plan.project.config.safety.suites else "Prompts and responses"
    origin = source.path.name if source.path else f"the preset {source.preset}"
    spec = nodes.spec(node, "data", f"{what} from `{origin}`, checked before use.", {"parquet", "greatexpectations"})

    @dg.multi_asset(
        name=identifier(node.key),
        specs=[spec],
        check_specs=dataset_check_specs(spec.key),
        can_subset=True,
        required_resource_keys={"store"},
    )
    def dataset(context: dg.AssetExecutionContext) -> nodes.Events:
        try:
            stored = materialise_dataset(plan.project, node.name)
        except HarmError as error:
            if isinstance(error, BrokenRules):
                checks = sorted(dataset_check_results(spec.key, error.findings), key=lambda check: not check.passed)
            else:
                checks = [check_result(spec.key, "schema", Verdict([str(error)]))]
            failure = nodes.stop(plan, error)
            yield from nodes.selected(context, [*checks])
            raise failure from None
        findings = [Finding(**finding) for finding in stored.findings]
        yield from nodes.selected(context, [_materialised(node, stored), *dataset_check_results(spec.key, findings)])

    return dataset


def stress_asset(plan: Plan, node: Node) -> dg.AssetsDefinition:
    description = f"The responses of `{node.name}` under each stress probe; every one keeps its true category."

    @dg.multi_asset(
        name=identifier(node.key),
        specs=[nodes.spec(node, "data", description, {"parquet"})],
        required_resource_keys={"store"},
    )
    def stress() -> dg.MaterializeResult:
        try:
            return _materialised(node, materialise_stress(plan.project, node.name))
        except HarmError as error:
            raise nodes.stop(plan, error) from None

    return stress


def _materialised(node: Node, stored: StoredDataset) -> dg.MaterializeResult:
    return nodes.materialised(
        node, {"dagster/row_count": stored.rows, "kind": stored.kind, "notes": "\n".join(stored.notes)}
    )
