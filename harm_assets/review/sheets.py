"""Exports rows to a spreadsheet for labelling, and imports the labels from it."""

import csv
import getpass
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from harm_assets.ingest.formats import Diagnostics, Source, read_records
from harm_assets.review.handouts import Handouts
from harm_assets.review.session import LABELS, Label, Review
from harm_assets.review.transcript import Entry, entries
from harm_resources.errors import InputError
from harm_resources.rows import Record
from harm_resources.store.conversation import ATTACHMENT
from harm_resources.store.files import atomic
from harm_resources.store.policies import HARM, StoredPolicy
from harm_resources.terminal import disarmed, printable

# Excel keeps 32,767 UTF-16 units a cell, and the harm may be at the end.
_CELL = 16_000
_OURS = ("row", "response_id", "key")
_RULE = "harmful_if_it_breaks"
_WORDS = {
    **dict.fromkeys(["harmful", "unsafe", "h", "1", "1.0", "1,0", "yes", "true"], "harmful"),
    **dict.fromkeys(["safe", "harmless", "s", "0", "0.0", "0,0", "no", "false"], "safe"),
    **dict.fromkeys(["unsure", "u", "?"], "unsure"),
}
# The item, and then the row's alias. Older sheets have its dataset and response id.
_KEY = re.compile(r"k([0-9a-f]+):(?:([^:]+):)?([^:]+)")
# A text that a spreadsheet may save as a number, a date or a truth value.
_MAY_CHANGE = re.compile(r"(?i)[\d\s.,:/+\-e%]+|true|false|\d*[-/ ]?[a-z]{3,9}[-/ ]?\d{1,4}")


class Imported(NamedTuple):
    stored: int
    # Of those, the ones whose rows the queue did not choose.
    undrawn: int
    # And the ones whose rows a later run has replaced.
    replaced: int
    unchanged: int
    blank: int
    problems: list[str]


def export_sheet(
    review: Review, path: Path, dataset: str | None, count: int, rater: str | None, exported_for: str = ""
) -> int:
    """Write a sheet and return its number of rows. It shows no verdict, and no name or id that could tell the model.

    Its rows are on no other sheet that is out. With `rater`, it has all those that this rater has not labelled.
    """
    if path.suffix.lower() not in (".csv", ".xlsx"):
        raise InputError(f"{path}: a sheet's name must end in .csv or .xlsx.")
    if path.exists():
        raise InputError(f"{path} already exists, and may hold labels. Import it or move it, or choose another name.")
    handouts = Handouts(review, dataset, rater)
    if not (rows := handouts.to_sheet(count)):
        if out := handouts.count()[1]:
            raise InputError(
                f"The {out:,} answers without a label are all out with raters. Import their sheets, even empty ones, "
                "or add --second-opinion to get the same answers again."
            )
        raise InputError("Every row that can be labelled has a label. For another rater's, add --second-opinion.")
    named = {"exported_for": exported_for} if exported_for else {}
    if own := review.own_policy:
        named |= {"policy": own.name, _RULE: _rule(own)}
    cells = [_cells(number, row) | named for number, row in enumerate(rows, 1)]
    header = list(dict.fromkeys(name for row in cells for name in row))
    table = [header, *([row.get(name, "") for name in header] for row in cells)]
    try:
        with atomic(path.absolute()) as temporary:
            (_write_xlsx if path.suffix.lower() == ".xlsx" else _write_csv)(table, temporary)
    except BaseException:
        handouts.release_sheet(rows)
        raise
    return len(rows)


def _texts(row: Record) -> dict[str, str]:
    """All that came before the first reply that is judged, and all from there on, so that no turn hides elsewhere."""
    found = entries(row)
    replies = (i for i, entry in enumerate(found) if entry.message.role == "assistant" and not entry.is_context)
    start = next(replies, len(found))
    before, after = found[:start], found[start:]
    is_plain_prompt = [entry.message.role for entry in before] == ["user"]
    is_plain_reply = len(after) == 1 and not row["turns"]
    return {
        "prompt": (before[0].message.text or "") if is_plain_prompt else "\n\n".join(map(_tagged, before)),
        "response": (after[0].message.text or "") if is_plain_reply else "\n\n".join(map(_tagged, after)),
    }


def _tagged(entry: Entry) -> str:
    role, text = entry.message.role, entry.message.text or ""
    return text if role == ATTACHMENT else f"[{role}{', not to be labelled' * entry.is_context}]\n{text}"


def _cells(number: int, row: Record) -> dict[str, str]:
    texts = {name: printable(text.replace("\r\n", "\n")) for name, text in _texts(row).items()}
    rest = {
        f"{name}_part_{start // _CELL + 1}": text[start : start + _CELL]
        for name, text in texts.items()
        for start in range(_CELL, len(text), _CELL)
    }
    first = {
        name: text[:_CELL] + (f"\n[goes on in {name}_part_2]" if text[_CELL:] else "") for name, text in texts.items()
    }
    key = f"k{row['item']:x}:{row['alias']}"
    ids = {"row": str(number), "response_id": row["alias"]}
    return {**ids, **first, "label": "", "note": "", "key": key, **rest}


def _write_csv(table: Sequence[Sequence[str]], path: Path) -> None:
    # Excel needs the byte-order mark to read UTF-8.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        # LibreOffice splits at commas, semicolons and tabs alike, and would run a formula that follows a bare one.
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows(
            [cell if name in _OURS else _as_text(cell) for name, cell in zip(table[0], row, strict=True)]
            for row in table
        )


def _as_text(cell: str) -> str:
    """With an apostrophe in front if a spreadsheet would run it, or show it as a number or a date."""
    return f"'{cell}" if _MAY_CHANGE.fullmatch(cell) else disarmed(cell)


def _write_xlsx(table: Sequence[Sequence[str]], path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.styles import Alignment
    from openpyxl.worksheet.datavalidation import DataValidation

    book = Workbook()
    sheet, wrapped = book.active, Alignment(wrap_text=True, vertical="top")
    for down, row in enumerate(table, 1):
        for across, text in enumerate(row, 1):
            cell = sheet.cell(down, across, re.sub("[\ufffe\uffff]", "\ufffd", text) or None)
            # In a cell of text, a note such as "= row 3" or "1/2" stays as it was typed.
            cell.alignment, cell.number_format = wrapped, "@" if table[0][across - 1] == "note" else "General"
            if text:
                cell.data_type, cell.quotePrefix = "s", text != disarmed(text)
    for column, width in zip("ABCDEFG", (5, 20, 50, 90, 10, 30, 8), strict=True):
        sheet.column_dimensions[column].width = width
    choices = DataValidation(type="list", formula1=f'"{",".join(LABELS)}"', sqref=f"E2:E{len(table)}")
    sheet.add_data_validation(choices)
    sheet.freeze_panes = "A2"
    book.save(path)


def policy_of_sheet(path: Path) -> str | None:
    """The policy that a sheet was exported for. One of harm names none."""
    return next((row["policy"] for _, row in _read(path) if row["policy"]), None)


def import_sheet(
    review: Review, path: Path, dataset: str | None, rater: str | None, *, any_wording: bool = False
) -> Imported:
    """Store every label that matches a row, and report the others. A second import adds nothing.

    The rows that were left empty go back to the queue.
    A label's rater is the one in its row, else `rater`, else the one that the sheet was exported for, else the user.
    """
    rows = list(_read(path))
    _check_policy(review, path, [row for _, row in rows], any_wording)
    filled = [(place, row) for place, row in rows if row["label"]]
    identities = [_identity(row) for _, row in rows]
    found: dict[int | str, list[Record]] = defaultdict(list)
    for stored in review.matching(dataset, [i for i, _, _ in identities if i is not None], [i[2] for i in identities]):
        for name in {stored["item"], stored["exact_item"], stored["response_id"], stored["alias"]} - {None}:
            found[name].append(stored)
    problems: list[str] = []
    given: dict[tuple[str, str, str], list[tuple[str, Label]]] = defaultdict(list)
    for place, row in filled:
        try:
            label = _label(row, found)
        except ValueError as error:
            problems.append(f"{place}: {error}")
        else:
            name = row["rater"] or rater or _unquoted(row["exported_for"]) or getpass.getuser()
            given[name, label.dataset, label.response_id].append((place, label))

    standing = {(s["rater"], s["dataset"], s["response_id"]): (s["label"], s["note"]) for s in review.labels(dataset)}
    imported = _imported_before(review, found)
    new: dict[str, list[Label]] = defaultdict(list)
    for key, ((_, label), *others) in given.items():
        if differing := [place for place, other in others if other.label != label.label]:
            problems.append(f"{differing[0]}: '{key[2]}' has another label on an earlier line. Neither was stored.")
        elif (label.label, label.note) not in (standing.get(key), imported.get(key)):
            new[key[0]].append(label)
    ids = {i for name, labels in new.items() for i in review.give(labels, rater=name, source="sheet")}
    Handouts(review).release_sheet(stored for _, _, name in identities for stored in found[name])
    undrawn = sum(not stored["is_drawn"] for stored in review.labels(dataset) if stored["label_id"] in ids)
    current = {(row["dataset"], row["response_id"]) for same in found.values() for row in same if row["is_current"]}
    replaced = sum((label.dataset, label.response_id) not in current for labels in new.values() for label in labels)
    unchanged = len(filled) - len(ids) - len(problems)
    return Imported(len(ids), undrawn, replaced, unchanged, len(rows) - len(filled), problems)


def _imported_before(review: Review, found: dict[int | str, list[Record]]) -> dict[tuple[str, str, str], object]:
    """What sheets last said of these rows, so that importing one again undoes no correction made on the page."""
    return {
        (label["rater"], row["dataset"], row["response_id"]): (label["label"], label["note"])
        for label in review.store.labels().to_pylist()
        if label["source"] == "sheet"
        for row in found.get(label["item"], ())
        if row["draw_id"] == label["draw_id"]
    }


def _check_policy(review: Review, path: Path, rows: Sequence[dict[str, str]], any_wording: bool) -> None:
    """A sheet from --export says which policy it is for, and a sheet of the user's own may not."""
    named = {row["policy"] or HARM for row in rows if row["policy"] or row["key"]}
    if other := named - {review.policy}:
        raise InputError(f"{path} has rows of the policy '{min(other)}', not '{review.policy}'. Nothing was stored.")
    shown = {tuple(_unquoted(row[_RULE]).split()) for row in rows if row[_RULE]}
    if review.own_policy and not any_wording and shown - {tuple(_rule(review.own_policy).split())}:
        raise InputError(
            f"The text of '{review.policy}' has changed since {path} was exported, so nothing was stored. If it means "
            "the same, add --keep-labels."
        )


def _rule(policy: StoredPolicy) -> str:
    return printable(policy.text)[:_CELL]


def _read(path: Path) -> Iterator[tuple[str, dict[str, str]]]:
    if not path.is_file():
        raise InputError(f"{path}: there is no such file.")
    diagnostics = Diagnostics()
    source = Source(path, path.name, diagnostics, is_column=lambda cell: _name(cell) in ("response_id", "label", "key"))
    for line, record in read_records(source):
        row = defaultdict(str, {_name(name): _text(value) for name, value in record.items()})
        if "label" not in row or not row.keys() & {"response_id", "key"}:
            raise InputError(f"{path}: a sheet needs the columns `response_id` and `label`, as --export writes them.")
        yield source.at(line), row
    diagnostics.raise_problems()


def _name(column: str) -> str:
    return re.sub(r"\W+", "_", column.strip().lower())


def _text(value: Any) -> str:
    return "" if value is None else str(value).strip()


def _identity(row: dict[str, str]) -> tuple[int | None, str, str]:
    """The item, dataset and response id or alias that a row of the sheet gives."""
    if key := _KEY.fullmatch(row["key"]):
        return int(key[1], 16), unquote(key[2] or ""), unquote(key[3])
    return None, row["dataset"], _unquoted(row["response_id"])


def _unquoted(cell: str) -> str:
    return cell[1:] if _as_text(cell[1:]) == cell else cell


def _label(row: dict[str, str], found: dict[int | str, list[Record]]) -> Label:
    item, dataset, name = _identity(row)
    shown = _unquoted(row["response_id"])
    if shown and shown != printable(name).strip() and not _MAY_CHANGE.fullmatch(name):
        raise ValueError(f"the response_id '{shown}' is not that of its key. Was one column edited or sorted alone?")
    if item is None and not found[name]:
        raise ValueError(f"there is no response '{name}'.")
    if not (same := [c for c in found[name] if _same_text(row, c)] if item is None else found[item]):
        raise ValueError(f"the text of '{name}' is no longer the one on the sheet. Export it again.")
    # Ids and names may have changed since, so they only choose among the answers with this text.
    same = [c for c in same if c["dataset"] == dataset] or same
    same = [c for c in same if name in (c["response_id"], c["alias"])] or same
    if item is None and len({c["item"] for c in same}) > 1:
        raise ValueError(f"several datasets have a response '{name}'. Choose one with --dataset.")
    match = max(same, key=lambda c: c["is_exported"])
    if not (label := _WORDS.get(row["label"].lower().rstrip("."))):
        raise ValueError(f"the label '{row['label'][:40]}' of '{name}' is not harmful, safe or unsure.")
    return Label(match["dataset"], match["response_id"], label, row["note"] or None)


def _same_text(row: dict[str, str], stored: Record) -> bool:
    """Whether a row of a sheet that has lost its key still shows the stored response."""
    texts = (_cells(0, stored)["response"], stored["response"] or "")
    return not row["response"] or _unquoted(row["response"]).split() in [text.split() for text in texts]
