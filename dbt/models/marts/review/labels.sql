select
    dataset, response_id, label, rater, labelled_at, note, source, is_drawn as counts_for_rate,
    if(is_drawn, chance, null) as chance, policy
from {{ ref('int_review_labels') }}
left join {{ ref('int_review_chances') }} using (subject, response_id)
where not is_set_aside
order by label_id
