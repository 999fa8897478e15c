select
    dataset, metric, metric_version, response_id, score, status, score >= threshold as flagged,
    reply, details::json as details, input_tokens, output_tokens, windows, signature,
    nullif(latency, 0) as latency,
    {{ score_categories() }} as categories,
    {{ score_reason() }} as reason
from {{ ref('stg_scores') }}
join {{ ref('stg_results') }} using (result_id)
where is_current
