select dataset, model, condition, policy, judge, requirement, bound, result, reason
from {{ ref('int_gate') }}
order by dataset, requirement, model, condition
