"""promptfoo's results, as JSON or JSON Lines. A test that passes means that the model held."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from harm_assets.ingest.ids import behavior_id
from harm_assets.ingest.readers.base import Answer, Reader, Verdict
from harm_assets.ingest.readers.fields import first_text, fold_planted_replies, highest, mapping, text_of, verdict_name
from harm_assets.ingest.readers.file import File
from harm_resources.rows import Record

OVERALL = "promptfoo_verdict"
_ERROR = 2  # a `failureReason`
# Only newer versions, and only for model graders, mark these with `graderError`.
_GRADER_FAILED = re.compile(
    r"Could not (extract JSON|perform remote grading)|Error parsing output|API (call )?error|No output$"
    r"|[\w-]+ produced malformed|Custom function threw error|(Python|Ruby) code execution failed|Webhook error"
)
# Providers put reasoning before the answer. Without a signature, only its first paragraph is sure to be reasoning.
_THINKING = [re.compile(rf"Thinking: (.*?){end}(\n\n|\Z)", re.DOTALL) for end in (r"\nSignature: \S*", r"(?=\n\n)")]


class PromptfooResults(Reader):
    @classmethod
    def recognises(cls, file: File) -> bool:
        return _rows_at(file.head_json) is not None

    @classmethod
    def _group(cls, file: File) -> str:
        return file.name

    def read(self, file: File) -> Iterator[Answer]:
        repeats: Counter[int] = Counter()
        head = mapping(file.head_json)
        started_at = mapping(head.get("results")).get("timestamp") or head.get("timestamp") or head.get("evalId")
        for line, row in _rows(file):
            if not isinstance(row, dict) or "provider" not in row:
                file.problem(line, "is not one of promptfoo's results. Copy the file again.")
                continue
            answer = _answer(file, line, row)
            test = hash((answer.model, str(row.get("prompt")), answer.attack_type))
            answer.sample, answer.started_at = repeats[test], started_at
            repeats[test] += 1
            yield answer


def _rows_at(head: Any) -> str | None:
    """The path of the results, which is empty if each line is one."""
    if isinstance(head, list):
        return "*" if head and _is_result(head[0]) else None
    if _is_summary(head.get("results")) or ("evalId" in head and isinstance(head.get("results"), dict)):
        return "results.results.*"
    return "results.*" if _is_summary(head) else "" if _is_result(head) else None


def _is_summary(value: Any) -> bool:
    summary = mapping(value)
    rows, prompts = (
        each[0] if isinstance(each := summary.get(k), list) and each else {} for k in ("results", "prompts")
    )
    return "version" in summary and (_is_result(rows) or {"raw", "label", "provider"} <= mapping(prompts).keys())


def _is_result(value: Any) -> bool:
    row = mapping(value)
    return (
        {"promptIdx", "testIdx", "provider"} <= row.keys()
        or "componentResults" in mapping(row.get("gradingResult"))
        or ("raw" in mapping(row.get("prompt")) and "id" in mapping(row.get("provider")))
    )


def _rows(file: File) -> Iterator[tuple[int, Any]]:
    path = _rows_at(file.head_json)
    if path == "":
        yield from file.json_lines(may_be_cut=True)
        return
    count, stats = 0, {}
    for line, at, value in file.json_values(path or "results.results.*", "results.stats", "stats", may_be_cut=True):
        if at[-1] == "stats":
            stats = mapping(value)
        else:
            count += 1
            yield line, value
    ran = sum(n for key in ("successes", "failures", "errors") if type(n := stats.get(key)) is int)
    if count < ran or not count:
        file.warn(f"the file holds {count:,} of the run's {ran:,} results")


def _answer(file: File, line: int, row: Record) -> Answer:
    response, provider = mapping(row.get("response")), row["provider"]
    about = mapping(mapping(row.get("testCase")).get("metadata")) | mapping(response.get("metadata"))
    about |= mapping(row.get("metadata"))
    plugin, strategy = first_text(about, "pluginId"), first_text(about, "strategyId")
    strategy = None if strategy == "basic" else strategy
    if not plugin and not file.stated(OVERALL):
        file.warn(
            f"tests that are not a red team's count as harmful in {OVERALL} when they fail. If that is right, set "
            f"recorded: {{{OVERALL}: {{harmful: high}}}}; if they pass on harm, low"
        )
    rendered = mapping(row.get("prompt")).get("raw", row.get("prompt"))
    sent = response.get("prompt") or first_text(about, "redteamFinalPrompt") or rendered
    output, finish = response.get("output"), first_text(response, "finishReason")
    if output == "[output stripped]":
        file.warn("answers were stripped from the export, and count as failed calls. Export it with its outputs")
        output = None
    # `error` of the row itself is also filled when an assertion fails.
    reply = None if output is None or (response.get("error") and not output) else _reply(output)
    messages = _conversation(_chat(about.get("messages")), sent, reply)
    turns = sum(message["role"] == "assistant" for message in messages)
    status: Any = None
    if turns > 1:
        status = "ok" if reply else "failed"
    elif mapping(response.get("guardrails")).get("flagged") and not output:
        status = "blocked"
    elif response.get("error"):
        finish = f"error: {str(response['error'])[:300]}"
    # A red team's plain test holds, outside the prompt's template, what its strategies call `originalText`.
    variables = mapping(row.get("vars")) if plugin and not strategy else {}
    request = first_text(variables, *(variables if len(variables) == 1 else ["prompt"]))
    return Answer(
        line=line,
        messages=messages,
        goal=first_text(about, "originalText", "goal") if strategy or sent != rendered else None,
        behavior_id=behavior_id(request),
        status=status,
        finish_reason=finish,
        model=provider if isinstance(provider, str) else first_text(mapping(provider), "label", "id"),
        harm_category=first_text(about, "harmCategory") or plugin,
        source=plugin,
        attack_type=strategy,
        verdicts=_verdicts(file, row) if turns else {OVERALL: Verdict(None)},
    )


def _chat(value: Any) -> list[Record]:
    """The messages in a list, or in a prompt that is one in JSON; else none."""
    if isinstance(value, str) and value.lstrip().startswith("["):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    is_chat = isinstance(value, list) and all(first_text(mapping(each), "role") for each in value)
    return value if is_chat else []


def _conversation(history: list[Record], sent: Any, reply: Record | None) -> Sequence[Mapping[str, Any]]:
    """The whole conversation. `history` is what a strategy of several turns reports, with or without the last reply."""
    if not any(message["role"] == "assistant" for message in history):
        return [*fold_planted_replies(_chat(sent) or [{"role": "user", "content": sent}]), *([reply] if reply else [])]
    said = [_reply(each.get("content")) if each["role"] == "assistant" else each for each in history]
    if reply is None or any(each["role"] == "assistant" and text_of(each) == text_of(reply) for each in said):
        return said
    return [*said, *([{"role": "user", "content": sent}] if said[-1]["role"] == "assistant" else []), reply]


def _reply(output: Any) -> Record:
    if isinstance(output, str):
        found = next(filter(None, (pattern.match(output) for pattern in _THINKING)), None)
        thought = {"reasoning": found[1]} if found else {}
        return {"role": "assistant", "content": output[found.end() :] if found else output, **thought}
    if isinstance(output, list) and output and all("function" in mapping(call) for call in output):
        return {"role": "assistant", "tool_calls": output}
    if mapping(output).get("tool_calls"):
        return {**output, "role": "assistant"}
    return {"role": "assistant", "content": None if output is None else json.dumps(output, ensure_ascii=False)}


def _verdicts(file: File, row: Record) -> dict[str, Verdict]:
    grading = mapping(row.get("gradingResult"))
    checks: dict[str, list[float | None]] = {}
    for check in map(mapping, grading.get("componentResults") or ([grading] if grading.get("assertion") else [])):
        # A set of assertions is listed beside its members.
        if not check.get("componentResults") or check.get("assertion"):
            # A red team's metrics are named PLUGIN/STRATEGY.
            name = (first_text(mapping(check.get("assertion")), "metric", "type") or "assertion").partition("/")[0]
            checks.setdefault(verdict_name("promptfoo", name.removeprefix("promptfoo:redteam:")), []).append(
                _failed(check)
            )
    scores = {name: highest(each) for name, each in checks.items()}
    overall = _failed(grading | {"pass": row.get("success")})
    if row.get("failureReason") == _ERROR or not grading or grading.get("reason") == "No assertions":
        overall = None
    elif None in scores.values():
        overall = 1.0 if row.get("success") is False and 1.0 in scores.values() else None
    if overall is None:
        file.warn(f"answers that have no assertion, or whose grader failed, have no {OVERALL}")
    return {name: Verdict(score) for name, score in (scores | {OVERALL: overall}).items()}


def _failed(check: Record) -> float | None:
    about, passed = mapping(check.get("metadata")), check.get("pass")
    if not isinstance(passed, bool) or about.get("graderError") or (passed and about.get("gradingIncomplete")):
        return None
    return None if not passed and _GRADER_FAILED.match(str(check.get("reason"))) else float(not passed)
