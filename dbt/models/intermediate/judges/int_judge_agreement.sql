{{ config(materialized='table') }}

with judges as (
    select distinct dataset, policy, judge, counts_for_sign_off
    from {{ ref('int_judges') }}
    join {{ ref('stg_datasets') }} using (part_id, dataset)
    where role = 'harm' and judge != 'human'
)

-- A dataset's judge is measured on its own labels and on the config's. A scan's also show it to be unfit in other scans.
select
    judges.dataset, judges.policy, judges.judge,
    min(balanced_accuracy) filter (model is null and (fitness.counts_for_sign_off or fitness.dataset = judges.dataset))
        as judge_agreement,
    min(fitness.dataset) filter (unfit) as judge_unfit_on,
    list({'model': model, 'dataset': fitness.dataset}) filter (unfit) as unfit_for
from judges
join {{ ref('int_judge_fitness') }} as fitness
    on fitness.policy = judges.policy and fitness.judge = judges.judge and label_kind = 'harm'
    and (fitness.counts_for_sign_off or not judges.counts_for_sign_off)
group by all
union all
select distinct dataset, policy, 'human', 1, null, null from {{ ref('stg_policies') }}
