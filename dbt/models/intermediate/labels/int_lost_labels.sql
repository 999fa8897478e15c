{{ config(materialized='table') }}

with linked as (from {{ ref('int_linked_labels') }}),

missing as (
    select *, label_id not in (select label_id from linked where item is not null) as is_set_aside
    from linked
    where item is null
    window answer as (partition by subject, stored_item)
    qualify label = 'harmful' and not is_forgotten
        and count_if(label = 'harmful') over answer >= count_if(label = 'safe') over answer
),

models as (
    select
        subject, dataset, model, condition, policy, any_value(judge) as judge, bool_or(counts_for_sign_off) as is_configured,
        max(coalesce(draw_id, 2 ** 31)) filter (is_queued and is_current) as latest_draw
    from {{ ref('int_drawn_rows') }}
    join (select part_id, counts_for_sign_off from {{ ref('stg_datasets') }}) using (part_id)
    where not benign
    group by all
),

-- Another dataset may rightly hold only some of the answers, as long as the others are still somewhere. If they are
-- not, scanning the model's answers by another path is no way round it.
lost as (
    select subject, label_id from missing where is_set_aside or subject in (given_under, drawn_for)
    union
    select models.subject, label_id from missing join models using (model, condition, policy)
    where is_set_aside and not is_configured
)

select dataset, model, condition, subject, count(distinct stored_item) as labels, list(label_id) as label_ids
from lost
join (select distinct label_id, stored_item, draw_id, stratum, drawn_by from missing) using (label_id)
join models using (subject)
-- Nothing is hidden if new answers have come, and their judge had flagged these. Flagged strata are the even ones.
where not coalesce(latest_draw > draw_id and drawn_by = judge and stratum > 0 and stratum % 2 = 0, false)
group by dataset, model, condition, subject
