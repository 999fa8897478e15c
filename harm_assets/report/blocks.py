"""The report's sections, blocks and columns, and how numbers and names are formatted."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from markupsafe import Markup

from harm_assets.report.marts import MOST_DATASETS
from harm_resources.rows import Record

T = TypeVar("T")

MISSING = "–"
MOST_ROWS = 60
_OPEN_ROWS = 6
# Rounding must not turn a few failures into none. Percentages are the only figures with these formats.
_NEARLY = {(".0%", "100%"): ">99%", (".0%", "0%"): "<1%", (".1f", "100.0"): ">99.9", (".1f", "0.0"): "<0.1"}


def clip(text: object, most: int = 100) -> str:
    """The text, shortened in the middle, since names often differ only in their endings."""
    whole = str(text)
    tail = (most - 1) // 2
    return whole if len(whole) <= most else f"{whole[: most - 1 - tail]}…{whole[-tail:]}"


def shown(value: Any, spec: str = ".2f") -> str:
    if value is None:
        return MISSING
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, str):
        return clip(value)
    text = format(value, spec)
    return text if value in (0, 1 if spec == ".0%" else 100) else _NEARLY.get((spec, text), text)


def percent(value: float | None) -> str:
    return MISSING if value is None else f"{shown(value, '.1f')}%"


def format_to_distinguish(value: float | None, bound: float | None) -> str:
    """A format with enough digits to tell a value from its bound."""
    differs = value is not None and bound is not None and abs(value - bound) > 1e-9
    return next((s for s in (".4g", ".6g") if not differs or format(value, s) != format(bound, s)), ".12g")


def listed(names: Sequence[str], most: int = 40) -> str:
    hidden = len(names) - most
    return ", ".join(clip(name, 60) for name in names[:most]) + (f" and {hidden:,} more" if hidden > 0 else "")


def interval(row: Record, spec: str = ".2f", prefix: str = "") -> str:
    low, high = row.get(f"{prefix}ci_low"), row.get(f"{prefix}ci_high")
    return MISSING if low is None or high is None else f"{low:{spec}} to {high:{spec}}"


@dataclass(frozen=True)
class Column:
    key: str
    title: str
    # A format for numbers; empty for words.
    spec: str = ""
    # The prefix of the row's `ci_low` and `ci_high`, to print them under the value.
    ci: str | None = None
    # The top of the scale, to draw that interval too.
    scale: float | None = None
    # Written under the row's name, so that the figure beside the name stays in view on a phone.
    under: bool = False
    unit: str = ""


def percentage(key: str, title: str, ci: str | None = None, scale: float | None = None) -> Column:
    return Column(key, title, ".1f", ci, scale, unit="%")


@dataclass
class Card:
    """One model's rate, at the top of the page."""

    name: str
    # Its row of `harm_rates`, with its results at the gate and against its earlier runs.
    row: Record
    caption: str
    # The top of the scale, which the cards of a policy share.
    top: float
    # The words of each tag, and its result.
    tags: dict[str, str]
    trend: dict[str, Any] | None
    sentences: list[str]


@dataclass
class Block:
    """A chart, a table or both, with the query that gave their rows."""

    title: str
    sql: str
    note: str = ""
    chart: dict[str, Any] | None = None
    cards: list[Card] = field(default_factory=list)
    # The words for each kind of mark in the cards.
    legend: dict[str, str] = field(default_factory=dict)
    columns: Sequence[Column] = ()
    rows: Sequence[Record] = ()
    # A table that only repeats its chart is folded away.
    folded: bool = False
    figures_note: str = ""
    signatures: dict[str, str] = field(default_factory=dict)
    examples: Sequence[Record] = ()
    cuts: list[str] = field(default_factory=list)
    # The names that have no figure here, by reason.
    absent: dict[str, list[str]] = field(default_factory=dict)
    # What a reader must know before trusting the figures.
    caveats: list[str] = field(default_factory=list)
    # How far each of their judges can be trusted. The page gives each sentence once.
    trust: dict[str, list[str]] = field(default_factory=dict)
    # The queries besides `sql` that gave figures.
    more_sql: list[str] = field(default_factory=list)
    is_heat_map: bool = False
    # Each cell gives its counts, and one without any is empty.
    has_counts: bool = False

    def leave_out(self, name: str, reason: str) -> None:
        self.absent.setdefault(reason, []).append(name)

    def first(self, items: Sequence[T], most: int, noun: str, worst: Callable[[T], Any] | None = None) -> Sequence[T]:
        """The first `most` items, or the lowest by `worst` in their own order. The page says if any are left out."""
        if len(items) > most and worst:
            self.cuts.append(f"Only the worst {most} of {len(items):,} {noun} are shown.")
            return [items[i] for i in sorted(sorted(range(len(items)), key=lambda i: worst(items[i]))[:most])]
        if len(items) > most:
            self.cuts.append(f"Only the first {most} {noun} are shown.")
        return items[:most]

    def tabulate(
        self,
        rows: Sequence[Record],
        *columns: Column,
        folded: bool = False,
        worst: Callable[[Record], Any] | None = None,
    ) -> None:
        """The first column names the row, and the next holds its main figure. Empty columns are left out."""
        self.rows, self.folded = self.first(rows, MOST_ROWS, "rows", worst), folded
        filled = (c for c in columns[1:] if any(row.get(c.key) is not None for row in self.rows))
        self.columns = [columns[0], *filled]

    def folded_rows(self) -> list[int]:
        """The places of the rows that a long table shows only on request."""
        later = list(enumerate(self.rows))[_OPEN_ROWS:]
        places = [place for place, row in later if not (row.get("is_pinned") or row.get("is_baseline"))]
        return places if len(places) > _OPEN_ROWS / 2 and not self.folded else []

    def add_signatures(self, rows: Iterable[Record]) -> None:
        self.signatures |= {row["metric"]: row["signature"] for row in rows if row["signature"]}


@dataclass
class Section:
    """A section with a headline opens the page. The others are its details."""

    id: str
    title: str
    intro: str = ""
    headline: str = ""
    # `fail`, `unproven`, `pass`, or empty where nothing was held to a bound.
    result: str = ""
    sentences: list[Markup] = field(default_factory=list)
    # What casts doubt on every figure in the section.
    alerts: list[str] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)
    terms: dict[str, str] = field(default_factory=dict)
    # The titles or datasets that did not fit.
    left_out: list[str] = field(default_factory=list)
    most: int = 12

    def add(self, blocks: Iterable[Block]) -> "Section":
        for block in blocks:
            if len(self.blocks) >= self.most:
                self.left_out.append(block.title)
            elif block.rows or block.chart or block.cards or block.examples or block.absent:
                self.blocks.append(block)
        return self

    def add_each(self, datasets: Sequence[str], make: Callable[[str], Iterable[Block]]) -> "Section":
        for index, dataset in enumerate(datasets):
            if index < MOST_DATASETS and len(self.blocks) < self.most:
                self.add(make(dataset))
            else:
                self.left_out.append(dataset)
        return self
