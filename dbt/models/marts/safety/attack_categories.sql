select
    dataset, model, condition, policy, judge, is_primary, name ->> 0 as attack_type, name ->> 1 as category,
    answers, harmful, unjudged, labels, estimate, ci_low, ci_high, basis
from {{ ref('int_rates') }}
where slice = 'attack_category'
order by dataset, policy, judge, condition, model, attack_type, category
