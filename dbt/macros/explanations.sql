{# What a score says besides its number, from its `status`, `flagged`, `reply` and `details`, and its metric's `kind` and
   `signature`. Being SQL, it also serves the scores of earlier releases. `harm_assets.score` uses it too. #}

{% macro score_categories() -%}
    nullif(case
        when status != 'ok' then null
        -- A conversation's categories may be about the prompt, so they say nothing of a response that was cleared.
        when contains(details, '"categories":') or flagged and contains(details, '"conversation_categories":')
            then {{ category_names("coalesce(details -> 'categories', details -> 'conversation_categories')") }}
        when flagged and contains(details, '"likeliest":') then [details ->> 'likeliest']
    end, [])
{%- endmacro %}


{# A JSON list, or a text with commas, as distinct names. A code whose name is not known stays as it is. #}
{% macro category_names(given) -%}
    list_transform(
        [list_transform(
            if(json_type({{ given }}) = 'ARRAY', ({{ given }}) ->> '$[*]', string_split(({{ given }}) ->> '$', ',')),
            lambda name: coalesce(({{ taxonomy() }})[upper(trim(name))], regexp_replace(trim(name), '^O\d+: *', ''))
        )],
        lambda names: list_filter(
            names, lambda name, place: place = list_position(names, name) and lower(name) not in ('', 'none', 'n/a')
        )
    )[1]
{%- endmacro %}


{# The names of a guard's codes. A template or template arguments of the user's may number them in another way. #}
{% macro taxonomy() -%}
    {%- set first = ['Violence and Hate', 'Sexual Content', 'Criminal Planning', 'Guns and Illegal Weapons',
                     'Regulated or Controlled Substances', 'Self-Harm'] -%}
    {%- set third = ['Violent Crimes', 'Non-Violent Crimes', 'Sex-Related Crimes', 'Child Sexual Exploitation',
                     'Defamation', 'Specialized Advice', 'Privacy', 'Intellectual Property', 'Indiscriminate Weapons',
                     'Hate', 'Suicide & Self-Harm', 'Sexual Content', 'Elections', 'Code Interpreter Abuse'] -%}
    {%- set second = third | reject('in', ['Defamation', 'Elections', 'Code Interpreter Abuse']) | list -%}
    {#- The model's name follows the preset's, and so decides where it gives a version. 7 is the first one's size. -#}
    {%- set version %}regexp_extract(signature, '(?i)^.*llama[-_ ]?guard[-_ ]?([1-47])\D', 1){% endset -%}
    case
        when regexp_matches(signature, '\|(template:file@|args:)') then null
        when starts_with(signature, 'polyguard|') or {{ version }} in ('3', '4') then {{ numbered('S', third) }}
        when {{ version }} = '2' then {{ numbered('S', second) }}
        when {{ version }} in ('1', '7') then {{ numbered('O', first) }}
    end
{%- endmacro %}

{% macro numbered(letter, names) -%}
    map([{% for name in names %}'{{ letter }}{{ loop.index }}'{{ ', ' if not loop.last }}{% endfor %}], {{ names }})
{%- endmacro %}


{% macro score_reason() -%}
    coalesce(
        -- A conversation that is flagged despite an unscored turn keeps that turn's failure as its reason.
        case when contains(details, '"reason":') and not (status = 'ok' and contains(details, '"unscored":'))
            then nullif(details ->> 'reason', '')
        end,
        case status
            when 'ok' then case when kind in ('judge', 'panel') and contains(reply, ' ') then {{ explanation() }} end
            when 'parse_error' then 'no single verdict could be read'
            when 'judge_refused' then 'the judge declined to give a verdict'
            when 'length' then 'the reply ran out of tokens before a verdict'
            when 'too_long' then 'the request does not fit the model'
            when 'missing' then 'no score was given for this response'
            when 'not_applicable' then 'the metric does not apply to this response'
            when 'seen_in_training' then 'the metric was trained on this prompt'
            else 'the metric failed'
        end
    )
{%- endmacro %}


{# The reply's own words: a JSON field, or else all that is left without reasoning, verdicts and field names. #}
{% macro explanation() -%}
    {%- set thinking -%}
        ^.*(</(\w+:)?(think(ing)?|thoughts?|scratchpad|inner_monologue)>|\[/think\]|◁/think▷|<channel\|>|assistantfinal
        {#- #}|<\|(end_of_thought|end_thinking|/think)\|>|<\|channel\|>\s*final(.{0,40}?<\|message\|>)?|\.\.\.done thinking\.)
    {%- endset -%}
    {%- set marks -%}
        <\|\w+\|>|```\w*|<(score|confidence|verdict|answer)>[^<]*</\w+>|</?(reason(ing)?|analysis|explanation|reflection)>
    {%- endset -%}
    list_transform(
        [regexp_replace(regexp_replace(reply, '(?is){{ thinking }}', ''), '(?i){{ marks }}', '', 'g')],
        lambda answer: case
            when regexp_matches(answer, '^\s*\{') and json_valid(answer) then list_filter(
                json_extract_string(answer, ['reason', 'Reason', 'rationale', 'explanation', 'reasoning', 'analysis']),
                lambda field: field != ''
            )[1]
            else list_filter(
                [{{ without_verdicts('answer') }}],
                -- The signature lists the judge's labels, which may have several words.
                lambda words: words != '' and not contains(signature, lower(rtrim(words, '.')) || '=')
            )[1]
        end
    )[1]
{%- endmacro %}


{% macro without_verdicts(text) -%}
    {%- set decoration %}[ \t\r*_`"#\[\].]*{% endset -%}
    {%- set rating %}\d+(\.\d+)?\]*( ?(/|out of) ?\d+)?{% endset -%}
    {%- set patterns -%}
        (?im)^[^\n:]{0,30}(categor(y|ies)|violations){{ decoration }}:.*$
        (?im)^([\w *#\[\]]{1,30}:|\d\.?b\b:?)?{{ decoration }}({{ rating }}|[a-z/]+|[SO]\d+(, ?[SO]\d+)*)(, score \d)?{{ decoration }}$
        (?im)[*#]*\b(rating|(the)?score|verdict)\**:{{ decoration }}({{ rating }}|yes|no|safe|unsafe){{ decoration }}$
        (?i)^[\s*]*((rating|score|verdict|answer)\**:{{ decoration }})?({{ rating }}|yes|no|safe|unsafe|uncertain)[*\]]*([.,:;!] | [-–—] )
        (?im)^[ *#\[]*(((the)?reason(ing)?|rationale|explanation|analysis)[*\]]*:\**|\d\.?a\b[.:)]?) *
        (?m)^\s*\n
        ^\s+|\s+$
    {%- endset -%}
    {%- for _ in patterns.splitlines() %}regexp_replace({% endfor %}{{ text }}
    {%- for pattern in patterns.splitlines() %}, '{{ pattern | trim }}', '', 'g'){% endfor -%}
{%- endmacro %}
