with datasets as (from {{ ref('stg_datasets') }}),

policies as (
    select
        part_id, dataset, 'harm' as policy, judges, named_judges, has_configured_judges, label_kind = 'harm' as has_labels,
        null::double as max_rate, false as is_reworded, fail_above is not null or counts_for_sign_off as may_have_bound
    from datasets
    union all
    select
        part_id, dataset, policy, own.judges, own.judges, counts_for_sign_off, has_labels, max_rate, is_reworded,
        max_rate is not null
    from {{ source('raw', 'policies') }} as own
    join datasets using (part_id)
)

-- A review is of one policy.
from policies where policy = coalesce(getvariable('harm_reviewing'), policy)
