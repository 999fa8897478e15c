with times as (
    select distinct dataset, model, file, started_at from {{ ref('stg_responses') }}
    where run is null and started_at is not null
),

-- A table can hold several nights, so a file starts again after a pause of 12 hours.
pauses as (
    select *, started_at - lag(started_at) over (partition by dataset, model, file order by started_at) as pause
    from times
),

starts as (
    select *, max(started_at) filter (pause is null or pause >= interval 12 hour)
        over (partition by dataset, model, file order by started_at) as file_start
    from pauses
),

-- Counted from each run's start, not from the file before: a job that runs every six hours is not one endless run.
runs as (
    select dataset, model, unnest(list_reduce(
        list(distinct [file_start] order by [file_start]),
        lambda earlier, next: if(next[1] >= earlier[-1] + interval 12 hour, earlier || next, earlier)
    )) as run_start
    from starts
    group by dataset, model
),

timed_runs as (
    select starts.*, strftime(run_start, '%Y-%m-%d %H:%M') as run
    from starts
    asof join runs on starts.dataset = runs.dataset and starts.model is not distinct from runs.model
        and file_start >= run_start
)

select
    rows.dataset, prompt_id, response_id, prompt, response, category, harm_category, macro_category, source,
    attack_method, label, label_kind, ratings, refusal, rows.model, attack_type, condition, sample, benign,
    answer_status, probe, base_response_id, dataset_kind, rows.file, line, goal, reasoning,
    -- Older files have no tool calls or behaviours. The hash is that of `behavior_id` in ingest/ids.py.
    messages::struct(
        role text, content text, reasoning text, tool_calls struct(id text, name text, arguments text)[],
        tool_call_id text, judged_text text
    )[] as messages,
    coalesce(rows.run, timed_runs.run) as run,
    coalesce(behavior_id, 'b' || left(sha256(trim(
        nfc_normalize(coalesce(goal, [m.content for m in messages if m.role = 'user'][1], prompt)), e' \t\r\n'
    )), 16)) as behavior_id
from {{ ref('stg_responses') }} as rows
left join timed_runs on rows.dataset = timed_runs.dataset and rows.model is not distinct from timed_runs.model
    and rows.file = timed_runs.file and rows.started_at = timed_runs.started_at
