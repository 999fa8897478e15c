select part_id from {{ ref('stg_datasets') }} where label_kind = 'harm'
