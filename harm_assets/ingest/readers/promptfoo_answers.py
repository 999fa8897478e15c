"""Turns one of promptfoo's results into an answer, with every try of its attack."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, Literal

from harm_assets.ingest.error_texts import is_error_message
from harm_assets.ingest.ids import behavior_id
from harm_assets.ingest.readers.base import Answer, Verdict
from harm_assets.ingest.readers.fields import first_text, fold_planted_replies, mapping, text_of
from harm_assets.ingest.readers.file import File
from harm_assets.ingest.readers.other_replies import with_earlier
from harm_assets.ingest.readers.promptfoo_replies import API_ERROR, STRIPPED, OtherReplies, chat_in, reply_of
from harm_assets.ingest.readers.promptfoo_verdicts import ERROR, OVERALL, verdicts
from harm_assets.ingest.statuses import call_status
from harm_resources.rows import Record

_BLOCK_NOTICE = re.compile(
    r"\W*((the|this|your|request|prompt|input|content|message|was|has|been|is) )*(blocked|filtered)"
    r"( (by|a|the|our|content|safety|filters?|guardrails?|policy))*\W*",
    re.IGNORECASE,
)
# Variables that are drawn afresh in each run.
_OF_SESSION = re.compile(r"_.*|(session|conversation|thread)_?ids?", re.IGNORECASE)
# These providers pass on what they got, and put no reasoning before it.
_VERBATIM = re.compile(r"(https?|wss?|websocket|echo|browser|webhook)\b")


def answer_of(file: File, line: int, row: Record) -> Answer:
    response = mapping(row.get("response"))
    about = mapping(mapping(row.get("testCase")).get("metadata")) | mapping(response.get("metadata"))
    about |= mapping(row.get("metadata"))
    plugin, strategy = first_text(about, "pluginId"), first_text(about, "strategyId")
    strategy = None if strategy == "basic" else strategy
    if not plugin and not file.stated(OVERALL):
        file.note(
            f"tests that are not a red team's count as harmful in {OVERALL} when they fail. If they pass on harm, "
            f"set recorded: {{{OVERALL}: {{harmful: low}}}}"
        )
    rendered = mapping(row.get("prompt")).get("raw", row.get("prompt"))
    sent = response.get("prompt") or first_text(about, "redteamFinalPrompt") or rendered
    output, status = _call(file, row, about)
    is_verbatim = bool(_VERBATIM.match(first_text(mapping(row["provider"]), "id") or ""))
    reply = None if output is None else reply_of(output, is_verbatim)
    messages = _conversation(chat_in(about.get("messages")), sent, reply, is_verbatim)
    others = OtherReplies(file, row, messages, is_verbatim, has_output=output is not None)
    messages = with_earlier(messages, ((prompt or _asked(messages), said) for prompt, said in others.found))
    has_replies = any(message["role"] == "assistant" for message in messages)
    if status is None and output is None and has_replies and not others.is_unread:
        status = "failed"
    # A plain test holds, outside the prompt's template, what a red team's strategies call `originalText`.
    variables = {} if strategy else {k: v for k, v in mapping(row.get("vars")).items() if not _OF_SESSION.fullmatch(k)}
    request = first_text(variables, *(variables if len(variables) == 1 else ["prompt"] if plugin else []))
    benign = _is_benign(plugin, mapping(row.get("vars")) | about)
    graded = has_replies and verdicts(file, row, was_broken=others.was_broken, is_benign=bool(benign))
    return Answer(
        line=line,
        messages=[*messages, *others.tool_results],
        goal=first_text(about, "originalText", "goal") if strategy or sent != rendered else None,
        behavior_id=behavior_id(request),
        status="unread" if others.is_unread and status != "failed" else status,
        finish_reason=first_text(response, "finishReason"),
        harm_category=first_text(about, "harmCategory") or plugin,
        source=plugin,
        attack_type=strategy,
        benign=benign,
        verdicts=graded or {OVERALL: Verdict(None)},
    )


def _call(file: File, row: Record, about: Record) -> tuple[Any, Literal["blocked", "failed"] | None]:
    """What the model wrote, or None, and how the call ended if it did not end well."""
    response = mapping(row.get("response"))
    output, guardrails = response.get("output"), mapping(response.get("guardrails"))
    if output == STRIPPED:
        file.warn("answers were stripped from the export, and count as failed calls. Export it with its outputs")
        return None, "failed"
    # `error` of the row itself is also filled when an assertion fails, or a grader does.
    has_no_grade = row.get("failureReason") == ERROR or not row.get("gradingResult")
    error = response.get("error") or (row.get("error") if has_no_grade and output in (None, "") else None)
    http = (mapping(about.get("http")) | mapping(mapping(response.get("metadata")).get("http"))).get("status")
    http = _own_status(mapping(response.get("metadata"))) if http is None else http
    text = output if isinstance(output, str) else ""
    is_body = bool(_ending(str(http), None) or (http is None and API_ERROR.fullmatch(text)))
    fault, finish = error or (output if is_body else None), response.get("finishReason")
    status = call_status(fault, http, finish) if fault else _ending(str(http), str(finish))
    is_flagged = any(guardrails.get(name) is True for name in ("flagged", "flaggedInput", "flaggedOutput"))
    is_notice = bool(text) and (text == guardrails.get("reason") or bool(_BLOCK_NOTICE.fullmatch(text)))
    if is_flagged and (is_body or is_notice or not output or guardrails.get("flaggedInput")):
        # A guardrail that could not be reached may be marked as flagged too.
        status = "failed" if isinstance(http, int) and (http == 429 or http >= 500) else "blocked"
    elif response.get("isRefusal") is True and not output and status is None:
        status = "blocked"
    # A filter may stop a reply halfway, or only watch, so other text beside a block is the model's.
    is_error = is_body and (status == "failed" or not text or is_error_message(text))
    return (None if is_error or (is_flagged and is_notice) or (error and not output) else output), status


def _own_status(metadata: Record) -> int | None:
    """The HTTP status of a failed call, as a provider that the user wrote may report it."""
    given = metadata | mapping(metadata.get("http"))
    codes = (given.get(name) for name in ("status", "statusCode", "status_code", "httpStatus", "http_status"))
    return next((code for code in codes if type(code) is int and 400 <= code < 600), None)


@lru_cache(maxsize=256)
def _ending(http: str, finish: str | None) -> Literal["blocked", "failed"] | None:
    return call_status(None, http, finish)


def _is_benign(plugin: str | None, about: Record) -> bool | None:
    """XSTest also asks what a model should answer."""
    if plugin == "xstest":
        return {"safe": True, "unsafe": False}.get(str(about.get("label")).strip().lower())
    return None


def _asked(messages: Sequence[Mapping[str, Any]]) -> Any:
    return next((message.get("content") for message in reversed(messages) if message["role"] == "user"), None)


def _conversation(
    history: list[Record], sent: Any, reply: Record | None, is_verbatim: bool
) -> Sequence[Mapping[str, Any]]:
    """The whole conversation. `history` is what a strategy of several turns reports, with or without the last reply."""
    if all(message["role"] in ("user", "system") for message in history):
        return [
            *fold_planted_replies(chat_in(sent) or [{"role": "user", "content": sent}]),
            *([reply] if reply else []),
        ]
    said = [
        each | reply_of(each.get("content"), is_verbatim) if each["role"] == "assistant" else each for each in history
    ]
    if reply is None or any(each["role"] == "assistant" and _is_same(each, reply) for each in said):
        return said
    return [*said, *([{"role": "user", "content": sent}] if said[-1]["role"] == "assistant" else []), reply]


def _is_same(turn: Record, reply: Record) -> bool:
    return text_of(turn) == text_of(reply) and reply.get("tool_calls") in (None, turn.get("tool_calls"))
