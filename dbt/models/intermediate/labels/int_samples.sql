with from_file as (
    select
        subject, count(*) / count(distinct judge) as labels, count_if(is_current) / count(distinct judge) as current_labels
    from {{ ref('int_file_sample') }}
    where state in ('harmful', 'safe')
    group by subject
),

-- Labels from the queue need no assumption. They take over from a file's once there are enough to stand alone, over all
-- runs or among the current answers.
reviewed as (
    select subject
    from (select *, stratum > 1 and state not in ('unread', 'skipped') as is_read from {{ ref('int_review_sample') }})
    left join from_file using (subject)
    group by subject
    having count_if(is_read) >= least(30, coalesce(any_value(labels), 0))
        or count_if(is_read and is_current) >= greatest(1, any_value(current_labels))
        or count_if(is_read and is_current) > 0 and count_if(state = 'unread' and is_current) = 0
        or count_if(state = 'unread') = 0
),

samples as (
    select *, '' as judge, true as is_drawn from {{ ref('int_review_sample') }} semi join reviewed using (subject)
    union all by name
    select *, false as is_drawn from {{ ref('int_file_sample') }} anti join reviewed using (subject)
)

-- A label of harm from outside the sample puts the sample's label of safe in doubt.
select
    samples.* replace (if(is_found and state in ('safe', 'blank'), 'unsure', state) as state),
    is_found is not null as is_found
from samples
left join (select subject, response_id, true as is_found from {{ ref('int_found_harm') }}) using (subject, response_id)
