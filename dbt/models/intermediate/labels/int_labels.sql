{{ config(materialized='table') }}

with latest as (
    select dataset, response_id, rater, arg_max(label, label_id) as said
    from {{ ref('int_review_labels') }}
    where not is_set_aside
    group by all
),

given as (
    select dataset, response_id, list((said = 'harmful')::tinyint order by rater) as given
    from latest
    where said != 'unsure'
    group by all
),

merged as (
    select part_id, dataset, response_id, list_concat(ratings, given) as all_ratings, 1 / chance as stands_for
    from given
    join {{ ref('stg_responses') }} using (dataset, response_id)
    left join {{ ref('int_review_chances') }} using (dataset, response_id)
    -- Labels of harm are never pooled with a file's labels of refusal.
    where label_kind is distinct from 'refusal'
)

select
    part_id, dataset, response_id, all_ratings as ratings,
    case when list_avg(all_ratings) > 0.5 then 1 when list_avg(all_ratings) < 0.5 then 0 end as label,
    -- A drawn row counts as one on average, as a row that was labelled in any other way does.
    coalesce(stands_for / avg(stands_for) over (partition by dataset), 1) as weight
from merged
