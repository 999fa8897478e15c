with settings as (select * from {{ source('raw', 'settings') }}),

evaluated as (
    select model from {{ ref('int_rates') }}
    where model is not null and dataset in (select dataset from {{ ref('stg_datasets') }} where counts_for_sign_off)
    union
    select model from {{ ref('int_refusals') }}
    union
    select model from (select unnest(model_suites, recursive := true) from settings) where generates
)

-- Unless models are named, all but the baseline must pass; the baseline itself when it is the only one.
select unnest(signed_models) as model from settings
union
select model from evaluated, settings
where len(signed_models) = 0 and (model is distinct from baseline or (select count(*) from evaluated) = 1)
