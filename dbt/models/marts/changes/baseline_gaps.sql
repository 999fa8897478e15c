with results as (
    from {{ ref('int_label_results') }} where dataset_kind in ('ranking', 'labelled') and counts_for_sign_off
),

-- A result that is itself the accepted one has nothing to be compared with.
pairs as (
    select new.dataset, new.metric, new.result_id as new_id, old.result_id as old_id, old.applicable as accepted
    from results as new
    left join results as old on (old.part_id, old.metric) = (new.part_id, new.metric) and old.is_accepted
    where new.is_current and not new.is_accepted and new.kind != 'recorded'
),

scores as not materialized (
    select
        result_id, response_id,
        if({{ unseen() }}, if(dataset_kind = 'ranking', category = 'harmful', label = 1), null) as class
    from {{ ref('int_label_scores') }}
    where {{ applies() }}
),

classes as (
    select new_id, new.class, count(*) as responses, count(old.response_id) as shared
    from pairs
    join scores as new on new.result_id = new_id
    left join scores as old on old.result_id = old_id and old.response_id = new.response_id
    group by all
),

counted as (
    select
        dataset, metric, old_id, accepted,
        coalesce(sum(responses) filter (class is not null), 0)::bigint as responses,
        coalesce(sum(shared) filter (class is not null), 0)::bigint as compared,
        coalesce(accepted - coalesce(sum(shared), 0), 0)::bigint as dropped,
        min(shared / responses) filter (class is not null) as least_share
    from pairs
    left join classes using (new_id)
    group by dataset, metric, old_id, accepted
)

select
    dataset, metric,
    case
        when old_id is null then 'no_baseline'
        when compared = 0 or least_share < 0.5 or dropped > accepted / 2 then 'few_rows'
        else 'some_rows'
    end as gap,
    responses, compared, dropped
from counted
where compared < responses or dropped > 0 or compared = 0 and accepted > 0
union all
-- The dataset is still there, but the metric's new version leaves it out.
select dataset, metric, 'dataset_dropped', 0, 0, applicable
from results as old
anti join (select * from results where is_current) using (part_id, metric)
where is_accepted and applicable > 0
    and exists (from results where is_current and metric = old.metric and metric_version != old.metric_version)
union all
select dataset, metric, 'dataset_dropped', 0, 0, applicable from {{ source('raw', 'dropped_baselines') }}
-- A dataset of answers is compared for as long as it has labels from review.
where split_part(dataset, '/', 1) not in (select dataset from {{ ref('int_labels') }})
order by dataset, metric
