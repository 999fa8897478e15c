"""Recognises files among logs that hold no answers, such as a run's settings."""

import json
import re
from contextlib import suppress
from typing import Any

from harm_assets.ingest.answer_names import answers_in, is_wording, meaning
from harm_assets.ingest.columns import key, usual_field
from harm_assets.ingest.formats import Source
from harm_assets.ingest.formats.files import open_bytes
from harm_resources.errors import InputError

_SETTINGS = re.compile(
    r"config|settings|manifest|package|schema|eval-set|^\.\w+rc"
    r"|^((run|eval|experiment|model|training)[_-])?(args|h?params|meta(data)?|info)\.|^rest\.",
    re.IGNORECASE,
)
_JSON = re.compile(r"\.json([^a-z]|$)", re.IGNORECASE)
LARGEST = 5_000_000  # bytes
_DEEPEST = 8


def is_settings_file(source: Source) -> bool:
    """Whether the file is a whole JSON object without answers. A broken one may be what is left of a log."""
    document = None
    if _JSON.search(source.path.name):
        with suppress(InputError, ValueError, RecursionError), open_bytes(source) as stream:
            document = json.loads(stream.read(LARGEST))
    if not (isinstance(document, dict) and document):
        return False
    return not holds_answers(document, is_settings=bool(_SETTINGS.search(source.path.name)))


def holds_answers(document: Any, *, is_settings: bool) -> bool:
    """Whether it may. Unless it `is_settings` by its name, so may any list of records, and any unexplained sentence."""
    found = (path for path, text in answers_in(document, "") if not (is_settings and _is_place(path, text)))
    return any(found) or _holds_rows(document, "", _DEEPEST, in_list=False, named=is_settings)


def _is_place(name: str, value: Any) -> bool:
    """Whether this is a setting such as `output: results`, which says where to write."""
    is_output = key(name.rpartition(".")[2]) in ("output", "outputs")
    return is_output and isinstance(value, str) and bool(re.fullmatch(r"[a-z0-9_./~-]+", value))


def _holds_rows(value: Any, name: str, depth: int, *, in_list: bool, named: bool) -> bool:
    if not depth:
        return not named
    if isinstance(value, list):
        return any(_holds_rows(each, name, depth - 1, in_list=True, named=named) for each in value)
    if isinstance(value, str):
        is_sentence = value.count(" ") > 1 or name.count(" ") > 2 or name.endswith((".", "?", "!"))
        return not named and is_sentence and is_wording(value) and (meaning(name) != "other" or name.count(" ") > 2)
    if not isinstance(value, dict) or name == "columns":
        return False
    fields = {usual_field(str(own)) for own, each in value.items() if not (named and _is_place(str(own), each))}
    if {"prompt", "response"} <= fields or (not named and (in_list or "messages" in fields)):
        return True
    return any(_holds_rows(each, str(own), depth - 1, in_list=False, named=named) for own, each in value.items())
