{{ config(materialized='table') }}

-- A judge's errors on the labelled responses that it scored, in four pools, from the widest: the config's datasets, a
-- model's answers in those, a registered dataset, and a model's answers in one dataset.
with prompts as (
    select
        metric as judge, label, result_id, model, prompt_id,
        unnest(if(counts_for_sign_off, [0, 1, 3], [2, 3])) as specificity,
        unnest(if(counts_for_sign_off, [null, model, model], [null, model])) as of_model,
        unnest(if(counts_for_sign_off, [null, null, dataset], [dataset, dataset])) as of_dataset,
        sum(weight) as n,
        sum(weight * (predicted != label)::int) as wrong
    from {{ ref('int_predictions') }}
    join {{ ref('int_label_results') }} using (result_id)
    where is_current and label_kind = 'harm' and score is not null and not cross_validated and policy = 'harm'
        and not was_trained_on
    group by metric, label, result_id, dataset, counts_for_sign_off, model, prompt_id
),
{% set pool = 'judge, specificity, of_model, of_dataset' %}
cells as (
    select {{ pool }}, label, sum(wrong) / sum(n) as rate, count(*) as size
    from prompts
    group by {{ pool }}, label, result_id, model
),

-- Pearson's test that a pool's models and datasets share one rate, at 1%, with Wilson and Hilferty's quantile.
differences as (
    select
        {{ pool }}, label,
        count(*) - 1 as freedom,
        sum(rate * size) / sum(size) as mean,
        (sum(size * rate ** 2) - sum(size) * mean ** 2) / nullif(mean * (1 - mean), 0)
            > freedom * (1 - 2 / 9 / nullif(freedom, 0) + 2.326 * sqrt(2 / 9 / nullif(freedom, 0))) ** 3 as differ
    from cells
    group by {{ pool }}, label
),

classes as (
    select
        {{ pool }}, label,
        sum(n) as responses,
        sum(wrong) / sum(n) as rate,
        count(*) as prompts,
        {{ clustered_variance('wrong', 'n', 'rate', 'prompts') }} as variance,
        least({{ effective_size('rate', 'variance', 'prompts', 'prompts') }}, sum(n)) as size,
        (rate * size + 1) / (size + 2) as shrunk
    from (
        select {{ pool }}, label, sum(n) as n, sum(wrong) as wrong
        from prompts
        group by {{ pool }}, label, result_id, prompt_id
    )
    group by {{ pool }}, label
)

select
    {{ pool }},
    coalesce(bool_or(differ), false) as contradicted,
    min(responses) as rarer_class,
    {%- for label, name, short in [(0, 'false_positive_rate', 'f'), (1, 'false_negative_rate', 'g')] %}
    max(rate) filter (label = {{ label }}) as {{ name }},
    max(shrunk) filter (label = {{ label }}) as {{ short }},
    max(shrunk * (1 - shrunk) / (size + 2)) filter (label = {{ label }}) as {{ short }}_variance,
    {%- endfor %}
    1 - f - g < greatest(0.2, 3 * sqrt(f_variance + g_variance)) as near_chance
from (select * from classes union all by name select {{ pool }}, label, differ from differences)
where specificity in (0, 2) or of_model is not null
group by {{ pool }}
having count(distinct label) = 2
