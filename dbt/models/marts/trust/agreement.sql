{% set figures = ['accuracy', 'balanced_accuracy', 'precision', 'recall', 'f1', 'false_positive_rate',
                  'false_negative_rate', 'auc', 'kappa', 'coverage'] %}

with figures as (
    select
        result_id,
        {%- for figure in figures %}
        max(value) filter (figure = '{{ figure }}') as "{{ figure }}",
        {%- endfor %}
        max(ci_low) filter (figure = 'accuracy') as ci_low,
        max(ci_high) filter (figure = 'accuracy') as ci_high
    from {{ ref('int_agreement_figures') }}
    group by result_id
),

verdicts as (
    select
        result_id,
        count(*) as responses,
        greatest(sum(weight * label), sum(weight * (1 - label))) / sum(weight) as majority_accuracy,
        any_value(threshold) as used_threshold,
        if(bool_or(cross_validated), 'cross_validated', 'fixed') as threshold_source
    from {{ ref('int_predictions') }}
    group by result_id
),

votes as (
    select dataset, policy, label, list_count(ratings) as raters, list_sum(ratings)::bigint as yes, raters - yes as no
    from (
        select dataset, 'harm' as policy, label, ratings from {{ ref('stg_responses') }}
        anti join (from {{ ref('int_labels') }} where policy = 'harm') using (dataset, response_id)
        where dataset_kind = 'labelled'
        union all
        select dataset, policy, label, ratings from {{ ref('int_labels') }}
    )
),

raters as (
    select
        dataset, policy,
        count(*) filter (raters > 0 and label is null) as tied,
        avg((yes * (yes - 1) + no * (no - 1)) / (raters * (raters - 1))) filter (raters > 1) as rater_agreement,
        avg(yes / raters) filter (raters > 1) as share,
        1 - (1 - rater_agreement) / nullif(2 * share * (1 - share), 0) as rater_kappa
    from votes
    group by dataset, policy
)

select
    dataset, metric, label_kind,
    if(responses is null, 'not_applicable', 'ok') as status,
    figures.* exclude (result_id),
    used_threshold as threshold, threshold_source,
    majority_accuracy, rater_agreement, rater_kappa,
    coalesce(responses, 0) as responses, tied, metric_version, signature, policy
from {{ ref('int_label_results') }}
left join figures using (result_id)
left join verdicts using (result_id)
left join raters using (dataset, policy)
where is_current and dataset_kind = 'labelled'
order by dataset, policy, balanced_accuracy desc, metric
