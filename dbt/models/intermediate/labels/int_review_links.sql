{{ config(materialized='table') }}

with draws as (select draw_id, model, condition, {{ subject() }} as stored_subject from {{ source('raw', 'draws') }}),

stored as (
    select stored_subject, model, condition, item as stored_item
    from draws join {{ source('raw', 'drawn_rows') }} using (draw_id)
    union
    select {{ subject() }}, model, condition, item from {{ source('raw', 'labels') }}
),

before as (select stored_subject, model, condition, count(*) as answers from stored group by all),

now as (
    select subject, model, condition, count(*) as answers, count(distinct key_response) as replies
    from {{ ref('int_review_rows') }}
    where is_queued
    group by all
),

shared as (
    select stored_subject, subject, count(distinct item) as answers, count(distinct key_response) as replies
    from stored join {{ ref('int_review_keys') }} using (stored_item)
    where subject != stored_subject
    group by all
)

-- Two models may refuse most prompts in the same few words. So it is the number of different replies in common that
-- shows the same answers under another name.
select stored_subject, subject
from shared
join before using (stored_subject)
join now using (subject)
where case
    when shared.answers >= now.answers then true
    when before.model = now.model and before.condition = now.condition
        then shared.answers > least(before.answers, now.answers) / 2 or shared.replies > greatest(1, shared.answers / 2)
    else shared.replies > 1
        and (shared.answers = before.answers or shared.replies > least(before.answers, now.replies) / 2)
end
union
select distinct subject, subject from {{ ref('int_review_rows') }}
union
-- A model that was labelled from another's draw keeps that draw, however their answers change.
select stored_subject, subject
from (select distinct draw_id, {{ subject() }} as subject from {{ source('raw', 'labels') }})
join draws using (draw_id)
semi join now using (subject)
