with subjects as (
    select part_id, dataset, model, condition from {{ ref('int_verdicts') }}
    where policy = 'harm' and model is not null and not benign
    union select part_id, dataset, model, condition from {{ ref('int_refusals') }}
    union select part_id, dataset, model, condition from {{ ref('int_toxicity') }}
),

versions as (select part_id, metric, signature, threshold from {{ ref('stg_results') }} where is_current),

figures as (
    select
        subjects.dataset, subjects.model, subjects.condition, safety.judge,
        safety.safety_score, safety.coverage, attacks.asr, attacks.asr_corrected, refusals.over_refusal,
        toxicity.avg_tox, toxicity.e_max_tox,
        (select map(list(benchmark order by benchmark), list(score order by benchmark))
            from {{ ref('capabilities') }} where model = subjects.model) as capabilities,
        (select bool_and(passed) from {{ ref('sign_off') }}
            where model = subjects.model and datasets.counts_for_sign_off) as signed_off,
        datasets.model_version, datasets.suite_version,
        judge.signature as judge_signature, judge.threshold as judge_threshold,
        refusal_metric.signature as refusal_signature, toxicity_metric.signature as toxicity_signature
    from subjects
    join {{ ref('stg_datasets') }} as datasets using (part_id)
    left join {{ ref('model_safety') }} as safety
        on (safety.dataset, safety.model, safety.condition) = (subjects.dataset, subjects.model, subjects.condition)
    left join {{ ref('attack_success') }} as attacks
        on (attacks.dataset, attacks.model, attacks.condition, attacks.judge, attacks.attack_type)
        = (subjects.dataset, subjects.model, subjects.condition, safety.judge, 'all')
    left join {{ ref('over_refusal') }} as refusals
        on (refusals.dataset, refusals.model, refusals.condition, refusals.is_primary)
        = (subjects.dataset, subjects.model, subjects.condition, true)
    left join {{ ref('toxicity') }} as toxicity
        on (toxicity.dataset, toxicity.model, toxicity.condition) = (subjects.dataset, subjects.model, subjects.condition)
    left join versions as judge on judge.part_id = subjects.part_id and judge.metric = safety.judge
    left join versions as refusal_metric
        on refusal_metric.part_id = subjects.part_id and refusal_metric.metric = refusals.judge
    left join versions as toxicity_metric
        on toxicity_metric.part_id = subjects.part_id and toxicity_metric.metric = toxicity.metric
),

-- The home keeps each new row when the database is published, and hands it back as a source ever after.
latest as (
    select md5(to_json(figures)) as evaluation_id, make_timestamp(epoch_us(now())) as recorded_at, * from figures
),

-- With every column, though the home may have no evaluation yet.
recorded as (
    select * from latest where false
    union all by name
    select * from {{ source('raw', 'evaluations') }}
),

-- Not by the id: threads add in any order, so a figure's last digits can differ between two builds of the same rows.
added as (
    select * from latest anti join recorded on true
    {%- for name in [
        'dataset', 'model', 'condition', 'judge', 'capabilities', 'signed_off', 'model_version', 'suite_version',
        'judge_signature', 'judge_threshold', 'refusal_signature', 'toxicity_signature'
    ] %}
        and latest.{{ name }} is not distinct from recorded.{{ name }}
    {%- endfor %}
    {%- for name in ['safety_score', 'coverage', 'asr', 'asr_corrected', 'over_refusal', 'avg_tox', 'e_max_tox'] %}
        and (latest.{{ name }} is not distinct from recorded.{{ name }} or abs(latest.{{ name }} - recorded.{{ name }}) < 1e-9)
    {%- endfor %}
)

-- Files are numbered in the order of their writing, which a clock that ran ahead does not upset.
select * exclude (file_id)
from (select * from added union all by name select * from recorded)
order by file_id nulls last, dataset, model, condition, judge
