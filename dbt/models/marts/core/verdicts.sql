select dataset, response_id, judge, policy, verdict, reason, is_primary, is_current, metric from {{ ref('int_all_verdicts') }}
