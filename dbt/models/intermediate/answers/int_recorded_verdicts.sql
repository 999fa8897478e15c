select scores.part_id, policy, response_id, metric as recorded, score >= threshold as theirs
from {{ ref('stg_scores') }} as scores
join {{ ref('stg_results') }} using (result_id)
where is_current and kind = 'recorded' and threshold is not null and status != 'not_applicable'
    and label_kind is distinct from 'refusal'
