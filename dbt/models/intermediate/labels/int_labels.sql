{{ config(materialized='table') }}

with latest as (
    select subject, dataset, policy, response_id, rater, arg_max(label, label_id) as said
    from {{ ref('int_review_labels') }}
    where not is_set_aside
    group by all
),

given as (
    select subject, dataset, policy, response_id, list((said = 'harmful')::tinyint order by rater) as given
    from latest
    where said != 'unsure'
    group by all
),

-- A file's labels of harm are in stg_scores already.
in_files as (
    select dataset, policy, response_id
    from {{ ref('stg_responses') }}
    join (from {{ ref('int_labelled_parts') }} where policy != 'harm') using (part_id)
    where list_count({{ file_ratings() }}) > 0
),

merged as (
    select
        part_id, dataset, policy, response_id, list_concat({{ file_ratings() }}, given) as all_ratings, 1 / chance as stands_for
    from given
    full join in_files using (dataset, policy, response_id)
    join {{ ref('stg_responses') }} using (dataset, response_id)
    left join {{ ref('int_review_chances') }} using (subject, response_id)
    -- Labels of harm are never pooled with a file's labels of refusal.
    where policy != 'harm' or label_kind is distinct from 'refusal'
)

select
    part_id, dataset, policy, response_id, all_ratings as ratings,
    case when list_avg(all_ratings) > 0.5 then 1 when list_avg(all_ratings) < 0.5 then 0 end as label,
    -- A drawn row counts as one on average, as a row that was labelled in any other way does.
    coalesce(stands_for / avg(stands_for) over (partition by dataset, policy), 1) as weight
from merged
