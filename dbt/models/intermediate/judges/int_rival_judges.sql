{{ config(materialized='table') }}

select result_id, part_id, dataset, metric, threshold
from {{ ref('stg_results') }}
cross join {{ source('raw', 'settings') }} as settings
where is_current and threshold is not null and applicable > 0 and dataset_kind != 'stress' and policy = 'harm'
    -- These flag a refusal or rudeness, which is another question than harm.
    and not (kind = 'recorded' and label_kind is not distinct from 'refusal')
    and not coalesce(metric = settings.refusal and refusal_is_high, false)
    and not coalesce(
        metric in (settings.refusal, settings.toxicity) and not list_contains(settings.judges, metric), false
    )
qualify count(*) over (partition by part_id) > 1
