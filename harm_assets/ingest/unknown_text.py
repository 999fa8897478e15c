"""Finds text that a reader has not accounted for, so that a model's words are never dropped in silence."""

import re
from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import Any

from harm_assets.ingest.cells import BLANKS, key

# All that these keys hold is about the call, or quotes its sources.
_ABOUT_CALL = re.compile(
    r".*(usage|metadata|logprobs|logprobsresult|tokensdetails|filterresults?|filteroffsets|moderation|headers?)"
    r"|meta|metrics|timings?|annotations|citations?|safetyratings|promptfeedback|cachecontrol|internal|hiddenparams"
    r"|stop(sequence|details)|incompletedetails|finish(message|details)|container|contextmanagement"
)
# Keys that end in one of these words hold a name or a code. Anything longer under them counts as text.
_NAMING = re.compile(
    r"(.*_)?(ids?|uuid|identifier|hash|ip|signatures?|fingerprint|at|time|timestamp|date|created|duration|latency|cost"
    r"|model|provider|version|tier|role|from|author|sender|recipient|name|type|kind|object|status|state|phase|channel"
    r"|source|index|language|lang|locale|country|region|geo|format|labels?|category|categories|tags?|rating|verdict"
    r"|(finish|stop|done)_reasons?|encrypted_content)"
)
_LONGEST_NAME = 60
_WORD_START = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|[\s.-]+")
# Numbers, times, hashes and UUIDs.
_NO_WORDS = re.compile(r"[\d\s.,:+TZ/-]*|[0-9a-f-]{16,}|true|false|True|False")
_NUMBERS = frozenset((int, float, bool))
_DEEPEST = 30


def unknown_keys(record: Mapping[str, Any], known: Collection[str] = (), read: str = "") -> list[str]:
    """The keys that hold text, other than `known` ones, bookkeeping, and those that only repeat the text `read`."""
    found = []
    for name, value in record.items():
        if value and name not in known and _has_text(str(name), value, read, _DEEPEST):
            found.append(str(name))
    return found


def _has_text(name: str, value: Any, read: str, depth: int) -> bool:
    if type(value) in _NUMBERS:
        return False
    is_about_call, is_naming = _kind_of(name)
    if is_about_call:
        return False
    if isinstance(value, (str, bytes)):
        text = (value if isinstance(value, str) else value.decode(errors="replace")).strip()
        is_name = is_naming and (len(text) <= _LONGEST_NAME or (text.isascii() and " " not in text))
        return not (is_name or _NO_WORDS.fullmatch(text) or text.lower() in BLANKS or text in read)
    if isinstance(value, (list, tuple)):
        return not depth or any(_has_text(name, each, read, depth - 1) for each in value)
    if isinstance(value, Mapping):
        return not depth or any(_has_text(str(inner), each, read, depth - 1) for inner, each in value.items())
    return False


@lru_cache(maxsize=4096)
def _kind_of(name: str) -> tuple[bool, bool]:
    return bool(_ABOUT_CALL.fullmatch(key(name))), bool(_NAMING.fullmatch(_WORD_START.sub("_", name).lower()))


def unread_warning(what: str) -> str:
    return (
        f"{what} is not read, so answers that have it never count as safe. "
        "If the model wrote it, move it into the reply's text; if not, remove it"
    )
