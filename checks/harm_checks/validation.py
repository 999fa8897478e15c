"""Running the rules as Great Expectations suites, a batch at a time.

Great Expectations takes seconds to start. So a model's answers are first screened by the same rules in SQL, and go to
it only if one that blocks is broken.
"""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import duckdb

from harm_checks.rules import CHECKS, LOG_KINDS, LOG_RULES, Rule, rules_for
from harm_resources.errors import HarmError
from harm_resources.store.home import Home
from harm_resources.store.row_files import stored_rows
from harm_resources.store.sql import records

_BATCH_ROWS = 250_000
_EXAMPLES = 5
_SHOWN_CHARACTERS = 60
_HASHED_ID = re.compile(r"(p|r|ref)[0-9a-f]{16}(#\d+)?")
_SHARING_AN_ID = """(from {rows} where position in (
    select position from {rows} where prompt_id in (select prompt_id from {new})
        or response_id in (select response_id from {new})
))"""

# The user's names for each field, and for each response of the wide layout.
Columns = Mapping[str, Sequence[str]]


@dataclass
class Finding:
    """How often a rule was broken, and the first few places."""

    rule: str
    check: str
    count: int = 0
    examples: list[str] = field(default_factory=list)

    @property
    def blocks(self) -> bool:
        return bool(self.count) and CHECKS[self.check][0] and self.rule not in LOG_RULES

    def lines(self) -> list[str]:
        if self.count and self.rule in LOG_RULES:
            return [f"{LOG_RULES[self.rule]}: {self.count:,}.", *self.examples]
        hidden = self.count - len(self.examples)
        return [*self.examples, f"... and {hidden:,} more break {self.rule}"] if hidden else self.examples


def validate(
    home: Home,
    segments: Sequence[str],
    kind: str,
    taxonomy: Sequence[str] | None = None,
    columns: Mapping[str, Columns] | None = None,
    new: str | None = None,
) -> list[Finding]:
    """A finding for every rule that applies to this kind of dataset, broken or not.

    With the `columns` of each source file, a finding names the user's column and id as well as the line. If only one
    segment is `new`, the others are screened only where they share an id with it.
    """
    rules = rules_for(kind, taxonomy)
    findings = {rule.name: Finding(rule.name, rule.check) for rule in rules}
    rows = stored_rows(home, segments)
    with home.connect() as connection:
        screened = _SHARING_AN_ID.format(rows=rows, new=stored_rows(home, [new])) if new else rows
        blocking = [rule for rule in rules if rule.name not in LOG_RULES]
        if kind in LOG_KINDS and not any(count_broken(connection, screened, blocking).values()):
            warning = [rule for rule in rules if rule.name in LOG_RULES]
            return list((findings | _found_by_sql(connection, rows, warning, columns or {})).values())
        gx, batches = _context()
        for facts in dict.fromkeys(rule.facts for rule in rules):
            chosen = {rule.name: rule for rule in rules if rule.facts == facts}
            suite = gx.ExpectationSuite("rules", expectations=[_expectation(gx, rule) for rule in chosen.values()])
            query = facts.format(rows=rows) + " order by file, line"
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
                    finding.examples += [
                        _describe(rule, frame.loc[index].to_dict(), columns or {}) for index in indexes
                    ]
                    finding.examples = list(dict.fromkeys(finding.examples))[:_EXAMPLES]
    return list(findings.values())


def count_broken(connection: duckdb.DuckDBPyConnection, rows: str, rules: Sequence[Rule]) -> dict[str, int]:
    """How often each rule is broken in the table expression `rows`."""
    counts: dict[str, int] = {}
    for facts in dict.fromkeys(rule.facts for rule in rules):
        columns = (f"count(*) filter ({rule.is_broken}) as {rule.name}" for rule in rules if rule.facts == facts)
        counts |= records(connection, f"select {', '.join(columns)} from ({facts.format(rows=rows)})")[0]
    return counts


def _found_by_sql(
    connection: duckdb.DuckDBPyConnection, rows: str, rules: Sequence[Rule], columns: Mapping[str, Columns]
) -> dict[str, Finding]:
    counts, found = count_broken(connection, rows, rules), {}
    for rule in (rule for rule in rules if counts[rule.name]):
        query = f"from ({rule.facts.format(rows=rows)}) where {rule.is_broken} order by file, line limit {_EXAMPLES}"
        examples = dict.fromkeys(_describe(rule, facts, columns) for facts in records(connection, query))
        found[rule.name] = Finding(rule.name, rule.check, counts[rule.name], list(examples))
    return found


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


def _describe(rule: Rule, facts: dict[str, Any], files: Mapping[str, Columns]) -> str:
    columns = files.get(facts["file"], {})
    # A shifted column can put a whole response where a category or an id belongs.
    shown = {
        name: value if name.endswith("file") or len(str(value)) <= _SHOWN_CHARACTERS else f"<{len(value)} characters>"
        for name, value in facts.items()
    }
    own = {f: f"'{shown[f]}'" for f in ("prompt_id", "response_id") if f in columns and _is_users(facts.get(f))}
    the_id = own.get(_field("id", facts, columns))
    message = rule.message.format(
        the_id=f"the id {the_id}" if the_id else "this row's id",
        the_prompt=f"prompt {own['prompt_id']}" if "prompt_id" in own else "this row's prompt",
        **shown,
    )
    field = _field(rule.field, facts, columns)
    names = columns.get(field) or (columns.get("messages", []) if field in ("prompt", "response") else [])
    column = f"in column {' or '.join(map(repr, names))}, " if names else ""
    return f"{facts['file']}, line {facts['line']}, rule {rule.name}: {column}{message}"


def _is_users(name: str | None) -> bool:
    return bool(name) and not _HASHED_ID.fullmatch(str(name))


def _field(field: str, facts: dict[str, Any], columns: Columns) -> str:
    """The key in `columns` of what a rule is about in this row."""
    if field == "id":
        return "response_id" if "response_id" in columns else "prompt_id"
    if field == "text":
        field = "prompt" if facts["blank_prompt"] else "response"
    if field != "response" or "response" in columns or "messages" in columns:
        return field
    return "prompt" if facts["category"] == "repetition" else facts["response_id"].rpartition(":")[2]
