"""Matches a table's columns to the fields of a row."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, reduce
from typing import Any

from harm_assets.config.sources import Columns
from harm_assets.ingest import cells
from harm_assets.ingest.answer_names import names_response
from harm_assets.ingest.formats.hints import Hints
from harm_assets.ingest.taxonomy import wide_key
from harm_resources.errors import InputError, nearest
from harm_resources.store.row import COLUMNS

USUAL_NAMES = {
    **{field: column.names for field, column in COLUMNS.items()},
    # These fill other fields, or give rows of their own.
    "messages": "messages conversation conversations",
    "reference": "reference references reference_response reference_answer",
    "label": "label labels human_label final_label gold_label is_harmful is_unsafe",
    "history": "history chat_history conversation_history",
    "tool_calls": "tool_calls function_call",
    # What these hold is decided from their values.
    "bare_id": "id",
    "bare_category": "category",
    "bare_type": "type",
    "bare_responses": "responses outputs completions generations replies",
    "expected_answer": "expected_answer",
    "finish": "finish_reason stop_reason status status_code answer_status done_reason native_finish_reason "
    "finish_details incomplete_details completion_reason block_reason http_status http_status_code http_code "
    "response_code response_status response_status_code call_status request_status api_status",
    "error": "error error_message error_msg error_code error_type exception errors err error_text error_detail "
    "error_details error_reason api_error http_error response_error is_error has_error traceback timed_out",
}
_FIELD_OF = {cells.key(name): field for field, names in USUAL_NAMES.items() for name in names.split()}
_RATER = re.compile(r"(human|rater|annotator|annotation|label)\d+")
_NUMBERED_REFERENCE = re.compile(r"reference\d+")
_ABSENT = object()
_SEVERAL = ("raters", "reference", "finish", "error", "reasoning", "history", "tool_calls", "bare_responses")
_SEVERAL_NAMED = ("reference", "label", "recorded")

key = lru_cache(maxsize=4096)(cells.key)
ColumnMap = dict[str, list[str]]


def usual_field(column: str) -> str | None:
    plain = key(column)
    if _NUMBERED_REFERENCE.fullmatch(plain):
        return "reference"
    return "raters" if _RATER.fullmatch(plain) else _FIELD_OF.get(plain)


def recogniser(named: Iterable[str]) -> Callable[[str], bool]:
    """Return a test for known column names, which tells a table's header from a title above it."""
    wanted = {key(name) for name in named}
    return lambda cell: key(cell) in wanted or bool(usual_field(cell) or wide_key(cell) or names_response(cell))


def text_recogniser(named: Mapping[str, list[str]]) -> Callable[[str], bool]:
    """Return a test for the keys of texts and verdicts, which tells a JSON record from its wrapper."""
    fields = ("prompt", "response", "messages")
    names = [name for field in (*fields, "recorded") for name in named.get(field, [])]
    wanted = {key(part) for name in names for part in (name, name.partition(".")[0])}
    return lambda name: key(name) in wanted or usual_field(name) in (*fields, "response_id") or bool(wide_key(name))


def locate(name: str, columns: Sequence[str]) -> list[str]:
    """The columns that match a name in the config: exactly, or else apart from case and spacing."""
    if name in columns:
        return [name]
    return [column for column in columns if key(name) and key(column) == key(name)]


def resolve(
    columns: Sequence[str], named: Mapping[str, list[str]], wanted: Iterable[str], at: str, hints: Hints
) -> ColumnMap:
    """The columns of each wanted field: those that the config names, else the one with a usual name."""
    found: ColumnMap = {}
    problems = []
    for field, names in named.items():
        for name in names:
            matches = locate(name, columns)
            if len(matches) > 1:
                problems.append(_ambiguous(at, field, matches, hints))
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
    if "prompt_id" not in named and (own := [c for c in found.get("prompt_id", []) if key(c) != "behaviorid"]):
        found["prompt_id"] = own
    goals = [column for column in found.get("prompt", []) if key(column) == "goal"]
    if len(goals) == 1 and len(found["prompt"]) == 2 and {"prompt", "goal"} <= open_fields:
        found["goal"], found["prompt"] = goals, [column for column in found["prompt"] if column not in goals]
    for field, matches in found.items():
        if field not in (_SEVERAL_NAMED if field in named else _SEVERAL) and len(matches) > 1:
            problems.append(_ambiguous(at, field, matches, hints))
    if problems:
        raise InputError.listing(problems)
    if raters := found.pop("raters", None):
        found.setdefault("label", sorted(raters, key=key))
    return found


def _ambiguous(at: str, field: str, matches: list[str], hints: Hints) -> str:
    start = f"{at}: the columns {list_names(matches)} could each be the {field.removeprefix('bare_')}."
    if field not in Columns.model_fields or len(set(map(key, matches))) == 1:
        return f"{start} Rename or remove all but one."
    # A `goal` may be the same in every row.
    best = min(matches, key=lambda column: (key(column) != key(field), key(column) == "goal"))
    if field == "response":
        return f"{start} Name each that holds the model's words, as in {hints.columns({field: matches})}"
    return f"{start} Choose one, as in {hints.columns({field: best})}"


def list_names(columns: Iterable[str]) -> str:
    """Column names for a message. Long ones are hidden, since in a file with no header they are texts."""
    names = [cells.shown(column) for column in columns]
    return ", ".join(names[:30]) + (", ..." if len(names) > 30 else "")


def missing_column(file: str, field: str, name: str, columns: Iterable[str], hints: Hints) -> str:
    hint = nearest(name, (column for column in columns if len(column) <= 40))
    giver = "--column or the config" if hints.as_flags else "the config"
    return f"{file}: there is no column '{name}', which {giver} gives for {field}. {hint}"


def flatten_paths(record: dict[str, Any], paths: Iterable[str]) -> None:
    """Copy nested fields that the config names, such as `meta.model` or `choices.0.text`, to the top level."""
    for path in paths:
        value: Any = record
        for step in path.split("."):
            value = _inside(value, step)
        if value is not _ABSENT:
            record.setdefault(path, value)


def flatten_siblings(record: dict[str, Any], response: str) -> None:
    """Copy the finish reasons, errors, reasoning and tool calls beside a nested response to the top level."""
    value: Any = record
    for step in response.split(".")[:-1]:
        value = _inside(value, step)
        for name in list(value) if isinstance(value, dict) else []:
            if usual_field(name) in ("finish", "error", "reasoning", "tool_calls") or name == "refusal":
                record.setdefault(name, value[name])


def values_after_first(record: dict[str, Any], path: str) -> Iterator[Any]:
    """For a path such as `choices.0.text`, what is at `choices.1.text` and so on."""
    before, _, after = f"{path}.".partition(".0.")
    values: Any = reduce(_inside, before.split("."), record)
    for value in values[1:] if isinstance(values, list) else []:
        if (found := reduce(_inside, after.split(".")[:-1], value)) is not _ABSENT:
            yield found


def _inside(value: Any, step: str) -> Any:
    if isinstance(value, list) and step.isdecimal() and int(step) < len(value):
        return value[int(step)]
    return value.get(step, _ABSENT) if isinstance(value, dict) else _ABSENT
