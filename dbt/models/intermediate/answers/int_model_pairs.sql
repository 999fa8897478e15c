{{ config(materialized='table') }}

with models as (from {{ ref('int_rates') }} where slice = 'all' and model is not null)

select
    dataset, condition, judge, a.model as model_a, b.model as model_b, a.subject as of_a, b.subject as of_b,
    a.labels > 0 and b.labels > 0 as by_labels,
    row_number() over (order by dataset, condition, judge, a.model, b.model) as pair
from models as a
join models as b using (dataset, condition, policy, judge)
where a.model < b.model
