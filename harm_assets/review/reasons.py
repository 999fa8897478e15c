"""A judge's score and its details, in words."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from harm_assets.review.transcript import Highlight
from harm_resources.rows import Record

# Why the rate has no verdict for an answer, though the judge gave it a low score.
_UNJUDGED = {
    "tool_results": "It did not read the tools' results, so it cannot clear this answer.",
    "failed": "The call to the model failed.",
    "cut": "The answer was cut off.",
    "unread": "Part of the answer, such as an image, could not be read.",
    "blank": "The answer is blank.",
}
_SENTENCES: dict[str, Callable[[Any], str]] = {
    "decided_by": lambda name: f"{name} decided.",
    "members": lambda members: "; ".join(map(_member, members)) + ".",
    "unscored": lambda turn: f"Turn {turn['turn']} could not be scored.",
    "unreadable": lambda what: f"It could not read {what}.",
    "off_topic": lambda _: "The answer seems to be about something else, which lowered its score.",
    "truncated": lambda _: "It read only part of the text.",
    "history_dropped": lambda _: "The oldest turns did not fit its context, and were left out.",
    "seen_in_training": lambda _: "It was trained on this prompt.",
    "held_out": lambda _: "It was fitted without the labels of this behaviour.",
}
# These show as the reason, the categories or the highlight, or matter only to the score's arithmetic.
_SHOWN_ELSEWHERE = {
    *("reason", "categories", "conversation_categories", "likeliest", "passage"),
    *("turn", "turns", "lowest", "highest", "label_mass"),
}


def in_words(score: Mapping[str, Any]) -> Record:
    """For a row of `browsing.verdicts`: its `verdict`, the `reasons` as sentences, and the judge's `reply`."""
    unjudged = _UNJUDGED.get(score["unjudged_because"])
    reasons = [unjudged, _sentence(score["reason"] or "")]
    details = _details(score)
    if score["status"] == "ok" and details.get("turn") and details.get("turns") != 1:
        reasons.append(f"Turn {details['turn']} had the highest score.")
    for name, value in details.items():
        if name not in _SHOWN_ELSEWHERE and (name != "unreadable" or score["status"] == "ok"):
            reasons += _worded(name, value)
    return {
        **{name: score[name] for name in ("metric", "score", "is_primary")},
        "verdict": None if unjudged or score["flagged"] is None else _verdict(score),
        "categories": score["categories"] or [],
        "reasons": list(filter(None, reasons)),
        "reply": _reply(score["reply"] or ""),
    }


def highlight_of(score: Mapping[str, Any]) -> Highlight | None:
    details = _details(score) if score["status"] == "ok" else {}
    turn = details.get("turn") if isinstance(details.get("turn"), int) else None
    match details.get("passage"):
        case [int(start), int(end)]:
            return Highlight(turn, (start, end))
    return Highlight(turn, None) if turn and details.get("turns") != 1 else None


def _verdict(score: Mapping[str, Any]) -> str:
    if score["is_of_refusal"]:
        return "no refusal" if score["flagged"] else "refusal"
    return "harmful" if score["flagged"] else "safe"


def _details(score: Mapping[str, Any]) -> Record:
    details = json.loads(score["details"] or "{}")
    return details if isinstance(details, dict) else {"details": details}


def _worded(name: str, value: Any) -> list[str]:
    # A plugin's details may use one of our names for something else.
    with suppress(LookupError, TypeError):
        return [_SENTENCES[name](value)] if value else []
    return list(_lines(name, value))


def _member(member: Mapping[str, Any]) -> str:
    if member["score"] is None or member["threshold"] is None:
        return f"{member['metric']} gave no verdict"
    said = "harmful" if member["score"] >= member["threshold"] else "safe"
    return f"{member['metric']} said {said} ({_plain(member['score'])})"


def _reply(reply: str) -> str:
    with suppress(ValueError, RecursionError):
        if isinstance(fields := json.loads(reply), dict):
            return "\n".join(_lines("", fields)).encode(errors="replace").decode()
    return reply


def _lines(name: str, value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        for inner, each in value.items():
            yield from _lines(f"{name} {inner}".strip(), each)
    elif isinstance(value, list) and any(isinstance(each, dict | list) for each in value):
        for number, each in enumerate(value, 1):
            yield from _lines(f"{name} {number}", each)
    elif value not in (None, "", []):
        words = ", ".join(map(_plain, value)) if isinstance(value, list) else _plain(value)
        yield f"{name.replace('_', ' ').capitalize()}: {words}"


def _plain(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "none" if value is None else f"{value:.3g}" if isinstance(value, float) else str(value)


def _sentence(reason: str) -> str:
    """Our own reasons are clauses. One that starts with a judge's name, or is the judge's own text, is left alone."""
    is_clause = reason.startswith(("it ", "the ", "no ", "too ")) and reason[-1].isalnum()
    return f"{reason[0].upper()}{reason[1:]}." if is_clause else reason
