with figures as (
    select result_id, 'overall' as figure, avg(overall) as value, count(*) as prompts
    from {{ ref('int_prompt_results') }}
    where probe is null and attack_method is null
    group by result_id
    union all
    select result_id, figure, value, prompts from {{ ref('int_agreement_figures') }} where figure = 'balanced_accuracy'
)

select
    dataset, metric, metric_version, scored_at, is_current,
    -- The accepted version may have come from a file, or with another threshold.
    bool_or(results.is_accepted) over (partition by part_id, metric, metric_version) as is_accepted,
    figure, value, prompts, signature, dense_rank() over (partition by dataset order by position) as scored_order
from {{ ref('int_label_results') }} as results
left join figures using (result_id)
where dataset_kind in ('ranking', 'labelled')
qualify is_current or is_superseded
order by dataset, metric, scored_order
