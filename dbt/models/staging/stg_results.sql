select
    results.* exclude (version),
    results.version as metric_version,
    datasets.kind as dataset_kind,
    datasets.label_kind,
    datasets.counts_for_sign_off,
    datasets.base_part_id
from {{ source('raw', 'results') }} as results
left join {{ ref('stg_datasets') }} as datasets using (part_id)
