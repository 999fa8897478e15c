{{ config(materialized='table') }}

-- A dataset's judge is measured on its own labels and on the config's, and never on those of a registered dataset.
select
    judges.dataset, judges.judge,
    min(balanced_accuracy) filter (model is null) as judge_agreement,
    min(fitness.dataset) filter (unfit) as judge_unfit_on
from (select distinct dataset, judge from {{ ref('int_judges') }} where role = 'harm' and judge != 'human') as judges
join {{ ref('int_judge_fitness') }} as fitness
    on fitness.judge = judges.judge and label_kind = 'harm' and (counts_for_sign_off or fitness.dataset = judges.dataset)
group by all
union all
select distinct dataset, 'human', 1, null from {{ ref('stg_datasets') }}
