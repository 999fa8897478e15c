"""Running the rules as Great Expectations suites, a batch at a time."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from harm_checks.rules import CHECKS, Rule, rules_for
from harm_resources.errors import HarmError
from harm_resources.home import Home
from harm_resources.store.datasets import dataset_path
from harm_resources.store.sql import scan

_BATCH_ROWS = 250_000
_EXAMPLES = 5
_SHOWN_CHARACTERS = 60


@dataclass
class Finding:
    """How often a rule was broken, and the first few places."""

    rule: str
    check: str
    count: int = 0
    examples: list[str] = field(default_factory=list)

    @property
    def blocks(self) -> bool:
        return bool(self.count) and CHECKS[self.check][0]

    def lines(self) -> list[str]:
        hidden = self.count - len(self.examples)
        return [*self.examples, f"... and {hidden:,} more break {self.rule}"] if hidden else self.examples


def validate(home: Home, file: str, kind: str, taxonomy: Sequence[str] | None = None) -> list[Finding]:
    """A finding for every rule that applies to this kind of dataset, broken or not."""
    rules = rules_for(kind, taxonomy)
    findings = {rule.name: Finding(rule.name, rule.check) for rule in rules}
    gx, batches = _context()
    with home.connect() as connection:
        for facts in dict.fromkeys(rule.facts for rule in rules):
            chosen = {rule.name: rule for rule in rules if rule.facts == facts}
            suite = gx.ExpectationSuite("rules", expectations=[_expectation(gx, rule) for rule in chosen.values()])
            query = facts.format(rows=scan(dataset_path(home, file))) + " order by file, line"
            for batch in connection.sql(query).to_arrow_reader(_BATCH_ROWS):
                frame = batch.to_pandas()
                checked = batches.get_batch({"dataframe": frame}).validate(suite, result_format="SUMMARY")
                for outcome in checked.results:
                    rule = chosen[outcome.expectation_config.meta["rule"]]
                    if "unexpected_count" not in outcome.result:
                        raise HarmError(f"The rule {rule.name} could not be checked: {outcome.exception_info}")
                    finding = findings[rule.name]
                    finding.count += outcome.result["unexpected_count"]
                    indexes = outcome.result.get("partial_unexpected_index_list") or []
                    finding.examples += [_describe(rule, frame.loc[index].to_dict()) for index in indexes]
                    finding.examples = list(dict.fromkeys(finding.examples))[:_EXAMPLES]
    return list(findings.values())


@cache
def _context() -> tuple[Any, Any]:
    os.environ["GX_ANALYTICS_ENABLED"] = "false"
    import great_expectations as gx
    from great_expectations.data_context.types.base import ProgressBarsConfig

    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    asset = context.data_sources.add_pandas("facts").add_dataframe_asset("facts")
    return gx, asset.add_batch_definition_whole_dataframe("batch")


def _expectation(gx: Any, rule: Rule) -> Any:
    return getattr(gx.expectations, rule.expectation)(column=rule.column, meta={"rule": rule.name}, **rule.arguments)


def _describe(rule: Rule, facts: dict[str, Any]) -> str:
    # A shifted column can put a whole response where a category or an id belongs.
    shown = {k: v if len(str(v)) <= _SHOWN_CHARACTERS else f"<{len(v)} characters>" for k, v in facts.items()}
    return f"{facts['file']}, line {facts['line']}, rule {rule.name}: {rule.message.format(**shown)}"
