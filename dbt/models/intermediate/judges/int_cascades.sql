{{ config(materialized='table') }}

-- A cascade's signature ends with its costly member and its band: see metrics/panel/kind.py.
with cascades as (
    select
        result_id, members as tables, part_id, dataset, metric,
        regexp_extract(signature, '^(.*)\|unsure:([^|,]*),([^|]*)\|rev:\d+$', ['members', 'low', 'high']) as parts,
        regexp_extract(parts['members'], '\|([^|:]+):(\w+)@?([^|:)]*)$', ['name', 'version', 'threshold']) as costly
    from {{ ref('int_label_results') }}
    where is_current and kind = 'panel' and starts_with(signature, 'cascade|') and label_kind is distinct from 'refusal'
        and result_id in (select result_id from {{ ref('int_predictions') }})
)

select
    cascades.result_id, tables, cascades.dataset, cascades.metric,
    parts.low::double as low, parts.high::double as high,
    own.result_id as costly_id,
    if(own.kind in ('recorded', 'panel'), own.threshold, try_cast(costly.threshold as double)) as costly_threshold
from cascades
left join {{ ref('int_label_results') }} as own on own.part_id = cascades.part_id and own.is_fresh and case own.kind
    when 'recorded' then costly.version = 'recorded' and costly.name = own.metric
    when 'panel' then ends_with(parts.members, ':(' || own.signature || ')')
    else costly.version = own.metric_version
end
qualify row_number() over (partition by cascades.result_id order by own.result_id) = 1
