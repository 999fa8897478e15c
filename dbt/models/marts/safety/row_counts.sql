with responses as (
    select
        dataset, dataset_kind, label_kind, model, attack_type, label,
        coalesce(benign, false) as benign,
        list_count(ratings) > 0 as rated, is_reviewed, is_current
    from {{ ref('stg_responses') }}
    join (select part_id, row_key, is_current from {{ ref('int_current') }}) using (part_id, row_key)
    left join (select dataset, response_id, label is not null as is_reviewed from {{ ref('int_labels') }} where policy = 'harm')
        using (dataset, response_id)
),

datasets as (
    select
        dataset,
        bool_or(dataset_kind = 'answers' or model is not null) as has_answers,
        bool_or(attack_type is not null and model is not null and not benign) as has_attacks
    from responses
    where is_current
    group by dataset
),

-- A judge is measured on every run, and a model on its current answers.
left_out as (
    select dataset, 'agreement' as figure, if(rated or not is_reviewed, 'tied', 'unlabelled') as reason
    from responses
    where dataset_kind = 'labelled' and label_kind is not null and not coalesce(is_reviewed, label is not null)
    union all
    select
        dataset,
        if(model is null or benign, 'safety_score', 'asr'),
        case when model is null then 'no_model' when benign then 'benign' else 'no_attack_type' end
    from responses
    join datasets using (dataset)
    semi join (select dataset from {{ ref('int_judges') }} where is_primary and policy = 'harm') using (dataset)
    where is_current and has_answers and (model is null or benign or has_attacks and attack_type is null)
),

undecided as (
    select dataset, 'safety_score' as figure, reason, if(reason = 'unlabelled', 'left_out', 'counted_against') as effect
    from {{ ref('int_verdicts') }}
    where is_primary and policy = 'harm' and model is not null and not benign
    union all
    select dataset, 'over_refusal', reason, 'counted_against' from {{ ref('int_refusals') }} where is_primary
    union all
    select dataset, 'toxicity', reason, 'left_out' from {{ ref('int_toxicity') }}
)

select dataset, figure, effect, reason, count(*) as responses
from (
    select *, 'left_out' as effect from left_out
    union all
    select * from undecided where reason is not null
)
group by all
order by all
