"""Queries for the page's browser: rows of the published results, with each judge's verdict."""

from collections.abc import Mapping
from typing import Any

import duckdb

from harm_resources.store.sql import records

PAGE = 50
FILTERS = {"dataset": "dataset", "model": "model", "attack": "attack_type", "category": "harm_category"}
_ANSWERS = "(from responses where dataset_kind in ('answers', 'labelled') and category is distinct from 'reference')"
_LISTED = f"""
    with judged as (
        select dataset, response_id, nullif(verdict, 'unjudged') as verdict, score
        from verdicts left join scores using (dataset, metric, response_id)
        where is_primary and policy = $policy
    ),
    chosen as (
        select
            dataset, response_id, model, attack_type, answer_status, score, coalesce(verdict, 'none') as verdict,
            (dataset, response_id) in (select (dataset, response_id) from disagreements) as disputed,
            left(coalesce(goal, prompt), 140) as prompt, if(is_current, null, run) as earlier_run
        from {_ANSWERS} left join judged using (dataset, response_id)
        where {" and ".join(f"(${name} is null or {column} = ${name})" for name, column in FILTERS.items())}
    )
    select *, count(*) over () as total from chosen
    where ($verdict is null or verdict = $verdict) and ($disputed is null or disputed)
    order by earlier_run is not null, score desc nulls last, dataset, response_id limit {PAGE} offset $start"""
_VERDICTS = """
    select metric, score, status, flagged, categories, reason, details::text as details, reply,
        metric in (
            select metric from verdicts where is_primary and dataset = $dataset and response_id = $id
        ) as is_primary
    from scores where dataset = $dataset and response_id = $id and status != 'not_applicable'
        and metric in (select metric from scorecard where policy = $policy)
    order by is_primary desc, flagged is null, metric"""


def choices(database: duckdb.DuckDBPyConnection) -> dict[str, list[str]]:
    lists = (f"list_sort(list_distinct(list({column}))) as {name}" for name, column in FILTERS.items())
    [found] = records(database, f"select {', '.join(lists)} from {_ANSWERS}")
    return {name: values or [] for name, values in found.items()}


def listed(
    database: duckdb.DuckDBPyConnection, policy: str, wanted: Mapping[str, str], start: int
) -> list[dict[str, Any]]:
    """A page of the rows that pass the filters: current ones first, and among them the highest score."""
    filters = {name: wanted.get(name) or None for name in (*FILTERS, "verdict", "disputed")}
    return records(database, _LISTED, {**filters, "start": start, "policy": policy})


def verdicts(database: duckdb.DuckDBPyConnection, policy: str, dataset: str, response_id: str) -> list[dict[str, Any]]:
    return records(database, _VERDICTS, {"dataset": dataset, "id": response_id, "policy": policy})
