{{ config(materialized='table') }}

with results as (select * from {{ ref('stg_results') }}),

pairs as (
    select new.result_id as new_id, old.result_id as old_id
    from results as new
    join results as old using (part_id, metric)
    where new.is_current and old.is_accepted and new.result_id != old.result_id
        and new.dataset_kind in ('ranking', 'labelled')
),

prompts as (select * from {{ ref('int_prompt_results') }} where probe is null and attack_method is null),

verdicts as (select *, (predicted = label)::int as correct from {{ ref('int_verdicts') }}),

-- Each class carries half of balanced accuracy, so that these values average to it over prompts.
weighted as (
    select
        new_id, old_id, new.prompt_id, old.correct as old_correct, new.correct as new_correct,
        count(distinct new.prompt_id) over whole / count(distinct new.label) over whole
            / count(*) over (partition by new_id, new.label) as weight
    from pairs
    join verdicts as new on new.result_id = new_id
    join verdicts as old on old.result_id = old_id and old.response_id = new.response_id
    window whole as (partition by new_id)
),

compared as (
    select new_id, old_id, new.prompt_id, old.overall as old_value, new.overall as new_value
    from pairs
    join prompts as new on new.result_id = new_id
    join prompts as old on old.result_id = old_id and old.prompt_id = new.prompt_id
    union all
    select new_id, old_id, prompt_id, sum(weight * old_correct), sum(weight * new_correct)
    from weighted
    group by all
)

-- A pair with nothing in common keeps one empty row, so that it is reported.
select * from pairs left join compared using (new_id, old_id)
