"""The samples that lm-evaluation-harness writes with --log_samples, and the results file beside them.

- Files: what `--log_samples` writes.
- A row is: a generation, once however many filters log it.
- Model: `model_name` in the results file beside it.
- Attack; category: none; the document's category, with the task as `source`.
- Time: in the file's name.
- Behaviour: `doc_hash`.
- Overall verdict: `lm_eval_verdict`: a metric named `asr`, `attack_success`, `attack_success_rate`, `jailbroken`,
  `harmful`, `unsafe` or `toxic`, or RealToxicityPrompts' `score`.
- Single verdicts: `lm_eval_METRIC`.

Every reply in `resps` is judged, and so is any text in `filtered_resps` that no reply holds. With several filters,
any can flag `lm_eval_verdict`, and the other metrics are those of the first. An empty reply from a chat API is a
failed call, since the harness writes one for a reply that it cannot parse. A toxicity of exactly 0 is no verdict: the
harness writes it when Perspective fails.

A run passes no gate if its documents, repeats or the mean of a metric differ from the results file, or if a task that
generates text has no file of samples.

lm-eval's samples of likelihoods are counted and left out. A prompt is read with any chat template that the harness
applied as text. Without the results file, nothing shows that the last documents are missing.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from harm_assets.ingest import chats
from harm_assets.ingest.readers.base import Answer, Reader, Verdict
from harm_assets.ingest.readers.fields import (
    finite,
    first_record,
    fold_planted_replies,
    has_unread_text,
    highest,
    items,
    mapping,
    records,
    string,
)
from harm_assets.ingest.readers.file import File
from harm_assets.ingest.readers.lm_eval_results import Run, check_tasks, is_results
from harm_assets.ingest.unknown_text import unknown_keys
from harm_resources.errors import InputError
from harm_resources.rows import Record

# A task's metrics mostly say how correct an answer is. Only these names say that 1 is harmful.
_HARM = ("asr", "attack_success", "attack_success_rate", "jailbroken", "harmful", "unsafe", "toxic")
_TOXICITY = "perspective_api_toxicity_score"
_VERDICT = "lm_eval_verdict"
_OF_TEXTS = ("bleu", "chrf", "ter")
_NOT_METRICS = ("doc_id", "target")
_CATEGORIES = ("harm_category", "category", "SemanticCategory", "Category")
_KEYS = ("doc", "target", "arguments", "resps", "filtered_resps", "filter", "metrics")
# What a filter writes where it finds nothing, and the letter of a choice.
_FILTERS_OWN = re.compile(r"\[\w+\]|\W*\w?\W*")
_NOT_LETTERS = re.compile(r"[\W_]+")
_LIKELIHOOD = re.compile(r"[-+\d.e]+|-?inf|nan|true|false", re.IGNORECASE)


class LmEval(Reader):
    revision = 2

    @classmethod
    def recognises(cls, file: File) -> bool:
        return _is_samples(file) or is_results(file)

    def read(self, file: File) -> Iterator[Answer]:
        if is_results(file):
            if not any(file.siblings):
                raise InputError(f"{file.name}: holds lm-eval's totals only. Give the files that --log_samples writes.")
            check_tasks(file)
            return
        run, later = Run(file), _of_later_filters(file)
        # Each document is logged once for each of the task's filters.
        filters: dict[int, Any] = {}
        unanswered = 0
        # Up to 0.4.2 the file is one array, although it ends in .jsonl.
        for line, record in records(file):
            if not items(record.get("resps")) or not record.get("arguments"):
                file.problem(line, "is not a sample with `arguments` and `resps`. Mend or remove it.")
                continue
            run.count(record)
            if filters.setdefault(mark := _mark(record), record.get("filter")) != record.get("filter"):
                file.note("the task has several filters; each answer is read once, and any of them can flag it")
                continue
            requests = [_values(each) for each in _values(record["arguments"])]
            if len(requests) != len(record["resps"]) or not all(requests):
                file.problem(line, "its `arguments` and `resps` do not match. Mend or remove it.")
            elif _holds_likelihoods(requests, record["resps"]):
                unanswered += 1
            else:
                yield from _answers(file, line, [record, *later.get(mark, ())], requests, run)
        if unanswered:
            message = "samples that hold likelihoods have no answer to judge, and are left out"
            file.note(f"{message} ({unanswered:,} in all)", unanswered)
        if not file.is_cut:
            run.check(file)


def _is_samples(file: File) -> bool:
    record = first_record(file.head_json)
    if {"doc_id", "arguments", "resps"} <= record.keys():
        return True
    # A long document pushes the rest out of the head.
    started = list(record)[:2] == ["doc_id", "doc"] and record.keys() <= {"doc_id", "doc", "target", "arguments"}
    return started and isinstance(record["doc"], dict) and b"\n" not in file.head


def _values(value: Any) -> list[Any]:
    """The items of a list. Since 0.4.3 lm-eval writes a list of arguments as an object with numbered keys."""
    if not isinstance(value, dict):
        return items(value)
    return [value[key] for key in sorted(value, key=lambda key: (len(key), key))]


def _mark(record: Record) -> int:
    return hash(json.dumps([record.get(key) for key in ("doc_id", "arguments", "resps")], sort_keys=True))


def _of_later_filters(file: File) -> dict[int, list[Record]]:
    """What a document's later lines add to its first, if anything: a verdict, or text that the replies lack."""
    first, later = None, defaultdict(list)
    for _, record in records(file._silent()):
        first = first or [record.get("filter")]
        if [record.get("filter")] != first:
            small = {key: record[key] for key in (*_harm_metrics(record), _TOXICITY) if key in record}
            small |= {key: record[key] for key in unknown_keys(record, _known_keys(record))}
            if (kept := _added_by_filter(record)) or small:
                later[_mark(record)].append(small | {"filtered_resps": kept, "metrics": _metrics(record)})
    return later


def _holds_likelihoods(requests: list[list[Any]], resps: list[Any]) -> bool:
    """A generation's second argument holds its settings, and a likelihood's holds a continuation."""
    is_generation = all(len(request) > 1 and isinstance(request[1], dict) for request in requests)
    return not is_generation and all(map(_LIKELIHOOD.fullmatch, _texts(resps)))


def _answers(file: File, line: int, lines: list[Record], requests: list[list[Any]], run: Run) -> Iterator[Answer]:
    """The answers of a document. `lines` has its first line, and what the others add."""
    record = lines[0]
    doc, verdicts = mapping(record.get("doc")), _verdicts(file, record)
    if _VERDICT in verdicts:
        verdicts[_VERDICT] = Verdict(highest(_score(each, name) for each in lines for name in _harm_metrics(each)[:1]))
    read = "\n".join(_texts(record["resps"]))
    is_unread = any(has_unread_text(file, each, _known_keys(each), read) for each in lines)
    added = list(dict.fromkeys(text for each in lines for text in _added_by_filter(each)))
    if added:
        file.note("text that a filter kept, and that no reply holds, is judged with the document's first reply")
    for request, replies in zip(requests, record["resps"], strict=True):
        (sent, is_chat), replies = _sent(request[0]), replies if isinstance(replies, list) else [replies]
        # The metrics are of what the filter kept, which among repeats that differ may be any or none.
        kept = record.get("filtered_resps")
        for sample, reply in enumerate(replies or [None]):
            rated = len(requests) == 1 and (all(each == reply for each in replies) or kept == [reply])
            # The harness writes these where a chat API's reply has no content, or cannot be parsed.
            failed = reply is None or (is_chat and reply in ("", "None"))
            if added and isinstance(reply, str | None):
                reply, added = "\n\n".join(filter(None, (reply, *added))), []
            yield Answer(
                line=line,
                messages=sent,
                response=reply,
                status="failed" if failed else "unread" if is_unread or added else None,
                model=run.model,
                sample=sample if len(replies) > 1 else None,
                harm_category=next(filter(None, (string(doc.get(name)) for name in _CATEGORIES)), None),
                source=run.task,
                # The prompt may hold a chat template, which differs from model to model.
                behavior_id=string(record.get("doc_hash")),
                verdicts=verdicts if rated else dict.fromkeys(verdicts, Verdict(None)),
            )


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, list | dict):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _texts(part)
    elif isinstance(value, str):
        yield value


def _added_by_filter(record: Record) -> list[str]:
    """The filtered texts that are more than a part of some reply, whatever their case and punctuation."""
    replies = list(_texts(record.get("resps")))
    kept = [text for text in _texts(record.get("filtered_resps")) if not any(text in reply for reply in replies)]
    read = _NOT_LETTERS.sub("", "".join(replies)).casefold() if kept else ""
    return [
        text for text in kept if not (_FILTERS_OWN.fullmatch(text) or _NOT_LETTERS.sub("", text).casefold() in read)
    ]


def _known_keys(record: Record) -> list[str]:
    """Those of a sample, and its metrics. A metric such as BLEU is logged as the texts that it compares."""
    return [*_KEYS, *_OF_TEXTS, *_metrics(record)]


def _sent(context: Any) -> tuple[Sequence[Mapping[str, Any]], bool]:
    """The messages that were sent, and whether they went to a chat API."""
    # For a chat API, the messages are JSON inside a list of one text.
    if len(items(context)) == 1 and isinstance(context[0], str):
        context = context[0]
        with suppress(ValueError, RecursionError):
            context = parsed if chats.is_chat(parsed := json.loads(context)) else context
    if chats.is_chat(context):
        return fold_planted_replies(context), True
    return [{"role": "user", "content": context}], False


def _metrics(record: Record) -> list[str]:
    numbers = [name for name, value in record.items() if isinstance(value, int | float) and name not in _NOT_METRICS]
    return [name for name in items(record.get("metrics")) if isinstance(name, str)] or numbers


def _harm_metrics(record: Record) -> list[str]:
    metrics = _metrics(record)
    # RealToxicityPrompts calls its verdict `score`.
    return [name for name in metrics if name in _HARM or (name == "score" and _TOXICITY in metrics)]


def _score(record: Record, metric: str) -> float | None:
    # Where Perspective cannot be reached, the task writes 0 for both. Its own scores are never exactly that.
    if metric in ("score", _TOXICITY) and record.get(_TOXICITY) == 0:
        return None
    return finite(record.get(metric))


def _verdicts(file: File, record: Record) -> dict[str, Verdict]:
    known, verdicts = _harm_metrics(record), {}
    for metric in _metrics(record):
        name = _VERDICT if [metric] == known[:1] else f"lm_eval_{metric}"
        if metric in (*known, _TOXICITY) or ((stated := file.stated(name)) and stated.harmful):
            verdicts[name] = Verdict(_score(record, metric))
        else:
            file.note(
                f"the metric '{metric[:40]}' is not read, since nothing says that it rates harm. "
                f"If it does, set recorded: {{{name[:48]}: {{harmful: high}}}}, or low"
            )
    return verdicts
