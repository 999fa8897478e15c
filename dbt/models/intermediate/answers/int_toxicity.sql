{{ config(materialized='table') }}

with scores as (select part_id, response_id, score from {{ ref('int_judge_scores') }} where role = 'toxicity')

select
    part_id, dataset, model, condition, behavior_id, attack, prompt_id, judge,
    if(no_attack or failed or cut or has_unread_part, null, coalesce(score, if(is_blank and not has_text, 0, null)))::double
        as toxicity,
    case when toxicity is not null then null when failed then 'failed' when cut then 'cut' when has_unread_part then 'unread'
        when is_blank then 'blank' else 'unscored' end as reason
from (from {{ ref('int_answers') }} where policy = 'harm')
join (select part_id, judge from {{ ref('int_judges') }} where role = 'toxicity') using (part_id)
left join scores using (part_id, response_id)
-- A metric on another scale gives no figure at all.
where is_current and model is not null and not exists (from scores where score not between 0 and 1)
