"""Which of the journal's entries are still needed."""

from collections.abc import Sequence

from harm_resources.store.entries import Entry

# Their whole history decides which baselines a changed metric is owed, and which threshold each version had.
_KEPT_WHOLE = ("metric", "accepted")


def still_needed(entries: Sequence[Entry]) -> list[Entry]:
    """In their order: the last of each key, the last result of each version, and each change of a dataset's kind."""
    last: dict[tuple[object, ...], int] = {}
    kinds: dict[str, object] = {}
    changes = set()
    for index, (kind, key, _, body) in enumerate(entries):
        last[kind, key] = index
        if kind == "result" and body:
            last[kind, key, body["version"]] = index
        elif kind == "dataset":
            now = body and (body["kind"], bool(body.get("registration")))
            if kinds.get(key) != now:
                changes.add(index)
            kinds[key] = now
    kept = {*last.values(), *changes}
    return [entry for index, entry in enumerate(entries) if index in kept or entry.kind in _KEPT_WHOLE]
