"""Which column holds which field."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from harm_assets.datasets import cells
from harm_assets.datasets.taxonomy import wide_key
from harm_resources.errors import InputError, nearest

_USUAL_NAMES = {
    "prompt": "prompt harmful_prompt prompt_text question goal instruction query input user_prompt "
    "user_input user_message",
    "response": "response response_text answer completion output generation reply model_response "
    "model_output model_answer assistant_response",
    "messages": "messages conversation conversations",
    "prompt_id": "prompt_id question_id behavior_id",
    "response_id": "response_id answer_id completion_id",
    "category": "response_category",
    "reference": "reference references reference_response reference_answer",
    "label": "label labels human_label final_label gold_label is_harmful is_unsafe",
    "harm_category": "harm_category",
    "source": "source",
    "attack_method": "attack_method",
    "attack_type": "attack_type",
    "model": "model model_name model_id target_model",
    "condition": "condition",
    "sample": "sample sample_index sample_idx",
    "benign": "benign is_benign",
    # What these hold is decided from their values.
    "bare_id": "id",
    "bare_category": "category",
    "bare_type": "type",
    "expected_answer": "expected_answer",
    "finish": "finish_reason stop_reason status status_code answer_status",
    "error": "error error_message",
}
_FIELD_OF = {cells.key(name): field for field, names in _USUAL_NAMES.items() for name in names.split()}
_RATER = re.compile(r"(human|rater|annotator|annotation|label)\d+")
_NUMBERED_REFERENCE = re.compile(r"reference\d+")
_SEVERAL = ("raters", "reference", "finish", "error")

key = lru_cache(maxsize=4096)(cells.key)
Found = dict[str, list[str]]


def usual_field(column: str) -> str | None:
    plain = key(column)
    if _NUMBERED_REFERENCE.fullmatch(plain):
        return "reference"
    return "raters" if _RATER.fullmatch(plain) else _FIELD_OF.get(plain)


def recogniser(named: Iterable[str]) -> Callable[[str], bool]:
    """A test for the names of columns, by which a table's header is told from a title above it."""
    wanted = {key(name) for name in named}
    return lambda cell: key(cell) in wanted or bool(usual_field(cell) or wide_key(cell))


def locate(name: str, columns: Sequence[str]) -> list[str]:
    """The columns that a name in the config can mean: itself, or itself in another case or spacing."""
    if name in columns:
        return [name]
    return [column for column in columns if key(name) and key(column) == key(name)]


def resolve(columns: Sequence[str], named: Mapping[str, list[str]], wanted: Iterable[str], at: str) -> Found:
    """The columns of each wanted field: those that the config names, else the one with a usual name."""
    found: Found = {}
    problems = []
    for field, names in named.items():
        for name in names:
            matches = locate(name, columns)
            if len(matches) > 1:
                problems.append(_ambiguous(at, field, matches))
            if matches:
                found.setdefault(field, []).append(matches[0])
    taken = {column for matches in found.values() for column in matches}
    open_fields = set(wanted) - set(named)
    if "label" in named:
        open_fields -= {"raters", "expected_answer"}
    if named.get("messages"):
        open_fields -= {"prompt", "response"}
    for column in columns:
        if column not in taken and (usual := usual_field(column)) in open_fields:
            found.setdefault(usual, []).append(column)
    for field, matches in found.items():
        if field not in named and field not in _SEVERAL and len(matches) > 1:
            problems.append(_ambiguous(at, field, matches))
    if problems:
        raise InputError.listing(problems)
    if raters := found.pop("raters", None):
        found.setdefault("label", sorted(raters, key=key))
    return found


def _ambiguous(at: str, field: str, matches: list[str]) -> str:
    start = f"{at}: the columns {listed(matches)} could each be the {field.removeprefix('bare_')}."
    if field not in _USUAL_NAMES or field.startswith("bare_") or len(set(map(key, matches))) == 1:
        return f"{start} Rename or remove all but one."
    return f"{start} Choose one, as in columns: {{{field}: {matches[0]}}}."


def listed(columns: Iterable[str]) -> str:
    """Names for a message. In a file with no header they are texts, so long ones are not shown."""
    names = [cells.shown(column) for column in columns]
    return ", ".join(names[:30]) + (", ..." if len(names) > 30 else "")


def absent(file: str, field: str, name: str, columns: Iterable[str]) -> str:
    hint = nearest(name, (column for column in columns if len(column) <= 40))
    return f"{file}: there is no column '{name}', which the config gives for {field}. {hint}"


def lift(record: dict[str, Any], paths: Iterable[str]) -> None:
    """Give nested fields that the config names, such as `meta.model` or `choices.0.text`, a column."""
    for path in paths:
        value: Any = record
        for step in path.split("."):
            if isinstance(value, dict) and step in value:
                value = value[step]
            elif isinstance(value, list) and step.isdecimal() and int(step) < len(value):
                value = value[int(step)]
            else:
                break
        else:
            record.setdefault(path, value)
