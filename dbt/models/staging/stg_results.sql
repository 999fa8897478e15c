select
    results.* exclude (version),
    results.version as metric_version,
    datasets.kind as dataset_kind,
    datasets.label_kind,
    datasets.base_part_id
from {{ source('raw', 'results') }} as results
left join {{ source('raw', 'datasets') }} as datasets using (part_id)
