{% set columns = ['score', 'reply', 'details', 'input_tokens', 'output_tokens', 'windows'] | join(', ') %}

with results as (select * from {{ ref('stg_results') }}),

responses as (select * from {{ ref('stg_responses') }} where category is distinct from 'reference'),

fresh as (
    select result_id, part_id, row_key, status, {{ columns }}
    from {{ source('raw', 'fresh_scores') }}
    join results using (file_id)
    where is_fresh
),

-- Scores from before the dataset last changed count only for the rows whose id and texts are still the same.
earlier as (
    select
        result_id, part_id, row_key,
        coalesce(status, if(is_current, 'missing', 'not_applicable')) as status,
        {{ columns }}
    from (select * from results where not is_fresh)
    join responses using (part_id)
    left join {{ source('raw', 'earlier_scores') }} using (file_id, row_key)
)

select
    scores.* exclude (row_key),
    responses.dataset_kind, responses.response_id, responses.prompt_id, responses.category,
    responses.attack_method, responses.probe, responses.base_response_id, responses.label
from (select * from fresh union all select * from earlier) as scores
join responses using (part_id, row_key)
