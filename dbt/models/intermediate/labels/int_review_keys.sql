select subject, item, answer_key, key_response, item as stored_item from {{ ref('int_review_rows') }}
union all
select subject, item, answer_key, key_response, exact_item from {{ ref('int_review_rows') }} where exact_item is not null
