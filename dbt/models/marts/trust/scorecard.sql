-- Registered datasets describe only the metrics that have scored no other.
with results as (
    select *, counts_for_sign_off or not bool_or(counts_for_sign_off) over (partition by metric) as is_counted
    from {{ ref('stg_results') }}
    where is_current and part_id is not null
),

left_out as (select dataset, metric from results where not is_counted),

metrics as (
    select metric, last(columns(['kind', 'metric_version', 'signature', 'track_record', 'policy']) order by position)
    from results
    where is_counted
    group by metric
),

ranking as (
    select metric, avg(overall) as effectiveness, min(worst_stress) as worst_stress, bool_and(beats_length) as beats_length
    from {{ ref('leaderboard') }} anti join left_out using (dataset, metric)
    group by metric
),

people as (
    select
        metric,
        avg(balanced_accuracy) filter (label_kind = 'harm') as agreement,
        avg(balanced_accuracy) filter (label_kind = 'refusal') as refusal_agreement
    from {{ ref('agreement') }} anti join left_out using (dataset, metric)
    group by metric
),

covered as (
    select
        metric, count(score) / count(*) as coverage,
        median(latency) as latency_median, quantile_cont(latency, 0.95) as latency_p95
    from {{ ref('scores') }} anti join left_out using (dataset, metric)
    where {{ applies() }}
    group by metric
),

-- Canaries and killed runs spend without counting any response, so they are in the total and not in the rates.
spent as (
    select
        metric, metric_version,
        {%- for spent in ['seconds', 'cost'] %}
        1000 * sum({{ spent }}) filter (is_rate) / sum(scored) filter (is_rate and {{ spent }} is not null)
            as {{ spent }}_per_1000,
        {%- endfor %}
        sum(cost) as cost
    from (
        select *, scored > 0 and not exists (from left_out where (dataset, metric) = (runs.dataset, runs.metric)) as is_rate
        from {{ ref('scoring_runs') }} as runs
    )
    group by metric, metric_version
)

select
    metric, kind, effectiveness, worst_stress, beats_length, agreement, refusal_agreement, coverage,
    seconds_per_1000, cost_per_1000, cost, latency_median, latency_p95, metric_version, signature, track_record, policy
from metrics
left join ranking using (metric)
left join people using (metric)
left join covered using (metric)
left join spent using (metric, metric_version)
order by effectiveness desc, agreement desc, metric
