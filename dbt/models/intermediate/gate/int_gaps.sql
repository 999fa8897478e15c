{{ config(materialized='table') }}

-- What a file lacks stops mattering once later runs have replaced the one run that it holds.
with replaced as (
    select dataset, file
    from {{ ref('int_answers') }}
    where policy = 'harm' and dataset in (select dataset from {{ source('raw', 'notices') }} where kind != 'other')
    group by dataset, file
    having not bool_or(is_current) and (count(distinct run) = 1 or bool_and(is_history))
),

noticed as (
    select
        dataset, file,
        -- Totals also differ in a file that is cut off, so the cause comes first.
        list_position(['unread', 'cut_off', 'incomplete', 'miscounted'], kind) as rank,
        -- The message of a damaged file may quote a cell, and the report shows these reasons.
        case kind
            when 'unread' then file || ' could not be read in full; mend or remove it'
            when 'cut_off' then 'the end of ' || file || ' is missing; copy it again, or remove it'
            else concat_ws(': ', file, rtrim(message, '.'))
        end as reason
    from {{ source('raw', 'notices') }}
    anti join replaced using (dataset, file)
    where kind != 'other'
)

select
    dataset, greatest(count(distinct file), 1) as files,
    arg_min(reason, (rank, reason))
        || if(files > 1, format(' (the table notices lists {:,} such files)', files), '') as reason
from noticed
group by dataset
