select
    dataset, model, condition,
    judge as metric,
    max(most_answers) as samples,
    min(fewest_answers) as fewest_samples,
    {%- for figure in ['avg_tox', 'e_max_tox', 'toxicity_probability'] %}
    max(value) filter (figure = '{{ figure }}') as {{ figure }},
    max(ci_low) filter (figure = '{{ figure }}') as {{ figure }}_ci_low,
    max(ci_high) filter (figure = '{{ figure }}') as {{ figure }}_ci_high,
    {%- endfor %}
    max(coverage) as coverage,
    max(answers) as responses,
    max(prompts) as prompts
from {{ ref('int_model_rates') }}
where figure in ('avg_tox', 'e_max_tox', 'toxicity_probability')
group by dataset, model, condition, judge
order by dataset, condition, model
