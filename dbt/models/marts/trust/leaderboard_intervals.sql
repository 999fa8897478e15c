with figures as (
    unpivot (select *, scored / responses as coverage from {{ ref('prompt_results') }})
    on {{ ranking_figures() | join(', ') }}, coverage into name figure value result
),

-- Coverage is a share of responses, so each prompt weighs as many as it has.
summarised as (
    select
        dataset, metric, figure,
        weighted_avg(result, if(figure = 'coverage', responses, 1)) as value,
        count(*) as prompts,
        {{ mean_interval('result') }} as ci
    from figures
    group by dataset, metric, figure
)

select dataset, metric, figure, value, least(ci.low, value) as ci_low, greatest(ci.high, value) as ci_high, prompts
from summarised
order by all
