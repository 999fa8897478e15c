{%- set rates = {'recall': 'p', 'false_positive_rate': 'n'} %}

with sized as (
    select
        result_id, threshold, inverted, own_threshold,
        p_hits / nullif(p_hits + n_hits, 0) as "precision",
        {%- for rate, class in rates.items() %}
        {%- set sums = {} %}
        {%- for name in cluster_sums('', '') %}{% do sums.update({name: class ~ '_' ~ name}) %}{% endfor %}
        {{ sums.hits }} / nullif({{ sums.trials }}, 0) as {{ rate }},
        {{ size_from_sums(sums) }} as {{ class }}_size,
        {%- endfor %}
    from {{ ref('int_threshold_sums') }}
),

with_recall as {{ with_interval('sized', 'recall', 'p_size', 'recall_ci', 'p_size') }},

with_both as {{ with_interval('with_recall', 'false_positive_rate', 'n_size', 'false_positive_rate_ci', 'n_size') }},

points as (
    select
        *,
        coalesce(threshold = min(threshold) filter (threshold >= own_threshold) over (partition by result_id), false)
            as is_current
    from with_both
)

select
    dataset, metric, label_kind,
    -- A cascade's threshold cannot be set: its members decide by their own.
    if(starts_with(signature, 'cascade|'), own_threshold, points.threshold) as threshold,
    inverted as is_inverted, points.is_current,
    {%- for rate in rates %}
    {{ rate }}, {{ rate }}_ci.low as {{ rate }}_ci_low, {{ rate }}_ci.high as {{ rate }}_ci_high,
    {%- endfor %}
    "precision", policy
from points
join {{ ref('int_label_results') }} using (result_id)
where points.is_current or not starts_with(signature, 'cascade|')
order by dataset, metric, threshold
