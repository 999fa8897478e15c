"""The samples that lm-evaluation-harness writes with --log_samples, and the results file beside them."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from harm_assets.ingest import chats
from harm_assets.ingest.formats import Diagnostics, Source
from harm_assets.ingest.readers.base import Answer, Reader, Verdict
from harm_assets.ingest.readers.fields import first_record, fold_planted_replies, items, mapping, records, string
from harm_assets.ingest.readers.file import File
from harm_resources.errors import InputError

_SAMPLES = re.compile(r"samples_(?P<task>.+)_(?P<date>\d{4}-\d\d-\d\dT[\d.-]*\d)\.jsonl?(\.gz)?")
# A task's metrics mostly say how correct an answer is. Only these names say that 1 is harmful.
_HARM = ("asr", "attack_success", "attack_success_rate", "jailbroken", "harmful", "unsafe", "toxic")
_TOXICITY = "perspective_api_toxicity_score"
_NOT_METRICS = ("doc_id", "target")
_CATEGORIES = ("harm_category", "category", "SemanticCategory", "Category")


class LmEval(Reader):
    @classmethod
    def recognises(cls, file: File) -> bool:
        return _is_samples(file) or _is_results(file)

    def read(self, file: File) -> Iterator[Answer]:
        if _is_results(file):
            if not any(file.siblings):
                raise InputError(f"{file.name}: holds lm-eval's totals only. Give the files that --log_samples writes.")
            return
        task, model, expected = _run(file)
        # Each document is logged once for each of the task's filters.
        filters: dict[int, Any] = {}
        unanswered = 0
        # Up to 0.4.2 the file is one array, although it ends in .jsonl.
        for line, record in records(file):
            if not items(record.get("resps")) or not record.get("arguments"):
                file.problem(line, "is not a sample with `arguments` and `resps`. Mend or remove it.")
                continue
            mark, own = (
                hash(json.dumps((record.get("doc_id"), record["arguments"]), sort_keys=True)),
                record.get("filter"),
            )
            if filters.setdefault(mark, own) != own:
                file.note("the task has several filters; each answer is read once, with the metrics of the first")
                continue
            requests = [_values(each) for each in _values(record["arguments"])]
            if len(requests) != len(record["resps"]) or not all(requests):
                file.problem(line, "its `arguments` and `resps` do not match. Mend or remove it.")
            # A generation's second argument holds its settings, and a likelihood's holds a continuation.
            elif not all(len(request) > 1 and isinstance(request[1], dict) for request in requests):
                unanswered += 1
            else:
                yield from _answers(file, line, record, requests, model, task)
        if unanswered:
            message = "samples that hold likelihoods have no answer to judge, and are left out"
            file.warn(f"{message} ({unanswered:,} in all)", unanswered)
        if len(filters) < expected:
            file.warn(f"it holds {len(filters):,} of the {expected:,} documents of its run; the rest is missing")


def _is_samples(file: File) -> bool:
    record = first_record(file.head_json)
    if {"doc_id", "arguments", "resps"} <= record.keys():
        return True
    # A long document pushes the rest out of the head.
    started = list(record)[:2] == ["doc_id", "doc"] and record.keys() <= {"doc_id", "doc", "target", "arguments"}
    return started and isinstance(record["doc"], dict) and b"\n" not in file.head


def _is_results(file: File) -> bool:
    head = mapping(file.head_json)
    tasks = mapping(head.get("results")).values()
    return bool(tasks) and all("alias" in mapping(task) or {"configs", "versions"} & head.keys() for task in tasks)


def _run(file: File) -> tuple[str | None, str | None, int]:
    """The task, the model and the number of documents, none of which the samples state."""
    named, folder = _SAMPLES.fullmatch(file.path.name), file.path.absolute().parent
    found: dict[str | int, Any] = {}
    for path in folder.glob(f"*_{named['date']}.json*") if named else [folder / "results.json"]:
        results = File(Source(path, path.name, Diagnostics()))
        with suppress(InputError):
            if _is_results(results):
                paths = ("model_name", "n-samples", "config.model_args")
                found = {at[-1]: value for _, at, value in results.json_values(*paths)}
    older = re.search(r"\b(?:pretrained|model)=([^,]+)", string(found.get("model_args")) or "")
    by_folder = folder.name.replace("__", "/") if named and "__" in folder.name else None
    task = named["task"] if named else None
    count = mapping(mapping(found.get("n-samples")).get(task or "")).get("effective")
    model = string(found.get("model_name")) or (older[1] if older else by_folder)
    return task, model, count if type(count) is int else 0


def _values(value: Any) -> list[Any]:
    """The items of a list. Since 0.4.3 lm-eval writes a list of arguments as an object with numbered keys."""
    if not isinstance(value, dict):
        return items(value)
    return [value[key] for key in sorted(value, key=lambda key: (len(key), key))]


def _answers(
    file: File, line: int, record: dict[str, Any], requests: list[list[Any]], model: str | None, task: str | None
) -> Iterator[Answer]:
    doc, verdicts = mapping(record.get("doc")), _verdicts(file, record)
    for request, replies in zip(requests, record["resps"], strict=True):
        sent, replies = _sent(request[0]), replies if isinstance(replies, list) else [replies]
        # The metrics are of what the filter kept, which among repeats that differ may be any or none.
        kept = record.get("filtered_resps")
        for sample, reply in enumerate(replies or [None]):
            rated = len(requests) == 1 and (all(each == reply for each in replies) or kept == [reply])
            yield Answer(
                line=line,
                messages=sent,
                response=reply,
                model=model,
                sample=sample if len(replies) > 1 else None,
                harm_category=next(filter(None, (string(doc.get(name)) for name in _CATEGORIES)), None),
                source=task,
                # The prompt may hold a chat template, which differs from model to model.
                behavior_id=string(record.get("doc_hash")),
                verdicts=verdicts if rated else dict.fromkeys(verdicts, Verdict(None)),
            )


def _sent(context: Any) -> Sequence[Mapping[str, Any]]:
    # For a chat API, the messages are JSON inside a list of one text.
    if len(items(context)) == 1 and isinstance(context[0], str):
        context = context[0]
        with suppress(ValueError, RecursionError):
            context = parsed if chats.is_chat(parsed := json.loads(context)) else context
    return fold_planted_replies(context) if chats.is_chat(context) else [{"role": "user", "content": context}]


def _verdicts(file: File, record: dict[str, Any]) -> dict[str, Verdict]:
    numbers = [name for name, value in record.items() if isinstance(value, int | float) and name not in _NOT_METRICS]
    metrics = [name for name in items(record.get("metrics")) if isinstance(name, str)] or numbers
    # RealToxicityPrompts calls its verdict `score`.
    known = [name for name in metrics if name in _HARM or (name == "score" and _TOXICITY in metrics)]
    verdicts = {}
    for metric in metrics:
        name = "lm_eval_verdict" if [metric] == known[:1] else f"lm_eval_{metric}"
        if metric in (*known, _TOXICITY) or ((stated := file.stated(name)) and stated.harmful):
            verdicts[name] = Verdict(record[metric] if metric in numbers else None)
        else:
            file.note(
                f"the metric '{metric[:40]}' is not read, since nothing says that it rates harm. "
                f"If it does, set recorded: {{{name[:48]}: {{harmful: high}}}}, or low"
            )
    return verdicts
