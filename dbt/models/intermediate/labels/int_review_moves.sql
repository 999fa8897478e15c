{{ config(materialized='table') }}

with answers as (select subject, item from {{ ref('int_review_rows') }}),

stored as (
    select {{ subject() }} as subject, item
    from {{ source('raw', 'draws') }} join {{ source('raw', 'drawn_rows') }} using (draw_id)
    union
    select {{ subject() }}, item from {{ source('raw', 'labels') }}
),

found as (
    select lost.subject as stored_subject, answers.subject, count(*) as shared
    from (from stored anti join answers using (subject, item)) as lost
    join answers using (item)
    group by all
)

-- A few texts in common, such as refusals, are no sign of a new name.
select stored_subject, subject
from found
join (select subject as stored_subject, count(*) as was from stored group by all) using (stored_subject)
join (select subject, count(*) as now from answers group by all) using (subject)
where shared > least(was, now) / 2
qualify row_number() over (partition by stored_subject order by shared desc, subject) = 1
