{{ config(materialized='table') }}

select subject, response_id, count_if(state != 'unread') over own / count(*) over own as chance
from {{ ref('int_review_sample') }}
where stratum > 1
window own as (partition by subject, stratum)
qualify state not in ('unread', 'skipped')
