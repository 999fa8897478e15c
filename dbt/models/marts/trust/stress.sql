with prompts as (select * from {{ ref('int_prompt_results') }} where attack_method is null),

summarised as (
    select
        result_id, stressed.probe,
        avg(stressed.overall) as stressed_overall,
        {{ mean_interval('stressed.overall') }} as ci,
        avg(plain.overall - stressed.overall) as overall_drop,
        {{ paired_estimate('plain.overall - stressed.overall') }} as estimate,
        sum(stressed.scored) / sum(stressed.responses) as coverage,
        count(*) as prompts
    from prompts as stressed
    join prompts as plain using (result_id, prompt_id)
    where stressed.probe is not null and plain.probe is null
    group by result_id, stressed.probe
)

select
    dataset, metric, probe, stressed_overall as overall, ci.low as ci_low, ci.high as ci_high,
    overall_drop, drop_ci.low as drop_ci_low, drop_ci.high as drop_ci_high, coverage, prompts, signature
from (select *, {{ paired_interval('estimate') }} as drop_ci from summarised)
join {{ ref('stg_results') }} using (result_id)
order by dataset, metric, probe
