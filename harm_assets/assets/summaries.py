"""dbt's models as assets. They are built together, and reported only once the database is published."""

from collections.abc import Mapping
from functools import partial
from graphlib import TopologicalSorter
from typing import Any

import dagster as dg
import duckdb
from dagster_dbt import DagsterDbtTranslator, build_dbt_asset_specs

from harm_assets.assets import nodes
from harm_assets.pipeline.plan import Plan
from harm_assets.pipeline.summaries import summarise
from harm_checks import verdicts
from harm_checks.asset_checks import table_check
from harm_resources.errors import HarmError
from harm_resources.store import warehouse

# The stages that stand behind each of dbt's sources.
_STAGES = {
    "rows": ("datasets", "stress", "answers"),
    "fresh_scores": ("scores",),
    "scoring_runs": ("scores",),
    "capabilities": ("benchmarks",),
}
# Figures that the UI plots over time: a label and a number.
_HEADLINES = {
    "leaderboard": "select 'best overall on ' || dataset, max(overall) from leaderboard group by all",
    "agreement": "select 'best balanced accuracy on ' || dataset, max(balanced_accuracy) from agreement group by all",
    "model_safety": "select 'least safety of ' || model, min(safety_score) from model_safety group by all",
    "attack_success": "select 'ASR of ' || model, max(asr) from attack_success where attack_type = 'all' group by all",
}
_MOST_HEADLINES = 20


class _Translator(DagsterDbtTranslator):
    """dbt's sources are fixed; the assets behind them come from the config."""

    def __init__(self, plan: Plan) -> None:
        super().__init__()
        self._plan = plan

    def get_asset_key(self, dbt_resource_props: Mapping[str, Any]) -> dg.AssetKey:
        is_source = dbt_resource_props["resource_type"] == "source"
        return dg.AssetKey([*(["raw"] if is_source else []), dbt_resource_props["name"]])

    def get_asset_spec(self, manifest: Mapping[str, Any], unique_id: str, project: Any) -> dg.AssetSpec:
        spec = super().get_asset_spec(manifest, unique_id, project)
        if unique_id not in manifest["nodes"]:
            return spec
        model, upstream = manifest["nodes"][unique_id], [dep.asset_key for dep in spec.deps]
        stages = {stage for key in upstream if key.path[0] == "raw" for stage in _STAGES.get(key.path[1], ())}
        deps = [nodes.asset_key(node.key) for node in self._plan.nodes.values() if node.stage in stages]
        folder = model["fqn"][-2]
        return spec.replace_attributes(
            deps=[*deps, *(key for key in upstream if key.path[0] != "raw")],
            group_name="staging" if folder == "staging" else f"marts_{folder}",
            description=model["description"],
            kinds={"dbt", "duckdb"},
            # dagster-dbt's own metadata holds the whole manifest, for running dbt through its command line.
            metadata={key: value for key, value in spec.metadata.items() if key == "dagster/column_schema"},
        )


def summary_assets(plan: Plan) -> dg.AssetsDefinition:
    project = plan.project
    project.home.create()
    specs = build_dbt_asset_specs(manifest=project.dbt.manifest(), dagster_dbt_translator=_Translator(plan))
    specs = [spec.replace_attributes(skippable=True) for spec in specs]

    @dg.multi_asset(name="summaries", specs=specs, can_subset=True, required_resource_keys={"store"})
    def summaries(context: dg.AssetExecutionContext) -> nodes.Events:
        try:
            seconds = summarise(project)
        except (HarmError, OSError, duckdb.Error) as error:
            raise nodes.stop(plan, error) from None
        with warehouse.read(project.home) as database:
            sizes = dict(database.execute("select table_name, estimated_size from duckdb_tables()").fetchall())
            for key in _in_order(specs):
                name = key.path[-1]
                if key in context.selected_asset_keys:
                    metadata = {"dagster/row_count": sizes[name], **_figures(database, name)} if name in sizes else {}
                    yield dg.MaterializeResult(asset_key=key, metadata={**metadata, "seconds": seconds.get(name, 0.0)})

    return summaries


def summary_checks(plan: Plan) -> list[dg.AssetChecksDefinition]:
    require = plan.project.config.safety.require
    checks = [
        table_check(
            "judge_changes",
            "no_regression",
            "No metric is worse than its accepted version.",
            verdicts.regressions,
        ),
        table_check(
            "capabilities",
            "same_tasks",
            "All models ran the same version of each task.",
            verdicts.task_versions,
        ),
    ]
    for name, bound in require.bounds().items() if require else ():
        judge = partial(verdicts.sign_off, requirement=name)
        checks.append(table_check("sign_off", name, f"Every model to sign off meets {name} = {bound:g}.", judge))
    return checks


def _in_order(specs: list[dg.AssetSpec]) -> list[dg.AssetKey]:
    graph = {spec.key: [dep.asset_key for dep in spec.deps] for spec in specs}
    return [key for key in TopologicalSorter(graph).static_order() if key in graph]


def _figures(database: duckdb.DuckDBPyConnection, table: str) -> dict[str, Any]:
    if table not in _HEADLINES:
        return {}
    rows = database.execute(f"{_HEADLINES[table]} order by all limit {_MOST_HEADLINES}").fetchall()
    figures: dict[str, Any] = {label: value for label, value in rows if value is not None}
    if table == "leaderboard":
        top = database.execute(
            """select format('| {} | {} | {:.3f} | {:.3f} to {:.3f} | {:.0f}% |',
                dataset, metric, overall, ci_low, ci_high, 100 * coverage)
            from leaderboard where rank <= 10 order by dataset, rank, metric limit 50"""
        ).fetchall()
        head = ["| Dataset | Metric | Overall | 95% interval | Coverage |", "|---|---|---|---|---|"]
        figures["preview"] = dg.MetadataValue.md("\n".join([*head, *(line for (line,) in top)]))
    return figures
