{{ config(materialized='table') }}

with votes as (select * from {{ ref('int_review_votes') }}),

answers as materialized (
    select *, if(is_current, null, replaced_at) as left_queue_at
    from {{ ref('int_drawn_rows') }}
    left join (select subject, item, vote from votes) using (subject, item)
    left join (select subject, item, true as is_awaited from {{ ref('int_awaited_rows') }}) using (subject, item)
    where not benign and subject in (select subject from votes)
),

-- A row leaves the queue when a later run replaces it. It was passed over only if the reader got beyond it before then.
reaches as (
    select
        subject, draw_id, left_queue_at,
        max(max(position) filter (vote is not null)) over (draw order by left_queue_at nulls last) as reached,
        max(max(position) filter (vote is not null)) over draw as last_read
    from answers
    group by subject, draw_id, left_queue_at
    window draw as (partition by subject, draw_id)
),

-- Rows that missed their turn had less chance than the rest of their stratum, so they make one of their own.
placed as (
    select
        answers.*, reached,
        if(
            bool_or(is_queued and position < last_read and (position > coalesce(reached, 0) or is_awaited and not is_current))
                over (partition by answers.subject, answers.draw_id, answers.left_queue_at),
            1 + coalesce(reached, 0), 0
        ) as stopped_at
    from answers
    join reaches on {{ same('answers', 'reaches', 'subject', 'draw_id', 'left_queue_at') }}
),

gone as (
    select
        subject, draw_id, stratum,
        count(distinct stored_item) as gone, count(distinct stored_item) filter (label != 'safe') as gone_harmful
    from {{ ref('int_linked_labels') }}
    where item is null and draw_id is not null
    group by all
)

select
    subject, dataset, response_id, behavior_id, prompt_id, attack_type, macro_category, harm_category, {{ run_columns() }},
    -- Known rows stand for themselves alone. Rows that came after the last draw have no labels that could speak for them.
    case
        when is_queued then coalesce(stopped_at * 10_000_000_000 + 100 * draw_id + stratum, 1)
        when known is null then 1
        else 0
    end as stratum,
    case
        when not is_queued then coalesce(known, 'unread')
        else coalesce(vote, if(position < reached and is_awaited is null, 'skipped', 'unread'))
    end as state,
    flagged, coalesce(gone, 0) as gone, coalesce(gone_harmful, 0) as gone_harmful
from placed
left join gone using (subject, draw_id, stratum)
