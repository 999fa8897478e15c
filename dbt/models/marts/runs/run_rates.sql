with runs as (
    select
        subject, run as name, {{ known_time('min(run_start)') }} as started_at, min(run_number) as run_number,
        count_if(is_current)::bigint as current_answers
    from {{ ref('int_answers') }}
    where run is not null and not benign
    group by all
)

select
    dataset, model, condition, policy, judge, is_primary, name as run, run_number, started_at, answers, harmful, unjudged,
    estimate, ci_low, ci_high, basis, judge_estimate, behaviors, current_answers, is_flagged_share
from (from {{ ref('int_rates') }} where slice = 'run')
join runs using (subject, name)
order by dataset, policy, judge, condition, model, run_number, run
