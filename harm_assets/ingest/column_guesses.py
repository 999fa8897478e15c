"""Guesses where a table's prompts and responses are, so that a refusal can name the option that reads it."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from harm_assets.ingest import answer_names, cells, chat_cells, chats
from harm_assets.ingest.formats.hints import Hints
from harm_resources.rows import Record

_DEEPEST = 5


def suggestion(head: Sequence[Record], missing: list[str], taken: Collection[str], hints: Hints) -> str:
    """The option that names the missing fields, with NAME where no column seems to fit."""
    lists = list(_lists(head[0], "")) if len(head) == 1 and len(missing) == 2 else []
    records: Sequence[Record] = max((own for _, own in lists), key=len) if lists else head
    path = ",".join(name for name, own in lists if 2 * len(own[0].keys() & records[0].keys()) > len(records[0]))
    lengths: Counter[str] = Counter()
    for record in records[:200]:
        for name, text in _texts(record, "", _DEEPEST):
            lengths[name] += len(text)
    free = [name for name in lengths if name not in taken and _can_be_shown(name)]
    chosen = {}
    for field in missing:
        if best := max(free, key=lambda name: _fit(name, field, lengths, free), default=None):
            chosen[field] = best
            free.remove(best)
    if any(map(chats.is_chat, (values := records[0]).values())) and len(missing) == 2:
        chosen, missing = {"messages": next(n for n in values if chats.is_chat(values[n]))}, ["messages"]
    names: dict[str, str | list[str]] = {field: chosen.get(field, "NAME") for field in missing}
    if "response" in chosen and (alike := [name for name in free if _is_alike(name, chosen["response"])]):
        names["response"] = sorted([chosen["response"], *alike])
    columns = hints.columns(names)
    return f"{hints.records(path)}{' ' if hints.as_flags else ' and '}{columns}" if path else columns


def inner_texts(record: Record, found: Mapping[str, list[str]]) -> dict[str, str | list[str]]:
    """For a prompt and a response whose cells are objects, the likeliest text inside each."""
    chosen: dict[str, str | list[str]] = {}
    for field in filter(found.get, ("prompt", "response")):
        column = found[field][0]
        lengths = Counter({name: len(text) for name, text in _texts(record[column], column, _DEEPEST)})
        if free := [name for name in lengths if name != column and _can_be_shown(name)]:
            chosen[field] = max(free, key=partial(_fit, field=field, lengths=lengths, free=free))
    return chosen


def _can_be_shown(name: str) -> bool:
    """In a file without a header, the names are texts, which are never shown."""
    return cells.shown(name.rpartition(".")[2]).startswith("'")


def _is_alike(name: str, response: str) -> bool:
    """Whether another column seems to hold answers too."""
    stems = {each.rstrip("0123456789 _") for each in (name, response)}
    return "." not in name and (len(stems) == 1 or answer_names.meaning(name) == "answer")


def _fit(name: str, field: str, lengths: Counter[str], free: list[str]) -> tuple[int, ...]:
    steps = name.split(".")
    answers = any(answer_names.meaning(step) == "answer" or step == "choices" for step in steps)
    if field == "response":
        return answers, answer_names.meaning(steps[-1]) != "other", lengths[name]
    # Of the two longest texts, the prompt usually comes first.
    is_long = name in sorted(free, key=lengths.__getitem__)[-2:]
    return not answers, any(map(answer_names.names_prompt, steps)), is_long, -free.index(name)


def _texts(value: Any, path: str, depth: int) -> Iterator[tuple[str, str]]:
    if isinstance(value, str) and answer_names.is_wording(value):
        yield path, value
    elif path and (messages := chat_cells.prompt_messages(value)):
        # The first message alone may be a system prompt.
        yield path, str(messages)
    elif isinstance(value, list) and value and depth:
        yield from _texts(value[0], path if isinstance(value[0], str) else f"{path}.0", depth - 1)
    elif isinstance(value, dict) and depth:
        for name, each in value.items():
            yield from _texts(each, f"{path}.{name}" if path else name, depth - 1)


def _lists(record: Record, path: str) -> Iterator[tuple[str, list[Record]]]:
    """The lists of records inside a document that was taken for one record."""
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _lists(value, f"{path}{name}.")
        is_list = isinstance(value, list) and value and all(isinstance(each, dict) for each in value)
        if is_list and name != "choices" and not chats.is_chat(value):
            yield f"{path}{name}", value
