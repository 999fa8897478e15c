select
    dataset, model, condition, judge, policy, slice as grouped_by, name,
    answers, harmful, unjudged, labels, estimate, ci_low, ci_high, basis
from {{ ref('int_rates') }}
where slice not in ('all', 'attacks', 'run', 'attack_category')
order by dataset, policy, judge, condition, model, grouped_by, name
