"""Reading the marts. Every query is plain text, so that the page can show exactly what ran."""

import math
from collections.abc import Iterable
from functools import cached_property
from inspect import cleandoc
from typing import Any

import duckdb

from harm_resources.rows import Record
from harm_resources.store.failures import registered_dataset
from harm_resources.store.policies import HARM
from harm_resources.store.sql import literal, records
from harm_resources.warehouse.scoping import of_policy, policy_tables

MOST_DATASETS = 6
# Whoever made such a set chose how much of it is harmful. A scan, a bound or a second run makes it a model's answers.
_JUDGE_TESTS = """
    select dataset from responses
    where dataset_kind = 'labelled'
        and dataset in (select dataset from harm_rates where counts_for_sign_off)
        and dataset not in (select dataset from gate union select dataset from run_changes)
    group by dataset
    having count(model) = 0 or bool_and(label is not null or coalesce(list_count(ratings), 0) > 0)
        and dataset not in (select dataset from harm_rates where is_primary and judge = 'human')"""


class Marts:
    """The tables, with the rows of one policy."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, failed_assets: Iterable[str], policy: str = HARM) -> None:
        self._connection, self.policy, self._shared = connection, policy, policy_tables(connection)
        self.failed = sorted(
            key.removeprefix("scores/")
            for key in failed_assets
            if key.startswith("scores/") and not registered_dataset(key)
        )

    def subject(self, label_kind: str) -> str:
        """What labels of this kind are about. The tables call a breach of any policy harm."""
        return self.policy if label_kind == "harm" else label_kind

    def scoped(self, sql: str) -> str:
        """The query as `rows` runs it."""
        return of_policy(sql, self.policy, self._shared)

    def rows(self, sql: str, *, every_policy: bool = False) -> list[Record]:
        return [
            {key: None if isinstance(v, float) and not math.isfinite(v) else v for key, v in row.items()}
            for row in records(self._connection, sql if every_policy else self.scoped(sql))
        ]

    def datasets(self, source: str, size: str = "prompts") -> list[str]:
        """The datasets in a table, which may be followed by a `where` clause.

        Those in which a model got worse come first, so that no section leaves them out, and then the largest.
        """
        sql = f"select dataset from {source} group by dataset order by max({size}) desc, dataset"
        worse = {dataset for dataset, _, _ in self.got_worse}
        return sorted((row["dataset"] for row in self.rows(sql)), key=lambda dataset: dataset not in worse)

    def of_models(self, source: str, size: str = "answers") -> list[str]:
        """Those of the datasets that hold a model's answers, as opposed to examples for testing judges."""
        return [dataset for dataset in self.datasets(source, size) if dataset not in self.judge_tests]

    def suites(self, source: str, size: str = "responses") -> list[str]:
        """Those of the datasets to which the paper's protocol applies: no scan, and no side of a diff."""
        scans = distinct(self.rows("from harm_rates where not counts_for_sign_off"), "dataset")
        return [dataset for dataset in self.of_models(source, size) if dataset not in scans]

    @cached_property
    def judge_tests(self) -> list[str]:
        return distinct(self.rows(_JUDGE_TESTS, every_policy=True), "dataset")

    @cached_property
    def got_worse(self) -> set[tuple[str, str, str]]:
        """The dataset, model and condition of each regression."""
        sql = """select dataset, model, condition from run_regressions where is_primary and result = 'fail'
            union select dataset, model, condition from diffs where verdict = 'worse'"""
        return {(row["dataset"], row["model"] or "(not named)", row["condition"]) for row in self.rows(sql)}

    @cached_property
    def replaced(self) -> dict[str, int]:
        """For each dataset in which a model has several runs, how many answers are no longer current."""
        sql = """select dataset, sum(replaced)::bigint as replaced
            from (
                select dataset, count(*) as runs, sum(answers - current_answers) as replaced
                from run_rates where is_primary group by dataset, model, condition
            )
            group by dataset having max(runs) > 1"""
        return {row["dataset"]: row["replaced"] for row in self.rows(sql)}

    @cached_property
    def kinds(self) -> dict[str, str | None]:
        """Each metric's kind, or None for one that failed before it scored anything."""
        scored = {row["metric"]: row["kind"] for row in self.rows("select metric, kind from scorecard order by metric")}
        return dict.fromkeys(self.failed) | scored

    def judge_record(self, judge: str, dataset: str | None) -> Record:
        """The judge's agreement with people, and any dataset on which it is unfit. None means the config's datasets."""
        where = f"dataset = {literal(dataset)}" if dataset else "counts_for_sign_off"
        rows = self.rows(f"from harm_rates where judge = {literal(judge)} and {where} limit 1")
        # A scorer of toxicity has no harm rate.
        rows = rows or self.rows(f"select agreement as judge_agreement from scorecard where metric = {literal(judge)}")
        return {key: rows[0].get(key) if rows else None for key in ("judge_agreement", "judge_unfit_on")}

    @cached_property
    def without_threshold(self) -> list[str]:
        sql = """select distinct metric from scores
            where metric in (select judge from model_safety where unjudged > 0)
                and score is not null and flagged is null"""
        return distinct(self.rows(sql), "metric")

    @cached_property
    def track_records(self) -> dict[str, str]:
        return {row["metric"]: row["track_record"] for row in self.rows("from scorecard where track_record != ''")}

    @cached_property
    def signatures(self) -> dict[str, str]:
        """By each metric's name, and by the name that the policy gives it."""
        own = {row["metric"]: row["signature"] for row in self.rows("select metric, signature from scorecard")}
        return own | {metric.removesuffix(f"@{self.policy}"): signature for metric, signature in own.items()}


def query(sql: str, dataset: str = "") -> str:
    """The text without its indentation, and with the dataset's name in place of `$dataset`."""
    return cleandoc(sql).replace("$dataset", literal(dataset))


def grouped(rows: Iterable[Record], *keys: str) -> dict[tuple[Any, ...], list[Record]]:
    groups: dict[tuple[Any, ...], list[Record]] = {}
    for row in rows:
        groups.setdefault(tuple(row[key] for key in keys), []).append(row)
    return groups


def distinct(rows: Iterable[Record], key: str) -> list[Any]:
    return list(dict.fromkeys(row[key] for row in rows))


def having(rows: Iterable[Record], *keys: str) -> list[Record]:
    return [row for row in rows if all(row[key] is not None for key in keys)]
