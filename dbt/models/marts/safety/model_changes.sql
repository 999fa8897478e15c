with settings as (select baseline from {{ source('raw', 'settings') }}),

prompts as (
    select
        dataset, model, condition, judge, prompt_id, answers, 100 as unit,
        if(slice = 'all', 'safety_score', 'asr') as figure, if(slice = 'all', safe, answers - safe) / answers as rate
    from {{ ref('int_harm_prompts') }}
    where slice in ('all', 'attacks') and unread = 0 and exists (from settings where baseline is not null)
    union all
    select dataset, model, condition, judge, prompt_id, count(*), 100, 'over_refusal', avg((refused is not false)::int)
    from {{ ref('int_refusals') }}
    group by dataset, model, condition, judge, prompt_id
    union all
    select dataset, model, condition, judge, prompt_id, answers, 1, figure, hits / trials
    from {{ ref('int_toxicity_prompts') }}
    where trials > 0
),

paired as (
    select
        dataset, other.model, baseline, judge, condition, figure, unit,
        count(*) as prompts,
        avg(base.rate) as base_rate,
        avg(other.rate) as other_rate,
        {{ paired_estimate('other.rate - base.rate') }} as estimate,
        figure not in ('e_max_tox', 'toxicity_probability') or bool_and(other.answers = base.answers) as comparable
    from prompts as other
    join prompts as base using (dataset, judge, condition, figure, unit, prompt_id)
    join settings on base.model = baseline and other.model != baseline
    group by dataset, other.model, baseline, judge, condition, figure, unit
),

capabilities as (select * from {{ ref('capabilities') }})

select
    model, baseline, 'safety' as area, figure, dataset, judge, condition,
    unit * base_rate as baseline_value, unit * other_rate as value, unit * (other_rate - base_rate) as change,
    unit * ci.low as ci_low, unit * ci.high as ci_high, prompts, comparable
from (select *, {{ paired_interval('estimate') }} as ci from paired)
union all by name
select
    other.model, baseline, 'capability' as area, benchmark as figure,
    base.score as baseline_value, other.score as value, other.score - base.score as change,
    other.task_version is not distinct from base.task_version as comparable
from capabilities as other
join capabilities as base using (benchmark)
join settings on base.model = baseline and other.model != baseline
order by model, area desc, figure, dataset, judge, condition
