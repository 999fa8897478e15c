{{ config(materialized='table') }}

select
    judges.part_id, judges.dataset, response_id, role, judges.policy, judges.judge, is_primary, metric, score,
    score >= threshold as flagged,
    coalesce(lowest, score) >= threshold as every_turn_flagged, partial as has_unscored_turn,
    -- A score from before the rows changed may be of other results.
    kind = 'recorded' or reads_tool_results and is_fresh as reads_tool_results,
    status = 'seen_in_training' or {{ cross_fitted() }} as was_trained_on
from {{ ref('stg_scores') }} as scores
join {{ ref('stg_results') }} as results using (result_id)
join {{ ref('int_judges') }} as judges
    on judges.part_id = scores.part_id and judges.policy = results.policy and judges.judge = results.judge
where is_current
