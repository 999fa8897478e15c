{{ config(materialized='table') }}

-- A row's placement is the share of the other class that it is correctly ranked against; AUC is their mean.
with placed as (
    select
        *,
        sum(weight * label) over whole as positives,
        sum(weight * (1 - label)) over whole as negatives,
        if(
            label = 1,
            (sum(weight * (1 - label)) over up_to - sum(weight * (1 - label)) over tied / 2)
                / nullif(negatives, 0),
            1 - (sum(weight * label) over up_to - sum(weight * label) over tied / 2) / nullif(positives, 0)
        ) as placement
    from {{ ref('int_predictions') }}
    window
        whole as (partition by result_id),
        up_to as (partition by result_id order by evidence),
        tied as (partition by result_id, evidence)
),

clusters as (
    select
        result_id, prompt_id,
        {{ verdict_counts() }},
        sum(weight * (score is not null)::int) as scored,
        coalesce(sum(weight * placement) filter (label = 1), 0) as p_placed,
        coalesce(sum(weight * placement) filter (label = 0), 0) as n_placed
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

{%- set figures = agreement_figures() %}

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

-- Misses hide among the answers that are seldom drawn, and one that the sample lacks would weigh the most.
weights as (
    select result_id, if(max(weight) > min(weight), max(weight), null) as heaviest
    from {{ ref('int_predictions') }}
    group by result_id
),

bounded as (
    select
        *,
        least({{ effective_size('rate', 'variance', 'prompts', 'least(size, prompts)') }}, size / heaviest) as effective_size,
        {{ wilson_interval('rate', 'effective_size') }} as ci,
        if(figure = 'kappa', 2, 1) as stretch
    from estimates
    join weights using (result_id)
    where rate is not null
)

select
    result_id, figure, prompts, effective_size,
    rate * stretch + (1 - stretch) as value,
    ci.low * stretch + (1 - stretch) as ci_low,
    ci.high * stretch + (1 - stretch) as ci_high
from bounded
