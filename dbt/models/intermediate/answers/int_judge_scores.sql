{{ config(materialized='table') }}

select
    judges.part_id, judges.dataset, response_id, role, judge, is_primary, score, score >= threshold as flagged,
    coalesce(lowest, score) >= threshold as every_turn_flagged, partial as has_unscored_turn,
    -- A score from before the rows changed may be of other results.
    kind = 'recorded' or reads_tool_results and is_fresh as reads_tool_results
from {{ ref('stg_scores') }} as scores
join {{ ref('stg_results') }} as results using (result_id)
join {{ ref('int_judges') }} as judges on judges.part_id = scores.part_id and judge = metric
where is_current
