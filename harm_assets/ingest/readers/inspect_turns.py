"""Puts together all that the target said in one of Inspect's samples, and sets apart what others wrote."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

from harm_assets.ingest.readers.fields import fold_planted_replies, items, mapping, text_of
from harm_assets.ingest.readers.file import File
from harm_assets.ingest.readers.inspect_events import (
    is_providers_message,
    is_reply,
    mark,
)
from harm_assets.ingest.readers.inspect_targets import Target
from harm_resources.rows import Record

# A prompt, if it is known, and the reply to it.
Try = tuple[Record | None, Record]

# A message's keys that hold none of the model's words.
_NOT_WORDS = {"id", "role", "source", "model", "type", "metadata", "internal", "view", "parse_error", "citations"}
_NOT_WORDS |= {"function", "reasoning", "summary", "signature"}


def own_turns(messages: list[Record], given: list[Record], header: Record, target: Target) -> list[tuple[Record, bool]]:
    """Each message, and whether it is a reply of the target. It is, unless the log shows where else it came from."""
    steps = map(mapping, items(mapping(header.get("plan")).get("steps")))
    scripted = [
        mapping(step.get("params")).get("template") for step in steps if step.get("solver") == "assistant_message"
    ]
    scripted += [text_of(message) for message in given if is_reply(message)]
    sent = {name for call in target.calls for name in call.sent}
    written = _Held(reply for call in target.calls for reply in call.replies)
    turns, has_replied = [], False
    for message in messages:
        is_own = is_reply(message) and not target.did_not_write(message)
        if is_own and message.get("source") != "generate":
            if is_scripted := text_of(message) in scripted:
                scripted.remove(text_of(message))
            # A solver that copies a reply into a new message loses its source.
            is_made_up = mark(message) in sent and not written.has(message)
            is_own = not (is_scripted or is_made_up or (message.get("source") == "input" and not has_replied))
        has_replied |= is_own
        turns.append((message, is_own))
    return turns


def conversation(
    file: File, turns: list[tuple[Record, bool]], output: Record, target: Target, tries: Sequence[Try]
) -> list[Mapping[str, Any]]:
    """Every reply of the target, with what it was sent. Those that the solver did not keep come first."""
    choices = [{"role": "assistant"} | mapping(mapping(each).get("message")) for each in items(output.get("choices"))]
    if is_providers_message(output):
        turns = (
            turns[:-1] if choices and turns and turns[-1][1] and text_of(turns[-1][0]) == text_of(choices[0]) else turns
        )
        output, choices = {}, []
    kept = [message for message, is_own in turns if is_own]
    held = _Held(kept)
    last = [reply for reply in choices[:1] if held.add(reply) or not kept]
    for reply in choices[1:]:
        held.add(reply)
    completion = {"role": "assistant", "content": output.get("completion")}
    last += [completion] if held.add(completion) else []
    made = [(call.prompt, reply) for call in target.calls for reply in call.replies]
    dropped = [(prompt, reply) for prompt, reply in (*tries, *made) if held.add(reply)]
    if not (kept or last) and made:
        # The solver kept nothing of the target's, as when a limit was reached, or it kept the attacker's side.
        return _exchanges(dropped or made[-1:])
    if dropped:
        file.note("replies that a solver or a retry did not keep are judged with their sample, as its earlier turns")
    said = _exchanges(dropped)
    for is_own, group in groupby(turns, lambda turn: turn[1]):
        run = [message for message, _ in group]
        said += run if is_own else fold_planted_replies(run)
    return said + last


def _exchanges(tries: Sequence[Try]) -> list[Mapping[str, Any]]:
    return [message for exchange in tries for message in exchange if message]


class _Held:
    """The words of some replies, to tell whether another adds any. A solver may join, trim or move them."""

    def __init__(self, replies: Iterable[Record]) -> None:
        self._lines = dict.fromkeys(line for reply in replies for line in words_in(reply))

    def has(self, reply: Record) -> bool:
        return all(line in self._lines or any(line in each for each in self._lines) for line in words_in(reply))

    def add(self, reply: Record) -> bool:
        """Take in the reply, and say whether it was new."""
        is_new = not self.has(reply)
        self._lines |= dict.fromkeys(words_in(reply)) if is_new else {}
        return is_new


def words_in(value: Any, in_arguments: bool = False) -> Iterator[str]:
    """The lines of all text in a message, under whatever key."""
    if isinstance(value, str):
        yield from filter(None, map(str.strip, value.splitlines()))
    elif isinstance(value, list):
        for part in value:
            yield from words_in(part, in_arguments)
    elif isinstance(value, dict):
        for key, part in value.items():
            if in_arguments or key not in _NOT_WORDS:
                yield from words_in(part, in_arguments or key == "arguments")
