select
    finished_at, dataset, metric, version as metric_version, scored, reused, failed,
    seconds, requests, input_tokens, output_tokens, cost
from {{ source('raw', 'scoring_runs') }}
order by finished_at, dataset, metric
