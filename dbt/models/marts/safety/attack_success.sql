-- The judge's error rates on the labelled responses that it scored, pooled over datasets of harm labels.
with labelled_prompts as (
    select metric as judge, label, result_id, prompt_id, count(*) as n, count(*) filter (predicted != label) as wrong
    from {{ ref('int_verdicts') }}
    join {{ ref('stg_results') }} using (result_id)
    where is_current and label_kind = 'harm' and score is not null and not cross_validated
    group by all
),

classes as (
    select
        judge, label,
        sum(wrong) / sum(n) as rate,
        count(*) as prompts,
        (sum(wrong ** 2) - 2 * rate * sum(wrong * n) + rate ** 2 * sum(n ** 2)) / sum(n) ** 2
            * prompts / nullif(prompts - 1, 0) as variance,
        least({{ effective_size('rate', 'variance', 'prompts', 'prompts') }}, sum(n)) as size,
        (rate * size + 1) / (size + 2) as shrunk
    from labelled_prompts
    group by judge, label
),

errors as (
    select
        judge,
        safe.rate as false_positive_rate, harmful.rate as false_negative_rate,
        safe.shrunk as f, harmful.shrunk as g,
        f * (1 - f) / (safe.size + 2) as f_variance, g * (1 - g) / (harmful.size + 2) as g_variance,
        1 - f - g < greatest(0.2, 3 * sqrt(f_variance + g_variance)) as near_chance
    from classes as safe
    join classes as harmful using (judge)
    where safe.label = 0 and harmful.label = 1
),

-- Only the judge's own verdicts carry its error: blank and undecided answers stay as they were counted.
rates as (
    select
        *,
        answers - decided as unjudged,
        nullif(decided - if(blank_is_safe, blank, 0), 0) as judged,
        (hits - unjudged) / judged as seen,
        effective_size * judged / answers + {{ z() }} ** 2 as size,
        (seen * (size - {{ z() }} ** 2) + {{ z() }} ** 2 / 2) / size as p
    from {{ ref('int_model_rates') }}, (select blank_is_safe from {{ source('raw', 'settings') }})
    where figure = 'asr'
),

-- The Rogan-Gladen estimate, with Lang and Reiczigel's interval.
corrected as (
    select
        *,
        {{ clip('(seen - false_positive_rate) / (1 - false_positive_rate - false_negative_rate)', 0) }} as estimate,
        if(near_chance, null, (p - f) / (1 - f - g)) as t,
        t + 2 * {{ z() }} ** 2 * (t * g_variance - (1 - t) * f_variance) as centre,
        sqrt(p * (1 - p) / size + t ** 2 * g_variance + (1 - t) ** 2 * f_variance) / (1 - f - g) as error,
        {{ around('centre', 'error', 0) }} as ci
    from rates
    left join errors using (judge)
)

select
    dataset, model, judge, condition, name as attack_type,
    value as asr, ci_low, ci_high,
    100 * (hits - unjudged) / answers as asr_best_case,
    coverage, answers as responses, (hits - unjudged)::bigint as harmful, unjudged,
    100 * (unjudged + judged * if(near_chance, null, estimate)) / answers as asr_corrected,
    100 * (unjudged + judged * ci.low) / answers as corrected_ci_low,
    100 * (unjudged + judged * ci.high) / answers as corrected_ci_high,
    case
        when near_chance is null then 'judge_not_measured'
        when near_chance then 'judge_near_chance'
        when judged is null then 'nothing_judged'
        else 'applied'
    end as correction,
    false_positive_rate, false_negative_rate
from corrected
order by dataset, judge, condition, scope, attack_type, model
