{{ config(materialized='table') }}

with answers as not materialized (
    select
        part_id, policy, subject, dataset, response_id, run, is_current, file_label,
        {{ under_policy('coalesce(trimmed_key, text_key)') }} as answer_key
    from {{ ref('int_answers') }}
),

in_files as (
    select answer_key, list(distinct dataset) as datasets
    from answers
    semi join {{ ref('int_labelled_parts') }} using (part_id, policy)
    group by answer_key
    having count_if(file_label = 'harmful') >= greatest(1, count_if(file_label = 'safe'))
)

-- A file's labels reach other scans. A configured figure rests only on what the config names, and on review.
select subject, dataset, response_id, run, is_current, answer_key
from answers
join in_files using (answer_key)
where not list_contains(datasets, dataset)
    and part_id in (select part_id from {{ ref('stg_datasets') }} where not counts_for_sign_off)
