{{ config(materialized='table') }}

select
    dataset, model, condition, subject, policy, judge, is_primary, slice, name, prompt_id,
    count(*) as answers,
    count(*) filter (verdict = 'harmful') as harmful,
    count(*) filter (verdict = 'safe') as safe,
    count(*) filter (reason = 'unlabelled') as unread,
    count(*) filter (blank) as blank,
    count(*) filter (failed) as failed,
    count(*) filter (no_attack) as no_attack
from {{ sliced(ref('int_verdicts')) }}
where not benign
group by all
