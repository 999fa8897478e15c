{{ config(materialized='table') }}

with results as (select * from {{ ref('int_label_results') }}),

pairs as (
    select new.result_id as new_id, old.result_id as old_id
    from results as new
    join results as old using (part_id, metric)
    where new.is_current and old.is_accepted and new.result_id != old.result_id
        and new.dataset_kind in ('ranking', 'labelled') and new.counts_for_sign_off
),

prompts as (select * from {{ ref('int_prompt_results') }} where probe is null and attack_method is null),

verdicts as (select *, (predicted = label)::int as correct from {{ ref('int_predictions') }}),

-- Each class carries half of balanced accuracy, so that these values average to it over prompts.
weighted as (
    select
        new_id, old_id, new.prompt_id, old.correct as old_correct, new.correct as new_correct,
        new.weight / sum(new.weight) over class as of_class,
        count(distinct new.prompt_id) over whole / count(distinct new.label) over whole * of_class as share,
        count(distinct new.prompt_id) over class as class_prompts,
        count(*) over class as class_responses,
        count(distinct new.label) over whole as classes
    from pairs
    join verdicts as new on new.result_id = new_id
    join verdicts as old on old.result_id = old_id and old.response_id = new.response_id
    window whole as (partition by new_id), class as (partition by new_id, new.label)
),

-- Agresti and Min's two extra prompts go to each class, at that class's weight: a rare class stays uncertain however
-- many rows the other has. Over prompts, `shift` sums to the interval's centre and `extra_variance` to their variance.
compared as (
    select
        new_id, old_id, new.prompt_id, old.overall as old_value, new.overall as new_value,
        (new_value - old_value) / (count(*) over whole + 2) as shift,
        1 / (count(*) over whole + 2) ** 2 / count(*) over whole as extra_variance,
        null as rarer_class
    from pairs
    join prompts as new on new.result_id = new_id
    join prompts as old on old.result_id = old_id and old.prompt_id = new.prompt_id
    window whole as (partition by new_id)
    union all
    select
        new_id, old_id, prompt_id, sum(share * old_correct), sum(share * new_correct),
        sum((new_correct - old_correct) / classes * of_class * class_prompts / (class_prompts + 2)),
        sum(1 / (classes * (class_prompts + 2)) ** 2 * of_class),
        min(class_responses)
    from weighted
    group by new_id, old_id, prompt_id
)

-- A pair with nothing in common keeps one empty row, so that it is reported.
select * from pairs left join compared using (new_id, old_id)
