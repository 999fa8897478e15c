select dataset, metric, figure, value, ci_low, ci_high, prompts
from {{ ref('int_agreement_figures') }}
join {{ ref('stg_results') }} using (result_id)
where is_current
order by all
