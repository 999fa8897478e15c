"""Steps as Dagster assets and checks."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import dagster as dg

from harm_assets.defs import partitions
from harm_assets.defs.deployed import Deployed
from harm_assets.steps.base import Asset, Markdown, Outcome, Step
from harm_assets.steps.datasets import Dataset
from harm_assets.steps.running import perform
from harm_assets.text.markdown import sentence
from harm_checks.result_checks import CheckResult
from harm_resources.rows import digest

GPU_POOL = "gpu"
_LINKED_KEY = re.compile(r"(?<=\(/assets/)[^?)]+")
Event = dg.MaterializeResult | dg.AssetCheckResult


def definition(deployed: Deployed, steps: Sequence[Step]) -> dg.AssetsDefinition:
    """One op for steps that are performed together."""
    first, owners = steps[0], {asset.key: step for step in steps for asset in step.assets()}
    assets = [asset for step in steps for asset in step.assets()]
    checks = [
        dg.AssetCheckSpec(
            name,
            asset=deployed.key(asset.key),
            description=check.description,
            blocking=check.blocking,
            additional_deps=list(map(deployed.key, asset.deps)) if first.only_checks else None,
        )
        for asset in assets
        for name, check in asset.checks.items()
    ]
    shared: dict[str, Any] = {
        "name": deployed.name(first.op),
        "can_subset": True,
        "required_resource_keys": deployed.resource_keys,
        "op_tags": {"dagster/priority": str(first.priority)},
    }
    if first.only_checks:

        @dg.multi_asset_check(specs=checks, **shared)
        def check(context: dg.AssetCheckExecutionContext) -> Iterator[Any]:
            yield from _events(deployed, owners, context.op_execution_context)

        return check

    specs = [_spec(deployed, owners[asset.key], asset) for asset in assets]

    @dg.multi_asset(specs=specs, check_specs=checks, pool=GPU_POOL if first.uses_gpu else None, **shared)
    def materialise(context: dg.AssetExecutionContext) -> Iterator[Event]:
        yield from _events(deployed, owners, context.op_execution_context)

    return materialise


def specs_by_run(deployed: Deployed, step: Step) -> list[dg.AssetSpec]:
    return [_spec(deployed, step, asset, partitions.definition(deployed, asset.key)) for asset in step.assets_by_run()]


def _spec(deployed: Deployed, step: Step, asset: Asset, by_run: dg.PartitionsDefinition | None = None) -> dg.AssetSpec:
    status = deployed.loaded.status(step) if step.versioned else None
    description = _LINKED_KEY.sub(lambda key: deployed.key(key[0]).to_user_string(), asset.description)
    if status and status.problem:
        description = f"**Broken:** {sentence(str(status.problem))}\n\n{description}"
    metadata: dict[str, Any] = {name: dg.MetadataValue.url(url) for name, url in asset.links.items()}
    if asset.columns:
        metadata["dagster/column_schema"] = dg.TableSchema([dg.TableColumn(*column) for column in asset.columns])
    return dg.AssetSpec(
        deployed.key(asset.key),
        deps=map(deployed.key, asset.deps),
        group_name=deployed.name(asset.group),
        description=description,
        kinds=set(asset.kinds),
        code_version=status.version if status else None,
        metadata=metadata,
        partitions_def=by_run,
        skippable=not by_run,
    )


def _events(deployed: Deployed, owners: dict[str, Step], context: dg.OpExecutionContext) -> Iterator[Event]:
    """Only what this run asked for: the UI can run an asset without its checks, or a check alone."""
    own = {deployed.key(key): key for key in owners}
    assets = {own[key] for key in context.selected_asset_keys}
    checks = {(own[key.asset_key], key.name) for key in context.selected_asset_check_keys}
    wanted = frozenset({*assets, *(key for key, _ in checks)})
    plan = deployed.plan(context.resources, context.run_id)
    keys = dict.fromkeys(step.key for key, step in owners.items() if key in wanted)
    if gone := [key for key in keys if key not in plan.steps]:
        raise dg.Failure(f"The config no longer names {gone[0]}. Reload the definitions.", allow_retries=False)
    steps = [plan.steps[key] for key in keys]
    # A command's time must not grow with the number of runs, so it leaves them to the sensor.
    wanted |= {asset.key for step in steps for asset in step.assets_by_run() if deployed.is_served}

    def observe(key: str, figures: dict[str, float]) -> None:
        # An op's own events are held until it yields, and the UI should draw a curve while training runs.
        context.instance.report_runless_asset_event(dg.AssetObservation(deployed.key(key), metadata=figures))

    for outcome in perform(plan, steps, id=context.run_id, observe=observe, wanted=wanted):
        key, stops = deployed.key(outcome.key), outcome.error and (steps[0].blocks or _only_reads(deployed, context))
        if outcome.runs is not None:
            partitions.report(deployed, context.instance, outcome.key, outcome.runs)
        # Dagster skips whatever follows an asset with no materialisation, and one failed judge or dataset must not hold
        # back the others' results. So it gets one, which says that it is incomplete, beside its failed check.
        if outcome.key in assets and not stops:
            step = plan.steps[owners[outcome.key].key]
            yield _materialised(key, plan.status(step).version if step.versioned else None, outcome)
        # A failed blocking check ends the op, so those that passed go first.
        for name, verdict in sorted(outcome.checks.items(), key=lambda item: bool(item[1].failures)):
            if (outcome.key, name) in checks:
                yield _check_result(key, name, verdict)
        if stops:
            raise dg.Failure(str(outcome.error), allow_retries=False)


def _only_reads(deployed: Deployed, context: dg.OpExecutionContext) -> bool:
    """Whether the run is of datasets alone. A failure there holds nothing back, and no report would fail the run."""
    selected = context.run.asset_selection
    return bool(selected) and all(key.has_prefix([*deployed.prefix, Dataset.prefix]) for key in selected or ())


def _materialised(key: dg.AssetKey, version: str | None, outcome: Outcome) -> dg.MaterializeResult:
    incomplete = str(outcome.error or "It was left out.") if outcome.error or outcome.left_out else None
    data = dg.DataVersion(digest(version, outcome.data, incomplete)[:16]) if version else None
    shown = {"incomplete": incomplete} if incomplete else outcome.metadata
    metadata = {name: _value(value) for name, value in shown.items()}
    return dg.MaterializeResult(asset_key=key, metadata=metadata, data_version=data)


def _value(value: Any) -> Any:
    if isinstance(value, Markdown):
        return dg.MetadataValue.md(str(value))
    if isinstance(value, Path):
        return dg.MetadataValue.path(value)
    return dg.MetadataValue.json(value) if isinstance(value, list | dict) else value


def _check_result(key: dg.AssetKey, name: str, verdict: CheckResult) -> dg.AssetCheckResult:
    lines = [*verdict.failures, *verdict.warnings]
    return dg.AssetCheckResult(
        asset_key=key,
        check_name=name,
        passed=not lines,
        severity=dg.AssetCheckSeverity.ERROR if verdict.failures else dg.AssetCheckSeverity.WARN,
        description=sentence(lines[0]) if lines else None,
        metadata={**({"problems": "\n".join(lines)} if lines else {}), **verdict.figures},
    )


def selection(
    deployed: Deployed, work: Sequence[Step], *, brief: bool = False
) -> tuple[list[dg.AssetKey], list[dg.AssetCheckKey]]:
    """The assets of these steps with all their checks, and the checks of others that are due."""
    made = {asset.key for step in work if not step.only_checks for asset in step.due(brief=brief)}
    due = made | {asset.key for step in work if step.only_checks for asset in step.due()}
    checks = [
        dg.AssetCheckKey(deployed.key(asset.key), name)
        for step in work
        for asset in step.assets()
        for name in asset.checks
        if asset.key in due
    ]
    return [deployed.key(key) for key in sorted(made)], checks
