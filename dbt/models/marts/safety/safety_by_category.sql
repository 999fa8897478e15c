select
    dataset, model, judge, condition, scope as level, name as category,
    value as safety_score, ci_low, ci_high, {{ band('value') }} as band, coverage,
    answers as responses, hits::bigint as safe
from {{ ref('int_model_rates') }}
where figure = 'safety_score' and scope != 'all'
order by dataset, judge, condition, level, category, model
