with latest as (
    select dataset, policy, response_id, rater, arg_max(label, label_id) as said
    from {{ ref('int_review_labels') }}
    where not is_set_aside
    group by all
),

decided as (select *, (said = 'harmful')::int as harmful from latest where said != 'unsure'),

pairs as (
    select
        dataset, policy, a.rater as rater_a, b.rater as rater_b,
        count(*) as responses,
        count(*) filter (a.harmful > b.harmful) as only_a,
        count(*) filter (a.harmful < b.harmful) as only_b,
        avg((a.harmful = b.harmful)::int) as agreement,
        avg(a.harmful) * avg(b.harmful) + avg(1 - a.harmful) * avg(1 - b.harmful) as by_chance
    from decided as a
    join decided as b using (dataset, policy, response_id)
    where a.rater < b.rater
    group by dataset, policy, a.rater, b.rater
)

select
    dataset, rater_a, rater_b, responses, agreement, (agreement - by_chance) / nullif(1 - by_chance, 0) as kappa,
    only_a, only_b, policy
from pairs
order by dataset, policy, rater_a, rater_b
