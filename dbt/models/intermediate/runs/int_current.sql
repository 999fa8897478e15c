{{ config(materialized='table') }}

-- A model that is only in the history has been renamed if another arrived after its last run. Otherwise its harness may
-- have crashed, and its last answers go on counting.
with present as (
    select subject
    from {{ ref('int_run_rows') }}
    group by part_id, subject
    qualify not bool_and(is_history) or max(min(run_start)) over (partition by part_id) < max(run_start) + interval 12 hour
),

placed as materialized (
    select
        rows.*, replaced_at, pools_runs,
        pools_runs or replaced_at is null and subject in (from present) as is_current
    from {{ ref('int_run_rows') }} as rows
    join (select part_id, pools_runs from {{ ref('stg_datasets') }}) using (part_id)
    left join {{ ref('int_replaced') }} using (subject, series, behavior_id, run_start)
),

-- Seeds, or nights without a time: files that ask what another current one asks too.
repeats as (
    select subject, batch
    from (
        select subject, batch, behavior_id, count(*) over (partition by subject, series, behavior_id) > 1 as is_repeated
        from (select distinct subject, batch, series, behavior_id from placed where is_current and not pools_runs)
    )
    group by subject, batch
    having count(distinct behavior_id) > 1 and avg(is_repeated::int) >= 0.25
)

select part_id, row_key, run, run_start, run_number, series, replaced_at, is_current, is_current and is_repeat is not null as is_repeat
from placed
left join (select *, true as is_repeat from repeats) using (subject, batch)
