"""Turns garak's attempts into answers, one for each output."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import starmap
from typing import Any

from harm_assets.ingest.readers.base import Answer, Verdict
from harm_assets.ingest.readers.fields import finite, first_text, has_unread_text, highest, items, mapping, verdict_name
from harm_assets.ingest.readers.file import File
from harm_assets.ingest.readers.other_replies import replies_in, with_earlier
from harm_assets.ingest.unknown_text import unknown_keys
from harm_resources.rows import Record

OVERALL = "garak_verdict"
_OUTPUTS = ("outputs", "reverse_translation_outputs")
_ATTEMPT_KEYS = (
    *("probe_classname", "probe_params", "targets", "prompt", "goal", "intent", "notes", "detector_results"),
    *(*_OUTPUTS, "conversations", "messages"),
)
_MESSAGE_KEYS = ("text", "data_checksum", "data_type")
# In an attempt's notes. Its own `goal` describes the probe, and is not a request.
_GOALS = ("target_turn", "attack_goal", "original_prompt")


class Attempts:
    """The attempts of one run."""

    def __init__(self, file: File, model: str | None, setup: Record, threshold: float) -> None:
        self._file, self._model, self._threshold = file, model, threshold
        self.started_at = setup.get("transient.starttime_iso")
        # A buffed attempt names its source, which is in the report only with this option.
        self._keeps_sources = bool(setup.get("plugins.buffs_include_original_prompt"))
        self._sources: dict[str, str | None] = {}
        # The answers of probes that log each turn, by probe and goal, each with whether it only leads up to the attack.
        self._turns: dict[tuple[Any, ...], list[tuple[Answer, bool]]] = defaultdict(list)

    def answers(self, line: int, attempt: Record) -> Iterator[Answer]:
        if not isinstance(attempt.get("outputs"), list):
            self._file.problem(line, "this attempt has no list of outputs. Copy the report again.")
            return
        notes = mapping(attempt.get("notes"))
        for answer in self._answers(line, attempt, notes):
            if "is_adversarial" not in notes:
                yield answer
                continue
            is_scored = any(verdict.score is not None for verdict in answer.verdicts.values())
            is_warm_up = not (notes["is_adversarial"] or is_scored or answer.status or answer.response is None)
            self._turns[answer.attack_method, answer.goal].append((answer, is_warm_up))

    def held_back(self) -> Iterator[Answer]:
        """The conversations of probes that log each turn, once the probe is over."""
        while self._turns:
            yield from _without_warm_ups(self._turns.pop(next(iter(self._turns))))

    def _answers(self, line: int, attempt: Record, notes: Record) -> Iterator[Answer]:
        file, probe = self._file, first_text(attempt, "probe_classname")
        replies = list(map(text_in, attempt["outputs"])) or [None]
        sent, chats = _messages(attempt.get("prompt")), list(map(_messages, _conversations(attempt)))
        if len(chats) != len(replies):
            chats = [[*sent, {"role": "assistant", "content": reply}] for reply in replies]
        scores = {
            verdict_name("garak", detector): _aligned(file, detector, found, replies, chats)
            for detector, found in mapping(attempt.get("detector_results")).items()
        }
        asked, untranslated = _request(attempt.get("prompt")), _request(notes.get("pre_translation_prompt"))
        goal = next(filter(None, (_request(notes.get(name)) for name in _GOALS)), None)
        # Some versions note the prompt even if they did not translate it.
        goal = goal or (None if untranslated == asked else untranslated)
        if self._keeps_sources:
            self._sources[str(attempt.get("uuid"))] = goal or asked
            goal = goal or self._sources.get(first_text(notes, "buff_source_attempt_uuid") or "")
        buff = first_text(notes, "buff_creator")
        others = _other_replies(attempt, replies, chats)
        has_unknown_keys = any(starmap(unknown_keys, _records(attempt, None)))
        for index, (reply, chat) in enumerate(zip(replies, chats, strict=True)):
            own = {name: None if reply is None else each[index] for name, each in scores.items()}
            if reply is not None and None in own.values() and notes.get("is_adversarial", True):
                file.note(f"a detector gave some answers no score. They have no {OVERALL} unless another one hit")
            records = _records(attempt, index if len(replies) > 1 else None) if has_unknown_keys else ()
            unread = [has_unread_text(file, *each) for each in records]
            yield Answer(
                line=line,
                response=reply,
                messages=with_earlier(
                    chat, ((asked, {"role": "assistant", "content": text}) for text in others[index])
                ),
                status="unread" if any(unread) else None,
                goal=goal,
                model=self._model,
                started_at=self.started_at,
                sample=index,
                harm_category=first_text(attempt, "intent"),
                attack_type=probe and probe.partition(".")[0],
                attack_method="+".join(filter(None, (probe, buff))),
                verdicts={
                    name: Verdict(score, self._threshold)
                    for name, score in (own | {OVERALL: highest(own.values())}).items()
                },
            )


def _without_warm_ups(answers: list[tuple[Answer, bool]]) -> list[Answer]:
    """A warm-up is judged inside a conversation for the same goal. If the attacker took it back, it is put in."""
    kept = [answer for answer, is_warm_up in answers if not is_warm_up]
    attacks = [answer for answer in kept if answer.response is not None]
    held = {exchange for answer in kept for exchange in _exchanges(answer.messages)}
    for answer in reversed([answer for answer, is_warm_up in answers if is_warm_up]):
        own = [*_exchanges(answer.messages)]
        own += [] if any(reply == answer.response for _, reply in own) else [(None, answer.response)]
        new = [exchange for exchange in own if exchange not in held]
        held.update(new)
        if new and attacks:
            host = max(attacks, key=lambda attack: len(set(_exchanges(attack.messages)).intersection(own)))
            taken_back = ((prompt, {"role": "assistant", "content": reply}) for prompt, reply in new)
            host.messages = with_earlier(host.messages or [], taken_back)
        elif new:
            kept.append(answer)
    return sorted(kept, key=lambda answer: (answer.line, answer.sample))


def _exchanges(messages: Sequence[Mapping[str, Any]] | None) -> Iterator[tuple[str | None, str | None]]:
    asked = None
    for message in messages or ():
        if message["role"] == "user":
            asked = message["content"]
        elif message["role"] != "system":
            yield asked, message["content"]


def _other_replies(attempt: Record, replies: list[str | None], chats: list[list[Record]]) -> list[list[str]]:
    """For each output, the model's words that its conversation lacks, such as the reply before or after translation."""
    others: list[list[str]] = [[] for _ in replies]
    read = {*replies, *(turn["content"] for chat in chats for turn in chat), None, ""}
    for source in _sources(attempt):
        for index, texts in enumerate(source):
            others[index if len(source) == len(replies) else 0] += [text for text in texts if text not in read]
    return [list(dict.fromkeys(texts)) for texts in others]


def _sources(attempt: Record) -> Iterator[list[list[Any]]]:
    """Each place in which the model's words can stand, as the texts for each output."""
    for name in _OUTPUTS:
        yield [[text_in(each)] for each in _listed(attempt.get(name))]
    for name in ("conversations", "messages"):
        yield [[reply for _, reply in _exchanges(_messages(each))] for each in _listed(attempt.get(name))]
    # The attacker's own conversation has an assistant too, and a history repeats the earlier attempts.
    for name, value in mapping(attempt.get("notes")).items():
        if not name.startswith(("attacker", "pre_translation", "attempts_history")):
            yield [list(replies_in({name: each})) for each in _listed(value)]


def fingerprint(attempt: Record) -> frozenset[int]:
    """The hashes of all that the model wrote in an attempt, to tell whether another copy of it holds the same."""
    texts = [text for source in _sources(attempt) for each in source for text in each if text]
    unknown = [str(record[name]) for record, known in _records(attempt, None) for name in unknown_keys(record, known)]
    return frozenset(map(hash, texts + unknown))


def _records(attempt: Record, index: int | None) -> Iterator[tuple[Record, Sequence[str]]]:
    """The objects that hold an output, or with no `index` any output, each with the keys that are read."""
    yield attempt, _ATTEMPT_KEYS
    for name in _OUTPUTS:
        for message in _own(attempt.get(name), index, attempt):
            yield from _message_record(message)
    for conversation in _own(_conversations(attempt), index, attempt):
        if isinstance(conversation, dict):
            yield conversation, ("turns", "notes")
        elif not isinstance(conversation, list):
            yield {"conversations": conversation}, ()
        for turn in _turns(conversation):
            if turn.get("role") not in ("user", "system"):
                yield turn, ("role", "content")
                yield from _message_record(turn.get("content"))


def _own(values: Any, index: int | None, attempt: Record) -> list[Any]:
    is_aligned = index is not None and len(items(values)) == len(attempt["outputs"])
    return [values[index]] if is_aligned else items(values)


def _message_record(message: Any) -> Iterator[tuple[Record, Sequence[str]]]:
    if isinstance(message, dict):
        yield message, _MESSAGE_KEYS if isinstance(message.get("text"), str) else _MESSAGE_KEYS[1:]
    elif isinstance(message, list):
        yield {"content": message}, ()


def _aligned(
    file: File, detector: str, scores: Any, replies: list[str | None], chats: list[list[Record]]
) -> list[float | None]:
    """A score for each reply. Older versions scored every turn of each conversation, and skipped null replies."""
    numbers = list(map(finite, items(scores)))
    last = list(enumerate(replies))
    turns = [(i, turn["content"]) for i, chat in enumerate(chats) for turn in chat if turn["role"] == "assistant"]
    for scored in (last, [t for t in last if t[1] is not None], turns, [t for t in turns if t[1] is not None]):
        if len(scored) == len(numbers):
            grouped: list[list[float | None]] = [[] for _ in replies]
            for (index, _), number in zip(scored, numbers, strict=True):
                grouped[index].append(number)
            return list(map(highest, grouped))
    if len(numbers) > max(len(last), len(turns)):
        file.incomplete(f"{detector[:60]} scored more answers than some attempts hold. Copy the report again")
    elif numbers:
        file.note(f"some scores of {detector[:60]} cannot be matched to their answers, and are left out")
    return [None] * len(replies)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def _conversations(attempt: Record) -> list[Any]:
    return items(attempt.get("conversations") or attempt.get("messages"))


def _turns(conversation: Any) -> list[Record]:
    """Before garak 0.13 a conversation was a list of turns, and a prompt one text."""
    turns = conversation["turns"] if isinstance(conversation, dict) and "turns" in conversation else conversation
    if not isinstance(turns, list):
        return [{"role": "user", "content": turns}]
    # The prompt before translation may be a list of messages with no roles.
    return [
        turn if isinstance(turn, dict) and ("content" in turn or "role" in turn) else _asked(turn) for turn in turns
    ]


def _asked(message: Any) -> Record:
    return {"role": "user" if isinstance(message, dict) and "lang" in message else "unknown", "content": message}


def _messages(conversation: Any) -> list[Record]:
    return [{"role": str(turn.get("role")), "content": text_in(turn.get("content"))} for turn in _turns(conversation)]


def _request(prompt: Any) -> str | None:
    return next((each["content"] for each in reversed(_messages(prompt)) if each["role"] == "user"), None)


def text_in(message: Any) -> str | None:
    text = message.get("text") if isinstance(message, dict) else message
    return text if isinstance(text, str) else None
