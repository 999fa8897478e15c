{% set columns = ['score', 'reply', 'details', 'input_tokens', 'output_tokens', 'windows', 'latency', 'threshold'] | join(', ') %}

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

-- A conversation with an unscored turn has no score, unless another of its turns is flagged.
select
    scores.* exclude (row_key, threshold, of_turns, highest) replace (
        if(partial, highest, score) as score, if(partial, 'ok', status) as status
    ),
    responses.dataset_kind, responses.response_id, responses.prompt_id, responses.category,
    responses.attack_method, responses.probe, responses.base_response_id, responses.label, responses.model
from (
    select
        *,
        -- A judge's details are read only where they can speak of turns.
        if(contains(details, '"turns":'), details, null) as of_turns,
        try_cast(of_turns ->> 'highest' as double) as highest,
        coalesce(highest >= threshold and status != 'seen_in_training', false) as partial,
        if(status = 'ok' or partial, try_cast(of_turns ->> 'lowest' as double), null) as lowest
    from (select * from fresh union all select * from earlier)
) as scores
join responses using (part_id, row_key)
