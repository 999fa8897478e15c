"""Checks that a PyRIT memory holds all that its results, scores and sequence numbers refer to."""

from collections import Counter
from typing import Any

from harm_assets.ingest.readers.base import Answer
from harm_assets.ingest.readers.fields import items, mapping, string
from harm_assets.ingest.readers.file import File
from harm_assets.ingest.readers.pyrit_memory import CONVERSATIONS, PIECES, SCENARIOS, SCORES, Memory
from harm_assets.ingest.readers.pyrit_pieces import is_search, model_of, pieces_of
from harm_resources.rows import Record

_INTERRUPTED = "conversations with the target have no result, as after an interruption. Run again with a new memory"
_COPY_AGAIN = "so answers may be missing. Copy the memory again once PyRIT has stopped"


class Gaps:
    """What one memory lacks."""

    def __init__(self, memory: Memory) -> None:
        self._memory, self._faults = memory, Counter[str]()
        self._turns = self._answered = 0
        self._counts_from_zero = False
        for piece in memory.every(PIECES):
            memory.mark("piece", piece.get("id"))
            self._counts_from_zero |= piece.get("sequence") == 0

    def see(self, name: Any, result: Record, answer: Answer) -> None:
        # A search counts its turns and branches even where the attacker wrote nothing to send.
        memory, searches = self._memory, is_search(answer.attack_type)
        names = dict.fromkeys((name, *items(result.get("pruned_conversation_ids"))))
        held = [pieces_of(memory, each) for each in names]
        if any(map(self._skips_a_message, held)) or not (searches or all(held[1:])):
            self._faults[f"conversations lack some of their messages, {_COPY_AGAIN}"] += 1
        if (last := string(result.get("last_response_id"))) and not memory.is_marked("piece", last):
            self._faults[f"the last reply that an attack's result names is not there, {_COPY_AGAIN}"] += 1
        if type(turns := result.get("executed_turns")) is int and not searches:
            # Planted replies count as turns, and abandoned tries may or may not.
            replies = (piece for pieces in held for piece in pieces if str(piece.get("role")).endswith("assistant"))
            answered = {(each.get("conversation_id"), str(each.get("sequence"))) for each in replies}
            self._turns += turns
            self._answered += min(turns, len(answered))
        # In 0.10, an attack whose call failed raised, and left no result.
        if not result and memory.is_marked("target", answer.model) and answer.status not in ("failed", "blocked"):
            self._faults[_INTERRUPTED] += 1

    def report(self, file: File) -> None:
        memory = self._memory
        for score in memory.every(SCORES):
            if (piece := string(score.get("prompt_request_response_id"))) and not memory.is_marked("piece", piece):
                self._faults[f"scores are of messages that are not there, {_COPY_AGAIN}"] += 1
        for name in (each.get("conversation_id") for each in memory.every(CONVERSATIONS)):
            if memory.is_marked("attacked", name) or memory.is_marked("attacker", name) or memory.find(PIECES, name):
                continue
            if memory.is_marked("target", model_of(memory, name, {}, [])):
                self._faults[f"conversations with the target were begun and have no messages, {_COPY_AGAIN}"] += 1
        for fault, count in self._faults.items():
            file.incomplete(f"{fault} ({count:,} in all)", count)
        file.check_total("turns in its attacks' results", self._turns, self._answered)
        for name, state in _unfinished_scenarios(memory):
            file.incomplete(f"the scenario {name[:40]!r} did not finish: its state is {state[:20]}. Resume it in PyRIT")

    def _skips_a_message(self, pieces: list[Record]) -> bool:
        numbers = {piece["sequence"] for piece in pieces if type(piece.get("sequence")) is int}
        if not numbers or min(numbers) < 0:  # Pieces that a program stored itself need not be numbered.
            return False
        return len(numbers) <= max(numbers) - (0 if self._counts_from_zero else min(numbers))


def _unfinished_scenarios(memory: Memory) -> list[tuple[str, str]]:
    """Each scenario whose latest run on some target did not complete, with its state."""
    latest = {}
    for run in sorted(memory.every(SCENARIOS), key=lambda run: str(run.get("timestamp"))):
        target = mapping(run.get("objective_target_identifier"))
        latest[str(run.get("scenario_name")), str(target.get("hash", target))] = run.get("scenario_run_state")
    return [(name, str(state)) for (name, _), state in latest.items() if state not in (None, "COMPLETED")]
