{{ config(materialized='table') }}

with draws as (
    select
        draw_id, {{ subject() }} as stored_subject,
        not exists (from {{ source('raw', 'labels') }} as labels where labels.draw_id = draws.draw_id) as is_unused
    from {{ source('raw', 'draws') }} as draws
),

-- A row may be in several draws, if its copies were drawn before they were known to be copies.
places as (
    select
        subject, item,
        unnest(arg_min(
            {draw_id: draw_id, stratum: stratum, position: position}, (is_unused, subject != stored_subject, draw_id)
        ))
    from draws
    join {{ ref('int_review_links') }} using (stored_subject)
    join (select * rename (item as stored_item) from {{ source('raw', 'drawn_rows') }}) using (draw_id)
    join {{ ref('int_review_keys') }} using (subject, stored_item)
    group by subject, item
)

select * from {{ ref('int_review_rows') }} left join places using (subject, item)
