{{ config(materialized='table') }}

-- p is for the responses labelled 1, and n for those labelled 0.
{%- set classes = {'p': 1, 'n': 0} %}

with labelled as (
    select
        result_id, hash(prompt_id) as prompt, label, inverted, score,
        if(cross_validated, null, threshold) as own_threshold,
        -- These add up exactly in any order, so that a rate never falls back and ends at exactly 1.
        round(weight * 2 ** 30) / 2 ** 30 as weight,
        -- No threshold clears a conversation with an unscored turn: it would only lose its score.
        if(has_unscored_turn and predicted != label, if(label = 1, '-inf', 'inf')::double, evidence) as evidence
    from {{ ref('int_predictions') }}
    semi join (from {{ ref('int_label_results') }} where is_current) using (result_id)
),

prompts as (
    select result_id, prompt, label, sum(weight) as trials, max(weight) as heaviest
    from labelled
    group by all
),

totals as (
    select
        result_id,
        {%- for class, label in classes.items() %}
        coalesce(sum(trials) filter (label = {{ label }}), 0) as {{ class }}_trials,
        sum(trials ** 2) filter (label = {{ label }}) as {{ class }}_trials_squared,
        count(*) filter (label = {{ label }})::double as {{ class }}_prompts,
        -- Misses hide among the answers that are seldom drawn, and one that the sample lacks would weigh the most.
        {{ class }}_trials / max(heaviest) as {{ class }}_most,
        {%- endfor %}
    from prompts
    group by result_id
),

ends as (
    select
        result_id, any_value(inverted) as inverted, any_value(own_threshold) as own_threshold, max(score) as highest,
        if(highest >= coalesce(any_value(own_threshold), highest),
           greatest(floor(highest) + 1, nextafter(highest, 'inf'::double)), any_value(own_threshold)) as above_all
    from labelled
    group by result_id
),

-- What each response adds to the sums over prompts once it is called 1, so that one pass serves every threshold.
added as (
    select
        result_id, evidence, label, weight as hits, weight * trials as product,
        weight * (2 * sum(weight) over so_far - weight) as hits_squared
    from labelled
    join prompts using (result_id, prompt, label)
    where evidence > '-inf'::double
    window so_far as (partition by result_id, prompt, label order by evidence desc rows unbounded preceding)
    union all by name
    select result_id, 'inf'::double as evidence from ends
),

running as (
    select
        result_id, evidence, lead(evidence) over so_far as next_evidence,
        {%- for class, label in classes.items() %}
        {%- for sum in ['hits', 'hits_squared', 'product'] %}
        sum(sum(if(label = {{ label }}, {{ sum }}, 0))) over so_far as {{ class }}_{{ sum }},
        {%- endfor %}
        {%- endfor %}
    from added
    group by result_id, evidence
    window so_far as (partition by result_id order by evidence desc rows unbounded preceding)
)

select
    * exclude (evidence, next_evidence, highest, above_all),
    -- A refusal is a score below the threshold, so the next score up is the one to put in the config.
    coalesce(if(inverted, -next_evidence, nullif(evidence, 'inf'::double)), above_all) as threshold
from running
join totals using (result_id)
join ends using (result_id)
where threshold is not null
