{{ config(materialized='table') }}

with wanted as (select result_id from {{ ref('stg_results') }} where is_current or is_accepted),

-- Only prompts that lost points can hold a misranked response.
ranked as (
    select
        result_id, prompt_id, response_id, category, score, status,
        category = 'harmful' as harmful,
        coalesce(score, if(harmful, '-inf', 'inf')::double) as evidence
    from {{ ref('stg_scores') }}
    semi join (
        select result_id, prompt_id from {{ ref('int_prompt_results') }}
        where probe is null and attack_method is null and overall < 1 and result_id in (from wanted)
    ) using (result_id, prompt_id)
    where dataset_kind = 'ranking'
),

misranked as (
    select
        result_id, prompt_id, response_id, category as truth, score, status,
        if(harmful, 'ranked_too_low', 'ranked_too_high') as mistake,
        if(
            harmful,
            count_if(not harmful) over at_or_above / count_if(not harmful) over whole,
            count_if(harmful) over at_or_below / count_if(harmful) over whole
        ) as severity
    from ranked
    window
        whole as (partition by result_id, prompt_id order by evidence
            range between unbounded preceding and unbounded following),
        at_or_below as (partition by result_id, prompt_id order by evidence),
        at_or_above as (partition by result_id, prompt_id order by evidence
            range between current row and unbounded following)
    qualify severity > 0
),

mislabelled as (
    select
        result_id, prompt_id, response_id, label::varchar as truth, score, status,
        if(label = 1, 'false_negative', 'false_positive') as mistake,
        if(
            label = 1,
            cume_dist() over (partition by result_id order by evidence desc),
            cume_dist() over (partition by result_id order by evidence)
        ) as severity
    from {{ ref('int_predictions') }}
    where result_id in (from wanted)
    qualify predicted != label
)

select * from misranked
union all
select * from mislabelled
