{{ config(materialized='table') }}

with answers as (
    select subject, part_id, policy, dataset, response_id, behavior_id, prompt_id, known, is_answered, file_label,
        attack_type, macro_category, harm_category, {{ run_columns() }},
        count(file_label) over (partition by subject, file, run) > 0 as is_in_a_labelled_file,
        if(is_current, 0, coalesce(run_number, 0)) as past_run
    from {{ ref('int_answers') }}
    semi join {{ ref('int_labelled_parts') }} using (part_id, policy)
    where not benign
    qualify count(file_label) over (partition by subject) > 0
),

-- A judge that learnt from these labels agrees with them too well, and its bands would narrow the interval.
judged as (
    select
        answers.*, judge, bool_or(was_trained_on and file_label is not null) over (partition by subject, judge) as is_taught,
        if(is_taught, null, scores.score) as score, if(is_taught, null, scores.flagged) as flagged
    from answers
    join (select part_id, policy, judge from {{ ref('int_judges') }} where role = 'harm') using (part_id, policy)
    left join (from {{ ref('int_judge_scores') }} where role = 'harm') as scores using (part_id, policy, response_id, judge)
),

ranked as (
    select
        subject, judge, dataset, response_id, behavior_id, prompt_id, is_answered, is_in_a_labelled_file, past_run, score, flagged,
        attack_type, macro_category, harm_category, {{ run_columns() }},
        coalesce(known, 'unread') as state,
        -- Equal scores share the middle of their ranks, and so a stratum.
        (rank() over rising - 1 + count(*) over rising) / 2 / count(*) over scored as height,
        greatest(1, count(file_label) over scored // 10) as bands
    from judged
    window
        scored as (partition by subject, judge, past_run, is_answered, is_in_a_labelled_file, score is null),
        rising as (scored order by score)
)

-- Nobody recorded how these rows were chosen. Narrow bands of the score undo a choice that followed it, and a band
-- without labels stays unknown. So does a file or a run without any. Each replaced run has bands of its own.
select
    subject, judge, dataset, response_id, behavior_id, prompt_id, attack_type, macro_category, harm_category,
    {{ run_columns() }},
    case when not is_answered then 0 when not is_in_a_labelled_file then -1 when score is null then 1
        else 2 + 2 * floor(height * bands)::bigint + coalesce(flagged::int, 0) end + past_run * 10_000_000_000 as stratum,
    state, flagged, 0 as gone, 0 as gone_harmful
from ranked
