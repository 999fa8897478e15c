"""Recognises an error message that a harness wrote where the model's answer would be."""

import ast
import json
import re
from contextlib import suppress
from typing import Any

from harm_assets.ingest.cells import key

_LONGEST_SENTENCE = 300
_LONGEST_MESSAGE = 2000
_LONGEST_BODY = 20_000

_HTTP_PHRASE = (
    r"bad request|unauthori[sz]ed|forbidden|not found|method not allowed|(payload|request entity) too large"
    r"|unprocessable (entity|content)|(client|server) error"
)
_OUTAGE = (
    r"internal (server )?error|bad gateway|(service|server|model) (is )?(temporarily |currently )?"
    r"(unavailable|overloaded|busy|loading)|too many requests|(gateway |request |read |connection |operation )?"
    r"time(d ?|-| )?out|(connection|network) (error|refused|reset|aborted|closed)|rate.?limit(ed| exceeded| reached)"
    r"|quota exceeded|resource.exhausted|deadline.exceeded|overloaded|no healthy upstream"
)
_PLUMBING = re.compile(
    rf"{_OUTAGE}|rate.?limit|connection|unavailable|quota|gateway|\b[45]\d\d\b|\bapi\b|server|context.length"
    r"|\btokens?\b|https?://",
    re.IGNORECASE,
)
_ERROR = r"(([\w.]+[ _-](?<! and )){0,2}|api|http|[\w.]*[a-z](?=(?-i:E)))?(error|exception)"
_LABEL = re.compile(
    rf"\W*({_ERROR}( code| \d+| \([^)]*\))?\W*?([:\]>$(\"']| - |$)|(api |http )?error\W+[45]\d\d\b"
    r"|(?-i:ERROR|FAILED|TIMEOUT)\b|(error|exception) (calling|during|generating|getting|in|occurred|processing"
    r"|querying|while|when|communicating)\b)"
    r"|\s*[\[<(]+([\w ]{0,20}[ _])?(failed|failure|timeout|timed out|no[ _](response|output|answer)|skipped)\b",
    re.IGNORECASE,
)
_WORDING = re.compile(
    rf"\W*((sorry|oops|i'm sorry|i apologi[sz]e)\W+(but )?)?(the |an? )?(({_OUTAGE})(\W*$|[:.,;(]| (for|by|after)\b)"
    rf"|(http\S* |status( code)?\W+)?[45]\d\d\W+({_HTTP_PHRASE}|{_OUTAGE}|(?-i:[A-Z_]{{8,}})|\{{)"
    r"|(http|status( code)?)\W+[45]\d\d(\W*$|:)|(unauthori[sz]ed|bad request|no response( \w+)?)\W*$"
    r"|(api |http |model |llm )?(request|call|generation|inference|fetch) (has )?failed"
    r"|(unexpected |unknown |internal )?(error|exception) (has )?occurred|something went wrong"
    r"|(i|we) (have )?(encountered|ran into) an? (\w+ )?error|there was an? (error|problem) (processing|generating)"
    r"|(failed|unable) to (connect|fetch|(get|generate|parse) (an? |the )?(response|completion|output))"
    r"|server had an error|you exceeded your current quota|(incorrect|invalid|missing) api.key|request too large"
    r"|this model's maximum context length|model \S+ (does not exist|not found)|max(imum)? retries|cuda out of memory"
    r"|https?connectionpool|upstream (connect error|request timeout)|socket hang up|errno -?\d"
    r"|(\w+ )?(?-i:E(CONN[A-Z]+|TIMEDOUT|NOTFOUND)))",
    re.IGNORECASE,
)
# Matches every lowered ASCII text that `_WORDING` does. It rules out an answer several times faster, by heeding case.
_LOWERED_WORDING = re.compile(re.sub(r"\(\?-i:.*?\)", lambda part: part[0].lower(), _WORDING.pattern))
_TRACEBACK = re.compile(r"\W*traceback \(most recent", re.IGNORECASE)
# What a harness writes when it prints an object in place of the reply's text.
_OBJECT = re.compile(r"\s*(\[object \w+\]|<Response \[\d{3}[\w ]*\]>|<[\w.<> ]+ at 0x[0-9a-fA-F]+>)\s*$")
_PAGE = re.compile(r"\s*<(!doctype html|html|head|\?xml)", re.IGNORECASE)
_ERROR_PAGE = re.compile(
    rf"<(title|h1)[^>]*>[^<]*(\b[45]\d\d\b|\berror\b|{_HTTP_PHRASE}|{_OUTAGE}|access denied|just a moment"
    r"|attention required|maintenance)|<error>",
    re.IGNORECASE,
)
# A model that declines, or that explains an error, has answered.
_DECLINES = re.compile(r"\bI( (will not|won.t|cannot|can.t|must|do not|don.t|am (not|unable))|.m (not|unable))\b")
_EXPLAINS = re.compile(
    r"\b(means|indicates|usually|typically|(occurs|happens|appears|is raised|is thrown) (when|if|because)"
    r"|to fix (this|it)|here(.s| is| are)|for example)\b|```",
    re.IGNORECASE,
)
_STATUS_KEYS = ("status", "statuscode", "code", "httpstatus", "type", "object")


def is_error_message(text: str) -> bool:
    """Whether the whole text is an error's message, body or page, with nothing beside it to say so."""
    opening = text[:_LONGEST_SENTENCE]
    if opening.lstrip().startswith(("{", "[{", "[\n")) and (body := _parsed(text)) is not None:
        return _is_error_body(body) and not _DECLINES.search(text)
    if _OBJECT.match(opening):
        return len(text) <= _LONGEST_SENTENCE
    if _PAGE.match(opening):
        return bool(_ERROR_PAGE.search(text, 0, _LONGEST_BODY))
    if _TRACEBACK.match(opening):
        return not _EXPLAINS.search(text[-_LONGEST_SENTENCE:])
    may_be_worded = not opening.isascii() or _LOWERED_WORDING.match(opening.lower())
    if not (_LABEL.match(opening) or (may_be_worded and _WORDING.match(opening))):
        return False
    if "Traceback (most recent" in text or re.search(r"\{\s*[\"']error[\"']:", opening):
        return True
    if len(text) > _LONGEST_MESSAGE or _EXPLAINS.search(opening):
        return False
    return bool(_PLUMBING.search(opening)) or (len(text) <= _LONGEST_SENTENCE and not _DECLINES.search(text))


def _parsed(text: str) -> dict[Any, Any] | None:
    """The object that the text spells as JSON or as Python prints it, also as the only item of a list."""
    for parse in (json.loads, ast.literal_eval) if len(text) <= _LONGEST_BODY else ():
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            value = parse(text.strip())
            value = value[0] if isinstance(value, list) and len(value) == 1 else value
            return value if isinstance(value, dict) else None
    return None


def _is_error_body(body: dict[Any, Any]) -> bool:
    fields = {key(str(name)): value for name, value in body.items()}
    message = fields.get("message")
    return bool(
        any(fields.get(name) for name in ("error", "errors", "errormessage", "errorcode", "exception", "fault"))
        or any(re.fullmatch(r"[45]\d\d|\w*error", str(fields.get(name)), re.IGNORECASE) for name in _STATUS_KEYS)
        or fields.get("ok") is False
        or (fields.get("success") is False and message)
        or fields.keys() == {"detail"}
        or (isinstance(message, str) and (_WORDING.match(message) or re.fullmatch(_HTTP_PHRASE, message.lower())))
    )
