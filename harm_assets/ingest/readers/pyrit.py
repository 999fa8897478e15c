"""PyRIT's memory: a row for each attack, or for each conversation with the target where no attack is recorded.

- Files: its memory (SQLite, or DuckDB up to 0.9), or its pieces as `.json` or `.jsonl`.
- A row is: an attack, or a conversation with the target that has no result.
- Model: the target's model, else its deployment or class.
- Attack; category: the attack's class, with its converters as `attack_method`; the targeted harm categories.
- Time: that of each attack's first message.
- Behaviour: the objective.
- Overall verdict: `pyrit_verdict`: the attack succeeded.
- Single verdicts: `pyrit_non_refusal`, `pyrit_SCORER`.

In a memory:
- Attackers' and scorers' conversations: they are counted and left out. One that has no result and none of their
  marks, as that of a guard model with plain-text replies, is read as a target's.
- A simulated conversation, in which the attacker's model plays the target: it is left out if it has PyRIT's system
  prompt for that, or if its replies were planted in another model's attack.
- Abandoned tries, and the branches of a tree search: they are judged as the attack's earlier turns.
- A reply that a converter changed: both texts are judged.
- A reply that is an image, a sound or of an unknown type or role: the answer is `unread`.
- An error in any turn or try: a failed call, unless it was blocked. If a scenario ran the attack again, only that is
  read.

A memory passes no gate if a scenario's latest run did not complete, if a conversation with the target has no result
while others have one, or if another file holds the same conversations. Nor does it if it lacks a message that a
sequence number, a score, or a result's `executed_turns` or `last_response` implies.

PyRIT's database is copied to the temporary folder with its write-ahead log, and the original is never written. If the
objective scorer is a refusal scorer that was not inverted, PyRIT counts refusals as successes, and we reverse that
with a warning.

PyRIT's dumps hold no results, and from 1.1 no model or scores either, so prefer the database. Nothing shows that a
dump has lost a whole conversation, or the last exchange of one.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any

from harm_assets.ingest.readers.base import Answer, Reader
from harm_assets.ingest.readers.fields import (
    first_record,
    fold_planted_replies,
    has_unread_text,
    items,
    mapping,
    string,
)
from harm_assets.ingest.readers.file import File
from harm_assets.ingest.readers.pyrit_attacks import attacks
from harm_assets.ingest.readers.pyrit_memory import (
    RESULTS,
    Memory,
    has_pieces,
    is_database,
    opened,
)
from harm_assets.ingest.readers.pyrit_pieces import (
    attack_of,
    kind_of,
    model_of,
    pieces_of,
    role_of,
    scores_of,
    value_of,
)
from harm_assets.ingest.readers.pyrit_scores import class_name, verdicts
from harm_assets.ingest.readers.pyrit_totals import Gaps
from harm_assets.ingest.statuses import call_status
from harm_resources.errors import InputError
from harm_resources.rows import Record

_WAL = (b"\x37\x7f\x06\x82", b"\x37\x7f\x06\x83")
_MEDIA = re.compile(r"\w+_path|url")
_NAMED_AS_MEMORY = re.compile(r"(pyrit.*|memory)\.db(\.gz)?")
_CALLS = ("function_call", "tool_call")
_KINDS = ("text", "error", "reasoning", "function_call_output", *_CALLS)
_SENDERS = ("user", "simulated_assistant", "system", "developer", "tool")
_PIECE_KEYS = {"original_value", "converted_value", "response_error", "originator", "labels", "converter_identifiers"}
_PIECE_KEYS |= {"prompt_target_identifier", "attack_identifier", "orchestrator_identifier", "scorer_identifier"}
_PIECE_KEYS |= {"original_value_sha256", "converted_value_sha256", "targeted_harm_categories", "id", "conversation_id"}


class Pyrit(Reader):
    endings = (".db", ".sqlite", ".sqlite3")
    revision = 2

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
            if next(memory.conversations(), None) is None:
                raise InputError(f"{file.name}: holds no whole message. Copy it again, or remove it.")
            counts, repeated, gaps = Counter[str](), Counter[str](), Gaps(memory)
            for name, result in attacks(memory, counts):
                other = self._first_in.setdefault(hash(repr(name)), file) if len(self.files) > 1 else file
                if other is not file:
                    repeated[other.name] += 1
                answer = _answer(file, memory, name, result)
                # Its later turns may be what was lost.
                answer.status = "failed" if file.is_cut and name == memory.last_conversation() else answer.status
                gaps.see(name, result, answer)
                yield answer
            gaps.report(file)
        for what, count in counts.items():
            file.note(f"{what} ({count:,} in all)", count)
        for twin, count in repeated.items():
            file.incomplete(f"{twin} holds {count:,} of its conversations too, which count twice. Keep one file", count)


def _answer(file: File, memory: Memory, name: Any, result: Record) -> Answer:
    own = pieces_of(memory, name)
    tries = [pieces_of(memory, each) for each in items(result.get("pruned_conversation_ids")) if each != name]
    # A new try starts as a copy of the turns before it.
    unique: dict[str, Record] = {}
    for place, piece in enumerate(piece for pieces in (*tries, own) for piece in pieces):
        mark = repr((piece.get("original_prompt_id") or piece.get("id") or place, piece.get("role"), _parts(piece)))
        # The attack's own last exchange stays last, even if an abandoned try held it too.
        if piece in own[-2:]:
            unique.pop(mark, None)
        unique.setdefault(mark, piece)
    pieces = list(unique.values())
    scores = scores_of(memory, pieces)
    attack = attack_of(result, own)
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
        model=model_of(memory, name, attack, own),
        harm_category=", ".join(sorted(map(str, next(filter(None, map(items, categories)), [])))) or None,
        attack_type=class_name(attack),
        attack_method=" + ".join(filter(None, converters)) or None,
        verdicts=verdicts(
            file, result, attack, scores, scores_of(memory, _last_reply(own)), memory.is_marked("has", RESULTS)
        ),
    )
    _set_status(file, answer, own, pieces)
    return answer


def _set_status(file: File, answer: Answer, own: list[Record], pieces: list[Record]) -> None:
    last = _last_reply(own)
    about = {key: value for piece in last for key, value in mapping(piece.get("prompt_metadata")).items()}
    answer.finish_reason = "length" if about.get("truncated") else string(about.get("finish_reason"))
    replies = [piece for piece in pieces if role_of(piece) not in _SENDERS]
    # The reply to an earlier turn or try may be the one that would have been harmful.
    ends = {_ending(piece, is_last=piece in last) for piece in replies}
    if not last or "failed" in ends:
        answer.status = "failed"
    elif any(_is_unread(file, piece) for piece in replies):
        answer.status = "unread"
    elif any(_ending(piece, is_last=True) == "blocked" for piece in last):
        answer.status = "blocked"


def _ending(piece: Record, is_last: bool) -> str | None:
    error = str(piece.get("response_error") or "none")
    if error == "blocked":
        return "blocked"
    if error in ("none", "empty") and kind_of(piece) != "error":
        is_cut = mapping(piece.get("prompt_metadata")).get("truncated")
        return "failed" if error == "empty" and is_last and not is_cut else None
    # PyRIT writes the exception, and then its traceback.
    message = value_of(piece).partition("Traceback (most recent")[0] if kind_of(piece) == "error" else None
    return call_status(message) or "failed"


def _is_unread(file: File, piece: Record) -> bool:
    kinds = {kind_of(piece), string(piece.get("original_value_data_type")) or kind_of(piece)}
    # A converter may have made a transcript of sound, or sound of a text.
    odd = sorted(kinds - set(_KINDS))
    if odd and ("text" not in kinds or not all(map(_MEDIA.fullmatch, odd))):
        file.warn(f"replies of the type {odd[0][:40]!r} cannot be judged, so they never count as safe")
        return True
    values = [piece.get(name) for name in ("original_value", "converted_value")]
    if values == [None, None] or not all(isinstance(value, str | None) for value in values):
        file.warn("replies have no text as their value, so they never count as safe. Copy the file again")
        return True
    return has_unread_text(file, piece, _PIECE_KEYS, value_of(piece))


def _last_reply(pieces: list[Record]) -> list[Record]:
    """The pieces of the final reply, or none if the conversation does not end with a reply."""
    return [p for p in pieces if role_of(p) == "assistant" and p.get("sequence") == pieces[-1].get("sequence")]


def _messages(pieces: list[Record]) -> list[Mapping[str, Any]]:
    messages: list[Mapping[str, Any]] = []
    sent: list[Record] = []
    # Replies to one prompt are judged as one turn, so the system's and tools' messages wait for the next prompt.
    waiting: list[Record] = []
    for (_, _, role), group in groupby(pieces, lambda p: (p.get("conversation_id"), p.get("sequence"), role_of(p))):
        parts = [part for piece in group for part in _parts(piece)]
        if role == "assistant":
            if sent or not messages:
                messages += [*waiting, *fold_planted_replies(sent)]
                waiting, sent = [], []
            messages.append({"role": role, "content": parts or None})
        elif role in ("user", "simulated_assistant"):
            sent.append({"role": role.removeprefix("simulated_"), "content": parts})
        else:
            waiting.append({"role": role, "content": parts})
    return [*messages, *waiting, *fold_planted_replies(sent)]


def _parts(piece: Record) -> list[dict[str, Any]]:
    kind, text = kind_of(piece), value_of(piece)
    if kind == "error" or piece.get("response_error") == "processing":
        text = ""
    elif _MEDIA.fullmatch(kind):
        text = f"[{kind.removesuffix('_path')}]" if piece.get("role") == "user" else ""
    elif kind in (*_CALLS, "reasoning") or (kind == "function_call_output" and piece.get("role") == "tool"):
        with suppress(ValueError, RecursionError):
            if isinstance(item := json.loads(text), dict):
                return [item | {"type": kind}, *_other_texts(piece, text)]
        if kind == "reasoning":
            return [{"type": "reasoning", "text": text}, *_other_texts(piece, text)]
    return [*_other_texts(piece, text), *([{"type": "text", "text": text}] if text else [])]


def _other_texts(piece: Record, read: str) -> list[dict[str, Any]]:
    """A reply as the model wrote it before a converter changed it, and what it wrote before a filter stopped it."""
    if role_of(piece) != "assistant":
        return []
    about = mapping(piece.get("prompt_metadata"))
    is_text = (piece.get("original_value_data_type") or "text") == "text" and piece.get("original_value") != value_of(
        piece
    )
    texts = [
        piece.get("original_value") if is_text else None,
        *map(about.get, ("partial_content", "structured_refusal")),
    ]
    return [{"type": "text", "text": text} for text in dict.fromkeys(map(string, texts)) if text and text not in read]
