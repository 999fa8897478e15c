select dataset, response_id, judge, policy, verdict, reason, is_primary from {{ ref('int_verdicts') }}
