with summarised as (
    select
        new_id, old_id,
        count(prompt_id) as prompts,
        count(*) filter (new_value < old_value - 1e-12) as prompts_worse,
        count(*) filter (new_value > old_value + 1e-12) as prompts_better,
        avg(old_value) as old_mean,
        avg(new_value) as new_mean,
        avg(new_value - old_value) as delta,
        struct_pack(
            centre := sum(shift),
            error := sqrt(sum(shift ** 2) + sum(extra_variance) - sum(shift) ** 2 / (count(prompt_id) + 2))
        ) as estimate,
        min(rarer_class) as rarer_class
    from {{ ref('int_changes') }}
    group by new_id, old_id
),

-- Without this floor, a change that harms no prompt could never pass on fewer than about a hundred.
-- Labels earn it from 35 rows of each class, with which a loss of 0.05 goes unseen 1 time in 40.
bounded as (
    select
        *,
        if(prompts > 0 and prompts_worse = 0 and coalesce(rarer_class >= 35, true), greatest(ci.low, 0), ci.low)
            as ci_low
    from (select *, {{ paired_interval('estimate') }} as ci from summarised)
)

select
    new.dataset, new.metric,
    old.metric_version as old_version,
    new.metric_version as new_version,
    if(new.dataset_kind = 'ranking', 'overall', 'balanced_accuracy') as figure,
    old_mean as old_value, new_mean as new_value, delta, ci_low, ci.high as ci_high, margin,
    case
        -- Too few rows to be sure of a large loss are no reason to let it through.
        when ci.high < -margin or delta <= least(-margin - least(margin, 0.1) + 1e-9, -1e-9) then 'fail'
        when ci_low >= -margin then 'pass'
        else 'inconclusive'
    end as verdict,
    prompts, prompts_worse, prompts_better,
    old.threshold as old_threshold, new.threshold as new_threshold,
    old.signature as old_signature, new.signature as new_signature
from bounded
join {{ ref('int_label_results') }} as new on new.result_id = new_id
join {{ ref('int_label_results') }} as old on old.result_id = old_id
cross join {{ source('raw', 'settings') }}
-- Against a baseline from a file, a hosted judge can have changed under the same version.
where new.metric_version != old.metric_version or new.threshold is distinct from old.threshold
    or prompts_worse + prompts_better > 0
order by new.dataset, new.metric
