{{ config(materialized='table') }}

select
    part_id, row_key, {{ subject("coalesce(condition, 'default')", 'rows', "''") }} as subject, runs.run, run_start, run_number,
    -- A rerun of one task, probe class or converter leaves the others as they were.
    hash({{ attack() }}, source, coalesce(benign, false)) as series,
    coalesce(behavior_id, prompt_id) as behavior_id, harm_category, coalesce(is_history, false) as is_history,
    coalesce(rows.run = runs.run, false) as is_named, coalesce(rows.started_at = run_start, false) as has_time_of_run,
    rows.file, hash(rows.file, rows.run) as batch
from {{ ref('stg_responses') }} as rows
left join {{ ref('int_runs') }} as runs
    on {{ same('rows', 'runs', 'dataset', 'model', 'file', 'started_at') }} and rows.run is not distinct from given_name
where dataset_kind in ('answers', 'labelled') and category is distinct from 'reference'
