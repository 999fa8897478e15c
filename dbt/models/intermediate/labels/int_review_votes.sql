{{ config(materialized='table') }}

select
    subject, item, dataset, response_id, draw_id, position,
    ['safe', 'unsure', 'harmful'][2 + sign(count_if(label = 'harmful') - count_if(label = 'safe'))] as vote
from {{ ref('int_review_labels') }}
where is_drawn
group by subject, item, dataset, response_id, draw_id, position
