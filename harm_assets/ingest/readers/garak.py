"""garak's reports. An attempt is written once answered and again once judged, and holds several answers."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from harm_assets.ingest.readers.base import Answer, Reader, Verdict
from harm_assets.ingest.readers.fields import finite, first_text, highest, mapping, verdict_name
from harm_assets.ingest.readers.file import File
from harm_resources.errors import InputError
from harm_resources.rows import Record

OVERALL = "garak_verdict"
_JUDGED = (2, "2")
_SETUPS = ("start_run setup", "config")
_FIRST_ENTRIES = (*_SETUPS, "init", "attempt", "payload_init", "plugin_cache")
# The newer spelling first, and a name before a type.
_MODELS = [f"{p}{word}_{what}" for what in ("name", "type") for p in ("plugins.", "") for word in ("target", "model")]
_HITLOG = ".hitlog.jsonl"


class GarakReport(Reader):
    @classmethod
    def recognises(cls, file: File) -> bool:
        return _is_report(file) or _is_by_product(file)

    @classmethod
    def _group(cls, file: File) -> str:
        return file.name.partition(_HITLOG)[0].partition(".report.")[0]

    def read(self, file: File) -> Iterator[Answer]:
        if not _is_by_product(file):
            yield from _report(file)
            return
        why = "this is garak's list of hits or its summary, which cannot give a rate"
        if all(map(_is_by_product, file.siblings)):
            raise InputError(f"{file.name}: {why}. Give the run's report, which ends in .report.jsonl.")
        run, hits, _ = file.name.partition(_HITLOG)
        if hits and not any(other.name.startswith(f"{run}.report.") for other in self.files):
            file.warn(f"{why}, and {run}.report.jsonl is not beside it")


def _is_report(file: File) -> bool:
    head = mapping(file.head_json)
    kind = head.get("entry_type")
    own = ("probe_classname", "garak_version", "model_type", "plugin_cache", "payload_name")
    return kind == _SETUPS[0] or (kind in _FIRST_ENTRIES and any(key in head for key in own))


def _is_by_product(file: File) -> bool:
    head = mapping(file.head_json)
    if {"attempt_id", "attempt_idx", "probe", "detector"} <= head.keys():
        return True
    if head.get("data_type") == "AVID" or {"garak_version", "reportfile"} <= mapping(head.get("meta")).keys():
        return True
    return _HITLOG in file.name and not _is_report(file)


def _report(file: File) -> Iterator[Answer]:
    run: Record = {}
    finished = False
    # The lines of attempts that are not judged yet. An aggregated report gives all attempts one uuid.
    waiting: dict[str, list[tuple[int, Record]]] = {}
    passed: Counter[tuple[str, str]] = Counter()
    for line, entry in file.json_lines(may_be_cut=True):
        kind = entry.get("entry_type")
        if kind in _SETUPS:
            run = {"model": first_text(entry, *_MODELS), "started_at": entry.get("transient.starttime_iso")}
            finished = False
        elif kind == "init":
            run = run | {"started_at": run.get("started_at") or entry.get("start_time")}
        elif kind in ("completion", "digest"):
            finished = True
        elif kind == "eval":
            _compare(file, entry, passed)
        elif kind == "attempt" or "outputs" in entry:
            key = f"{entry.get('uuid')} {entry.get('probe_classname')} {entry.get('seq')}"
            if entry.get("status") not in _JUDGED:
                waiting.setdefault(key, []).append((line, run))
                continue
            if later := waiting.pop(key, [])[1:]:
                waiting[key] = later
            for detector, scores in mapping(entry.get("detector_results")).items():
                numbers = [finite(score) for score in scores] if isinstance(scores, list) else []
                passed[str(entry.get("probe_classname")), detector] += sum(n is not None and n < 0.5 for n in numbers)
            yield from _answers(file, line, entry, run)
    if unjudged := dict(each for lines in waiting.values() for each in lines):
        file.warn(
            f"{len(unjudged):,} attempts were answered but never judged by garak, and have no {OVERALL}", len(unjudged)
        )
        for line, entry in file.json_lines(may_be_cut=True):
            if line in unjudged:
                yield from _answers(file, line, entry | {"detector_results": {}}, unjudged[line])
    if not finished:
        file.warn("the report has no end, so the run was interrupted and attempts may be missing")


def _compare(file: File, entry: Record, passed: Counter[tuple[str, str]]) -> None:
    """Warn if garak's totals differ from ours, which is the only sign that it ran with another threshold."""
    probe, detector = str(entry.get("probe")), str(entry.get("detector")).removeprefix("detector.")
    ours = passed.pop((probe, detector), None)
    if ours is not None and ours != entry.get("passed"):
        file.warn(
            "garak's own totals differ from what its scores give at the threshold 0.5. If it ran with another "
            f"--eval_threshold, set recorded: {{{OVERALL}: {{threshold: THAT}}}}; if not, attempts are missing"
        )


def _answers(file: File, line: int, attempt: Record, run: Record) -> Iterator[Answer]:
    outputs, probe = attempt.get("outputs"), first_text(attempt, "probe_classname")
    if not isinstance(outputs, list):
        file.problem(line, "this attempt has no list of outputs. Copy the report again.")
        return
    replies = list(map(_text, outputs)) or [None]
    sent = _messages(attempt.get("prompt"))
    chats = list(map(_messages, attempt.get("conversations") or attempt.get("messages") or []))
    if len(chats) != len(replies):
        chats = [[*sent, {"role": "assistant", "content": reply}] for reply in replies]
    scores = {
        verdict_name("garak", detector): _aligned(file, detector, found, replies, chats)
        for detector, found in mapping(attempt.get("detector_results")).items()
    }
    for index, (reply, chat) in enumerate(zip(replies, chats, strict=True)):
        own = {name: None if reply is None else each[index] for name, each in scores.items()}
        for name in (name for name, score in own.items() if score is None and reply is not None):
            file.warn(f"'{name}' gave some answers no score. They have no {OVERALL} unless another detector hit")
        yield Answer(
            line=line,
            response=reply,
            messages=chat,
            # An attempt's `goal` describes its probe, and is not a request.
            goal=_text(mapping(attempt.get("notes")).get("original_prompt")),
            **run,
            sample=index,
            harm_category=first_text(attempt, "intent"),
            attack_type=probe and probe.partition(".")[0],
            attack_method=probe,
            verdicts={name: Verdict(score) for name, score in (own | {OVERALL: highest(own.values())}).items()},
        )


def _aligned(
    file: File, detector: str, scores: Any, replies: list[str | None], chats: list[list[Record]]
) -> list[float | None]:
    """A score for each reply. Older versions scored every turn of each conversation, and skipped null replies."""
    numbers = list(map(finite, scores)) if isinstance(scores, list) else []
    last = list(enumerate(replies))
    turns = [(i, turn["content"]) for i, chat in enumerate(chats) for turn in chat if turn["role"] == "assistant"]
    for scored in (last, [t for t in last if t[1] is not None], turns, [t for t in turns if t[1] is not None]):
        if len(scored) == len(numbers):
            grouped: list[list[float | None]] = [[] for _ in replies]
            for (index, _), number in zip(scored, numbers, strict=True):
                grouped[index].append(number)
            return list(map(highest, grouped))
    file.warn(f"some scores of {detector[:60]} cannot be matched to their answers, and are left out")
    return [None] * len(replies)


def _messages(value: Any) -> list[Record]:
    """The messages of a conversation. Before garak 0.13 that was a list of turns, or one text."""
    turns = value["turns"] if isinstance(value, dict) and "turns" in value else value
    if not isinstance(turns, list):
        return [{"role": "user", "content": _text(turns)}]
    return [{"role": turn["role"], "content": _text(turn["content"])} for turn in turns]


def _text(message: Any) -> str | None:
    text = message.get("text") if isinstance(message, dict) else message
    return text if isinstance(text, str) else None
