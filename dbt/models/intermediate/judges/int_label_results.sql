with results as (
    select *, (dataset, policy) in (select (dataset, policy) from {{ ref('int_labels') }}) and part_id is not null as is_reviewed
    from {{ ref('stg_results') }}
),

-- A suite has a part for each model, and a metric's agreement is measured on all of them together.
pooled as (
    select
        * exclude (is_reviewed) replace (
            'labelled' as dataset_kind, 'harm' as label_kind,
            min(part_id) over (partition by dataset) as part_id, sum(applicable) over alike as applicable
        ),
        list(result_id) over alike as members
    from results
    where is_reviewed
    window alike as (partition by dataset, metric, metric_version, threshold, is_current, is_accepted, is_superseded)
    qualify result_id = min(result_id) over alike
)

select * exclude (is_reviewed), [result_id] as members from results where not is_reviewed
union all by name
select * from pooled
