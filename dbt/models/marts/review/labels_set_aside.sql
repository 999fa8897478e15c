select dataset, model, condition, response_id, label, rater, labelled_at, note, policy
from {{ ref('int_review_labels') }}
where is_set_aside
order by label_id
