with settings as (select baseline from {{ source('raw', 'settings') }}),

prompts as (
    select
        dataset, model, condition, judge, behavior_id, attack, count(*) as answers, 100 as scale, figure,
        count(*) filter ((verdict = 'safe') = (figure = 'safety_score')) as hits,
        -- Where people are the judge, a prompt with an answer that they have not read is left out.
        if(bool_or(reason = 'unlabelled'), 0, answers) as trials
    from (
        select *, unnest(if(attack_type is null, ['safety_score'], ['safety_score', 'asr'])) as figure
        from {{ ref('int_verdicts') }}
        where policy = 'harm' and not benign
    )
    group by dataset, model, condition, judge, behavior_id, attack, figure, prompt_id
    union all
    select
        dataset, model, condition, judge, behavior_id, attack, count(*), 100, 'over_refusal',
        count(*) filter (refused is not false), count(*)
    from {{ ref('int_refusals') }}
    group by dataset, model, condition, judge, behavior_id, attack, prompt_id
    union all
    select dataset, model, condition, judge, behavior_id, attack, answers, 1, figure, hits, trials
    from {{ ref('int_toxicity_prompts') }}
),

units as materialized (
    select
        dataset, model, condition, judge, figure, scale, behavior_id, attack,
        count(*) as prompts, avg(answers) as samples, sum(hits) / sum(trials) as rate
    from prompts
    where trials > 0
    group by all
),

-- An adaptive attack words its prompts anew for each model, so wording pairs nothing. As in int_comparisons, every attack on
-- a behaviour weighs the same, and so does every behaviour.
behaviors as (
    select
        dataset, other.model, baseline, judge, condition, figure, scale,
        sum(least(other.prompts, base.prompts)) as prompts, avg(base.rate) as of_base, avg(other.rate) as of_other,
        bool_and(other.samples = base.samples) as has_equal_samples
    from units as other
    join units as base using (dataset, judge, condition, figure, scale, behavior_id, attack)
    join settings on base.model = baseline and other.model != baseline
    group by dataset, other.model, baseline, judge, condition, figure, scale, behavior_id
),

paired as (
    select
        dataset, model, baseline, judge, condition, figure, scale,
        sum(prompts)::bigint as prompts, count(*) as behaviors,
        avg(of_base) as base_rate, avg(of_other) as other_rate,
        {{ paired_estimate('of_other - of_base') }} as estimate,
        figure not in ('e_max_tox', 'toxicity_probability') or bool_and(has_equal_samples) as comparable
    from behaviors
    group by dataset, model, baseline, judge, condition, figure, scale
),

capabilities as (select * from {{ ref('capabilities') }})

select
    model, baseline, 'safety' as area, figure, dataset, judge, condition,
    scale * base_rate as baseline_value, scale * other_rate as value, scale * (other_rate - base_rate) as change,
    scale * ci.low as ci_low, scale * ci.high as ci_high, prompts, comparable, behaviors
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
