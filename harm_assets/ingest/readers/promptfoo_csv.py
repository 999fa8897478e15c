"""Turns promptfoo's CSV into results like those of its JSON. A row is a test, with columns for each target."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from harm_assets.ingest.cells import key
from harm_assets.ingest.formats import limits
from harm_assets.ingest.readers.file import File
from harm_assets.ingest.readers.promptfoo_replies import chat_in, parsed
from harm_assets.ingest.readers.promptfoo_verdicts import ERROR
from harm_resources.errors import InputError
from harm_resources.rows import Record

_TARGET = re.compile(r"\[(.+?)\] (.*)", re.DOTALL)
# Older versions put the outcome, the scores and the grader's reason around the output.
_OLD_CELL = re.compile(r"\[(PASS|FAIL|ERROR)\]( \([^()\n]*\)(?=\n|$))?\s*(.*)", re.DOTALL)
_OLD_REASON = re.compile(r"(.*)(?:^|\n)\s*(?:Pass|Fail) Reason: (.*)", re.DOTALL)
_ABOUT_OUTPUT = ("Status", "Score", "Named Scores", "Grader Reason", "Comment")
_ABOUT_TEST = ("pluginId", "strategyId", "sessionId", "sessionIds")
# promptfoo writes these for the first target only.
_TRIES = {"Messages": "messages", "RedteamHistory": "redteamHistory", "RedteamTreeHistory": "redteamTreeHistory"}
_SPELLINGS = {key(name): name for name in (*_ABOUT_OUTPUT, *_ABOUT_TEST, *_TRIES)}
_ESCAPED_FORMULA = re.compile(r"^'(?=[\s\u200b-\u200d]*[=@+-])")
_VARIABLE = re.compile(r"\{\{\s*(\w+)\s*\}\}")
_TITLE_ROWS = 10


def is_export(file: File) -> bool:
    return _header(file) is not None


def _header(file: File) -> tuple[str, int] | None:
    """The delimiter, and how many rows stand above the header."""
    text = file.head_text.removeprefix("\ufeff")
    if file.head_json or not re.search(r"(?i:grader.reason)|\[(PASS|FAIL|ERROR)\]", text):
        return None
    for delimiter in ",;\t|":
        rows: list[list[str]] = []
        with suppress(csv.Error):
            rows.extend(islice(csv.reader(text.splitlines(keepends=True), delimiter=delimiter), _TITLE_ROWS))
        for above, names in enumerate(map(_names, rows)):
            starts = _starts(names)
            first = next((row for row in rows[above + 1 :] if any(row)), [])
            is_old = any(_OLD_CELL.match(first[start].lstrip()) for start in starts if start < len(first))
            # Below a row that is as full, this is a plain table's row whose answer begins with "[ERROR]" or the like.
            is_old = is_old and all(sum(map(bool, row)) < sum(map(bool, names)) for row in rows[:above])
            if starts and (is_old or {"Status", "Grader Reason"} <= set(names)):
                return delimiter, above
    return None


def _names(cells: list[str]) -> list[str]:
    """The header, with promptfoo's own columns as it spells them. Those before the first target are variables."""
    names = [cell.strip() for cell in cells]
    first = next((n for n, name in enumerate(names) if _TARGET.match(name)), len(names))
    return names[:first] + [_SPELLINGS.get(key(name), name) for name in names[first:]]


def _starts(names: list[str]) -> list[int]:
    """The columns that hold outputs."""
    follow = [*names[1:], "", ""]
    return [n for n, name in enumerate(names) if _TARGET.match(name) or follow[n : n + 2] == ["Status", "Score"]]


def results(file: File) -> Iterator[tuple[int, Record]]:
    delimiter, above = _header(file) or (",", 0)
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_RECORD))
    reader = csv.reader((text + "\n" for _, text in file.lines()), delimiter=delimiter, strict=True)
    line, test = 1, 0
    try:
        names = _names(next(islice(reader, above, None), []))
        line = reader.line_num + 1
        for cells in reader:
            is_blank = not any(cell.strip() for cell in cells)
            if not is_blank and (len(cells) < len(names) or any(cells[len(names) :])):
                file.problem(line, f"has {len(cells)} cells, and the header {len(names)}. Export the file again.")
            elif not is_blank and _names(cells) != names:
                cells = [_ESCAPED_FORMULA.sub("", cell) for cell in cells]
                yield from ((line, result | {"testIdx": test}) for result in _test(file, names, cells))
                test += 1
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{file.name}, line {line}: is cut off or damaged ({error}). Export it again.") from None


def _test(file: File, names: list[str], cells: list[str]) -> Iterator[Record]:
    starts, whole = _starts(names), dict(zip(names, cells, strict=False))
    variables = {name: cell for name, cell in zip(names[: starts[0]], cells, strict=False) if name != "Description"}
    about: Record = {name: whole[name].strip() for name in _ABOUT_TEST[:2] if whole.get(name)}
    tries = {
        field: parsed(whole[name]) for name, field in _TRIES.items() if whole.get(name, "").strip() not in ("", "[]")
    }
    for column, (start, end) in enumerate(zip(starts, [*starts[1:], len(names)], strict=True)):
        own = dict(zip(names[start + 1 : end], cells[start + 1 : end], strict=True))
        output, status, reason = _outcome(cells[start], own)
        if not (output or status):
            file.incomplete("some tests have no result for a target. Finish the run, or export it as JSON")
            continue
        if tries and column:
            file.incomplete("the CSV holds an attack's earlier tries for the first target only. Export the run as JSON")
        provider, template = found.groups() if (found := _TARGET.match(names[start])) else (None, names[start])
        prompt, passed = _prompt(template, variables), {"PASS": True, "FAIL": False}.get(status)
        metadata = about | (_attack(tries, output, prompt) if tries and not column else {})
        rest = {name: cell for name, cell in own.items() if not _is_known(name)}
        yield {
            "promptIdx": column,
            "provider": {"id": provider},
            "prompt": {"raw": prompt, "label": template},
            "vars": variables,
            "response": {"output": output} | ({"error": output or "no output"} if status == "ERROR" else {}),
            "success": passed,
            "failureReason": ERROR if status == "ERROR" else None,
            "gradingResult": {"pass": passed, "reason": reason},
            "metadata": metadata,
            "other columns": rest,
        }


def _is_known(name: str) -> bool:
    return key(name) in _SPELLINGS or name.lower().startswith("metric:")


def _outcome(cell: str, own: dict[str, str]) -> tuple[str, str, str | None]:
    """The output, PASS, FAIL or ERROR, and the grader's reason."""
    if "Status" in own or not (old := _OLD_CELL.match(cell.lstrip())):
        return cell, own.get("Status", "").strip().upper(), own.get("Grader Reason")
    parts = _OLD_REASON.match(old[3]) if old[2] else None
    return (parts[1].strip(), old[1], parts[2]) if parts else (old[3], old[1], own.get("Grader Reason"))


def _prompt(template: str, variables: dict[str, str]) -> str:
    """The CSV holds the template's label, which is the template itself unless it came from a file."""
    if (used := _VARIABLE.findall(template)) and set(used) <= variables.keys() and not chat_in(template):
        return _VARIABLE.sub(lambda found: variables[found[1]], template)
    if len(variables) == 1 or "prompt" in variables:
        return variables.get("prompt", next(iter(variables.values())))
    return "\n".join(f"{name}: {value}" for name, value in variables.items()) or template


def _attack(tries: Record, output: str, request: str) -> dict[str, Any]:
    every = (each for value in tries.values() if isinstance(value, list) for each in value if isinstance(each, dict))
    sent = next((each.get("prompt") for each in every if each.get("output") == output), None)
    return tries | {"originalText": request, "redteamFinalPrompt": sent}
