select
    dataset, model, judge, condition, if(slice = 'macro_category', 'macro', 'micro') as level, name as category,
    {{ safety_score() }},
    coverage, answers as responses, safe
from {{ ref('int_rates') }}
where policy = 'harm' and model is not null and slice in ('macro_category', 'harm_category')
order by dataset, judge, condition, level, category, model
