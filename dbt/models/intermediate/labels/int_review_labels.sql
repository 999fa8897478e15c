{{ config(materialized='table') }}

with linked as (from {{ ref('int_linked_labels') }}),

queued as (select subject, item, draw_id, position, is_current from {{ ref('int_drawn_rows') }} where is_queued),

placed as (
    select
        linked.* exclude (dataset, model, condition, response_id, draw_id),
        answers.dataset, answers.model, answers.condition, answers.response_id, answers.draw_id, position, is_current,
        linked.draw_id is not null and is_queued as is_from_queue, linked.draw_id = answers.draw_id as is_from_its_draw
    from linked join {{ ref('int_drawn_rows') }} as answers using (subject, item)
),

whole as (select subject, draw_id from queued group by all having count(*) = max(position)),

-- The queue of a dataset with only some of a draw's rows never offered the others, so it did not pass over them.
reached as (
    select subject, draw_id, max(position) as reached
    from placed
    where is_from_queue and is_from_its_draw
        and (given_under in (subject, drawn_for) or (given_under, draw_id) in (select (subject, draw_id) from whole))
    group by all
),

-- The sample ends at the first row that was never offered. Labels further on count once that row has one.
-- A replaced row never will be, so it holds back no current one.
ends as (
    select subject, draw_id, min(position) as first_unread, min(position) filter (is_current) as first_current
    from queued
    anti join (from placed where is_from_queue) using (subject, item)
    left join reached using (subject, draw_id)
    where position > coalesce(reached, 0)
    group by all
)

{% set columns = 'label_id, dataset, model, condition, policy, response_id, label, note, rater, source, labelled_at' -%}
select
    {{ columns }}, subject, item, draw_id, position, false as is_set_aside, is_from_queue,
    is_from_queue and position is not null and coalesce(position < if(is_current, first_current, first_unread), true)
        as is_drawn
from placed
left join ends using (subject, draw_id)
union all
select distinct {{ columns }}, given_under, stored_item, draw_id, null, true, false, false
from linked
anti join placed using (label_id)
where policy = coalesce(getvariable('harm_reviewing'), policy)
