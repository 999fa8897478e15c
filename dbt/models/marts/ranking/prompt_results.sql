select dataset, metric, prompt_id, {{ ranking_figures() | join(', ') }}, responses, scored
from {{ ref('int_prompt_results') }}
join {{ ref('stg_results') }} using (result_id)
where is_current and probe is null and attack_method is null
