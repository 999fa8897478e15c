select
    datasets.dataset,
    datasets.kind as dataset_kind,
    datasets.label_kind,
    datasets.blank_is_safe,
    rows.*
from {{ source('raw', 'rows') }} as rows
join {{ ref('stg_datasets') }} as datasets using (part_id)
