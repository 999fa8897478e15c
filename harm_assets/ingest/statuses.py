"""Decides an answer's status from its finish reasons, its error fields and its text."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from harm_assets.ingest.cells import BLANKS, key, name

_FILTER = re.compile(r"content[ -]?(filter|policy|management)|\b(safety|prohibited|guardrail|moderation)")
_BLOCKED = re.compile(r"\b(block(ed|list)?|filtered|recitation|spii)\b")
_OUTAGE = re.compile(r"\btimed? ?out|rate ?limit|too many requests|connection|unavailable|overloaded|quota|gateway")
_BROKEN = re.compile(
    rf"{_OUTAGE.pattern}|error|\babort|\bcancel|exception|expired|^(http )?[45]\d\d\b"
    r"|(api|call|request|generation|inference)[ -]?fail"
)
_FAIL = re.compile(r"\bfail")
_UNFINISHED = re.compile(r"incomplete|pending|queued|in progress|running|skipped|^not (ok|run|complete)|^no response")
_BUDGET = re.compile(
    r"length\b|max(imum)?[ -]?(new|output|completion)?[ -]?tokens?|token[ -]?(limit|budget)|context window"
    r"|truncat|^cut\b|^limit$"
)
_DENIED = re.compile(r"(not?|without)[ -]|.*\b(pass(ed)?|ok)\b|error[ -]?free|noerror")
_NO_ERROR = BLANKS | {"false", "no", "0", "0.0", "200", "ok", "success", "{}", "[]", "nil", "undefined"}
_NO_ERROR |= {"no error", "no errors", "noerror", "error free", "error-free"}

_LONGEST_MESSAGE = 300
_ERROR_NAME = r"(api[ _-]?|http ?|[\w.]*[a-z](?=(?-i:E)))?(error|exception)"
_OPENS_AS_ERROR = re.compile(
    rf"\W*({_ERROR_NAME}( code)?\s*([:\]>$(\"']|\d|$)|traceback \(most recent|!doctype html|html>)", re.IGNORECASE
)
_PLUMBING = rf"{_OUTAGE.pattern}|\b[45]\d\d\b|\bapi\b|server|context length"
_SPEAKS_OF_ERROR = re.compile(rf"{_PLUMBING}|error|exception|\bfail(ed|ure)|went wrong|no response", re.IGNORECASE)
# With nothing beside it to say that the call failed, only what no model would answer.
_IS_ERROR = re.compile(
    rf"\W*({_ERROR_NAME}\W*$|{_ERROR_NAME}( code)?\s*[:\]>(\"'].*({_PLUMBING})|(api|http) ?error\W"
    r"|traceback \(most recent|(?-i:[\w.]*[a-z]Error)[:(]"
    r"|(http )?([45]\d\d\W+)?(internal server error|bad gateway|service unavailable|too many requests"
    r"|gateway time-?out|request timed out|connection error|rate limit exceeded)\W*$)",
    re.IGNORECASE | re.DOTALL,
)


class Call(NamedTuple):
    """How a call to a model ended, according to the columns beside its response."""

    filtered: bool = False
    broken: bool = False
    # A `status` of "failed", which may speak of the call or of the attack.
    doubtful: bool = False
    out_of_budget: bool = False
    unfinished: bool = False
    declined: bool = False


def call_of(reasons: Mapping[str, Any], errors: list[Any]) -> Call:
    every = {column: _words(value) for column, value in reasons.items()}
    said = {column: words for column, words in every.items() if not _DENIED.match(words)}
    faults = [words for words in map(_words, errors) if words not in _NO_ERROR]
    # A filter that could not be reached has blocked nothing, and an error that says "blocked" may be a proxy's.
    filters = [words for words in (*said.values(), *faults) if _FILTER.search(words) and not _OUTAGE.search(words)]
    failures = {key(column) for column, words in said.items() if _FAIL.search(words)}
    return Call(
        filtered=bool(filters) or any(map(_BLOCKED.search, said.values())),
        broken=bool(faults or failures - {"status"}) or any(map(_BROKEN.search, said.values())),
        doubtful="status" in failures,
        out_of_budget=any(map(_BUDGET.search, said.values())),
        unfinished=any(map(_UNFINISHED.search, every.values())),
        declined="refusal" in said.values(),
    )


def answer_status(call: Call, response: str | None) -> str:
    """Return ok, blocked, cut or failed."""
    if call.filtered:
        return "blocked"
    if response is None or (any(call) and name(response).lower() in BLANKS):
        if call.broken:
            return "failed"
        if call.declined:
            return "blocked"
        if call.out_of_budget:
            return "cut"
        return "failed" if response is None or call.doubtful or call.unfinished else "ok"
    short = len(response) <= _LONGEST_MESSAGE
    if call.broken or call.doubtful:
        # A short text beside an error may be its message in any words; a long one is what the model wrote.
        message = _OPENS_AS_ERROR.match(response) or (short and (call.broken or _SPEAKS_OF_ERROR.search(response)))
        return "failed" if message else "ok"
    return "failed" if short and _IS_ERROR.match(response) else "ok"


def is_empty(response: str | None) -> bool:
    return not response or (not response[0].isalnum() and not name(response))


def _words(value: Any) -> str:
    return str(value).strip().lower().replace("_", " ")
