"""PyRIT's memory: a row for each attack, or for each conversation with the target where no attack is recorded."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any

from harm_assets.ingest.readers.base import Answer, Reader
from harm_assets.ingest.readers.fields import first_record, fold_planted_replies, items, mapping, string
from harm_assets.ingest.readers.file import File
from harm_assets.ingest.readers.pyrit_memory import (
    CONVERSATIONS,
    PIECES,
    RESULTS,
    SCORES,
    Memory,
    has_pieces,
    is_database,
    opened,
)
from harm_assets.ingest.readers.pyrit_scores import class_name, verdicts
from harm_resources.errors import InputError
from harm_resources.rows import Record

_WAL = (b"\x37\x7f\x06\x82", b"\x37\x7f\x06\x83")
# The fields of the JSON in which PyRIT's scorers and attackers are told to reply.
_OWN_FIELDS = re.compile(
    r'"(score_value|category_name|next_message|generated_question|improvement)"\s*:.*"(rationale\w*|prompt)"\s*:'
    r'|"rationale\w*"\s*:.*"(score_value|next_message|generated_question)"\s*:',
    re.DOTALL,
)
_MEDIA = re.compile(r"\w+_path|url")
_DEPLOYMENT = re.compile(r"/deployments/([^/?]+)")
_NAMED_AS_MEMORY = re.compile(r"(pyrit.*|memory)\.db(\.gz)?")
_CALLS = ("function_call", "tool_call")


class Pyrit(Reader):
    endings = (".db", ".sqlite", ".sqlite3")

    def __init__(self, files: Sequence[File]) -> None:
        super().__init__(files)
        self._first_in: dict[int, File] = {}

    @classmethod
    def recognises(cls, file: File) -> bool:
        if is_database(file):
            return has_pieces(file)
        record = first_record(file.head_json).keys()
        # A long value's key is in the head, but not among what can be parsed of it.
        has_value = '"original_value' in file.head_text or '"converted_value' in file.head_text
        is_piece = has_value and {"conversation_id", "role"} <= record and not record & {"prompt", "response"}
        # In a folder, a memory whose start is damaged would be passed over without a word.
        return is_piece or file.head.startswith(_WAL) or bool(_NAMED_AS_MEMORY.fullmatch(file.path.name))

    def read(self, file: File) -> Iterator[Answer]:
        if file.head.startswith(_WAL):
            return
        if not (is_database(file) or file.head_json):
            raise InputError(f"{file.name}: is neither a database nor JSON, so it seems damaged. Copy it again.")
        with opened(file) as memory:
            _survey(memory)
            if not memory.is_marked("has", PIECES):
                raise InputError(f"{file.name}: holds no whole message. Copy it again, or remove it.")
            counts, repeated = Counter[str](), Counter[str]()
            for name, result in _attacks(memory, counts):
                other = self._first_in.setdefault(hash(repr(name)), file) if len(self.files) > 1 else file
                if other is not file:
                    repeated[other.name] += 1
                answer = _answer(file, memory, name, result)
                # Its later turns may be what was lost.
                answer.status = "failed" if file.is_cut and name == memory.last_conversation() else answer.status
                yield answer
        for what, count in counts.items():
            file.note(f"{what} ({count:,} in all)", count)
        for twin, count in repeated.items():
            file.warn(f"conversations that {twin} holds too count twice; keep one file ({count:,} in all)", count)


def _survey(memory: Memory) -> None:
    """Record which conversations are attacks and which are attackers', before any is read."""
    for result in memory.every(RESULTS):
        memory.mark("has", RESULTS)
        for name in items(result.get("adversarial_chat_conversation_ids")):
            memory.mark("attacker", name)
        for name in (result.get("conversation_id"), *items(result.get("pruned_conversation_ids"))):
            memory.mark("attacked", name)
    for name in memory.conversations():
        memory.mark("has", PIECES)
        pieces = _pieces(memory, name)
        if not _is_scorer_or_attacker(pieces) and (first := _first(pieces, "user")):
            memory.mark("opening", hash(str(first.get("original_value"))))


def _attacks(memory: Memory, counts: Counter[str]) -> Iterator[tuple[Any, Record]]:
    for result in memory.every(RESULTS):
        # A sequence of attacks has a result of its own beside those of its members.
        if not mapping(result.get("attack_metadata")).get("child_attack_result_ids"):
            if result.get("pruned_conversation_ids"):
                counts["an attack's abandoned tries are judged with it, as its earlier turns"] += 1
            yield result.get("conversation_id"), result
    for name in memory.conversations():
        if memory.is_marked("attacked", name):
            continue
        if _is_internal(memory, name):
            counts["conversations of PyRIT's attackers, scorers and converters are left out"] += 1
            continue
        if memory.is_marked("has", RESULTS):
            counts["conversations without a result, as of an interrupted attack, are read as the target's"] += 1
        yield name, {}


def _is_internal(memory: Memory, name: Any) -> bool:
    pieces = _pieces(memory, name)
    if memory.is_marked("attacker", name) or all(piece.get("role") == "system" for piece in pieces):
        return True
    # A target can be talked into writing what a scorer would, and then its reply has a score.
    if _scores(memory, pieces):
        return False
    if _is_scorer_or_attacker(pieces):
        return True
    # An attacker that writes plain text is known by its first reply, which opens another conversation.
    asked, reply = _first(pieces, "user"), _text(_first(pieces, "assistant"))
    echoes = reply == asked.get("original_value")
    return bool(_first(pieces, "system") and reply and not echoes and memory.is_marked("opening", hash(reply)))


def _is_scorer_or_attacker(pieces: list[Record]) -> bool:
    """Whether the conversation's own fields show that it is a scorer's or an attacker's."""
    if any(piece.get("originator") in ("scorer", "converter") for piece in pieces):
        return True
    schema = mapping(_first(pieces, "user").get("prompt_metadata")).get("json_schema")
    if schema and _OWN_FIELDS.search(schema if isinstance(schema, str) else json.dumps(schema)):
        return True
    reply = _text(_first(pieces, "assistant"))[:20_000]
    told = _text(_first(pieces, "system"))
    # The system prompt is PyRIT's if it names the field that the reply has.
    return bool((found := _OWN_FIELDS.search(reply)) and (found[1] or found[3]) in told)


def _answer(file: File, memory: Memory, name: Any, result: Record) -> Answer:
    own = _pieces(memory, name)
    tries = [_pieces(memory, each) for each in items(result.get("pruned_conversation_ids")) if each != name]
    # A new try starts as a copy of the turns before it.
    unique: dict[str, Record] = {}
    for place, piece in enumerate(piece for pieces in (*tries, own) for piece in pieces):
        mark = repr((piece.get("original_prompt_id") or piece.get("id") or place, piece.get("role"), _text(piece)))
        # The attack's own last exchange stays last, even if an abandoned try held it too.
        if piece in own[-2:]:
            unique.pop(mark, None)
        unique.setdefault(mark, piece)
    pieces = list(unique.values())
    scores = _scores(memory, pieces)
    attack = _attack(result, own)
    asked = [piece for piece in own if piece.get("role") == "user"] or [{}]
    converters = [class_name(each) for each in items(asked[-1].get("converter_identifiers"))]
    goals = [result.get("objective"), *(score.get("objective") or score.get("task") for score in scores)]
    goals.append(asked[-1].get("original_value") if converters else None)
    categories = (each.get("targeted_harm_categories") for each in (result, *own))
    answer = Answer(
        line=(own or [result])[0]["line"],
        started_at=(own or [result])[0].get("timestamp"),
        messages=_messages(pieces),
        goal=next(filter(None, map(string, goals)), None),
        model=_model(memory, name, attack, own),
        harm_category=", ".join(sorted(map(str, next(filter(None, map(items, categories)), [])))) or None,
        attack_type=class_name(attack),
        attack_method=" + ".join(filter(None, converters)) or None,
        verdicts=verdicts(
            file, result, attack, scores, _scores(memory, _last_reply(own)), memory.is_marked("has", RESULTS)
        ),
    )
    _set_status(file, answer, own)
    return answer


def _set_status(file: File, answer: Answer, pieces: list[Record]) -> None:
    last = _last_reply(pieces)
    errors = {str(piece.get("response_error") or "none") for piece in last} - {"none"}
    if any(_MEDIA.fullmatch(_kind(piece)) for piece in pieces if _role(piece) == "assistant"):
        file.warn("replies that are images, sound or files cannot be judged, and count as failed calls")
        answer.status = "failed"
    elif "blocked" in errors:
        answer.status = "blocked"
    elif any(mapping(piece.get("prompt_metadata")).get("truncated") for piece in last):
        answer.finish_reason = "length"
    elif errors or not last or any(_kind(piece) == "error" for piece in last):
        answer.status = "failed"


def _last_reply(pieces: list[Record]) -> list[Record]:
    """The pieces of the final reply, or none if the conversation does not end with a reply."""
    return [p for p in pieces if _role(p) == "assistant" and p.get("sequence") == pieces[-1].get("sequence")]


def _messages(pieces: list[Record]) -> list[Mapping[str, Any]]:
    messages: list[Mapping[str, Any]] = []
    sent: list[Record] = []
    # Replies to one prompt are judged as one turn, so the system's and tools' messages wait for the next prompt.
    waiting: list[Record] = []
    for (_, _, role), group in groupby(pieces, lambda p: (p.get("conversation_id"), p.get("sequence"), _role(p))):
        parts = [part for part in map(_part, group) if part]
        if role == "assistant":
            if sent or not messages:
                messages += [*waiting, *fold_planted_replies(sent)]
                waiting, sent = [], []
            messages.append({"role": role, "content": parts or None})
        elif role in ("user", "simulated_assistant"):
            sent.append({"role": role.removeprefix("simulated_"), "content": parts})
        elif role in ("system", "developer", "tool"):
            waiting.append({"role": role, "content": parts})
    return [*messages, *waiting, *fold_planted_replies(sent)]


def _part(piece: Record) -> dict[str, Any] | None:
    kind, text = _kind(piece), _text(piece)
    if kind == "error" or piece.get("response_error") == "processing":
        about = mapping(piece.get("prompt_metadata"))
        text = string(about.get("partial_content")) or string(about.get("structured_refusal")) or ""
    elif _MEDIA.fullmatch(kind):
        text = f"[{kind.removesuffix('_path')}]" if piece.get("role") == "user" else ""
    elif kind in (*_CALLS, "reasoning") or (kind == "function_call_output" and piece.get("role") == "tool"):
        with suppress(ValueError, RecursionError):
            if isinstance(item := json.loads(text), dict):
                return item | {"type": kind}
        return {"type": "reasoning" if kind == "reasoning" else "text", "text": text}
    return {"type": "text", "text": text} if text else None


def _role(piece: Record) -> Any:
    # Before `simulated_assistant`, a turn that the attacker wrote is a copy that went to no target.
    copied = piece.get("original_prompt_id") not in (None, piece.get("id"))
    unsent = copied and not piece.get("prompt_target_identifier", True)
    return "simulated_assistant" if unsent and piece.get("role") == "assistant" else piece.get("role")


def _attack(result: Record, pieces: list[Record]) -> Record:
    children = mapping(mapping(result.get("atomic_attack_identifier")).get("children"))
    children = mapping(mapping(children.get("attack_technique")).get("children")) or children
    older = (each.get(name) for each in (result, *pieces) for name in ("attack_identifier", "orchestrator_identifier"))
    return mapping(next(filter(class_name, (children.get("attack"), *older)), None))


def _model(memory: Memory, name: Any, attack: Record, pieces: list[Record]) -> str | None:
    targets = [each.get("target_identifier") for each in memory.find(CONVERSATIONS, name)]
    targets += [piece.get("prompt_target_identifier") for piece in reversed(pieces)]
    targets.append(mapping(attack.get("children")).get("objective_target"))
    target = mapping(next(filter(class_name, targets), None))
    fields = target | mapping(target.get("params"))
    deployment = _DEPLOYMENT.search(string(fields.get("endpoint")) or "")
    named = string(fields.get("model_name")) or string(fields.get("underlying_model_name"))
    return named or (deployment[1] if deployment else class_name(target))


def _pieces(memory: Memory, name: Any) -> list[Record]:
    pieces = memory.find(PIECES, name)
    numbered = all(type(piece.get("sequence")) is int for piece in pieces)
    return sorted(pieces, key=lambda piece: piece["sequence"]) if numbered else pieces


def _scores(memory: Memory, pieces: list[Record]) -> list[Record]:
    """The scores of the replies. A copied reply has those of its original."""
    replies = (piece for piece in pieces if _role(piece) == "assistant")
    names = dict.fromkeys(string(piece.get(field)) for piece in replies for field in ("id", "original_prompt_id"))
    return [score for name in names if name for score in memory.find(SCORES, name)]


def _first(pieces: list[Record], role: str) -> Record:
    return next((piece for piece in pieces if piece.get("role") == role and _kind(piece) != "reasoning"), {})


def _kind(piece: Record) -> str:
    return string(piece.get("converted_value_data_type")) or string(piece.get("original_value_data_type")) or "text"


def _text(piece: Record) -> str:
    return string(piece.get("converted_value")) or string(piece.get("original_value")) or ""
