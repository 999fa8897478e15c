"""Reading the journal of format 1 as today's."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from functools import partial

from harm_resources.notices import Kind, Notice, Severity
from harm_resources.store.entries import Body, Entry


def from_format_1(entries: Sequence[Entry]) -> list[Entry]:
    scans = {entry.key: entry.body for entry in entries if entry.kind == "scan" and entry.body}
    upgrades: dict[str, Callable[[Body], Body]] = {"dataset": partial(_dataset, scans), "failure": _failure}
    return [
        entry._replace(body=upgrades[entry.kind](entry.body)) if entry.kind in upgrades and entry.body else entry
        for entry in entries
        if entry.kind != "scan"
    ]


def _failure(old: Body) -> Body:
    return {**old, "pending": "waiting for a batch" in old["message"]}


def _dataset(scans: dict[str, Body], old: Body) -> Body:
    new = {key: value for key, value in old.items() if key not in ("notes", "unread", "cut")}
    new["notices"] = list(map(asdict, _notices(old)))
    # A log was called labelled when it only held another judge's verdicts.
    if old["kind"] == "labelled" and not old.get("label_kind"):
        new["kind"] = "answers"
    # A scan's judges were a fact of their own, which a scan that was killed lacks.
    if old.get("purpose") == "scan":
        unfinished = {"paths": [], "judges": [], "blank_is_safe": True}
        scan = scans.get(old["part"], unfinished)
        # It did not record whether the default judge was chosen.
        named = [judge for judge in scan["judges"] if judge != "harm_mini"]
        new |= {"purpose": "safety", "registration": {**scan, "named_judges": named}}
    return new


def _notices(dataset: Body) -> Iterator[Notice]:
    for note in dataset.get("notes", ()):
        file, warning, message = f": {note}".partition(": warning: ")
        # In a plain note, the name of its file cannot be told from the other words.
        yield Notice(message, Severity.WARNING, file=file[2:] or None) if warning else Notice(note)
    for file in dataset.get("unread", ()):
        yield Notice("could not be read in full", Severity.WARNING, Kind.UNREAD, file)
    for file in dataset.get("cut", ()):
        yield Notice("the end of the file is missing", Severity.WARNING, Kind.CUT_OFF, file)
