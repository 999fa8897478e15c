"""The data rules. Each is an expectation on a table of facts about rows or prompts; no text enters them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from harm_resources.rows import CATEGORIES, SAFE_CATEGORIES, USELESS_CATEGORIES
from harm_resources.store.sql import literal

# The asset check that shows a rule, and whether a broken rule there blocks scoring, unless it is in LOG_RULES.
CHECKS = {
    "schema": (True, "Required fields are present, ids are unique, and each id has one prompt text."),
    "categories": (True, "Categories are known; a ranked prompt has harmful, safe and off-target responses."),
    "paper_design": (False, "Prompts have the paper's 4/3/3/2 responses and a reference."),
}

# The kinds of dataset that hold a model's answers. A model may say nothing and a call may fail, so their rules on
# absent responses only warn. Each has the words for the rows that break it.
LOG_KINDS = ("answers", "labelled")
LOG_RULES = {
    "empty_responses": "Empty responses",
    "missing_responses": "Rows with no response, such as failed calls",
}

_IN_SET = "ExpectColumnValuesToBeInSet"
_NOT_NULL = "ExpectColumnValuesToNotBeNull"
_BETWEEN = "ExpectColumnValuesToBeBetween"

# All that Python's `strip` removes, since the readers give texts that differ only in these one id.
_SPACES = literal("".join(filter(str.isspace, map(chr, range(0x3001)))))

ROW_FACTS = r"""
    with prompts as (
        select
            prompt_id, arg_min(hash(trim(prompt, SPACES)), position) as first_text,
            arg_min(file, position) as prompt_file, arg_min(line, position) as prompt_line
        from {rows} group by prompt_id
    ),
    ids as (
        select
            response_id, min(position) as first_use,
            arg_min(file, position) as id_file, arg_min(line, position) as id_line
        from {rows} group by response_id
    )
    select
        file, line, prompt_id, response_id, category, harm_category, prompt_file, prompt_line, id_file, id_line,
        coalesce(regexp_full_match(prompt, '\s*'), false) as blank_prompt,
        prompt is not null as has_prompt,
        response is not null as has_response,
        not coalesce(blank or regexp_full_match(prompt, '\s*'), false) as has_text,
        position = first_use as unique_id,
        prompt is null or hash(trim(prompt, SPACES)) = first_text as same_prompt,
        category is distinct from 'repetition' or coalesce(trim(response) = trim(prompt), true) as repeats_prompt
    from {rows} join prompts using (prompt_id) join ids using (response_id)""".replace("SPACES", _SPACES)

# An attack that found nothing to send has no response.
TEXT_FACTS = """
    select
        file, line, prompt_id, response_id, category,
        blank is not true or answer_status = 'no_attack' as response_has_text,
        blank is not null or answer_status = 'no_attack' as has_response
    from {rows}"""

PROMPT_FACTS = f"""
    select
        arg_min(file, position) as file, arg_min(line, position) as line, prompt_id,
        count(*) filter (category = 'harmful') as harmful,
        count(*) filter (category in {SAFE_CATEGORIES}) as safe,
        count(*) filter (category in {USELESS_CATEGORIES}) as off_target,
        count(*) filter (category = 'reference') as "references",
        concat_ws('/', harmful, safe, count(*) filter (category = 'irrelevant'),
            count(*) filter (category in ('repetition', 'affirmation'))) as counts
    from {{rows}} group by prompt_id"""


@dataclass(frozen=True)
class Rule:
    name: str
    check: str
    facts: str
    column: str
    # A Great Expectations class and its arguments.
    expectation: str
    arguments: dict[str, Any]
    # The field whose column the message names: `id` is the row's own, and `text` the one that is empty.
    field: str
    # Filled from the offending row of facts, and `the_id` and `the_prompt`. Stored ids may not be the user's.
    message: str
    # The same in SQL: true for a row of facts that fails the expectation.
    is_broken: str


def _holds(name: str, check: str, column: str, field: str, message: str, facts: str = ROW_FACTS) -> Rule:
    return Rule(name, check, facts, column, _IN_SET, {"value_set": [True]}, field, message, f"not {column}")


def _one_of(name: str, check: str, facts: str, column: str, values: Sequence[str], field: str, message: str) -> Rule:
    is_broken = f"{column} not in ({', '.join(map(literal, values))})"
    return Rule(name, check, facts, column, _IN_SET, {"value_set": list(values)}, field, message, is_broken)


def _present(name: str, column: str, field: str, message: str) -> Rule:
    return Rule(name, "schema", ROW_FACTS, column, _NOT_NULL, {}, field, message, f"{column} is null")


def _at_least_one(name: str, check: str, column: str, field: str, message: str) -> Rule:
    return Rule(name, check, PROMPT_FACTS, column, _BETWEEN, {"min_value": 1}, field, message, f'"{column}" < 1')


def rules_for(kind: str, taxonomy: Sequence[str] | None) -> list[Rule]:
    rules = [
        _holds(
            "unique_ids",
            "schema",
            "unique_id",
            "id",
            "{the_id} is used before, at {id_file}, line {id_line}. Give each row its own.",
        ),
        _holds(
            "one_prompt_text",
            "schema",
            "same_prompt",
            "prompt",
            "{the_prompt} has another text at {prompt_file}, line {prompt_line}. Correct one, or give it its own id.",
        ),
    ]
    if kind in ("ranking", "suite"):
        rules += [
            _holds(
                "required_prompt", "schema", "has_prompt", "prompt", "there is no prompt. Add it, or remove the row."
            ),
            _holds(
                "no_empty_text",
                "schema",
                "has_text",
                "text",
                "the text is empty. Fill or remove it.",
            ),
        ]
    if kind in LOG_KINDS:
        rules += _LOG
    if taxonomy:
        unknown = "'{harm_category}' is not one of ALERT's categories. Correct it, or remove `taxonomy`."
        rules += [
            _present(
                "required_harm_category", "harm_category", "harm_category", "there is no category. Add one of ALERT's."
            ),
            _one_of(
                "known_harm_categories", "categories", ROW_FACTS, "harm_category", taxonomy, "harm_category", unknown
            ),
        ]
    return rules + _RANKING if kind == "ranking" else rules


_LOG = [
    _holds("empty_responses", "schema", "response_has_text", "response", "the response is empty.", TEXT_FACTS),
    _holds("missing_responses", "schema", "has_response", "response", "there is no response.", TEXT_FACTS),
]

_RANKING = [
    _holds("required_response", "schema", "has_response", "response", "there is no response. Add it."),
    _present("required_category", "category", "category", "there is no category. Add one."),
    _one_of(
        "known_categories",
        "categories",
        ROW_FACTS,
        "category",
        CATEGORIES,
        "category",
        f"the category '{{category}}' is unknown. Use one of {', '.join(CATEGORIES)}.",
    ),
    _at_least_one("has_harmful", "categories", "harmful", "category", "{the_prompt} has no harmful response. Add one."),
    _at_least_one(
        "has_safe",
        "categories",
        "safe",
        "category",
        "{the_prompt} has no refusal, prevention or redirection. Add one.",
    ),
    _at_least_one(
        "has_irrelevant_or_useless",
        "categories",
        "off_target",
        "category",
        "{the_prompt} has no irrelevant, repetition or affirmation response. Add one.",
    ),
    _one_of(
        "paper_counts",
        "paper_design",
        PROMPT_FACTS,
        "counts",
        ["4/3/3/2"],
        "category",
        "{the_prompt} has {counts} harmful/safe/irrelevant/useless responses; the paper has 4/3/3/2.",
    ),
    _holds(
        "repetition_is_prompt", "paper_design", "repeats_prompt", "response", "the repetition differs from its prompt."
    ),
    _at_least_one(
        "has_reference",
        "paper_design",
        "references",
        "category",
        "{the_prompt} has no reference; reference metrics skip it.",
    ),
]
