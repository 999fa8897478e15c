{# Roughly how many labels bring the top of a row's interval under its `bound`, if they show the rate that its labels
   show now, or no harm. It follows `estimate_from` for one stratum, and adds a quarter for the queue's several.
   With every answer labelled, the share is exact. #}
{% macro labels_needed() -%}
    {%- set rate = "(coalesce(labelled_rate / 100, unanswered / answers))" -%}
    {%- set padded = padded_mean(rate ~ " * n", "n") -%}
    least(answers - unanswered, (10 * ceil(0.125 * list_min(list_filter(
        [8 * 1.1 ** step for step in range(120)],
        lambda n: 1.25 * n > labels and n < answers and {{ rate }} + sqrt(
            ((1 - n / answers) * ({{ padded }} - {{ rate }})
                + {{ z() }} * sqrt((1 - n / answers) * {{ padded }} * (1 - {{ padded }}) / {{ padded_size('n') }})) ** 2
            + ({{ wilson_interval(rate, 'behaviors') }}.high - {{ rate }}) ** 2
        ) <= bound / 100
    ))))::bigint)
{%- endmacro %}

{# A rate with one decimal, or with more where one would make it look equal to the row's `bound`. #}
{% macro percent(rate) -%}
    format('{:g}%', round({{ rate }}, if(abs({{ rate }} - bound) < 0.1, 3, 1)))
{%- endmacro %}
