select dataset, model, condition, policy, judge, requirement, bound, result, reason
from {{ ref('int_gate') }}
order by dataset, policy, requirement, model, condition
