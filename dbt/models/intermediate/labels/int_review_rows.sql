{{ config(materialized='table') }}

-- An item is a text and which of its repeats this is. Ids are left out, since they may follow a file's name or order,
-- and so is white space at a text's end. Rows that were stored without a `trimmed_key` were labelled by `exact_item`.
-- Repeats are counted run by run, so that a new night moves no label.
select
    * exclude (text_key, trimmed_key, sample),
    {{ under_policy('coalesce(trimmed_key, text_key)') }} as answer_key,
    {{ item('answer_key', 'repeats') }} as item,
    if(trimmed_key is null, null, {{ item(under_policy('text_key'), 'exact_repeats') }}) as exact_item
from {{ ref('int_answers') }}
left join (
    -- Where people are the first judge, another one's scores still spread the queue.
    select dataset, policy, response_id, judge, score, flagged
    from {{ ref('int_judge_scores') }}
    where role = 'harm'
    qualify rank() over (partition by dataset, policy order by is_primary desc, judge) = 1
) using (dataset, policy, response_id)
-- Hashing every text is worth it only in a home with labels, or in a review that is about to give the first.
where exists (from {{ source('raw', 'labels') }}) or getvariable('harm_reviewing') is not null
window
    repeats as (partition by subject, coalesce(trimmed_key, text_key)
        order by run_number nulls first, trimmed_key is not null, sample, response_id),
    exact_repeats as (partition by subject, text_key order by run_number nulls first, sample, response_id)
