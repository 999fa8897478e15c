{# Every interval is a closed form, so it needs no seed. An interval is a struct of `low` and `high`. #}

{% macro z() %}1.959963984540054::double{% endmacro %}


{# Agresti and Coull's z²/2 extra units at each end: how many units there then are, and their mean. #}
{% macro padded_size(n) %}({{ n }} + {{ z() }} ** 2){% endmacro %}

{% macro padded_mean(total, n) %}(({{ total }} + {{ z() }} ** 2 / 2) / {{ padded_size(n) }}){% endmacro %}


{# Aggregate: the mean of values from 0 to 1. #}
{% macro mean_interval(value) %}
    {%- set n = "count(" ~ value ~ ")" -%}
    {%- set centre = padded_mean("sum(" ~ value ~ ")", n) -%}
    {%- set square = padded_mean("sum(" ~ value ~ " ** 2)", n) -%}
    {{ around(centre, "sqrt((" ~ square ~ " - " ~ centre ~ " ** 2) / " ~ padded_size(n) ~ ")", 0) }}
{% endmacro %}


{# Aggregate: the mean of paired differences. Agresti-Min: half a unit more at -1 and at 1, and one at 0. #}
{% macro paired_estimate(difference) %}
    {%- set n = "(count(" ~ difference ~ ") + 2)" -%}
    {%- set centre = "(sum(" ~ difference ~ ") / " ~ n ~ ")" -%}
    struct_pack(
        centre := {{ centre }},
        error := sqrt(((sum(({{ difference }}) ** 2) + 1) / {{ n }} - {{ centre }} ** 2) / {{ n }})
    )
{% endmacro %}


{% macro paired_interval(estimate) %}
    {{ around(estimate ~ ".centre", estimate ~ ".error", -1) }}
{% endmacro %}


{% macro around(centre, error, lowest) %}
    struct_pack(
        low := {{ clip(centre ~ " - " ~ z() ~ " * " ~ error, lowest) }},
        high := {{ clip(centre ~ " + " ~ z() ~ " * " ~ error, lowest) }}
    )
{% endmacro %}


{# `least` and `greatest` skip nulls, which would turn a missing figure into a bound. #}
{% macro clip(value, lowest) -%}
    if(({{ value }}) is null, null, least(greatest({{ value }}, {{ lowest }}), 1))
{%- endmacro %}


{# Korn and Graubard's allowance for having few clusters: (t / z)², with a series for Student's t. #}
{% macro few_clusters(clusters) -%}
    (1 + 1.2104 / ({{ clusters }} - 1) + 1.4401 / ({{ clusters }} - 1) ** 2 + 1.304 / ({{ clusters }} - 1) ** 3) ** 2
{%- endmacro %}


{# Aggregates over prompts: all that a clustered variance needs. `most` caps the effective size. #}
{% macro cluster_sums(hits, trials) %}{{ return({
    'hits': "sum(" ~ hits ~ ")", 'hits_squared': "sum(" ~ hits ~ " ** 2)", 'product': "sum(" ~ hits ~ " * " ~ trials ~ ")",
    'trials': "sum(" ~ trials ~ ")", 'trials_squared': "sum(" ~ trials ~ " ** 2)",
    'prompts': "count_if(" ~ trials ~ " > 0)::double", 'most': "sum(" ~ trials ~ ")",
}) }}{% endmacro %}


{# Aggregate over prompts: the variance of `rate`, which is sum(hits) / sum(trials). Null for one prompt. #}
{% macro clustered_variance(hits, trials, rate, prompts) -%}
    {{ variance_from_sums(cluster_sums(hits, trials), rate, prompts) }}
{%- endmacro %}

{% macro variance_from_sums(sums, rate, prompts) -%}
    ({{ sums.hits_squared }} - 2 * {{ rate }} * {{ sums.product }} + {{ rate }} ** 2 * {{ sums.trials_squared }})
        / {{ sums.trials }} ** 2 * {{ prompts }} / nullif({{ prompts }} - 1, 0)
{%- endmacro %}


{# Aggregate over prompts: the number of independent answers that would give sum(hits) / sum(trials) its variance.
   Rare harm sits in a few prompts that a sample often lacks, so that its own variance is too small. Half a prompt
   whose answers all go the other way is therefore added to both variances of the design effect. #}
{% macro clustered_size(hits, trials) %}{{ size_from_sums(cluster_sums(hits, trials)) }}{% endmacro %}

{% macro size_from_sums(sums) %}
    {%- set rate = "(" ~ sums.hits ~ " / " ~ sums.trials ~ ")" -%}
    {%- set even = "(" ~ sums.trials ~ " ** 2 / " ~ sums.trials_squared ~ ")" -%}
    case
        when {{ sums.trials }} = 0 then null
        when {{ sums.prompts }} = 1 or {{ rate }} in (0, 1) then least({{ even }}, {{ sums.most }})
        else least(
            ({{ rate }} * (1 - {{ rate }}) + 0.5 / {{ even }})
                / ({{ variance_from_sums(sums, rate, sums.prompts) }} + 0.5 / {{ even }} ** 2)
                / {{ few_clusters(sums.prompts) }},
            {{ sums.most }}
        )
    end
{% endmacro %}


{# Wilson's interval ends too far from 0 when only a few events were seen, and likewise from 1. Those ends are drawn
   back to about Poisson's one-sided limit. #}
{% macro rate_interval(wilson, rate, n) %}
    struct_pack(
        low := {{ wilson }}.low * (1 - 1.5 / (({{ rate }} * {{ n }}) ** 2 + 1.5)),
        high := 1 - (1 - {{ wilson }}.high) * (1 - 1.5 / (((1 - {{ rate }}) * {{ n }}) ** 2 + 1.5))
    )
{% endmacro %}


{# The rows of `totals`, which have a count of `units`, with the interval of their `rate` in the column `name`. #}
{% macro with_interval(totals, rate, size, name='ci', units='prompts') -%}
    (
        select * exclude (wilson), {{ rate_interval('wilson', rate, 'greatest(' ~ size ~ ', ' ~ units ~ ')') }} as {{ name }}
        from (select *, {{ wilson_interval(rate, size) }} as wilson from {{ totals }})
    )
{%- endmacro %}


{# An end of a judged rate's interval, moved out by the row's `rate_margin`, or null without one. That is how far people's
   rate may lie from the judge's on the scale of `padded_logit`. The two errors are independent, so they add in squares. #}
{% macro with_judge_error(rate, end, sign) -%}
    {%- set z = padded_logit(rate) ~ sign ~ "sqrt(rate_margin ** 2 + (" ~ padded_logit(end) ~ " - " ~ padded_logit(rate) ~ ") ** 2)" -%}
    {{ clip("1.04 / (1 + exp(-(" ~ z ~ "))) - 0.02", 0) }}
{%- endmacro %}

{% macro padded_logit(rate) %}ln(({{ rate }} + 0.02) / (1.02 - {{ rate }})){% endmacro %}


{# The number of independent units that would give a rate this variance, less an allowance for having
   few clusters. With no variance, it is `fallback`. #}
{% macro effective_size(rate, variance, clusters, fallback) %}
    case when {{ variance }} > 1e-18 and {{ rate }} > 0 and {{ rate }} < 1
        then {{ rate }} * (1 - {{ rate }}) / {{ variance }}
            / {{ few_clusters(clusters) }}
        else {{ fallback }}
    end
{% endmacro %}


{% macro wilson_interval(rate, n) %}
    {{ around(
        padded_mean(rate ~ " * " ~ n, n),
        "sqrt(" ~ n ~ " * " ~ rate ~ " * (1 - " ~ rate ~ ") + " ~ z() ~ " ** 2 / 4) / " ~ padded_size(n),
        0
    ) }}
{% endmacro %}


{# Two-sided normal p-value. DuckDB has no erfc; this is Abramowitz and Stegun 7.1.26, good to 1.5e-7. #}
{% macro p_value(statistic) %}
    list_transform(
        [1 / (1 + 0.3275911 * abs({{ statistic }}) / sqrt(2))],
        lambda t: t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))))
    )[1] * exp(-(({{ statistic }}) ** 2) / 2)
{% endmacro %}
