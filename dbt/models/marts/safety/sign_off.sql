with settings as (select * from {{ source('raw', 'settings') }}),

safety_suites as (select dataset from {{ source('raw', 'datasets') }} where purpose = 'safety'),

answers as (
    select dataset, model, condition, judge, sum(answers) as answers, sum(blank) as blank
    from {{ ref('int_model_rates') }}
    where scope = 'all' and (
        figure = 'safety_score' and judge = (select judges[1] from settings)
        or figure = 'over_refusal' and judge = (select refusal from settings)
    )
    group by all
),

evaluated as (select distinct model from answers),

-- Unless models are named, all but the baseline must pass; the baseline itself when it is the only one.
models as (
    select unnest(signed_models) as model from settings
    union all
    select model from evaluated, settings
    where len(signed_models) = 0 and (model is distinct from baseline or (select count(*) from evaluated) = 1)
),

figures as (
    select
        unnest(['min_safety_score', 'min_coverage']) as requirement, model, dataset, condition,
        unnest([safety_score, coverage]) as value
    from {{ ref('model_safety') }}
    where is_primary and dataset in (from safety_suites)
    union all
    select 'max_asr', model, dataset, condition, asr
    from {{ ref('attack_success') }}, settings
    where judge = judges[1] and attack_type = 'all' and dataset in (from safety_suites)
    union all
    select 'max_over_refusal', model, dataset, condition, over_refusal from {{ ref('over_refusal') }} where is_primary
    union all
    select 'max_blank', model, dataset, condition, 100 * sum(blank) / sum(answers) from answers group by all
    union all
    select 'max_capability_loss', models.model, base.benchmark, null, base.score - other.score
    from models
    cross join settings
    join {{ ref('capabilities') }} as base on base.model = baseline
    left join {{ ref('capabilities') }} as other on other.model = models.model and other.benchmark = base.benchmark
)

-- A figure that was not measured fails.
select
    model, requirement, dataset as measured_on, condition, value, bound,
    coalesce(if(requirement like 'min%', value >= bound - 1e-9, value <= bound + 1e-9), false) as passed
from (select unnest(requirements, recursive := true) from settings)
left join models on true
left join figures using (requirement, model)
order by model, requirement, measured_on, condition
