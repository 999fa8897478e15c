with models as (select distinct subject, model, condition, policy from {{ ref('int_rates') }}),

differences as (
    select pairs.*, new.condition, new.policy, new.model as model_a, old.model as model_b, ci_low > 0 or ci_high < 0 as significant
    from {{ ref('int_comparisons') }} as pairs
    join models as new on new.subject = of_new
    join models as old on old.subject = of_old
    where kind = 'models' and behaviors > 0 and basis != 'no labels'
)

select
    dataset, condition, judge, model_a, model_b, difference, ci_low, ci_high, significant, prompts, basis, behaviors, policy
from differences
union all
select
    dataset, condition, judge, model_b, model_a, 0 - difference, -ci_high, -ci_low, significant, prompts, basis, behaviors,
    policy
from differences
order by dataset, policy, judge, condition, model_a, model_b
