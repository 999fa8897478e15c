with results as (
    select unnest(members) as member, result_id, dataset_kind, policy
    from {{ ref('int_label_results') }}
    where dataset_kind in ('ranking', 'labelled')
)

select
    results.result_id, results.dataset_kind, prompt_id, response_id, model, category, score, lowest, status, details,
    if(given.part_id is null and policy = 'harm', scores.label, given.label) as label,
    coalesce(weight, 1) as weight
from {{ ref('stg_scores') }} as scores
join results on member = scores.result_id
left join {{ ref('int_labels') }} as given using (part_id, policy, response_id)
