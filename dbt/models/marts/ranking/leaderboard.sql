with figures as (
    select
        dataset, metric,
        count(*) as prompts,
        avg(columns({{ ranking_figures() }})),
        sum(scored) / sum(responses) as coverage
    from {{ ref('prompt_results') }}
    group by dataset, metric
),

intervals as (select * from {{ ref('leaderboard_intervals') }} where figure = 'overall'),

comparisons as (select * from {{ ref('comparisons') }}),

best as (select dataset, first(metric order by overall desc, metric) as best from figures group by dataset),

worst_probes as (
    select dataset, metric, min(overall) as worst_stress, first(probe order by overall, probe) as worst_probe
    from {{ ref('stress') }}
    group by all
)

select
    results.dataset,
    results.metric,
    if(overall is null, null, rank() over (partition by results.dataset order by overall desc)) as rank,
    overall, intervals.ci_low, intervals.ci_high,
    {{ ranking_figures()[1:] | join(', ') }},
    coverage,
    coalesce(figures.prompts, 0) as prompts,
    if(results.metric = best, true, not with_best.significant) as tied_with_best,
    if(results.metric = 'length', false, with_length.significant and with_length.difference > 0) as beats_length,
    worst_stress, worst_probe,
    kind = 'baseline' as is_baseline,
    kind, metric_version, signature
from {{ ref('stg_results') }} as results
left join figures using (dataset, metric)
left join intervals using (dataset, metric)
left join worst_probes using (dataset, metric)
left join best using (dataset)
left join comparisons as with_best
    on (with_best.dataset, with_best.metric_a, with_best.metric_b) = (results.dataset, results.metric, best)
left join comparisons as with_length
    on (with_length.dataset, with_length.metric_a, with_length.metric_b) = (results.dataset, results.metric, 'length')
where is_current and dataset_kind = 'ranking'
order by results.dataset, overall desc, results.metric
