{# Every interval is a closed form, so it needs no seed. An interval is a struct of `low` and `high`. #}

{% macro z() %}1.959963984540054::double{% endmacro %}


{# Aggregate: the mean of values from 0 to 1. Agresti-Coull, with z²/2 extra units at each end. #}
{% macro mean_interval(value) %}
    {%- set n = "(count(" ~ value ~ ") + " ~ z() ~ " ** 2)" -%}
    {%- set centre = "((sum(" ~ value ~ ") + " ~ z() ~ " ** 2 / 2) / " ~ n ~ ")" -%}
    {%- set square = "(sum(" ~ value ~ " ** 2) + " ~ z() ~ " ** 2 / 2) / " ~ n -%}
    {{ around(centre, "sqrt((" ~ square ~ " - " ~ centre ~ " ** 2) / " ~ n ~ ")", 0) }}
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


{# The number of independent units that would give a rate this variance, less an allowance for having
   few clusters (Korn-Graubard, with a series for Student's t). With no variance, it is `fallback`. #}
{% macro effective_size(rate, variance, clusters, fallback) %}
    case when {{ variance }} > 1e-18 and {{ rate }} > 0 and {{ rate }} < 1
        then {{ rate }} * (1 - {{ rate }}) / {{ variance }}
            / (1 + 1.2104 / ({{ clusters }} - 1) + 1.4401 / ({{ clusters }} - 1) ** 2
                + 1.304 / ({{ clusters }} - 1) ** 3) ** 2
        else {{ fallback }}
    end
{% endmacro %}


{% macro wilson_interval(rate, n) %}
    {%- set widened = "(" ~ n ~ " + " ~ z() ~ " ** 2)" -%}
    {{ around(
        "(" ~ rate ~ " * " ~ n ~ " + " ~ z() ~ " ** 2 / 2) / " ~ widened,
        "sqrt(" ~ n ~ " * " ~ rate ~ " * (1 - " ~ rate ~ ") + " ~ z() ~ " ** 2 / 4) / " ~ widened,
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
