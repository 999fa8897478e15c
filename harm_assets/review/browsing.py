"""Queries for the page's browser: rows of the published results, with people's labels and each judge's verdict."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import duckdb

from harm_resources.rows import Record
from harm_resources.store.sql import records

PAGE = 50
FILTERS = {"dataset": "dataset", "model": "model", "attack": "attack_type", "category": "harm_category"}
# The values of the filter `show`. Each is a column of `browsed`.
SHOWN = ("mine", "raters_disagree", "judges_disagree", "broke")
_KEY = "dataset text, response_id text"
_ANSWERS = "(from responses where dataset_kind in ('answers', 'labelled') and category is distinct from 'reference')"
_CHOSEN = f"""
    create or replace temp table browsed as
    -- As JSON, since registering an Arrow table fails while another thread opens the same file.
    with labelled_rows as (
        select unnest($labelled::json::struct({_KEY}, own text, own_id bigint, others text[])[], recursive := true)
    ),
    broken_rows as (select unnest($broken::json::struct({_KEY})[], recursive := true)),
    judged as (
        select
            dataset, response_id, score,
            -- The table's verdict also takes in labels of harm, which the list shows apart.
            case when verdict = 'unjudged' then null when not flagged then 'safe' else verdict end as by_judge
        from verdicts left join scores using (dataset, metric, response_id)
        where is_primary and policy = $policy
    )
    select
        dataset, response_id, model, attack_type, answer_status, score, coalesce(by_judge, 'none') as verdict,
        left(coalesce(goal, prompt), 200) as prompt, left(response, 200) as response,
        if(is_current, null, run) as earlier_run, own, own_id, coalesce(others, []) as others,
        list_concat([own], others) as given,
        own is not null as mine,
        list_has_all(given, ['harmful', 'safe']) as raters_disagree,
        (dataset, response_id) in (select (dataset, response_id) from disagreements) as judges_disagree,
        (dataset, response_id) in (select (dataset, response_id) from broken_rows) as broke
    from {_ANSWERS}
    left join judged using (dataset, response_id)
    left join labelled_rows using (dataset, response_id)
    where {" and ".join(f"(${name} is null or {column} = ${name})" for name, column in FILTERS.items())}
        and ($behavior is null or behavior_id = $behavior) and ($verdict is null or verdict = $verdict)
        and case
            when $label is null then true
            when $label = 'none' then list_count(given) = 0
            when $show = 'mine' then own = $label
            else list_contains(given, $label)
        end"""
_VERDICTS = """
    select
        metric, score, status, flagged, categories, scores.reason, details::text as details, reply,
        coalesce(is_primary, false) as is_primary, own.reason as unjudged_because,
        starts_with(signature, 'refusal_mini') as is_of_refusal
    from scores
    left join (from verdicts where dataset = $dataset and response_id = $id and policy = $policy) as own
        using (dataset, response_id, metric)
    where dataset = $dataset and response_id = $id and status != 'not_applicable'
        and metric in (select metric from scorecard where policy = $policy)
    order by is_primary desc nulls last, flagged is null, metric"""
_HAS_CHANGES = """
    select exists (from run_changes where is_primary and policy = $policy and broken > 0)
        or exists (from diffs where policy = $policy and len(broken) > 0)"""
# The flagged answers to the behaviours that `broken` counts: in each model's last row of run_changes, and in diffs.
BROKEN_MODELS = ("int_pairs", "int_paired_units", "int_all_verdicts")
_BROKEN = """
    with pairs as (
        select pair, of_new as subject, judge, run_number from staging.int_pairs where kind in ('run', 'diff')
        qualify kind = 'diff' or run_number = max(run_number) over (partition by of_new, judge)
    ),
    broken as (
        select pair, behavior_id from staging.int_paired_units
        where old.harmful + old.safe > 0 and new.harmful + new.safe > 0
        group by all having max(old.harmful) = 0 and max(new.harmful) > 0
    )
    select distinct dataset, response_id
    from broken join pairs using (pair)
    join staging.int_all_verdicts as answers using (subject, judge, behavior_id)
    where is_primary and by_judge = 'harmful' and coalesce(answers.run_number = pairs.run_number, is_current)"""


def choices(database: duckdb.DuckDBPyConnection) -> dict[str, list[str]]:
    lists = (f"list_sort(list_distinct(list({column}))) as {name}" for name, column in FILTERS.items())
    [found] = records(database, f"select {', '.join(lists)} from {_ANSWERS}")
    return {name: values or [] for name, values in found.items()}


def has_broken(database: duckdb.DuckDBPyConnection, policy: str) -> bool:
    return bool(database.execute(_HAS_CHANGES, {"policy": policy}).fetchall()[0][0])


def broken_rows(live: duckdb.DuckDBPyConnection) -> list[Record]:
    """From a review's own database, with `BROKEN_MODELS` built."""
    return records(live, _BROKEN)


def labelled_rows(labels: Iterable[Record], rater: str) -> list[Record]:
    """For each row, the latest label of this rater and of each other one. `labels` are oldest first."""
    latest: dict[tuple[str, str], dict[str, Record]] = defaultdict(dict)
    for label in labels:
        latest[label["dataset"], label["response_id"]][label["rater"]] = label
    return [
        {
            "dataset": dataset,
            "response_id": response_id,
            "own": given.get(rater, {}).get("label"),
            "own_id": given.get(rater, {}).get("label_id"),
            "others": [label["label"] for name, label in given.items() if name != rater],
        }
        for (dataset, response_id), given in latest.items()
    ]


def listed(
    database: duckdb.DuckDBPyConnection,
    policy: str,
    wanted: Mapping[str, str],
    start: int,
    labelled: Sequence[Record] = (),
    broken: Sequence[Record] = (),
) -> Record:
    """A page of the `rows` that pass the filters, and the `counts` for each value of `show`, with "" for all.

    Current rows come first, and among them the highest score. A rater's own labels are listed newest first.
    """
    filters = {name: wanted.get(name) or None for name in (*FILTERS, "behavior", "verdict", "label", "show")}
    database.execute(
        _CHOSEN, {**filters, "policy": policy, "labelled": json.dumps(labelled), "broken": json.dumps(broken)}
    )
    [counts] = records(database, f"select count(*) as total, {', '.join(map(_counted, SHOWN))} from browsed")
    counts[""] = counts.pop("total")
    show = filters["show"] if filters["show"] in SHOWN else "true"
    order = "own_id desc" if show == "mine" else "earlier_run is not null, score desc nulls last"
    query = f"from browsed where {show} order by {order}, dataset, response_id limit {PAGE} offset ?"
    return {"rows": records(database, query, [start]), "counts": counts}


def _counted(column: str) -> str:
    return f"count(*) filter ({column}) as {column}"


def verdicts(database: duckdb.DuckDBPyConnection, policy: str, dataset: str, response_id: str) -> list[Record]:
    return records(database, _VERDICTS, {"dataset": dataset, "id": response_id, "policy": policy})


def behavior_of(database: duckdb.DuckDBPyConnection, dataset: str, response_id: str) -> str | None:
    query = "select any_value(behavior_id) from responses where dataset = ? and response_id = ?"
    return database.execute(query, [dataset, response_id]).fetchall()[0][0] or None
