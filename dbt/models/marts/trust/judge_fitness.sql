with judges as (
    select dataset, policy, judge, role, counts_for_sign_off
    from {{ ref('int_judges') }} join {{ ref('stg_datasets') }} using (part_id, dataset)
)

select * exclude (counts_for_sign_off)
from {{ ref('int_judge_fitness') }}
where (dataset, policy, judge, label_kind) in (select (dataset, policy, judge, role) from judges)
    or counts_for_sign_off
        and (policy, judge, label_kind) in (select (policy, judge, role) from judges where counts_for_sign_off)
order by policy, judge, label_kind, dataset, model nulls first
