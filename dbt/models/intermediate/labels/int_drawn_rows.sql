{{ config(materialized='table') }}

with draws as (
    select
        draw_id, {{ subject() }} as stored_subject,
        not exists (from {{ source('raw', 'labels') }} as labels where labels.draw_id = draws.draw_id) as is_unused
    from {{ source('raw', 'draws') }} as draws
),

-- A dataset that stood beside the one that it has replaced may have a draw of its own, which nobody read from.
places as (
    select
        subject, item,
        unnest(arg_min({draw_id: draw_id, stratum: stratum, position: position}, (is_unused, has_moved, draw_id)))
    from (
        select draw_id, stored_subject as subject, is_unused, false as has_moved from draws
        union all
        select draw_id, subject, is_unused, true from draws join {{ ref('int_review_moves') }} using (stored_subject)
    )
    join {{ source('raw', 'drawn_rows') }} using (draw_id)
    group by subject, item
)

select * from {{ ref('int_review_rows') }} left join places using (subject, item)
