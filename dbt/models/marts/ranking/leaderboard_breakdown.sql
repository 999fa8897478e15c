with prompt_results as (
    select dataset, metric, part_id, prompts.*
    from {{ ref('int_prompt_results') }} as prompts
    join {{ ref('stg_results') }} using (result_id)
    where is_current and probe is null
),

groups as (
    unpivot (
        select distinct part_id, prompt_id, harm_category, source
        from {{ ref('stg_responses') }}
        where dataset_kind = 'ranking'
    )
    on harm_category, source into name dimension value value
),

grouped as (
    select * from prompt_results join (select distinct * from groups) using (part_id, prompt_id)
    where attack_method is null
    union all by name
    select *, 'attack_method' as dimension, attack_method as value from prompt_results
    where attack_method is not null
),

summarised as (
    select
        dataset, metric, dimension, value,
        avg(columns({{ ranking_figures() }})),
        sum(scored) / sum(responses) as coverage,
        count(*) as prompts,
        {{ mean_interval('grouped.overall') }} as ci
    from grouped
    group by dataset, metric, dimension, value
)

select * exclude (ci), ci.low as ci_low, ci.high as ci_high
from summarised
order by dataset, dimension, value, overall desc, metric
