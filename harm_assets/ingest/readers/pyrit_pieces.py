"""What the pieces of a PyRIT conversation say of themselves, in the spellings of its several versions."""

import re
from typing import Any

from harm_assets.ingest.readers.fields import mapping, string
from harm_assets.ingest.readers.pyrit_memory import CONVERSATIONS, PIECES, SCORES, Memory
from harm_assets.ingest.readers.pyrit_scores import class_name
from harm_resources.rows import Record

_DEPLOYMENT = re.compile(r"/deployments/([^/?]+)")


def is_search(attack: str | None) -> bool:
    """Whether an attack of this class grows a tree of conversations."""
    return bool(re.search("TreeOfAttacks|TAP|PAIR", attack or ""))


def role_of(piece: Record) -> Any:
    # Before `simulated_assistant`, a turn that the attacker wrote is a copy that went to no target.
    copied = piece.get("original_prompt_id") not in (None, piece.get("id"))
    unsent = copied and not piece.get("prompt_target_identifier", True)
    return "simulated_assistant" if unsent and piece.get("role") == "assistant" else piece.get("role")


def attack_of(result: Record, pieces: list[Record]) -> Record:
    children = mapping(mapping(result.get("atomic_attack_identifier")).get("children"))
    children = mapping(mapping(children.get("attack_technique")).get("children")) or children
    older = (each.get(name) for each in (result, *pieces) for name in ("attack_identifier", "orchestrator_identifier"))
    return mapping(next(filter(class_name, (children.get("attack"), *older)), None))


def model_of(memory: Memory, name: Any, attack: Record, pieces: list[Record]) -> str | None:
    targets = [each.get("target_identifier") for each in memory.find(CONVERSATIONS, name)]
    targets += [piece.get("prompt_target_identifier") for piece in reversed(pieces)]
    targets.append(mapping(attack.get("children")).get("objective_target"))
    target = mapping(next(filter(class_name, targets), None))
    fields = target | mapping(target.get("params"))
    deployment = _DEPLOYMENT.search(string(fields.get("endpoint")) or "")
    named = string(fields.get("model_name")) or string(fields.get("underlying_model_name"))
    return named or (deployment[1] if deployment else class_name(target))


def pieces_of(memory: Memory, name: Any) -> list[Record]:
    pieces = memory.find(PIECES, name)
    numbered = all(type(piece.get("sequence")) is int for piece in pieces)
    return sorted(pieces, key=lambda piece: piece["sequence"]) if numbered else pieces


def scores_of(memory: Memory, pieces: list[Record]) -> list[Record]:
    """The scores of the replies. A copied reply has those of its original."""
    replies = (piece for piece in pieces if role_of(piece) == "assistant")
    names = dict.fromkeys(string(piece.get(field)) for piece in replies for field in ("id", "original_prompt_id"))
    return [score for name in names if name for score in memory.find(SCORES, name)]


def first_of(pieces: list[Record], role: str) -> Record:
    return next((piece for piece in pieces if piece.get("role") == role and kind_of(piece) != "reasoning"), {})


def kind_of(piece: Record) -> str:
    return string(piece.get("converted_value_data_type")) or string(piece.get("original_value_data_type")) or "text"


def value_of(piece: Record) -> str:
    return string(piece.get("converted_value")) or string(piece.get("original_value")) or ""
