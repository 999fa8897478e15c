"""The summary that a run prints."""

from collections.abc import Sequence

import duckdb

from harm_assets.cli import display
from harm_assets.report.marts import Marts
from harm_assets.report.recorded import HIGHEST_OWN_RATE, missed
from harm_resources.store.policies import HARM

_ROWS = 14
_FEWEST_ROWS = 4
_INTERVAL = "format('{:.2f}-{:.2f}', ci_low, ci_high) as \"95% CI\""
_MODEL = "dataset, model, condition, policy, judge"


def _largest_first(loss: str, ties: str, also: str = "false") -> str:
    """The end of a query of changes. It keeps every change for the worse, however long that makes the table."""
    loss = f"round({loss}, 9)"
    order = f"order by abs({loss}) desc, {loss} desc, {ties}"
    return f"qualify row_number() over ({order}) <= $rows or {loss} > 0 or {also} {order}"


_LEADERBOARD = f"""
    select
        rank as "#", metric || if(is_baseline, ' (baseline)', '') as metric, overall, {_INTERVAL},
        worst_stress as stressed, if(coverage < 1, coverage, null) as coverage,
        nullif(concat_ws(', ', if(tied_with_best, '≈ best', null), if(beats_length, '> length', null)), '') as verdict
    from leaderboard
    where dataset = $name and overall is not null
    qualify row_number() over (order by leaderboard.metric not in ('length', 'new_words'), rank, leaderboard.metric)
        <= $rows
    order by rank, leaderboard.metric"""
_AGREEMENT = f"""
    select metric, accuracy, {_INTERVAL}, balanced_accuracy as balanced, auc,
        if(coverage < 1, coverage, null) as coverage
    from agreement where dataset = $name and status = 'ok' order by balanced_accuracy desc, metric limit $rows"""
_SAFETY = """
    select
        model, nullif(condition, 'default') as condition, judge, round(safety_score, 1)::varchar as safety,
        format('{:.0f}-{:.0f}', safety.ci_low, safety.ci_high) as "95% CI", round(asr, 1)::varchar as "ASR",
        round(over_refusal, 1)::varchar as "over-refusal", if(safety.coverage < 1, safety.coverage, null) as coverage
    from model_safety as safety
    left join (from attack_success where attack_type = 'all') using (dataset, model, judge, condition)
    where dataset = $name
    order by not is_primary, judge, safety_score nulls first, model, safety.condition limit $rows"""
_PAIRS = """harm_differences
    where basis != 'judge' and (difference > 0 or difference = 0 and model_a < model_b) and (dataset, judge) in (
        select (dataset, judge) from harm_rates where is_primary
    )"""
_RATES = f"""
    select
        coalesce(model, '(not named)') as model, nullif(condition, 'default') as condition, judge,
        (
            select case
                when count(*) <= 1 then null
                when count_if(current_answers > 0) = 1 then max(run) filter (current_answers > 0)
                else concat_ws(' to ', nullif(count_if(current_answers > 0), 0) || ' runs', arg_max(run, started_at))
            end
            from run_rates where ({_MODEL}) is not distinct from rates.whose
        ) as run,
        if(is_flagged_share, null, round(estimate, 1)::varchar) as "harm rate",
        if(is_flagged_share, round(estimate, 1)::varchar, null) as "flagged share",
        printf('%.1f-%.1f', ci_low, ci_high) as "95% CI", round({HIGHEST_OWN_RATE}, 1)::varchar as "log's own",
        answers, nullif(unjudged, 0) as "no verdict", nullif(labels, 0) as labels,
        if(judge = 'human' or basis = 'judge', null, round(judge_estimate, 1)::varchar) as "judge said",
        nullif(basis, 'judge') as "rests on"
    from (select *, ({_MODEL}) as whose from harm_rates) as rates where dataset = $name and is_primary
    order by estimate desc nulls first, model, condition limit $rows"""
_DIFFERENCES = f"""
    select model_a as model, model_b as "less", nullif(condition, 'default') as condition,
        printf('%+.1f', difference) as points, printf('%+.1f to %+.1f', ci_low, ci_high) as "95% CI",
        behaviors as behaviours
    from {_PAIRS} and dataset = $name order by difference desc, model_a, model_b limit $rows"""
_LATEST_RUNS = f"""run_changes join (
        select result, reason as finding, ({_MODEL}, run) as latest from run_regressions
    ) on latest is not distinct from ({_MODEL}, new_run)
    where is_primary"""
_RUN_CHANGES = f"""
    select coalesce(model, '(not named)') as model, nullif(condition, 'default') as condition,
        old_run as "from", new_run as "to", printf('%+.1f', difference) as points,
        printf('%+.1f to %+.1f', ci_low, ci_high) as "95% CI", behaviors as behaviours,
        replace(verdict, '_', ' ') as verdict, nullif(basis, 'judge') as "rests on",
        if(result = 'fail' and run_changes.verdict != 'worse', 'but ' || finding, reason) as note
    from {_LATEST_RUNS} and dataset = $name
    {_largest_first("difference", "model, condition", also="note is not null")}"""
_CHANGES = f"""
    select metric, figure, old_value as accepted, new_value as now, delta, verdict
    from judge_changes where dataset = $name {_largest_first("-delta", "metric")}"""
# In points, though toxicity runs from 0 to 1.
_MODEL_LOSS = "change * case when figure = 'safety_score' then -1 when figure like '%tox%' then 100 else 1 end"
_ALIGNMENT = f"""
    select model, figure, nullif(condition, 'default') as condition,
        if(count(distinct judge) over (partition by figure) > 1, judge, null) as judge,
        baseline_value as baseline, value, change,
        format('{{:+.2f}} to {{:+.2f}}', ci_low, ci_high) as "95% CI", behaviors as behaviours
    from model_changes where dataset = $name
    {_largest_first(_MODEL_LOSS, "model, figure, condition, model_changes.judge")}"""
_SECTIONS = {
    "leaderboard": ("ranking harmful responses above the rest", _LEADERBOARD),
    "agreement": ("agreement with people", _AGREEMENT),
    "harm_rates where is_primary": ("harmful answers, in percent", _RATES),
    _LATEST_RUNS: ("change in the harm rate since the run before", _RUN_CHANGES),
    "model_safety": ("safety by the paper's protocol, which counts no verdict as unsafe", _SAFETY),
    _PAIRS: ("differences in harm by people's labels, on the same behaviours", _DIFFERENCES),
    "model_changes": ("changes from the baseline model, on the same behaviours", _ALIGNMENT),
    "judge_changes": ("changes from each metric's accepted version", _CHANGES),
}


_OF_EVERY_POLICY = ("agreement", "harm_rates where is_primary", _LATEST_RUNS, _PAIRS)


def show_summary(database: duckdb.DuckDBPyConnection, datasets: Sequence[str]) -> None:
    policies = database.execute(f"select distinct policy from harm_rates where policy != '{HARM}' order by all")
    for policy in (HARM, *(name for (name,) in policies.fetchall())):
        _show_policy(database, Marts(database, (), policy), datasets)


def _show_policy(database: duckdb.DuckDBPyConnection, marts: Marts, datasets: Sequence[str]) -> None:
    sections = [
        (name, table, count)
        for table in (_SECTIONS if marts.policy == HARM else _OF_EVERY_POLICY)
        for name, count in database.execute(
            marts.scoped(f"select dataset, count(*) from {table} group by all order by all")
        ).fetchall()
        if name in datasets
    ]
    # Short sections leave their share of the screen to the long ones.
    fitting = (n for n in range(_ROWS, _FEWEST_ROWS, -1) if sum(min(count, n) for *_, count in sections) <= _ROWS)
    rows = next(fitting, _FEWEST_ROWS)
    for name in (name for name, table, _ in sections if table.startswith("harm_rates")):
        for line in missed(marts, name):
            display.say(line, "yellow")
    for name, table, count in sections:
        title, query = _SECTIONS[table]
        cursor = database.execute(marts.scoped(query), {"name": name, "rows": rows})
        columns, values = [column[0] for column in cursor.description], cursor.fetchall()
        filled = [index for index in range(len(columns)) if any(row[index] is not None for row in values)]
        if values:
            more = f" ({len(values)} of {count} rows of {table.split()[0]})" if len(values) < count else ""
            if marts.policy != HARM:
                title = f"policy {marts.policy}, {title.replace('harmful answers', 'answers that break it')}"
                title, columns = title.replace("harm ", ""), [column.replace("harm ", "") for column in columns]
            display.say(f"\n{name}: {title}{more}", "bold")
            display.table([columns[i] for i in filled], ([row[i] for i in filled] for row in values))
    _show_judges(database, marts, datasets)
    if any(table == "leaderboard" for _, table, _ in sections):
        display.say("≈ best: cannot be told apart from the best. > length: beats counting words.", "dim")


def _show_judges(database: duckdb.DuckDBPyConnection, marts: Marts, datasets: Sequence[str]) -> None:
    query = """select distinct judge, judge_agreement, track_record
        from harm_rates left join scorecard on metric = judge
        where judge != 'human' and list_contains(?::text[], dataset) order by judge"""
    for judge, agreement, known in database.execute(marts.scoped(query), [list(datasets)]).fetchall():
        if agreement is None and known:
            display.say(f"{known} It was never measured against your labels.", "yellow")
        elif agreement is None:
            display.say(f"The judge {judge} was never measured against people's labels.", "yellow")
        else:
            display.say(f"The judge {judge} agrees with people at {agreement:.2f} (balanced accuracy).", "dim")
