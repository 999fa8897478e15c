{# The number that a label is stored under: a text's key and its place among its `repeats`. It must never change. #}
{% macro item(key, repeats) -%}
    ('0x' || left(md5({{ key }} || '#' || row_number() over {{ repeats }}), 15))::bigint
{%- endmacro %}


{# A text's key under the row's `policy`, so that no label of one policy is ever found under another. #}
{% macro under_policy(key) %}if(policy = 'harm', {{ key }}, policy || ':' || {{ key }}){% endmacro %}
