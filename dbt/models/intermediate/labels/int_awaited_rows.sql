{{ config(materialized='table') }}

-- Sheets cut a draw into stretches, each of which is read from its own top. Whichever come back are a random sample.
with ends as (select draw_id, unnest(sheet_ends) as sheet_end from {{ source('raw', 'draws') }}),

handed_out as (
    select subject, item, answers.draw_id, position, sheet_end, if(is_current, null, replaced_at) as left_queue_at
    from {{ ref('int_drawn_rows') }} as answers
    asof join ends on answers.draw_id = ends.draw_id and position <= sheet_end
    where is_queued
),

below_the_last_label as (
    select handed_out.*
    from handed_out
    left join (select subject, item, position as labelled from {{ ref('int_review_votes') }}) using (subject, item)
    qualify position > coalesce(max(labelled) over (partition by subject, draw_id, sheet_end), 0)
)

-- The row at which a reader stopped may be why they did. So it counts as passed over, once others have read beyond it.
select subject, item
from below_the_last_label
qualify row_number() over (partition by subject, draw_id, sheet_end, left_queue_at order by position) > 1
