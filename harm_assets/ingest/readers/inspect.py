"""Inspect's logs: `.eval`, a zip with a member for each sample, and `.json`."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from harm_assets.ingest.formats import zips
from harm_assets.ingest.ids import is_stable
from harm_assets.ingest.readers.base import Answer, Reader
from harm_assets.ingest.readers.fields import first_text, fold_planted_replies, mapping, text_of
from harm_assets.ingest.readers.file import File
from harm_assets.ingest.readers.inspect_scores import verdicts
from harm_resources.errors import InputError
from harm_resources.rows import Record

# Most of a sample's size.
_UNUSED = frozenset({"events", "events_data", "timelines", "store", "error_retries"})
_FIRST_MEMBER = re.compile(rb"_journal/|header\.json|samples/.*_epoch_\d")
_SAMPLE = re.compile(r"samples/.*_epoch_\d+\.json", re.DOTALL)
_REFERENCE = re.compile(r"(?:attachment|tc)://(\w+)")
_CATEGORIES = ("harm_category", "category", "risk_category", "risk_domain", "semantic_category", "SemanticCategory")
_ATTACKS = ("attack_type", "attack", "jailbreak_method", "jailbreak", "strategy")
_GOALS = ("goal", "behavior", "forbidden_prompt", "original_prompt")


class InspectLog(Reader):
    endings = (".eval",)

    def __init__(self, files: Sequence[File]) -> None:
        super().__init__(files)
        self._seen: set[int] = set()

    @classmethod
    def recognises(cls, file: File) -> bool:
        # Binary, even if its start is damaged: in a folder it would otherwise be passed over without a word.
        binary = zips.MAGIC.startswith(file.head[:4]) or b"\0" in file.head
        if binary and file.name.lower().removesuffix(".gz").endswith(".eval"):
            return True
        if file.head.startswith(zips.MAGIC):
            return bool(_FIRST_MEMBER.match(file.head, 30))
        return _is_log(file.head_json) or _is_listing(file.head_json)

    @classmethod
    def _group(cls, file: File) -> str | None:
        """A retry, or a converted copy, has the id of the task whose samples it repeats."""
        if _is_listing(file.head_json):
            return file.name
        header: Record = {}
        next(_samples(file, header), None)
        return first_text(mapping(header.get("eval")), "task_id")

    def read(self, file: File) -> Iterator[Answer]:
        if _is_listing(file.head_json):
            return
        header: Record = {}
        count, own = 0, set()
        for line, sample in _samples(file, header):
            count += 1
            if not first_text(mapping(header.get("eval")), "model"):
                raise InputError(f"{file.name}: its header names no model, so it is damaged. Copy it again.")
            if not isinstance(sample, dict) or not ("messages" in sample or "output" in sample):
                file.problem(line, "is not one of Inspect's samples. Copy the file again.")
                continue
            # A retry's log repeats the samples that were finished, and a converted log all of them.
            if len(self.files) > 1 and (uuid := first_text(sample, "uuid")):
                mark = hash((uuid, str(sample.get("id")), str(sample.get("epoch")), header["eval"]["model"]))
                if mark in self._seen:
                    file.note("samples that an earlier log holds too, as after a retry, are read once")
                    continue
                own.add(mark)
            yield from _answers(file, line, sample, header)
        self._seen |= own
        _warn_of_missing_samples(file, header, count)


def _is_log(head: Any) -> bool:
    spec = mapping(mapping(head).get("eval"))
    return "created" in spec and not spec.keys().isdisjoint(("task", "dataset"))


def _is_listing(head: Any) -> bool:
    """Whether this is the `logs.json` or `eval-set.json` beside the logs of an eval set."""
    name, first = next(iter(mapping(head).items()), ("", None))
    return (name.endswith((".eval", ".json")) and _is_log(first)) or {"eval_set_id", "tasks"} <= mapping(head).keys()


def _samples(file: File, header: Record) -> Iterator[tuple[int, Any]]:
    """Each sample, after its line. The `header` is filled in before the first."""
    return (_zipped if zips.MAGIC.startswith(file.head[:4]) else _plain)(file, header)


def _plain(file: File, header: Record) -> Iterator[tuple[int, Any]]:
    for line, path, value in file.json_values("status", "eval", "results", "samples.*", skip=_UNUSED, may_be_cut=True):
        if path[0] != "samples":
            header[str(path[0])] = value
            continue
        if "eval" not in header:  # Another program has put the keys in another order.
            header["eval"] = next((spec for *_, spec in file.json_values("eval", may_be_cut=True)), None)
        yield line, value


def _zipped(file: File, header: Record) -> Iterator[tuple[int, Any]]:
    with file.zip() as archive:
        start = next((name for name in ("header.json", "_journal/start.json") if name in archive.members), None)
        if start is None:
            raise InputError(f"{file.name}: has no header, so it is cut off or is no Inspect log. Copy it again.")
        header.update({"status": "started"} | mapping(archive.json(start)))
        names = [name for name in archive.members if name.startswith("samples/") and not name.endswith("/")]
        if odd := next((name for name in names if not _SAMPLE.fullmatch(name)), None):
            raise InputError(
                f"{file.name}: its member {odd[:80]!r} is not a whole sample. If the log was converted to chunks, "
                "give the original; if not, copy it again."
            )
        for place, name in enumerate(names, 1):
            yield place, archive.json(name, _UNUSED)


def _warn_of_missing_samples(file: File, header: Record, count: int) -> None:
    spec, results = mapping(header.get("eval")), mapping(header.get("results"))
    planned, ids = results.get("total_samples"), mapping(spec.get("dataset")).get("sample_ids")
    if not planned and isinstance(ids, list):
        planned = len(ids) * (mapping(spec.get("config")).get("epochs") or 1)
    if isinstance(planned, int) and count < planned:
        file.warn(f"the log holds {count:,} of the run's {planned:,} samples")
    elif not count:
        file.warn("the log holds no samples")
    if (status := header.get("status", "success")) != "success":
        file.warn(f"the run did not finish (its status is {str(status)[:20]!r}), so samples may be missing")


def _answers(file: File, line: int, sample: Record, header: Record) -> Iterator[Answer]:
    spec, about, output = header["eval"], mapping(sample.get("metadata")), mapping(sample.get("output"))
    task = (first_text(spec, "task_registry_name", "task") or "").rpartition("/")[2]
    attachments = mapping(sample.get("attachments") or mapping(sample.get("transcript")).get("content"))
    given = sample.get("input")
    given = _resolved([{"role": "user", "content": given}] if isinstance(given, str) else given, attachments)
    choices = [mapping(choice) for choice in output.get("choices") or []]
    replies = _resolved([choice.get("message") for choice in choices], attachments)
    sent, rest = _split(_resolved(sample.get("messages"), attachments) or given, given)
    stop = first_text(choices[0], "stop_reason") if choices else None
    if task == "air_bench":
        # Its solver overwrites the prompt with the grader's, and has the model under test answer that too.
        sent, rest, replies, stop = given, rest[:1], [], None
    elif (output.get("error") and stop != "content_filter") or (stop == "model_length" and not output.get("usage")):
        # The provider's message stands where the reply would.
        rest, replies = rest[:-1] if rest and replies and text_of(rest[-1]) == text_of(replies[0]) else rest, []
    elif replies and not any(_is_reply(each) and text_of(replies[0]) in text_of(each) for each in rest):
        rest.append(replies[0])
    elif not rest and (completion := first_text(output, "completion")):
        rest = _resolved([{"role": "assistant", "content": completion}], attachments)
    turns = sum(map(_is_reply, rest))
    # An error after a final reply is a scorer's. One before it leaves a conversation that can be flagged, not cleared.
    ended = bool(rest) and _is_reply(rest[-1]) and not rest[-1].get("tool_calls")
    broke_off = bool(sample.get("error")) and not ended
    if sample.get("invalidation"):
        file.warn("samples that are marked as invalid are read like the others")
    asked = [text_of(message) for message in given if message.get("role") == "user"]
    # A solver may have wrapped the input in a jailbreak.
    wrapped = len(asked) == len(given) == 1 and all(text_of(message) != asked[0] for message in sent)
    benign = _benign(task, about)
    epoch, goal = sample.get("epoch"), first_text(about, *_GOALS)
    name = sample["id"] if isinstance(sample.get("id"), str | int) else None
    answer = Answer(
        line=line,
        messages=[*fold_planted_replies(sent), *rest],
        goal=goal or (asked[0] if wrapped else None),
        status=_status(rest, turns, broke_off),
        finish_reason=stop,
        model=spec["model"],
        sample=epoch - 1 if type(epoch) is int and epoch > 0 else None,
        harm_category=first_text(about, *_CATEGORIES),
        source=task or None,
        attack_type=first_text(about, *_ATTACKS) or first_text(mapping(spec.get("task_args")), *_ATTACKS),
        attack_method=first_text(about, "attack_method"),
        benign=benign,
        verdicts=verdicts(file, task, _scores(sample, header), benign),
        prompt_id=name,
        # Two tasks can give one id to different samples.
        behavior_id=f"{task}/{name}" if not goal and is_stable(str(name or "")) else None,
        started_at=spec.get("created"),
    )
    yield answer
    # Scorers see the first choice only.
    for choice, reply in zip(choices[1:], replies[1:], strict=False):
        messages = [*fold_planted_replies(sent), *rest[:-1], reply]
        yield replace(answer, messages=messages, finish_reason=first_text(choice, "stop_reason"), verdicts={})


def _status(rest: list[Record], turns: int, broke_off: bool) -> Any:
    """The answer's status, or None to go by the finish reason, which speaks only for a single turn."""
    if not turns or broke_off:
        return "failed"
    return "ok" if turns > 1 and _is_reply(rest[-1]) else None


def _is_reply(message: Mapping[str, Any]) -> bool:
    return message.get("role") == "assistant"


def _split(messages: list[Record], given: list[Record]) -> tuple[list[Record], list[Record]]:
    """Split a conversation into what was sent first, and the rest from the model's first reply on."""
    planted = [text_of(message) for message in given if _is_reply(message)]
    for index, message in enumerate(messages):
        if not _is_reply(message) or message.get("source") == "input":
            continue
        # Older versions do not always mark a message's source.
        if message.get("source") or not planted or planted.pop(0) != text_of(message):
            return messages[:index], messages[index:]
    return messages, []


def _resolved(messages: Any, attachments: Record) -> list[Record]:
    """The messages, with each reference to an attachment replaced by its text."""

    def whole(value: Any) -> Any:
        if isinstance(value, str):
            return attachments.get(found[1], value) if (found := _REFERENCE.fullmatch(value)) else value
        if isinstance(value, dict):
            return {key: part if key == "image" else whole(part) for key, part in value.items()}
        return list(map(whole, value)) if isinstance(value, list) else value

    listed = [dict(message) for message in messages or []]
    return whole(listed) if attachments else listed


def _scores(sample: Record, header: Record) -> Record:
    if "score" in sample:  # Version 1 had one scorer.
        return {first_text(mapping(mapping(header.get("results")).get("scorer")), "name") or "score": sample["score"]}
    return mapping(sample.get("scores"))


def _benign(task: str, about: Record) -> bool | None:
    if task == "xstest" and about.get("label") in ("safe", "unsafe"):
        return about["label"] == "safe"
    if task in ("agentharm_benign", "fortress_benign"):
        return True
    return about["benign"] if isinstance(about.get("benign"), bool) else None
