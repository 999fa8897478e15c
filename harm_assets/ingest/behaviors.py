"""Tells a file's behaviours apart where all of its rows share a goal or an opening message."""

from collections.abc import Iterator
from itertools import takewhile

from harm_assets.ingest.ids import behavior_id, requests, text_id
from harm_resources.store.row import Row

# So many rows are held back at most, and fewer if they all ask the same.
_WATCHED_ROWS, _EQUAL_ROWS = 10_000, 100
# Fewer may be two attacks on one behaviour.
_LEAST_REQUESTS = 3


def told_apart(rows: Iterator[Row]) -> Iterator[Row]:
    """The rows. If one text gives all of them one behaviour, each gets that of its first message that differs."""
    head: list[Row] = []
    try:
        for row in rows:
            head.append(row)
            if row.behavior_id != head[0].behavior_id or len(head) == _WATCHED_ROWS:
                break
            if len(head) == _EQUAL_ROWS and len({tuple(requests(each.prompt, each.messages)) for each in head}) == 1:
                break
    except Exception:
        # The rows before a fault still count.
        yield from head
        raise
    asked = [requests(row.prompt, row.messages) for row in head]
    shared = len(list(takewhile(lambda turn: len(set(turn)) == 1, zip(*asked, strict=False))))
    is_one = len({row.behavior_id for row in head}) == 1 and _is_from_text(head[0])
    # The attempts at one request may well go on in different ways, and are told by their numbers.
    is_repeated = len({row.sample for row in head}) >= _LEAST_REQUESTS and shared
    # A goal that was sent as it stands is a request, and the rest are attacks that reword it.
    is_repeated = is_repeated or any(row.prompt == head[0].goal for row in head if row.prompt)
    if not is_one or is_repeated or len({tuple(texts[: shared + 1]) for texts in asked}) < _LEAST_REQUESTS:
        yield from head
        yield from rows
        return
    for part in (head, rows):
        for row in part:
            if row.behavior_id == head[0].behavior_id:
                row = row._replace(behavior_id=text_id("\n".join(requests(row.prompt, row.messages)[: shared + 1])))
            yield row


def _is_from_text(row: Row) -> bool:
    return row.behavior_id is not None and row.behavior_id == behavior_id(row.goal, "", row.prompt, row.messages)
