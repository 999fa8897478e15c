{{ config(materialized='table') }}

-- The labelled rows of any slice of a stratum are a random sample of that slice. The review page needs only the whole.
with samples as materialized (
    from {{ sliced(ref('int_samples')) }} where slice = 'all' or getvariable('harm_reviewing') is null
)

select
    subject, judge, slice, name, is_drawn, labels, unsure, skipped, unread,
    -- Rounded, since threads add up in any order.
    {%- for name in ['estimate', 'best_case', 'with_unjudged', 'ci_low', 'ci_high', 'prompt_width', 'with_skipped'] %}
    round(100 * {{ name }}, 9) as {{ name }},
    {%- endfor %}
    round(100 * (labels_below + labels_above), 9) as label_width,
    -- What the labels show without the judge, and without any assumption about a file's.
    round(100 * least(with_all_open, if(is_drawn, ci_high, 1)), 9) as at_most,
    {{ basis('has_unlabelled_stratum', 'is_drawn or unread = 0') }} as basis
from ({{ estimate_from('samples', 'subject, judge, is_drawn, slice, name') }})
where labels + unsure > 0
