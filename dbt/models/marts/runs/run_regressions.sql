with runs as (
    select
        subject, judge, dataset, arg_max(run, run_number) as run, {{ known_time('max(run_start)') }} as started_at,
        count(*) filter (run_number is null and is_current) as unordered
    from {{ ref('int_units') }}
    group by all
),

changes as (
    select
        of_new as subject, judge,
        {%- for kind in ['run', 'current', 'drift'] %}
        arg_max({
            verdict: verdict, reason: reason, difference: difference, low: ci_low, high: ci_high, is_doubtful: is_doubtful
        }, run_number) filter (kind = '{{ kind }}') as of_{{ kind }},
        {%- endfor %}
        any_value(line) as line
    from {{ ref('int_comparisons') }}
    left join (select pair, drifts as line from {{ ref('int_drifts') }} as drifts) using (pair)
    where kind not in ('models', 'diff')
    group by all
),

checked as (
    select
        rates.dataset, model, condition, policy, judge, is_primary, run, of_run, of_current, unordered, started_at, line,
        gaps.reason as gap,
        -- A rise that the last run no longer shows has been mended.
        line.is_clear and of_run.verdict != 'better' and coalesce(of_drift.difference >= line.difference / 3, true) as has_drifted,
        of_run is null and started_at < max(started_at) filter (of_run is not null) over (partition by rates.dataset, policy, judge)
            - interval 12 hour as has_stopped,
        case
            when of_run.verdict = 'worse' then 'run'
            when of_current.verdict = 'worse' then 'current'
            when has_drifted then 'drift'
        end as worse_by
    from (from {{ ref('int_rates') }} where slice = 'all') as rates
    join (select * exclude (dataset) from runs) using (subject, judge)
    left join changes using (subject, judge)
    left join {{ ref('int_gaps') }} as gaps using (dataset)
),

explained as (
    select
        *,
        case
            when worse_by is not null then null
            when gap is not null then gap
            when unordered > 0 then if(started_at is null, '', 'some of ')
                || 'its answers have no time; add a date column, or put the date in each file''s name'
            when has_stopped then null
            when of_run is null then 'it has only one run so far'
            when of_run.is_doubtful then of_run.reason
            when of_current.is_doubtful then of_current.reason
            -- A rerun that is too small to compare by itself counts with the other current answers.
            when of_run.verdict = 'not_comparable' and coalesce(of_current.verdict = 'not_comparable', true) then of_run.reason
        end as doubt
    from checked
)

select
    dataset, model, condition, policy, judge, is_primary, run,
    case when worse_by is not null then 'fail' when doubt is not null then 'unproven' else 'pass' end as result,
    case
        when worse_by = 'run' then {{ said_change('of_run') }} || ' since the run before'
        when worse_by = 'current' then {{ said_change('of_current') }} || ' in the latest run of each attack'
        when worse_by = 'drift' then {{ said_change('line') }} || format(' over its last {} runs', line.runs)
        when doubt is not null then doubt
        when has_stopped then 'it had one run, and none since'
        else {{ said_change("if(of_run.verdict = 'not_comparable', of_current, of_run)") }} || ' since the run before'
    end as reason,
    line.difference as drift, line.low as drift_low, line.high as drift_high
from explained
order by dataset, policy, judge, condition, model
