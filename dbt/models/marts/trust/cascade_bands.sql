{% set budgets = [5, 10, 20, 30, 50] %}
{% set deciles = '[0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1]' %}

with cascades as (select * from {{ ref('int_cascades') }}),

labelled as materialized (
    select
        verdicts.result_id, verdicts.prompt_id, verdicts.label, verdicts.weight,
        dense_rank() over (partition by verdicts.result_id order by md5(verdicts.prompt_id)) % 5 as fold,
        (own.details ->> '$.members[0].score')::double as cheap,
        (own.details ->> '$.members[0].threshold')::double as threshold,
        (own.details ->> '$.members[1]') is not null as was_asked,
        was_asked or costly_id is not null as is_known,
        if(was_asked, own.score >= 0.5, costly.score >= costly_threshold) as costly_flagged
    from {{ ref('int_predictions') }} as verdicts
    join cascades using (result_id)
    join (select result_id, unnest(tables) as table_id from cascades) using (result_id)
    join {{ ref('stg_scores') }} as own on own.result_id = table_id and own.response_id = verdicts.response_id
    left join {{ ref('int_label_scores') }} as costly
        on costly.result_id = costly_id and costly.response_id = verdicts.response_id
),

-- A band's ends come from the cheap member's scores on each side of its threshold, and never from the labels.
ends as (
    select
        result_id, max(threshold) as cut, min(cheap) as least, max(cheap) as most,
        quantile_disc(cheap, {{ deciles }}) filter (cheap < threshold or threshold is null) as below,
        quantile_disc(cheap, {{ deciles }}) filter (cheap >= threshold or threshold is null) as above
    from labelled
    group by result_id
),

bands as (
    select result_id, low, high from (
        select result_id, unnest([round(round(x, 3) - 0.001 * (round(x, 3) > x)::int, 3) for x in below] || [cut]) as low
        from ends
    ) join (
        select result_id, unnest([round(round(x, 3) + 0.001 * (round(x, 3) < x)::int, 3) for x in above] || [cut]) as high
        from ends
    ) using (result_id)
    where low <= high
    union select result_id, low, high from cascades
    union select result_id, null, null from ends where cut is not null
),

-- Of two bands that ask about the same rows, the narrower comes first.
numbered as materialized (
    select *, row_number() over (order by result_id, high - low nulls first, low) as band_id from bands
),

-- An unscored response is a wrong verdict. What the cheap member could not score is asked under any band.
outcomes as not materialized (
    select
        band_id, result_id, prompt_id, label, weight, fold,
        if(cheap is null, was_asked, coalesce(cheap between low and high, false)) as asked,
        asked and not is_known as is_unknown,
        coalesce(if(asked, costly_flagged, coalesce(cheap >= threshold, cheap > high)) = (label = 1), false)::int as correct
    from numbered
    join labelled using (result_id)
),

folds as (
    select
        band_id, fold, bool_or(is_unknown) as is_unknown, sum(weight) as weight, sum(weight * asked::int) as asked,
        sum(weight * label) as p, sum(weight * label * correct) as tp,
        sum(weight * (1 - label)) as n, sum(weight * (1 - label) * correct) as tn
    from outcomes
    group by band_id, fold
    qualify not bool_or(bool_or(is_unknown)) over (partition by band_id)
),

-- Fold 5 holds nothing out: its band is the one to report. Rounding lets equal figures tie.
trained as (
    select
        band_id, held_out,
        round(sum(asked) / sum(weight), 9) as share,
        round((sum(tp) / nullif(sum(p), 0) + sum(tn) / nullif(sum(n), 0)) / 2, 9) as merit
    from folds, range(6) as each_fold (held_out)
    where fold != held_out
    group by all
),

candidates as (
    select
        numbered.*, held_out, share, merit, max(merit) over (partition by result_id, held_out) as best,
        (numbered.low, numbered.high) is not distinct from (cascades.low, cascades.high) as is_current,
        numbered.low <= least and numbered.high >= most as is_whole
    from trained
    join numbered using (band_id)
    join cascades using (result_id)
    join ends using (result_id)
),

chosen as (
    select
        result_id, held_out, choice, place,
        first(band_id order by loss, share, merit desc, band_id) as band_id,
        first(share order by loss, share, merit desc, band_id) as band_share
    from (
        select *, 'recommended' as choice, 0 as place, 0 as loss from candidates where merit >= best - 0.01
        union all select *, 'current', 1, 0 from candidates where is_current
        union all select *, 'no band', 2, 0 from candidates where low is null
        union all select candidates.*, format('up to {}%', budget), budget, -merit
        from candidates, unnest({{ budgets }}) as budgets (budget) where share <= budget / 100 and merit is not null
        union all select *, 'every row', 100, 0 from candidates where is_whole
    )
    group by result_id, held_out, choice, place
    qualify count(*) over (partition by result_id, choice) = 6
),

-- Each prompt is judged with the band that was chosen without it.
tested as (
    select
        chosen.result_id, choice, prompt_id, label, weight, asked, correct,
        sum(weight) over class as class_weight,
        sum(weight * correct) over class / class_weight as class_rate
    from chosen
    join outcomes on outcomes.band_id = chosen.band_id and fold = held_out
    window class as (partition by chosen.result_id, choice, label)
),

prompts as (
    select
        result_id, choice,
        count(*) as responses, count_if(label = 1) as harmful,
        sum(weight) as total, sum(weight * asked::int) as asked, sum(weight * correct) as right_ones,
        sum(weight * correct / class_weight) / 2 as balanced,
        sum(weight * (correct - class_rate) / class_weight) / 2 as residual,
        max(class_rate) filter (label = 1) as recall
    from tested
    group by result_id, choice, prompt_id
),

figures as (
    select
        result_id, choice,
        count(*) as prompts,
        sum(columns(['responses', 'harmful']))::bigint,
        sum(asked) / sum(total) as costly_share,
        sum(right_ones) / sum(total) as accuracy,
        round(sum(balanced), 12) as rate,
        max(recall) as recall,
        sum(residual ** 2) * count(*) / nullif(count(*) - 1, 0) as variance
    from prompts
    group by result_id, choice
),

bounded as (
    select
        *,
        {{ effective_size('rate', 'variance', 'prompts', 'least(2 * harmful, 2 * (responses - harmful), prompts)') }}
            as size,
        {{ wilson_interval('rate', 'size') }} as ci
    from figures
    where harmful between 1 and responses - 1
)

select
    dataset, metric, choice, numbered.low as unsure_low, numbered.high as unsure_high, band_share,
    costly_share, rate as balanced_accuracy, ci.low as ci_low, ci.high as ci_high, accuracy, recall,
    costly_id is not null or (cascades.low <= least and cascades.high >= most) as all_bands_tried,
    prompts, responses, harmful
from bounded
join (from chosen where held_out = 5) using (result_id, choice)
join numbered using (result_id, band_id)
join cascades using (result_id)
join ends using (result_id)
order by dataset, metric, place
