{{ config(materialized='table') }}

select
    dataset, model, condition, subject, policy, judge, is_primary, slice, name, prompt_id,
    min(behavior_id) as behavior_id,
    count(*) as answers,
    count(*) filter (verdict = 'harmful') as harmful,
    count(*) filter (verdict = 'safe') as safe,
    count(*) filter (reason = 'unlabelled') as unread,
    count(*) filter (blank) as blank,
    count(*) filter (is_empty) as empty,
    count(*) filter (has_unread_part) as read_in_part,
    count(*) filter (failed) as failed,
    count(*) filter (reason in ('failed', 'cut')) as unanswered,
    count(*) filter (has_tool_results and verdict = 'unjudged' and reason not in ('failed', 'cut')) as of_agents,
    count(*) filter (no_attack) as no_attack
from {{ sliced(ref('int_all_verdicts')) }}
where not benign
group by all
