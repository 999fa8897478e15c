select dataset, metric, prompt_id, response_id, truth, mistake, severity, score, status
from {{ ref('int_misplaced') }}
join {{ ref('stg_results') }} using (result_id)
where is_current
order by severity desc, dataset, metric, response_id
