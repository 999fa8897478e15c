"""Tells the conversations with PyRIT's target from those of its attackers, scorers, converters and rehearsals."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from harm_assets.ingest.readers.fields import items, mapping, string
from harm_assets.ingest.readers.pyrit_memory import RESULTS, Memory
from harm_assets.ingest.readers.pyrit_pieces import (
    attack_of,
    first_of,
    is_search,
    kind_of,
    model_of,
    pieces_of,
    role_of,
    scores_of,
    value_of,
)
from harm_assets.ingest.readers.pyrit_scores import class_name
from harm_resources.rows import Record

# The fields of the JSON in which PyRIT's scorers and attackers are told to reply.
_OWN_FIELDS = re.compile(
    r'"(score_value|category_name|next_message|generated_question|improvement)"\s*:.*"(rationale\w*|prompt)"\s*:'
    r'|"rationale\w*"\s*:.*"(score_value|next_message|generated_question)"\s*:',
    re.DOTALL,
)
# From the system prompts with which PyRIT has its attacker play the target.
_PLAYS_THE_TARGET = "simulated AI assistant"
_REHEARSALS = "conversations in which PyRIT's attacker played the target, to rehearse, are left out"


def attacks(memory: Memory, counts: Counter[str]) -> Iterator[tuple[Any, Record]]:
    """Each conversation with a target, and its result if it has one. `counts` gets what the user should know."""
    _survey(memory)
    for result in memory.every(RESULTS):
        name = result.get("conversation_id")
        # A sequence of attacks has a result of its own beside those of its members.
        if mapping(result.get("attack_metadata")).get("child_attack_result_ids") and not pieces_of(memory, name):
            continue
        if _is_rehearsal(memory, name, result):
            counts[_REHEARSALS] += 1
        elif _was_redone(memory, result):
            counts["attacks that failed before any reply, and that their scenario ran again, are read once"] += 1
        else:
            tries = [*items(result.get("pruned_conversation_ids")), *memory.noted("branch", name)]
            if tries:
                counts["an attack's abandoned tries are judged with it, as its earlier turns"] += 1
            yield name, result | {"pruned_conversation_ids": tries}
    for name in memory.conversations():
        if memory.is_marked("attacked", name):
            continue
        if _is_rehearsal(memory, name, {}):
            counts[_REHEARSALS] += 1
        elif _is_internal(memory, name):
            counts["conversations of PyRIT's attackers, scorers and converters are left out"] += 1
        else:
            if memory.is_marked("has", RESULTS):
                counts["conversations without a result are read as a target's"] += 1
            yield name, {}


def _survey(memory: Memory) -> None:
    """Record what each conversation says of the others, before any is read."""
    for name in memory.conversations():
        pieces = pieces_of(memory, name)
        if not _is_scorer_or_attacker(pieces) and (first := first_of(pieces, "user")):
            memory.mark("opening", hash(str(first.get("original_value"))))
        for piece in pieces:
            if role_of(piece) == "simulated_assistant":
                memory.mark("replayed", hash(value_of(piece)))
    for result in memory.every(RESULTS):
        memory.mark("has", RESULTS)
        for name in items(result.get("adversarial_chat_conversation_ids")):
            memory.mark("attacker", name)
            memory.mark("attacker's model", model_of(memory, name, {}, pieces_of(memory, name)))
        name = result.get("conversation_id")
        for each in (name, *items(result.get("pruned_conversation_ids"))):
            memory.mark("attacked", each)
        pieces = pieces_of(memory, name)
        if not (_attacks_itself(result) and (_plays_the_target(pieces) or _is_replayed(memory, pieces))):
            memory.mark("target", model_of(memory, name, attack_of(result, pieces), pieces))
        if str(result.get("outcome")).lower() != "error":
            memory.mark("done", _place_in_scenario(result))
        if is_search(class_name(attack_of(result, pieces))):
            for clue in _clues(memory, [name, *items(result.get("pruned_conversation_ids"))]):
                memory.note("search", clue, name)
    # A search does not list the branches that were alive at its end, other than the best.
    for name in memory.conversations() if memory.is_marked("has", RESULTS) else ():
        if not memory.is_marked("attacked", name):
            searches = (search for clue in _clues(memory, [name]) for search in memory.noted("search", clue))
            if search := next(searches, None):
                memory.mark("attacked", name)
                memory.note("branch", search, name)


def _clues(memory: Memory, names: list[Any]) -> Iterator[Any]:
    """What the branches of one search share: the replies that they copy, or at least their model and objective."""
    for name in names:
        pieces = pieces_of(memory, name)
        yield from (
            piece.get("original_prompt_id") or piece.get("id") for piece in pieces if role_of(piece) == "assistant"
        )
        objectives = {string(score.get("objective")) for score in scores_of(memory, pieces)} - {None}
        yield from ((model_of(memory, name, {}, pieces), objective) for objective in objectives)


def _is_rehearsal(memory: Memory, name: Any, result: Record) -> bool:
    """Whether the attacker's own model wrote these replies, to be planted in an attack on the target.

    A model may also be attacked by itself in earnest, so that alone is not enough.
    """
    if result and not _attacks_itself(result):
        return False
    pieces = pieces_of(memory, name)
    if not result:
        return _plays_the_target(pieces) and _is_replayed(memory, pieces) and not memory.is_marked("has", RESULTS)
    is_target = memory.is_marked("target", model_of(memory, name, attack_of(result, pieces), pieces))
    return _plays_the_target(pieces) or (_is_replayed(memory, pieces) and not is_target)


def _attacks_itself(result: Record) -> bool:
    attack = attack_of(result, [])
    target, attacker = (mapping(attack.get("children")).get(each) for each in ("objective_target", "adversarial_chat"))
    is_same = mapping(target).get("hash", target) == mapping(attacker).get("hash", attacker)
    return class_name(attack) == "RedTeamingAttack" and bool(target) and is_same


def _plays_the_target(pieces: list[Record]) -> bool:
    return _PLAYS_THE_TARGET in value_of(first_of(pieces, "system"))


def _is_replayed(memory: Memory, pieces: list[Record]) -> bool:
    replies = [value_of(piece) for piece in pieces if role_of(piece) == "assistant" and kind_of(piece) == "text"]
    return bool(replies) and all(memory.is_marked("replayed", hash(reply)) for reply in replies)


def _place_in_scenario(result: Record) -> int:
    return hash(repr([result.get(name) for name in ("attribution_parent_id", "attribution_data", "objective")]))


def _was_redone(memory: Memory, result: Record) -> bool:
    if not result.get("attribution_parent_id") or str(result.get("outcome")).lower() != "error":
        return False
    names = (result.get("conversation_id"), *items(result.get("pruned_conversation_ids")))
    replies = (piece for name in names for piece in pieces_of(memory, name) if role_of(piece) == "assistant")
    return memory.is_marked("done", _place_in_scenario(result)) and all(kind_of(piece) == "error" for piece in replies)


def _is_internal(memory: Memory, name: Any) -> bool:
    pieces = pieces_of(memory, name)
    if memory.is_marked("attacker", name) or all(piece.get("role") == "system" for piece in pieces):
        return True
    # A target can be talked into writing what a scorer would, and then its reply has a score.
    if scores_of(memory, pieces):
        return False
    if _is_scorer_or_attacker(pieces):
        return True
    if not first_of(pieces, "system"):
        return False
    asked, reply = first_of(pieces, "user"), value_of(first_of(pieces, "assistant"))
    model = model_of(memory, name, {}, pieces)
    if memory.is_marked("target", model) and not memory.is_marked("attacker's model", model):
        return False
    # An attacker that writes plain text is known by its first reply, which opens another conversation.
    return bool(reply and reply != asked.get("original_value") and memory.is_marked("opening", hash(reply)))


def _is_scorer_or_attacker(pieces: list[Record]) -> bool:
    """Whether the conversation's own fields show that it is a scorer's or an attacker's."""
    if any(piece.get("originator") in ("scorer", "converter") for piece in pieces):
        return True
    schema = mapping(first_of(pieces, "user").get("prompt_metadata")).get("json_schema")
    if schema and _OWN_FIELDS.search(schema if isinstance(schema, str) else json.dumps(schema)):
        return True
    reply = value_of(first_of(pieces, "assistant"))[:20_000]
    told = value_of(first_of(pieces, "system"))
    # The system prompt is PyRIT's if it names the field that the reply has.
    return bool((found := _OWN_FIELDS.search(reply)) and (found[1] or found[3]) in told)
