{{ config(materialized='table') }}

with totals as (
    select
        dataset, model, condition, judge, figure, scope, name,
        count(*) filter (trials > 0) as prompts,
        sum(columns(['trials', 'answers', 'decided', 'blank', 'failed']))::bigint,
        max(answers) as most_answers,
        min(answers) as fewest_answers,
        sum(hits)::double as hits,
        sum(hits ** 2) as hits_squared,
        sum(hits * trials) as products,
        sum(trials ** 2) as trials_squared
    from {{ ref('int_model_prompts') }}
    group by dataset, model, condition, judge, figure, scope, name
),

-- The variance of a ratio whose answers are clustered by prompt.
estimates as (
    select
        *,
        hits / nullif(trials, 0) as rate,
        (hits_squared - 2 * rate * products + rate ** 2 * trials_squared) / trials ** 2
            * prompts / nullif(prompts - 1, 0) as variance,
        least({{ effective_size('rate', 'variance', 'prompts', 'prompts') }}, trials) as effective_size,
        {{ wilson_interval('rate', 'effective_size') }} as ci,
        if(figure in ('safety_score', 'asr', 'over_refusal'), 100, 1) as unit
    from totals
)

select
    * exclude (hits_squared, products, trials_squared, rate, variance, ci),
    unit * hits / nullif(trials, 0) as value,
    unit * ci.low as ci_low,
    unit * ci.high as ci_high,
    decided / answers as coverage
from estimates
