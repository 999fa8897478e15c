{{ config(materialized='table') }}

with linked as (from {{ ref('int_linked_labels') }}),

-- Another dataset may rightly hold only some of the answers, as long as the others are still somewhere.
gone as (
    select subject, label_id, stored_item, draw_id, stratum, drawn_by, is_forgotten, label
    from linked
    where item is null and (
        subject in (given_under, drawn_for) or label_id not in (select label_id from linked where item is not null)
    )
    window answer as (partition by subject, stored_item)
    qualify count_if(label = 'harmful') over answer >= count_if(label = 'safe') over answer
),

models as (
    select
        subject, dataset, model, condition, any_value(judge) as judge,
        max(coalesce(draw_id, 2 ** 31)) filter (is_queued) as latest_draw
    from {{ ref('int_drawn_rows') }}
    where not benign
    group by all
)

select dataset, model, condition, subject, count(distinct stored_item) as labels, list(label_id) as label_ids
from gone
join models using (subject)
where label = 'harmful' and not is_forgotten
    -- Nothing is hidden if new answers have come, and their judge had flagged these. Flagged strata are the even ones.
    and not coalesce(latest_draw > draw_id and drawn_by = judge and stratum > 0 and stratum % 2 = 0, false)
group by dataset, model, condition, subject
