select distinct dataset, file, kind, severity, count as responses, message from {{ source('raw', 'notices') }} order by all
