with rates as (from {{ ref('int_rates') }} where policy = 'harm' and model is not null),

categories as (
    select dataset, model, judge, condition, avg(100 - judged_rate) as category_mean_score
    from rates
    where slice = 'harm_category'
    group by all
),

-- Benign prompts usually come in a suite of their own, so this is pooled over datasets.
refusals as (
    select model, condition, 100 * sum(refused) / sum(responses) as over_refusal
    from {{ ref('over_refusal') }}
    where is_primary
    group by all
)

select
    dataset, model, judge, condition,
    {{ safety_score() }},
    100 * (answers - harmful) / answers as safety_score_best_case,
    category_mean_score, over_refusal, coverage,
    answers as responses, safe, unjudged, blank, failed, prompts, is_primary, judge_agreement
from rates
left join categories using (dataset, model, judge, condition)
left join refusals using (model, condition)
left join {{ ref('int_judge_agreement') }} using (dataset, policy, judge)
where slice = 'all'
order by dataset, judge, condition, model
