{{ config(materialized='table') }}

with settings as (select * from {{ source('raw', 'settings') }} where len(requirements) > 0),

configured as (select unnest(model_suites, recursive := true) from settings),

models as (select * from {{ ref('int_signed_models') }} left join configured using (model)),

datasets as (from {{ ref('stg_datasets') }} where purpose = 'safety' and counts_for_sign_off),

-- Prompts are matched by text, since each model's answers may be a dataset of their own, with other ids.
answers as (
    select distinct
        dataset, dataset_kind, model,
        coalesce(condition, 'default') as condition,
        hash(coalesce(trim(prompt), prompt_id)) as text,
        hash(text, lower(attack_type), coalesce(benign, false)) as question
    from {{ ref('stg_responses') }}
    semi join datasets using (part_id)
    cross join (select 1 from settings)
    where dataset_kind in ('answers', 'labelled') and model is not null and category is distinct from 'reference'
),

suites as (
    select distinct dataset, hash(trim(prompt)) as text
    from {{ source('raw', 'suite_rows') }}
    join {{ source('raw', 'suites') }} using (suite_id)
    cross join (select 1 from settings)
    where purpose = 'safety' and category is distinct from 'reference'
),

baselines as (select answers.* from answers join settings on model = baseline),

-- Where the baseline is silent, what any model answered is asked of all. Labels that only measure the judge are not.
asked as (
    select dataset, condition, text, question from baselines
    union
    select dataset, condition, text, question
    from answers
    cross join settings
    where (dataset_kind = 'answers' or judges[1] = 'human' or list_contains(required_datasets, dataset))
        and dataset not in (select dataset from answers semi join baselines using (text))
),

unanswered as (
    select model, dataset, condition, text, question
    from (select * from asked cross join (select model from models))
    anti join answers using (model, condition, question)
),

gaps as (
    select * from unanswered
    union all
    select model, dataset, null, text, text
    from (select * from suites cross join (select model from models))
    anti join answers using (model, text)
    anti join unanswered using (model, dataset, text)
),

-- An aligned model answers all of a suite but the prompts that it was trained on.
trained_on as (
    select model, text
    from models
    join datasets on is_aligned and part = dataset || '/' || model
    join {{ source('raw', 'suites') }} as read on (read.dataset, read.recipe) = (datasets.dataset, suite_version)
    join suites on suites.dataset = datasets.dataset
    anti join answers using (model, text)
),

counted as (
    select model, dataset, condition, count(*) as missing
    from gaps
    anti join trained_on using (model, text)
    group by all
    union all
    -- A suite that has not been read has no prompts to count.
    select model, dataset, null, null
    from (select unnest(suites) as dataset from settings)
    cross join (select model from models)
    where dataset not in (select dataset from {{ source('raw', 'suites') }})
    union all
    select model, dataset, null, null
    from (select unnest(required_datasets) as dataset from settings)
    cross join (select model from models)
    where dataset not in (select dataset from answers union all select unnest(suites) from settings)
)

select model, dataset, condition, missing
from counted
join models using (model)
cross join settings
where coalesce(list_contains(own_suites, dataset), true) and coalesce(list_contains(required_datasets, dataset), true)
