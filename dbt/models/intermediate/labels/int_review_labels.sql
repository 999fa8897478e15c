{{ config(materialized='table') }}

with given as (select *, {{ subject() }} as stored_subject from {{ source('raw', 'labels') }}),

answers as (from {{ ref('int_drawn_rows') }} semi join given using (item)),

matched as (
    select
        given.* exclude (dataset, model, condition, response_id, draw_id, stratum, stored_subject),
        {%- for name in ['dataset', 'model', 'condition', 'response_id'] %}
        if(answers.item is null, given.{{ name }}, answers.{{ name }}) as {{ name }},
        {%- endfor %}
        coalesce(answers.subject, moves.subject, stored_subject) as subject,
        given.draw_id, given.stratum, answers.position,
        answers.item is null as is_set_aside,
        coalesce(given.draw_id = answers.draw_id and is_queued, false) as is_drawn
    from given
    left join {{ ref('int_review_moves') }} as moves using (stored_subject)
    left join answers on answers.item = given.item and answers.subject in (stored_subject, moves.subject)
    qualify row_number() over (partition by label_id order by answers.subject != stored_subject) = 1
)

-- A label from browsing does not replace one from the queue, since the rate must not follow what the reader looked for.
from matched
qualify row_number() over (partition by subject, item, rater, draw_id is null order by label_id desc) = 1
