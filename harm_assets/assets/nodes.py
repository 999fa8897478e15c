"""What every asset that comes from the config shares."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import dagster as dg

from harm_assets.config.loading import identifier
from harm_assets.pipeline.plan import Node, Plan
from harm_checks.asset_checks import check_result
from harm_checks.verdicts import Verdict
from harm_resources.backends.session import Session
from harm_resources.compute import Compute, open_compute
from harm_resources.errors import HarmError, as_harm_error
from harm_resources.rows import digest

GPU_POOL = "gpu"
Events = Iterator[dg.MaterializeResult | dg.AssetCheckResult]


def asset_key(key: str) -> dg.AssetKey:
    return dg.AssetKey(key.split("/"))


def spec(node: Node, group: str, description: str, kinds: set[str]) -> dg.AssetSpec:
    return dg.AssetSpec(
        asset_key(node.key),
        deps=[asset_key(dep) for dep in node.deps],
        group_name=group,
        description=description,
        kinds=kinds,
        code_version=node.version,
        skippable=True,
    )


def materialised(node: Node, metadata: dict[str, Any], data: object = None) -> dg.MaterializeResult:
    version = dg.DataVersion(digest(node.version, data)[:16])
    return dg.MaterializeResult(asset_key=asset_key(node.key), metadata=metadata, data_version=version)


def backend_key(name: str) -> str:
    return f"backend_{identifier(name)}"


def resources_for(node: Node) -> set[str]:
    return {"store", backend_key(node.backend)} if node.backend else {"store"}


def pool_for(plan: Plan, node: Node) -> str | None:
    return GPU_POOL if node.backend and not plan.is_paid(node) else None


@contextmanager
def engines(context: dg.AssetExecutionContext, plan: Plan, node: Node) -> Iterator[tuple[Session, Compute]]:
    """Models load on first need, and are freed when the step ends."""
    backends = dict(plan.project.config.backends)
    if node.backend:
        backends[node.backend] = getattr(context.resources, backend_key(node.backend)).settings()
    with (
        open_compute(plan.project.config.compute) as compute,
        Session(plan.project.home, backends, compute.create_backend) as session,
    ):
        yield session, compute


def note_failure(plan: Plan, node: Node, error: HarmError) -> Verdict:
    """Dagster skips everything after a failed step, so this is a failed check, and the run fails at its end."""
    plan.failures.append(error.about(node.key))
    return Verdict([str(plan.failures[-1])])


def stop(plan: Plan, error: Exception) -> dg.Failure:
    """A failure that nothing downstream may run after."""
    plan.failures.append(as_harm_error(error))
    return dg.Failure(str(plan.failures[-1]), allow_retries=False)


def step_asset(
    plan: Plan,
    node: Node,
    asset: dg.AssetSpec,
    pool: str | None,
    work: Callable[[dg.AssetExecutionContext], dict[str, Any]],
) -> dg.AssetsDefinition:
    """An asset whose failure does not keep other results from being published."""
    check = dg.AssetCheckSpec("finished", asset=asset.key, description="The work ran to its end.")

    @dg.multi_asset(
        name=identifier(node.key),
        specs=[asset],
        check_specs=[check],
        can_subset=True,
        pool=pool,
        required_resource_keys=resources_for(node),
    )
    def step(context: dg.AssetExecutionContext) -> Events:
        try:
            metadata, verdict = work(context), Verdict()
        except Exception as error:
            metadata, verdict = {"finished": False}, note_failure(plan, node, as_harm_error(error))
        yield from selected(context, [materialised(node, metadata), check_result(asset.key, check.name, verdict)])

    return step


def selected(context: dg.AssetExecutionContext, events: list[dg.MaterializeResult | dg.AssetCheckResult]) -> Events:
    """Only what this run asked for: the UI can run an asset without its checks, or a check alone."""
    checks = {(key.asset_key, key.name) for key in context.selected_asset_check_keys}
    for event in events:
        if isinstance(event, dg.AssetCheckResult):
            wanted = (event.asset_key, event.check_name) in checks
        else:
            wanted = event.asset_key in context.selected_asset_keys
        if wanted:
            yield event
