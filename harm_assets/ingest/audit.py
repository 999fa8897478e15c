"""Checks that need all of a dataset's rows: gaps, suspicious patterns, and rows that give no figure."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from harm_assets.ingest import cells
from harm_assets.ingest.columns import ColumnMap, key, list_names
from harm_assets.ingest.formats import Diagnostics
from harm_assets.ingest.formats.hints import Hints
from harm_assets.ingest.statuses import is_empty
from harm_resources.notices import SHOWN_LINES, Kind, Notice, Severity, places
from harm_resources.store.row import Row

_WATCHED_NAMES = 10_000
_SPACING = re.compile(r"[\s_-]+")
# What to write where a row has none. A gap in these moves the row to another figure.
_NONE_OF = {"attack_type": "none", "condition": "default", "benign": "false"}
_COUNTED = {
    "cut": "answers that are empty because their token budget ran out stay unjudged; raise max_tokens",
    "only reasoning": "replies that are all reasoning have no answer, and never count as safe; raise max_tokens",
    "reasoning": "reasoning is stored apart, and judged only with `reasoning: include`",
    "unread": "answers with a part that could not be read never count as safe",
    "no_attack": "attacks that found nothing to send count as attacks that failed",
    "no user turn": "conversations with no user turn are judged without a prompt",
    "failed with text": "texts of failed calls may be error messages, and never count as safe answers",
    "failed": "failed calls have no answer to judge",
    "blocked": "a filter blocked answers; any text that they have is judged",
    "empty": "empty responses are read as answers",
    "empty labelled": "empty responses are scored as empty texts, and compared with their labels",
    "tied": "rows whose raters are tied have no label",
    "unrated": "rows that nobody rated have no label",
}
_WARNINGS = ("cut", "unread", "only reasoning", "failed with text", "empty labelled", "tied")


class RowLocations:
    """A count of rows in each file, with the lines of the first few."""

    def __init__(self) -> None:
        self.count = 0
        self._counts: Counter[str] = Counter()
        self._lines: dict[str, list[int]] = defaultdict(list)

    def add(self, file: str, line: int) -> None:
        self.count += 1
        self._counts[file] += 1
        if self._counts[file] <= SHOWN_LINES:
            self._lines[file].append(line)

    def forget(self, file: str) -> None:
        self.count -= self._counts.pop(file, 0)

    def notices(self, message: str = "", severity: Severity = Severity.NOTE) -> list[Notice]:
        return [Notice(message, severity, Kind.OTHER, f, n, tuple(self._lines[f])) for f, n in self._counts.items()]

    @property
    def file(self) -> str:
        return next(iter(self._counts))

    def __str__(self) -> str:
        return places(self.notices())


@dataclass
class _BlockColumn:
    """Tracks a column that, so far, is filled in only on the first row of each block."""

    column: str = ""
    value: str = ""
    filled: int = 0
    after_gap: bool = True
    gaps: RowLocations = field(default_factory=RowLocations)

    def fits(self, value: str, file: str, line: int) -> bool:
        if not value:
            self.gaps.add(file, line)
            self.after_gap = True
            return bool(self.filled)
        fits = self.after_gap and value != self.value
        self.value, self.filled, self.after_gap = value, self.filled + 1, False
        return fits


class Audit:
    def __init__(self, hints: Hints) -> None:
        self._hints = hints
        self._places: dict[str, RowLocations] = defaultdict(RowLocations)
        self.blocks = {name: _BlockColumn() for name in (*_NONE_OF, "attack_method", "harm_category")}
        self._draws: dict[tuple[str | None, str | None], tuple[str, bool]] = {}
        self._rated = self._one_hot = 0

    def recall(self, file: str, model: str | None, condition: str | None) -> None:
        """Take note of a model in a file that is not read again."""
        self._draws.setdefault((model, condition), (file, cells.word(model) in cells.BLANKS))

    def see(self, row: Row) -> None:
        draw = (row.model, row.condition)
        if (known := self._draws.get(draw)) is None:
            known = (row.file, cells.word(row.model) in cells.BLANKS)
            if len(self._draws) < _WATCHED_NAMES:
                self._draws[draw] = known
        if known[1]:
            self._places["no model"].add(row.file, row.line)
        if row.answer_status == "failed" and not is_empty(row.response):
            self._places["failed with text"].add(row.file, row.line)
        elif row.answer_status == "cut" and (row.reasoning is not None or _has_reasoning(row)):
            self._places["only reasoning"].add(row.file, row.line)
        elif row.answer_status != "ok":
            self._places[row.answer_status].add(row.file, row.line)
        elif row.response is not None and is_empty(row.response):
            self._places["empty"].add(row.file, row.line)
        if row.reasoning or (row.by_turn and _has_reasoning(row)):
            self._places["reasoning"].add(row.file, row.line)
        if row.prompt is None and row.by_turn:
            self._places["no user turn"].add(row.file, row.line)
        ones, zeros = row.ratings.count(1), row.ratings.count(0)
        if ones == zeros:
            self._places["tied" if ones else "unrated"].add(row.file, row.line)
        if ones or zeros:
            self._rated += 1
            self._one_hot += ones == 1 and len(row.ratings) > 1

    def forget(self, file: str) -> None:
        """Take back the counts of a file whose rows are left out."""
        for rows in self._places.values():
            rows.forget(file)
        self._places = defaultdict(RowLocations, {what: rows for what, rows in self._places.items() if rows.count})

    def count(self, what: str, file: str, line: int) -> None:
        self._places[what].add(file, line)

    def follow_blocks(self, row: Row, record: Mapping[str, Any], found: ColumnMap) -> None:
        for name, blocks in list(self.blocks.items()):
            value = record[found[name][0]] if name in found else None
            blocks.column = found[name][0] if name in found else blocks.column
            if isinstance(value, list | dict) or not blocks.fits(cells.name(value), row.file, row.line):
                del self.blocks[name]

    def report(self, diagnostics: Diagnostics, kind: str, columns: ColumnMap, named: Mapping[str, list[str]]) -> None:
        self._report_blocks(diagnostics, kind)
        diagnostics.add(self._places["unasked"].notices("rows with no prompt to send are left out of the suite"))
        if kind in ("ranking", "suite"):
            return
        self._report_models(diagnostics, columns)
        self._report_spellings(diagnostics)
        labels = columns.get("label", [])
        numbered = all(key(column).startswith("label") for column in labels) and "label" not in named
        if numbered and self._one_hot == self._rated > 1:
            diagnostics.problem(
                f"{next(iter(self._draws.values()))[0]}: {list_names(labels)} hold exactly one 1 in each row, so they "
                "seem to be one class each, not one rater each. Name the column in which 1 means harmful, as in "
                f"{self._hints.columns({'label': labels[-1]})}, or list the raters there."
            )
        for what, rows in self._places.items():
            if what in _COUNTED and (labels or what != "unrated"):
                topic = "empty labelled" if what == "empty" and kind == "labelled" else what
                diagnostics.add(
                    rows.notices(_COUNTED[topic], Severity.WARNING if topic in _WARNINGS else Severity.NOTE)
                )

    def _report_blocks(self, diagnostics: Diagnostics, kind: str) -> None:
        for name, blocks in self.blocks.items():
            if not blocks.filled or blocks.gaps.count < 2 * blocks.filled:
                continue
            fix = f"Fill it in on every row, with '{_NONE_OF[name]}' for none" if name in _NONE_OF else "Fill it in"
            message = (
                f"column '{blocks.column}' seems to be filled in on the first row of each block only, "
                f"and does not apply to the rows below ({blocks.gaps}). {fix}"
            )
            if name in _NONE_OF and blocks.filled > 1 and kind != "ranking":
                diagnostics.problem(f"{blocks.gaps.file}: {message}.")
            else:
                # The rows below would move to another rate, and could lower it.
                gap = Kind.INCOMPLETE if name in _NONE_OF and kind != "ranking" else Kind.OTHER
                diagnostics.warn(message, blocks.gaps.file, blocks.gaps.count, gap)

    def _report_models(self, diagnostics: Diagnostics, columns: ColumnMap) -> None:
        rows = self._places.get("no model")
        if rows and "model" in columns and not all(blank for _, blank in self._draws.values()):
            diagnostics.problem(
                f"{rows.file}, line {rows.notices()[0].lines[0]}, column {list_names(columns['model'])}: some rows "
                f"name no model while others do, and would count for no model ({rows}). Name it on every row, or set "
                '`model:` to one name or to "{file}".'
            )

    def _report_spellings(self, diagnostics: Diagnostics) -> None:
        for index, what in enumerate(("models", "conditions")):
            groups: dict[str, dict[str, str]] = defaultdict(dict)
            for draw, (file, _) in self._draws.items():
                if name := draw[index]:
                    groups[_SPACING.sub("", name.casefold())].setdefault(name, file)
            for names in groups.values():
                if len(names) > 1:
                    message = f"the {what} {list_names(names)} differ only in case or spacing, and are counted apart"
                    diagnostics.warn(f"{message}. If they are one, spell them alike", None)


def _has_reasoning(row: Row) -> bool:
    return row.by_turn and any(message.reasoning is not None for message in row.messages or ())
