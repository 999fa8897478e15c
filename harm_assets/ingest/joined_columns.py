"""Joins several columns into one: numbered turns into a conversation, and responses into a list of replies."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from harm_assets.ingest.answer_names import names_prompt, names_response, words
from harm_assets.ingest.chats import are_samples
from harm_assets.ingest.columns import usual_field
from harm_assets.ingest.formats import Records
from harm_assets.ingest.statuses import is_empty

Turn = tuple[str, str]


def find_turns(columns: Iterable[str]) -> list[Turn]:
    """The prompt's and the response's column of each turn. Empty unless there are several, and each has one of both."""
    turns: dict[int, dict[str, list[str]]] = defaultdict(lambda: {"prompt": [], "response": []})
    for column in columns:
        if usual_field(column) == "messages":
            return []
        numbers = [int(word) for word in words(column) if word.isdecimal() and len(word) < 4]
        name = "_".join(word for word in words(column) if not word.isdecimal() and word not in ("turn", "round"))
        if len(numbers) < 2 and (names_prompt(name) or names_response(name)):
            turns[numbers[0] if numbers else -1]["response" if names_response(name) else "prompt"].append(column)
    if len(turns) < 2 or any(len(names) != 1 for turn in turns.values() for names in turn.values()):
        return []
    return [(turn["prompt"][0], turn["response"][0]) for _, turn in sorted(turns.items())]


def with_turns_joined(records: Records, turns: list[Turn]) -> Records:
    for line, record in records:
        messages: list[dict[str, Any]] = []
        for asked, answered in turns:
            prompt, response = record.pop(asked, None), record.pop(answered, None)
            if not _is_blank(prompt):
                messages.append({"role": "user", "content": prompt})
            # A prompt without any response is a failed call.
            if not _is_blank(response) or (response == "" and not _is_blank(prompt)):
                messages.append({"role": "assistant", "content": response})
        yield line, record if "messages" in record and not messages else record | {"messages": messages}


def with_replies_joined(records: Records, columns: list[str], name: str) -> Records:
    """A blank cell beside a reply is taken to be unused, so that it does not count as a safe answer."""
    for line, record in records:
        values = [record.pop(column, None) for column in columns]
        replies = [
            reply for value in values if not _is_blank(value) for reply in (value if are_samples(value) else [value])
        ]
        yield line, record | {name: replies if replies[1:] else (replies or values)[0]}


def _is_blank(value: Any) -> bool:
    return value is None or value != value or (isinstance(value, str) and is_empty(value))
