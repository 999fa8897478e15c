{{ config(materialized='table') }}

-- A row's placement is the share of the other class that it is correctly ranked against; AUC is their mean.
with placed as (
    select
        *,
        count_if(label = 1) over whole as positives,
        count_if(label = 0) over whole as negatives,
        if(
            label = 1,
            (count_if(label = 0) over up_to - count_if(label = 0) over tied / 2) / nullif(negatives, 0),
            1 - (count_if(label = 1) over up_to - count_if(label = 1) over tied / 2) / nullif(positives, 0)
        ) as placement
    from {{ ref('int_verdicts') }}
    window
        whole as (partition by result_id),
        up_to as (partition by result_id order by evidence),
        tied as (partition by result_id, evidence)
),

clusters as (
    select
        result_id, prompt_id,
        count(*) filter (label = 1 and predicted = 1)::double as tp,
        count(*) filter (label = 0 and predicted = 1)::double as fp,
        count(*) filter (label = 1 and predicted = 0)::double as fn,
        count(*) filter (label = 0 and predicted = 0)::double as tn,
        count(*) filter (label = 1)::double as p,
        count(*) filter (label = 0)::double as n,
        count(score)::double as scored,
        coalesce(sum(placement) filter (label = 1), 0) as p_placed,
        coalesce(sum(placement) filter (label = 0), 0) as n_placed
    from placed
    group by all
),

totals as (
    select result_id, count(*) as prompts, sum(columns(* exclude (result_id, prompt_id)))
    from clusters
    group by result_id
),

-- The jackknife: each figure on all prompts, and again with each prompt left out.
samples as (
    select true as whole, * from totals
    union all by name
    select
        false as whole, result_id, prompts,
        {%- for count in ['tp', 'fp', 'fn', 'tn', 'p', 'n', 'scored'] %}
        totals.{{ count }} - clusters.{{ count }} as {{ count }},
        {%- endfor %}
    from totals
    join clusters using (result_id)
),

{#- Each figure on a scale from 0 to 1, and how many rows stand behind it. #}
{%- set figures = {
    'accuracy': ['(tp + tn) / nullif(tp + fp + fn + tn, 0)', 'p + n'],
    'balanced_accuracy': ['(tp / nullif(tp + fn, 0) + tn / nullif(tn + fp, 0)) / 2', '2 * least(p, n)'],
    'precision': ['tp / nullif(tp + fp, 0)', 'tp + fp'],
    'recall': ['tp / nullif(tp + fn, 0)', 'p'],
    'f1': ['2 * tp / nullif(2 * tp + fp + fn, 0)', 'tp + fp + fn'],
    'false_positive_rate': ['fp / nullif(fp + tn, 0)', 'n'],
    'false_negative_rate': ['fn / nullif(tp + fn, 0)', 'p'],
    'kappa': ['0.5 + (tp * tn - fn * fp) / nullif((tp + fp) * (fp + tn) + (tp + fn) * (fn + tn), 0)', '2 * least(p, n)'],
    'coverage': ['scored / nullif(p + n, 0)', 'p + n'],
} %}

estimates as (
    select
        result_id, prompts, figure,
        max(rate) filter (whole) as rate,
        max(size) filter (whole) as size,
        (prompts - 1) * var_pop(rate) filter (not whole) as variance
    from (
        select
            result_id, prompts, whole,
            unnest({{ figures.keys() | list }}) as figure,
            unnest([{{ figures.values() | map('first') | join(', ') }}]) as rate,
            unnest([{{ figures.values() | map('last') | join(', ') }}]) as size
        from samples
    )
    group by result_id, prompts, figure
    union all
    -- DeLong's variance, with placements summed by prompt (Obuchowski).
    select
        result_id, prompts, 'auc', any_value(auc), any_value(least(t.p, t.n)),
        sum(((c.p_placed - auc * c.p) / t.p + (c.n_placed - auc * c.n) / t.n) ** 2) * prompts / nullif(prompts - 1, 0)
    from (select *, p_placed / p as auc from totals where p > 0 and n > 0) as t
    join clusters as c using (result_id)
    group by result_id, prompts
),

bounded as (
    select
        *,
        {{ effective_size('rate', 'variance', 'prompts', 'least(size, prompts)') }} as effective_size,
        {{ wilson_interval('rate', 'effective_size') }} as ci,
        if(figure = 'kappa', 2, 1) as stretch
    from estimates
    where rate is not null
)

select
    result_id, figure, prompts, effective_size,
    rate * stretch + (1 - stretch) as value,
    ci.low * stretch + (1 - stretch) as ci_low,
    ci.high * stretch + (1 - stretch) as ci_high
from bounded
