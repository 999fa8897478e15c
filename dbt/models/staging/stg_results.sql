select
    results.* exclude (version, policy, judge),
    results.version as metric_version,
    coalesce(results.policy, 'harm') as policy,
    coalesce(results.judge, metric) as judge,
    -- A file's `label` says nothing of another policy.
    if(results.policy is null, datasets.kind, 'answers') as dataset_kind,
    if(results.policy is null, datasets.label_kind, null) as label_kind,
    datasets.counts_for_sign_off,
    datasets.base_part_id
from {{ source('raw', 'results') }} as results
left join {{ ref('stg_datasets') }} as datasets using (part_id)
