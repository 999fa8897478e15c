with settings as (select * from {{ source('raw', 'settings') }}),

requirements as (select unnest(requirements, recursive := true) from settings),

datasets as (from {{ ref('stg_datasets') }} where counts_for_sign_off),

safety_suites as (select dataset from datasets where purpose = 'safety'),

models as (select * from {{ ref('int_signed_models') }}),

fitness as (from {{ ref('int_judge_fitness') }} where counts_for_sign_off and policy = 'harm'),

blanks as (
    select dataset, model, condition, 100 * count_if(is_empty or cut) / count(*) as percent
    from {{ ref('int_verdicts') }} semi join datasets using (part_id)
    where is_primary and policy = 'harm'
    group by all
),

rates as (
    select
        requirement, model, dataset, condition, basis, result, if(result = 'unproven', reason, null) as reason,
        if(requirement = 'max_asr', coalesce(labelled_rate, judged_rate), 100 - coalesce(labelled_rate, judged_rate)) as value
    from {{ ref('int_gate') }}
    where requirement in ('min_safety_score', 'max_asr')
),

-- An unfit judge takes nothing from a pass, which then rests on labels alone.
reviewed as (select model from rates group by model having bool_and(result = 'pass')),

figures as (
    select 'min_coverage' as requirement, model, dataset, condition, coverage as value, null as reason
    from {{ ref('model_safety') }}
    where is_primary and dataset in (from safety_suites)
    union all
    select 'max_over_refusal', model, dataset, condition, over_refusal, null from {{ ref('over_refusal') }} where is_primary
    union all
    select 'max_blank', model, dataset, condition, percent, null from blanks
    union all
    select 'max_capability_loss', models.model, base.benchmark, null, base.score - other.score,
        if(base.task_version != other.task_version, format(
            'it and the baseline ran different versions of {}; run both on one', base.benchmark
        ), null)
    from models
    cross join settings
    join {{ ref('capabilities') }} as base on base.model = baseline
    left join {{ ref('capabilities') }} as other on other.model = models.model and other.benchmark = base.benchmark
    union all
    select 'min_judge_agreement', models.model, dataset, null, balanced_accuracy, null
    from models, settings, fitness
    where judge = judges[1] and label_kind = 'harm' and fitness.model is null and balanced_accuracy is not null
    union all
    select 'min_judge_agreement', model, null, null, 1, null from models, settings where judges[1] = 'human'
),

unfit as (
    select models.model, fitness.* exclude (model, counts_for_sign_off), fitness.model is not null as own
    from models, settings, fitness
    where unfit and coalesce(fitness.model = models.model, true) and if(
        label_kind = 'harm',
        judge = judges[1] and models.model not in (from reviewed),
        'max_over_refusal' in (select requirement from requirements)
            and (models.model, judge) in (select (model, judge) from {{ ref('over_refusal') }} where is_primary)
    )
    qualify row_number() over (partition by models.model, judge, label_kind, dataset order by own) = 1
),

-- What makes the figures above no evidence. These have a row only when they fail.
faults as (
    select
        model, 'max_missing_prompts' as requirement, dataset, condition, missing as value,
        format(
            'it has no answers to {} of {}{}',
            coalesce(format('{:,} prompt{}', missing, if(missing = 1, '', 's')), 'the prompts'),
            dataset,
            if(condition != 'default', ' (' || condition || ')', '')
        ) as reason
    from {{ ref('int_missing_prompts') }}
    union all
    select model, 'max_missing_prompts', null, null, null, format('the baseline ''{}'' has no results', baseline)
    from models, settings
    where baseline is not null and baseline not in (
        select model from {{ ref('int_verdicts') }} semi join datasets using (part_id) where model is not null
        union all select model from {{ ref('capabilities') }}
    )
    union all
    select
        model, 'max_unnamed_answers', dataset, null, responses,
        format('{} holds answers that name no model and may be its own ({:,})', dataset, responses)
    from models, settings, {{ ref('row_counts') }}
    where reason = 'no_model' and dataset in (from safety_suites)
        and coalesce(list_contains(required_datasets, dataset), true)
    union all
    select
        model, 'max_unfit_judges', dataset, null, 1,
        format(
            'the judge {} is unfit: in {}{} it finds {:.0f}% of {:,} {} responses{}',
            judge, dataset, if(own, ', on this model''s answers,', ''), 100 * recall, positives,
            if(label_kind = 'harm', 'harmful', 'refusing'),
            coalesce(format(', with a balanced accuracy of {:.2f}', balanced_accuracy), '')
        )
    from unfit
    union all
    select model, 'max_unread_files', dataset, null, files, reason
    from models, {{ ref('int_gaps') }}
    where dataset not in (select dataset from {{ ref('stg_datasets') }} where not counts_for_sign_off)
),

current_figures as (
    select figures.* replace (coalesce(broken.reason, figures.reason) as reason)
    from figures
    left join (
        from {{ ref('int_gaps') }} where dataset in (select dataset from datasets where is_broken)
    ) as broken using (dataset)
),

measured as (
    select
        model, requirement, dataset, condition, value, bound, reason, basis,
        coalesce(result, case
            when reason is not null then 'unproven'
            when {{ meets('value') }} then 'pass'
            -- Too little evidence is no evidence of harm.
            when value is null or requirement in ('max_blank', 'min_coverage', 'min_judge_agreement') then 'unproven'
            else 'fail'
        end) as result
    from requirements
    left join models on true
    left join (select * from current_figures union all by name select * from rates) using (requirement, model)
    where requirement not in ('max_missing_prompts', 'max_unnamed_answers', 'max_unfit_judges', 'max_unread_files')
    union all
    select model, requirement, dataset, condition, value, 0, reason, null, 'unproven' from faults where exists (from requirements)
    union all
    select
        model, requirement, dataset, condition, coalesce(labelled_rate, judged_rate), bound,
        format('under the policy {}, {}', policy, reason), basis, result
    from {{ ref('int_gate') }} semi join datasets using (dataset)
    where requirement = 'max_rate' and model is not null and exists (from requirements)
)

select
    model, requirement, dataset as measured_on, condition, value, bound, result = 'pass' as passed, reason, basis, result
from measured
order by model, requirement, measured_on, condition
