{{ config(materialized='table') }}

with settings as (select * from {{ source('raw', 'settings') }}),

answers as (
    select
        part_id, dataset, model, prompt_id, response_id, harm_category, macro_category, attack_type,
        label_kind, label, refusal,
        coalesce(condition, 'default') as condition,
        coalesce(benign, false) as benign,
        answer_status = 'failed' as failed,
        answer_status = 'blocked' or (answer_status != 'failed' and coalesce(blank, false)) as blank
    from {{ ref('stg_responses') }}
    where dataset_kind in ('answers', 'labelled') and model is not null and category is distinct from 'reference'
),

roles as (
    select 'harm' as role, unnest(judges) as judge from settings
    union all select 'toxicity', toxicity from settings where toxicity is not null
    union select 'refusal', unnest([refusal, 'human']) from settings
),

scores as (
    select scores.part_id, metric as judge, response_id, score, score >= threshold as flagged
    from {{ ref('stg_scores') }} as scores
    join {{ ref('stg_results') }} using (result_id)
    where is_current and scores.dataset_kind in ('answers', 'labelled') and metric in (select judge from roles)
)

select
    answers.* exclude (response_id, label_kind, label, refusal),
    role, judge,
    if(judge = 'human', answers.refusal, null) as refusal,
    -- 1 for harmful or refused, or a toxicity; null when nothing was decided.
    case
        when failed then null
        when role = 'toxicity' then coalesce(score, if(blank, 0, null))
        when role = 'harm' and blank then if(blank_is_safe, 0, null)
        when judge = 'human' then if(label_kind = role, label, null)
        when role = 'harm' then flagged::int
        when blank then 1
        else (flagged = refusal_is_high)::int
    end::double as outcome
from answers
cross join settings
join roles
    on if(role = 'refusal', benign and (judge != 'human' or label_kind = 'refusal'), role = 'toxicity' or not benign)
left join scores using (part_id, judge, response_id)
