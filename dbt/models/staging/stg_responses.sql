select
    datasets.dataset,
    datasets.kind as dataset_kind,
    datasets.label_kind,
    rows.*
from {{ source('raw', 'rows') }} as rows
join {{ source('raw', 'datasets') }} as datasets using (part_id)
