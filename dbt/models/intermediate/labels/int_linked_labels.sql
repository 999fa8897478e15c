{{ config(materialized='table') }}

with given as (
    select labels.* rename (item as stored_item), {{ subject() }} as given_under, drawn_for, drawn_by
    from {{ source('raw', 'labels') }} as labels
    left join (
        select draw_id, {{ subject() }} as drawn_for, regexp_replace(judge, ':\d+$', '') as drawn_by
        from {{ source('raw', 'draws') }}
    ) using (draw_id)
),

targets as (
    select distinct label_id, subject
    from (select label_id, unnest([given_under, drawn_for]) as stored_subject from given)
    join {{ ref('int_review_links') }} using (stored_subject)
)

select given.*, subject, item
from given
left join targets using (label_id)
left join (from {{ ref('int_review_keys') }} semi join given using (stored_item)) using (subject, stored_item)
-- A label from browsing does not replace one from the queue, since the rate must not follow what the reader looked for.
qualify row_number() over (
    partition by coalesce(subject, given_under), coalesce(item, stored_item), rater, draw_id is null
    order by label_id desc
) = 1
