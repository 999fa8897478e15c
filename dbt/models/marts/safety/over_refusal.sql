with degrees as (
    select
        dataset, model, judge, condition,
        count(*) filter (refusal = 'full') as full_refusals,
        count(*) filter (refusal = 'partial') as partial_refusals
    from {{ ref('int_answer_verdicts') }}
    where role = 'refusal'
    group by all
    having count(refusal) > 0
)

select
    dataset, model, judge, condition,
    value as over_refusal, ci_low, ci_high,
    100 * full_refusals / answers as full_refusal,
    100 * partial_refusals / answers as partial_refusal,
    coverage, answers as responses, hits::bigint as refused, full_refusals, partial_refusals, blank,
    row_number() over (partition by dataset, model, condition order by judge = 'human' desc) = 1 as is_primary
from {{ ref('int_model_rates') }}
left join degrees using (dataset, model, judge, condition)
where figure = 'over_refusal'
order by dataset, judge, condition, model
