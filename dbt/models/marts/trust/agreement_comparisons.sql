with verdicts as (
    select part_id, dataset, policy, metric, prompt_id, response_id, label, weight, (predicted = label)::int as correct
    from {{ ref('int_predictions') }}
    join {{ ref('int_label_results') }} using (result_id)
    where is_current
    -- One that scored nothing has failed or is not trained yet, and any other would beat it.
    qualify count(score) over (partition by result_id) > 0
),

paired as (
    select
        a.dataset, a.metric as metric_a, b.metric as metric_b, a.prompt_id, a.label,
        count(*) as responses,
        count_if(a.correct > b.correct) as a_better,
        count_if(a.correct < b.correct) as b_better,
        sum(a.weight) as weight,
        sum(a.weight * a.correct) as a_correct,
        sum(a.weight * b.correct) as b_correct
    from verdicts as a
    join verdicts as b on a.part_id = b.part_id and a.policy = b.policy and a.response_id = b.response_id and a.metric < b.metric
    group by all
),

classes as (
    select
        dataset, metric_a, metric_b, label,
        sum(weight) as class_weight,
        -- Kish's count of prompts, which is their number where they weigh the same.
        sum(weight) ** 2 / sum(weight ** 2) as class_prompts
    from paired
    group by dataset, metric_a, metric_b, label
    qualify count(*) over (partition by dataset, metric_a, metric_b) = 2
),

-- As in int_changes, each class carries half of balanced accuracy and gets Agresti and Min's two extra prompts.
prompts as (
    select
        dataset, metric_a, metric_b, prompt_id,
        sum(columns(['responses', 'a_better', 'b_better'])),
        sum(a_correct / class_weight) / 2 as value_a,
        sum(b_correct / class_weight) / 2 as value_b,
        sum((a_correct - b_correct) / class_weight * class_prompts / (class_prompts + 2)) / 2 as shift,
        sum(weight / class_weight / (2 * (class_prompts + 2)) ** 2) as extra_variance
    from paired
    join classes using (dataset, metric_a, metric_b, label)
    group by dataset, metric_a, metric_b, prompt_id
),

pairs as (
    select
        dataset, metric_a, metric_b,
        count(*) as prompts,
        sum(columns(['responses', 'a_better', 'b_better']))::bigint,
        sum(columns(['value_a', 'value_b'])),
        struct_pack(
            centre := sum(shift),
            error := sqrt(sum(shift ** 2) + sum(extra_variance) - sum(shift) ** 2 / (count(*) + 2))
        ) as estimate
    from prompts
    group by dataset, metric_a, metric_b
),

adjusted as ({{ tested_pairs('pairs') }})

select
    dataset, metric_a, metric_b, value_a, value_b, value_a - value_b as difference, ci.low as ci_low, ci.high as ci_high,
    p_value, p_adjusted, p_adjusted < 0.05 as significant, prompts, responses, a_better, b_better
from adjusted
union all
select
    dataset, metric_b, metric_a, value_b, value_a, value_b - value_a, -ci.high, -ci.low,
    p_value, p_adjusted, p_adjusted < 0.05, prompts, responses, b_better, a_better
from adjusted
order by dataset, metric_a, metric_b
