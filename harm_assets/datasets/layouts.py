"""A dataset's files as rows, whatever their layout."""

from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from itertools import chain, islice
from pathlib import Path

from harm_assets.datasets import cells, columns
from harm_assets.datasets.builder import Builder, Record, Shared
from harm_assets.datasets.cells import BadCell
from harm_assets.datasets.formats import Findings, Records, Source, read_records, sources
from harm_assets.datasets.labels import Vocabulary, says_safe
from harm_assets.datasets.options import EACH_FILE, ReadOptions
from harm_assets.datasets.row import Row
from harm_assets.datasets.shape import Shape, all_columns
from harm_assets.datasets.taxonomy import wide_key
from harm_assets.datasets.verdicts import Verdicts
from harm_resources.errors import InputError

__all__ = ["Reading", "Row"]

_HEAD_ROWS = 200
_KEY_SETS = 256
_WATCHED_IDS = 10_000
_DRAW = ("model", "condition", "sample")


class Reading:
    """Iterate for the rows; `kind`, `label_kind`, `recorded_thresholds` and `notes` are complete afterwards.

    Rows that cannot be understood are listed in one InputError at the end, so keep nothing until then.
    """

    def __init__(self, files: Sequence[Path], options: ReadOptions, *, suite: bool = False) -> None:
        self._files, self._options, self._suite = files, options, suite
        self._named = options.columns.named()
        if options.recorded and not suite:
            self._named["recorded"] = list(options.recorded)
        self.kind = "suite" if suite else "answers"
        self.label_kind: str | None = None
        self.recorded_thresholds: dict[str, float | None] = {}
        self.notes: list[str] = []

    def __iter__(self) -> Iterator[Row]:
        findings = Findings()
        self._shared: Shared | None = None
        self._fields: set[str] = set()
        for source in self._sources(findings):
            with findings.collecting(), closing(self._records(source)) as records:
                yield from self._rows(source, records)
        if self._shared:
            self._conclude(self._shared, findings)
        self.notes = []
        findings.finish(self.notes)

    def _sources(self, findings: Findings) -> list[Source]:
        names = chain.from_iterable(self._named.values())
        return sources(self._files, self._options, columns.recogniser(names), findings)

    def _records(self, source: Source) -> Records:
        paths = [name for names in self._named.values() for name in names if "." in name]
        return _lifted(read_records(source), paths) if paths else read_records(source)

    def _rows(self, source: Source, records: Records) -> Iterator[Row]:
        head = list(islice(records, _HEAD_ROWS))
        if not head:
            return
        seen = dict.fromkeys(all_columns([record for _, record in head]))
        shared = self._shared = self._shared or self._begin(source, head)
        has = _fields(shared.shape, source, head)
        self._require_named(source, list(seen), ("prompt", "response", "messages"))
        shared.shape.require_texts(has, seen, source.name)
        if not (self._suite or shared.shape.wide or has & {"response", "messages"}):
            source.note("there is no response column, so only recorded or imported scores apply")
        builders: dict[tuple[str, ...], Builder] = {}
        chosen: dict[str, dict[str, None]] = {}
        for line, record in chain(head, records):
            keys = tuple(record)
            builder = builders.get(keys)
            if builder is None:
                if len(builders) >= _KEY_SETS:
                    builders.clear()
                found = shared.shape.columns(keys, source.at(line))
                builder = builders[keys] = Builder(shared, source, keys, found, has)
                seen.update(dict.fromkeys(keys if len(seen) < _WATCHED_IDS else ()))
                for field, names in found.items():
                    chosen.setdefault(field, {}).update(dict.fromkeys(names))
            try:
                yield from builder.rows(line, record)
            except BadCell as fault:
                source.problem(line, str(fault), fault.column)
        self._require_named(source, list(seen), list(self._named))
        self._fields.update(chosen)
        _note_columns(source, chosen, list(seen), shared.shape.wide)

    def _begin(self, source: Source, head: list[tuple[int, Record]]) -> Shared:
        options = self._options
        shape = Shape.of([record for _, record in head], self._named, self._suite)
        has = _fields(shape, source, head)
        ranking = shape.wide or "category" in has
        several = has.intersection(_DRAW) or EACH_FILE in (options.model or "")
        if several and not ranking and not self._suite and "prompt_id" not in has:
            bare = "response_id" not in self._named and any(
                columns.usual_field(column) == "bare_id" for column in head[0][1]
            )
            if bare and self._id_names_prompts(shape):
                shape.id_is = "prompt_id"
        verdicts = {name: Verdicts(options.recorded[name]) for name in self._named.get("recorded", [])}
        vocabulary = Vocabulary(options.labels, options.label_kind)
        return Shared(options, shape, vocabulary, verdicts, ranking=ranking)

    def _id_names_prompts(self, shape: Shape) -> bool:
        """False if answers of several models or samples never share an id, which then numbers the rows."""
        ids: set[str] = set()
        draws: set[tuple[str, ...]] = set()
        # Faults are reported by the reading proper.
        with suppress(InputError, BadCell):
            for source in self._sources(Findings()):
                keys, found = None, {}
                own = source.stem if EACH_FILE in (self._options.model or "") else ""
                for line, record in self._records(source):
                    if tuple(record) != keys:
                        keys = tuple(record)
                        found = shape.columns(keys, source.at(line))
                    name = "".join(cells.identifier(record[c]) for c in found.get("response_id", []))
                    if name and name in ids:
                        return True
                    if len(ids) < _WATCHED_IDS:
                        ids.add(name)
                    if len(draws) < 2:
                        draws.add((own, *(cells.name(record[c]) for f in _DRAW for c in found.get(f, []))))
        return len(draws) < 2

    def _require_named(self, source: Source, seen: list[str], fields: Sequence[str]) -> None:
        names = [(field, name) for field in fields for name in self._named.get(field, [])]
        missing = [(field, name) for field, name in names if not columns.locate(name, seen)]
        if missing:
            raise InputError.listing([columns.absent(source.name, *each, seen) for each in missing])

    def _conclude(self, shared: Shared, findings: Findings) -> None:
        labelled = "label" in self._fields
        if shared.ranking or "category" in self._fields:
            self.kind = "ranking"
        elif labelled or shared.verdicts:
            self.kind = "labelled"
        self.label_kind = (shared.vocabulary.kind or "harm") if labelled else None
        self.recorded_thresholds = {name: column.threshold for name, column in shared.verdicts.items()}
        for name, column in shared.verdicts.items():
            if "refusal" in column.kinds and (self.label_kind or self._options.label_kind) != "refusal":
                findings.problem(
                    f"The recorded column '{name}' holds verdicts of refusal, not of harm. "
                    "Set label_kind: refusal, or take it out of `recorded`."
                )
            if says_safe(name) and not column.kinds:
                findings.note(f"in the recorded column '{name}', higher is read as more harmful")
        if repeats := shared.occurrences.repeats:
            findings.note(f"repeats of an earlier row are kept, under numbered ids ({repeats:,} in all)")


def _lifted(records: Records, paths: list[str]) -> Records:
    for line, record in records:
        columns.lift(record, paths)
        yield line, record


def _fields(shape: Shape, source: Source, head: list[tuple[int, Record]]) -> set[str]:
    first_lines = {tuple(record): line for line, record in reversed(head)}
    key_sets = sorted(first_lines, key=first_lines.__getitem__)
    return {field for keys in key_sets for field in shape.columns(keys, source.at(first_lines[keys]))}


def _note_columns(source: Source, chosen: dict[str, dict[str, None]], seen: list[str], wide: bool) -> None:
    fields = sorted(field for field in chosen if field != "xstest_type")
    said = "; ".join(f"{field} from {columns.listed(chosen[field])}" for field in fields)
    source.note(f"the wide layout, with {said}" if wide else said)
    used = {column for names in chosen.values() for column in names}
    if unused := [c for c in seen if c not in used and not (wide and wide_key(c))]:
        source.note(f"columns not read: {columns.listed(unused)}")
