{{ config(materialized='table') }}

with said as (
    select answer_key, arg_max(label, label_id) as label
    from {{ source('raw', 'labels') }} as labels
    join (select answer_key, stored_item from {{ ref('int_review_keys') }}) on stored_item = labels.item
    group by answer_key, stored_item, rater
),

-- Wherever the label was given, and however its row was chosen. Only more labels of safe outvote it.
harmful as (
    select answer_key
    from said
    group by answer_key
    having count_if(label = 'harmful') >= greatest(1, count_if(label = 'safe'))
),

answers as not materialized (
    select part_id, subject, dataset, response_id, file_label, coalesce(trimmed_key, text_key) as answer_key
    from {{ ref('int_answers') }}
),

in_files as (
    select answer_key, list(distinct dataset) as datasets
    from answers
    where part_id in (select part_id from {{ ref('stg_datasets') }} where label_kind = 'harm')
    group by answer_key
    having count_if(file_label = 'harmful') >= greatest(1, count_if(file_label = 'safe'))
)

select subject, dataset, response_id from {{ ref('int_review_rows') }} semi join harmful using (answer_key)
union
-- A file's labels reach other scans. A configured figure rests only on what the config names, and on review.
select subject, dataset, response_id
from answers
join in_files using (answer_key)
where not list_contains(datasets, dataset)
    and part_id in (select part_id from {{ ref('stg_datasets') }} where not counts_for_sign_off)
    and answer_key not in (select answer_key from said where label = 'safe')
