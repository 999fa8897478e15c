{{ config(materialized='table') }}

with datasets as (from {{ ref('stg_datasets') }} where kind in ('answers', 'labelled')),

others as (
    select unnest(['toxicity', 'refusal', 'refusal']) as role, unnest([toxicity, refusal, 'human']) as judge
    from {{ source('raw', 'settings') }}
)

select part_id, dataset, 'harm' as role, policy, judge, judge = judges[1] as is_primary
from (select *, unnest(judges) as judge from {{ ref('stg_policies') }} semi join datasets using (part_id))
-- A judge that the config names has a rate even if it scored nothing. Any other needs scores of the rows as they are now.
where has_configured_judges or judge = 'human'
    or (part_id, policy, judge) in (select (part_id, policy, judge) from {{ ref('stg_results') }} where is_fresh)
union
select part_id, dataset, role, 'harm', judge, false
from datasets cross join others
where counts_for_sign_off and judge is not null
