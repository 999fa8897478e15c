"""Findings and verdicts as Dagster asset checks."""

from collections.abc import Callable, Iterator, Sequence

import dagster as dg
import duckdb

from harm_checks.rules import CHECKS
from harm_checks.validation import Finding
from harm_checks.verdicts import Verdict
from harm_resources.dagster_resources import StoreResource
from harm_resources.store import warehouse


def dataset_check_specs(asset: dg.AssetKey) -> list[dg.AssetCheckSpec]:
    return [
        dg.AssetCheckSpec(name, asset=asset, blocking=blocks, description=description)
        for name, (blocks, description) in CHECKS.items()
    ]


def dataset_check_results(asset: dg.AssetKey, findings: Sequence[Finding]) -> Iterator[dg.AssetCheckResult]:
    for name, (blocks, _) in CHECKS.items():
        own = [finding for finding in findings if finding.check == name]
        lines = [line for finding in own for line in finding.lines()]
        counts = {finding.rule: finding.count for finding in own} | {"rules that apply": len(own)}
        yield check_result(asset, name, Verdict(lines) if blocks else Verdict(warnings=lines), counts)


def check_result(
    asset: dg.AssetKey, name: str, verdict: Verdict, counts: dict[str, int] | None = None
) -> dg.AssetCheckResult:
    lines = [*verdict.failures, *verdict.warnings]
    return dg.AssetCheckResult(
        asset_key=asset,
        check_name=name,
        passed=not lines,
        severity=dg.AssetCheckSeverity.ERROR if verdict.failures else dg.AssetCheckSeverity.WARN,
        description=lines[0] if lines else None,
        metadata={**(counts or {}), **({"problems": "\n".join(lines)} if lines else {})},
    )


def table_check(
    table: str, name: str, description: str, judge: Callable[[duckdb.DuckDBPyConnection], Verdict]
) -> dg.AssetChecksDefinition:
    """A check on a table of the published database."""

    @dg.asset_check(asset=table, name=name, description=description)
    def check(store: StoreResource) -> dg.AssetCheckResult:
        with warehouse.read(store.open()) as database:
            return check_result(dg.AssetKey(table), name, judge(database))

    return check
