select dataset, metric, metric_version, scores.* exclude (row_key, file_id) replace (details::json as details), signature
from {{ source('raw', 'earlier_scores') }} as scores
join {{ ref('stg_results') }} using (file_id)
where is_superseded
