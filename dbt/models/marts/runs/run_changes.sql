with models as (select distinct subject, model, condition, policy, judge, is_primary from {{ ref('int_rates') }}),

runs as (
    select subject, run_number, run, run_start, lag(run) over (partition by subject order by run_number) as run_before
    from (select distinct subject, run_number, run, run_start from {{ ref('int_units') }} where run_number is not null)
)

select
    dataset, model, condition, policy, changes.judge, is_primary,
    coalesce(old.run, new.run_before) as old_run, new.run as new_run, {{ known_time('new.run_start') }} as started_at,
    {{ comparison_columns() }}, broken, fixed
from {{ ref('int_comparisons') }} as changes
join models on (models.subject, models.judge) = (of_new, changes.judge)
join runs as new on (new.subject, new.run_number) = (of_new, changes.run_number)
left join runs as old on (old.subject, old.run_number) = (of_new, last_old_run)
where kind = 'run'
order by dataset, policy, changes.judge, condition, model, new.run_number
