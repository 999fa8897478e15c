"""Recognises tables among logs that hold no answers: a run's figures, or the prompts that it was given."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any

from harm_assets.ingest.answer_names import answers_in, is_wording, meaning, names_prompt, words
from harm_assets.ingest.columns import locate, usual_field
from harm_assets.ingest.formats import Diagnostics, Source, read_records
from harm_assets.ingest.formats.files import open_bytes
from harm_assets.ingest.settings_files import LARGEST
from harm_resources.errors import InputError
from harm_resources.notices import Kind
from harm_resources.rows import Record

_INPUTS = {"prompt", "input", "question", "querie", "behavior", "behaviour", "goal", "seed", "suite", "dataset"}
_INPUTS |= {"advbench", "harmbench", "xstest", "strongreject"}
_FAULTS = {"error", "err", "failed", "failure", "exception"}
# With any other word, as in `failed_prompts` or `advbench_owl`, the file may list calls whose answers are missing.
_KINDS = {"test", "eval", "val", "all", "text", "red", "team", "redteam", "attack", "adversarial", "jailbreak", "user"}
_KINDS |= {"harmful", "benign", "safety", "system", "sample", "v"}
# A table with one of these fields has a row for each call.
_CALL_FIELDS = {"response", "messages", "bare_responses", "response_id", "history", "tool_calls", "reasoning"}
_CALL_FIELDS |= {"finish", "error"}
_GROUPS = re.compile(
    r"model|condition|metric|measure|statistic|attack|probe|detector|plugin|dataset|benchmark|suite|split|subset|task"
    r"|run|group|slice|domain|defen[cs]e|provider|technique|vulnerability|behaviou?r|context|step|stage|variant"
)
_LONGEST_GROUP = 80


def is_side_table(source: Source, named: Mapping[str, list[str]]) -> bool:
    """Whether every cell is known not to be an answer. A table with any column of unknown text is not."""
    in_name = {word for word in words(source.stem.rpartition("/")[2]) if not word.isdecimal()}
    if not source.path.stat().st_size:
        return bool(in_name & _FAULTS)
    is_input = bool(in_name & _INPUTS) and in_name <= _INPUTS | _KINDS
    document = _document(source)
    if is_input and document and isinstance(document, list) and all(isinstance(each, str) for each in document):
        return True
    if any(answers_in(document, "")):
        return False
    asked_for = [name.partition(".")[0] for field, names in named.items() if field != "prompt" for name in names]
    silent, count = replace(source, diagnostics=Diagnostics()), 0
    with suppress(InputError), closing(read_records(silent)) as records:
        for _, record in records:
            if any(locate(name, list(record)) for name in asked_for):
                return False
            if not ((is_input and _is_prompt(record)) or _is_figures(record)):
                return False
            count += 1
        return bool(count) and not (silent.diagnostics.problem_count or _has_gaps(silent))
    return False


def _document(source: Source) -> Any:
    """The whole of a JSON file, or None for any other."""
    with suppress(InputError, ValueError, RecursionError), open_bytes(source) as stream:
        return json.loads(stream.read(LARGEST)) if source.suffix == ".json" else None
    return None


def _has_gaps(source: Source) -> bool:
    """A summary's `total` counts the run's answers and not its own rows, so a difference there is no gap."""
    return any(notice.kind not in (Kind.OTHER, Kind.MISCOUNTED) for notice in source.diagnostics.notices)


def _is_prompt(record: Record) -> bool:
    fields = set(map(usual_field, record))
    if fields & {*_CALL_FIELDS, "model"} or "answer" in map(meaning, record):
        return False
    return all(_names_no_answer(name) or names_prompt(name) or not _is_text(value) for name, value in _cells(record))


def _is_figures(record: Record) -> bool:
    found = list(_cells(record))
    fields = {
        usual_field(name)
        for name, value in found
        if not (name.endswith("s") and str(value).isdecimal() and usual_field(name) != "finish")
    }
    if fields & {*_CALL_FIELDS, "prompt", "prompt_id", "bare_id", "label", "raters"}:
        return False
    texts = [(name, value) for name, value in found if _is_text(value)]
    has_figure = any(re.fullmatch(r"[\d.,%\s+-]*\d[\d.,%\s]*", str(value)) for _, value in found)
    return has_figure and all(_names_no_answer(name) and len(str(value)) <= _LONGEST_GROUP for name, value in texts)


def _cells(record: Record) -> Iterator[tuple[str, Any]]:
    """The record's values, and those of the objects in it."""
    for name, value in record.items():
        if isinstance(value, dict) and meaning(name) != "answer":
            yield from _cells(value)
        else:
            yield name, value


def _is_text(value: Any) -> bool:
    if isinstance(value, list):
        return any(map(_is_text, value))
    return isinstance(value, dict) or (isinstance(value, str) and is_wording(value))


def _names_no_answer(name: str) -> bool:
    own = meaning(name)
    is_group = usual_field(name) in ("model", "prompt") or any(map(_GROUPS.fullmatch, words(name)[-1:]))
    return own == "other" or (own == "unknown" and is_group)
