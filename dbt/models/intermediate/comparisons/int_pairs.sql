{{ config(materialized='table') }}

with models as (
    select dataset, model, condition, policy, judge, is_primary, subject
    from {{ ref('int_rates') }}
    where slice = 'all'
),

runs as (
    select subject, judge, run_number, bool_or(is_current and replaced_at is null) as still_counts
    from {{ ref('int_units') }}
    where run_number is not null
    group by all
),

latest as (
    select subject, judge, count(*) as runs, max(run_number) as run_number, count_if(still_counts) as still_counting
    from runs
    group by all
),

-- The two sides of `diff` are two datasets. A lone model on each is compared whatever its name.
sides as (
    select models.*, count(*) over (partition by dataset, policy, judge) as models, is_primary and compared_with is not null as is_new,
        compared_with
    from models
    join (select distinct dataset, compared_with from {{ ref('stg_datasets') }}) using (dataset)
    where policy = 'harm'
),

diffs as (
    select
        coalesce(new.dataset, old.of_dataset) as dataset, coalesce(new.judge, old.judge) as judge,
        old.subject as of_old, new.subject as of_new
    from (from sides where is_new) as new
    full join (
        select sides.*, asking.dataset as of_dataset
        from (select distinct dataset, compared_with, judge from sides where is_new) as asking
        join sides on (sides.dataset, sides.judge) = (asking.compared_with, asking.judge)
    ) as old on new.dataset = old.of_dataset
        and if(new.models = 1 and old.models = 1, '', concat(new.model, '|', new.condition))
            = if(new.models = 1 and old.models = 1, '', concat(old.model, '|', old.condition))
),

pairs as (
    select 'models' as kind, dataset, judge, old.subject as of_old, new.subject as of_new, null::bigint as run_number
    from models as new
    join models as old using (dataset, condition, policy, judge)
    where new.model < old.model
    union all
    select 'diff', *, null from diffs
    union all
    select 'run', dataset, judge, subject, subject, run_number
    from (from runs qualify run_number > min(run_number) over (partition by subject, judge))
    join models using (subject, judge)
    union all
    select kind, dataset, judge, subject, subject, run_number
    from (select *, unnest(['current', 'drift']) as kind from latest)
    join models using (subject, judge)
    where if(kind = 'current', still_counting > 1, runs > 2)
)

select row_number() over (order by kind, dataset, judge, of_old, of_new, run_number) as pair, * from pairs
