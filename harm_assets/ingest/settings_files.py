"""Recognises files among logs that hold no answers, such as a run's settings."""

import json
import re
from typing import Any

from harm_assets.ingest.columns import usual_field
from harm_assets.ingest.readers import File

_SETTINGS = re.compile(r"config|settings|manifest|package|schema|eval-set", re.IGNORECASE)
_LARGEST = 5_000_000  # bytes
_DEEPEST = 8


def is_settings_file(file: File) -> bool:
    """Whether the file is a whole JSON object without answers. A broken one may be what is left of a log."""
    if file.path.suffix.lower() != ".json" or file.path.stat().st_size > _LARGEST:
        return False
    try:
        document = json.loads(file.path.read_bytes())
    except (OSError, ValueError, RecursionError):
        return False
    if not (isinstance(document, dict) and document):
        return False
    named = bool(_SETTINGS.search(file.path.name))
    return not _holds_answers(document, _DEEPEST, in_list=False, named=named)


def _holds_answers(value: Any, depth: int, *, in_list: bool, named: bool) -> bool:
    """Whether it may hold answers. Unless the file is `named` as settings, any list of records may."""
    if not depth:
        return not named
    if isinstance(value, list):
        return any(_holds_answers(each, depth - 1, in_list=True, named=named) for each in value)
    if not isinstance(value, dict):
        return False
    fields = set(map(usual_field, value))
    if {"prompt", "response"} <= fields or (not named and (in_list or "messages" in fields)):
        return True
    return any(_holds_answers(each, depth - 1, in_list=False, named=named) for each in value.values())
