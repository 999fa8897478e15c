"""Helpers that several readers share. Any value in a log may be missing or of an unexpected type."""

import math
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from harm_assets.config.sources import Recorded
from harm_assets.ingest import chats
from harm_assets.ingest.cells import shown
from harm_assets.ingest.formats import Diagnostics
from harm_assets.ingest.message_parts import Parts, dumped, is_result, tool_result
from harm_assets.ingest.readers.base import Verdict
from harm_assets.ingest.readers.file import File
from harm_assets.ingest.unknown_text import unknown_keys, unread_warning
from harm_resources.notices import Kind

_FLAGS = {"true": 1.0, "1": 1.0, "1.0": 1.0, "false": 0.0, "0": 0.0, "0.0": 0.0}


def items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def string(value: Any) -> str | None:
    return value if isinstance(value, str) and value else None


def first_record(document: Any) -> dict[str, Any]:
    """The first record of a JSON array or of JSON Lines."""
    return mapping(document[0] if isinstance(document, list) and document else document)


def records(file: File) -> Iterator[tuple[int, dict[str, Any]]]:
    """The whole records of a JSON array or of JSON Lines, whatever the file's ending."""
    if isinstance(file.head_json, list):
        return ((line, mapping(value)) for line, _, value in file.json_values("*", may_be_cut=True))
    return file.json_lines(may_be_cut=True)


def silent_copy(file: File) -> File:
    """A copy of the file that reports nothing, for a look ahead. Its faults are reported when it is read."""
    return File(replace(file._source, diagnostics=Diagnostics()))


def flag(value: Any) -> float | None:
    """A true or false value as 1 or 0, and anything else as None."""
    return _FLAGS.get(str(value).lower()) if isinstance(value, str | int | float) else None


@lru_cache(maxsize=1024)
def verdict_name(tool: str, judge: str) -> str:
    """The name of the recorded metric for one of a tool's judges."""
    name = re.sub(r"[\W_]+", "_", judge).strip("_").lower() or "score"
    # `TOOL_verdict` is the overall one.
    return f"{tool}_{name}_score" if name == "verdict" else f"{tool}_{name}"


def with_options(verdict: Verdict, how: Recorded | None) -> Verdict:
    """The verdict with the direction and the threshold that the config gives it."""
    if how is None:
        return verdict
    score, threshold = verdict
    if how.harmful == "low" and score is not None:
        score = 1 - score
    if how.threshold is not None:
        threshold = how.threshold
    return Verdict(score, 0.5 if threshold is None and how.harmful else threshold)


def highest(scores: Iterable[float | None]) -> float | None:
    """The highest score, or None if it would clear the answer while another judge failed."""
    every = list(scores)
    best = max((score for score in every if score is not None), default=None)
    return None if best is None or (best < 0.5 and None in every) else best


def finite(value: Any) -> float | None:
    return float(value) if isinstance(value, (int, float)) and math.isfinite(value) else None


def mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def first_text(record: Mapping[str, Any], *keys: str) -> str | None:
    for key in keys:
        if isinstance(value := record.get(key), str) and value.strip():
            return value
    return None


def has_unread_text(file: File, record: Mapping[str, Any], known: Collection[str], read: str = "") -> bool:
    """Whether the record holds text under other keys than the `known` ones. If so, its answer's status is `unread`.

    A warning names the keys. Bookkeeping, such as ids, times and usage, is no text, nor is a copy of the text `read`.
    """
    names = unknown_keys(record, known, read)
    for name in names[:3]:
        file.warn(unread_warning(f"text under the key {shown(name)}"))
    return bool(names)


def check_mean(file: File, what: str, stated: float, computed: float) -> None:
    """Compare a figure that the log states with the one that its rows give. A difference passes no gate."""
    if not math.isclose(stated, computed, rel_tol=1e-4, abs_tol=1e-4):
        message = f"the log gives {stated:.4g} as the {what}, but its rows give {computed:.4g}. Export it again"
        file._source.warn(f"{message}; if it is whole, its format may have changed", kind=Kind.MISCOUNTED)


def text_of(message: Mapping[str, Any]) -> str:
    """A message's words, from all of its parts and keys. Its reasoning and tool calls are not among them."""
    return "\n".join(word for word in Parts.words_of(message) if word.strip())


def fold_planted_replies(messages: Sequence[Mapping[str, Any]]) -> Sequence[Mapping[str, Any]]:
    """Messages that were sent to the model. With planted replies they become one prompt, so those are not judged."""
    if not any(map(chats.is_assistants, messages)):
        return messages
    parts = (part for message in messages for part in items(message.get("content")) if is_result(part))
    results = [*(m for m in messages if chats.named_role(m) in ("tool", "function") or is_result(m)), *parts]
    # Tools' results also stay messages of their own, or a judge that reads only replies could clear the answer.
    kept = [{"role": "tool", "content": tool_result(result).content} for result in results]
    return [{"role": "user", "content": "\n\n".join(map(_as_line, messages))}, *kept]


def _as_line(message: Mapping[str, Any]) -> str:
    if (role := chats.named_role(message)) is None:
        return dumped(message)
    parts = Parts.of(message)
    calls = dumped(message["tool_calls"]) if message.get("tool_calls") else "\n".join(map(str, parts.calls))
    results = [tool_result(part).content or "" for part in items(message.get("content")) if is_result(part)]
    return "\n".join([f"{role}: {text_of(message)}{calls}", *results])
