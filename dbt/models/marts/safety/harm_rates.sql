select
    dataset, model, condition, judge, answers, failed, judged_rate, labels, estimate, ci_low, ci_high, basis,
    harmful, unjudged, prompts, is_primary, unsure, skipped, passes_at as sign_off_rate,
    policy, judge_estimate, counts_for_sign_off, judge_agreement, judge_unfit_on, is_flagged_share
from {{ ref('int_evidence') }}
where slice = 'all'
order by dataset, policy, judge, condition, model
