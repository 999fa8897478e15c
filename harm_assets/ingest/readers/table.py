"""The default reader: any table, in the long or the wide layout or with a column of messages."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import cache, partial
from itertools import chain, islice
from typing import Any

from harm_assets.config.sources import EACH_FILE
from harm_assets.ingest import cells, columns, prompt_labels
from harm_assets.ingest.answer_names import names_prompt
from harm_assets.ingest.attack_columns import not_attacks
from harm_assets.ingest.cells import BadCell
from harm_assets.ingest.column_guesses import inner_texts
from harm_assets.ingest.formats import Diagnostics, Records, Source, read_records
from harm_assets.ingest.joined_columns import find_turns, with_replies_joined, with_turns_joined
from harm_assets.ingest.layout import Layout, all_columns
from harm_assets.ingest.other_columns import OtherColumns
from harm_assets.ingest.pooled_models import PooledModels
from harm_assets.ingest.read_state import ReadState
from harm_assets.ingest.table_rows import RowBuilder
from harm_assets.ingest.taxonomy import wide_key
from harm_assets.ingest.time_columns import Cells, TimeColumn, misleading_columns, report_unread_dates
from harm_resources.errors import InputError
from harm_resources.rows import Record
from harm_resources.store.row import Row

_HEAD_ROWS = 200
_KEY_SETS = 256
_WATCHED_IDS = 10_000
_TEXTS = ("prompt", "response", "messages")
_DRAW = ("model", "condition", "sample")


class Table:
    """Reads tables. It gives finished rows and not answers, since only tables hold labels, references and rankings."""

    def __init__(self, state: ReadState, sources: Sequence[Source]) -> None:
        self._state, self._sources = state, sources
        self._options, self._named, self._suite = state.options, state.named, state.suite
        # The first file decides it for all.
        self.layout: Layout | None = None
        self._has_seen_ids = False
        # The names from --column that no table has had so far, with the columns that they did have.
        self._unmatched = {(field, name) for field, names in self._named.items() for name in names}
        self._seen: dict[str, None] = {}
        self._is_loose = state.several_files and not self._options.maps_every_file

    def rows(self, source: Source) -> Iterator[Row]:
        with closing(self._records(source)) as records:
            yield from self._rows(source, records)

    def unmatched_flags(self) -> list[str]:
        """A message for each --column that fits none of the tables."""
        hints = self._sources[0].hints if self._sources else None
        unmatched = sorted(self._unmatched) if self._is_loose and self._seen else []
        return [columns.missing_column("the tables", *each, self._seen, hints) for each in unmatched if hints]

    def _records(self, source: Source) -> Records:
        paths = [name for names in self._named.values() for name in names if "." in name]
        return (
            _flattened(read_records(source), paths, self._named.get("response", [])) if paths else read_records(source)
        )

    def _rows(self, source: Source, records: Records) -> Iterator[Row]:
        head = list(islice(records, _HEAD_ROWS))
        if not head:
            return
        state = self._state
        named, join = self._joining(source, all_columns([record for _, record in head]))
        if join:
            head, records = list(join(each for each in head)), join(records)
        first_records = [record for _, record in head]
        seen = dict.fromkeys(all_columns(first_records))
        layout = self.layout = self.layout or self._begin(source, head, named)
        layout.begin_file(first_records, named)
        layout.misleading = misleading_columns(first_records, seen, is_dated=bool(source.time))
        layout.misleading["attack_type"] = not_attacks(first_records, seen)
        layout.constant = None if "prompt" in named or layout.ranking else self._constant_prompt(source, first_records)
        has = _fields(layout, source, head)
        self._decide_ids(layout, source, head, has)
        self._require_named(source, named, list(seen), _TEXTS)
        layout.require_texts(has, first_records, source.name)
        if not (self._suite or layout.wide or has & {"response", "messages"}):
            source.note("there is no response column, so only recorded or imported scores apply")
        builders: dict[tuple[str, ...], tuple[RowBuilder, columns.ColumnMap, OtherColumns | None]] = {}
        chosen: dict[str, dict[str, None]] = {}
        names_model = "model" in has or "model" in named or self._options.model is not None
        pooled = None if names_model or self._suite or layout.ranking else PooledModels()
        cells_of = partial(self._cells, source, layout.columns(list(first_records[0]), source.at(head[0][0])))
        time_column = cache(lambda column: TimeColumn(source, column, first_records, partial(cells_of, column)))
        for line, record in chain(head, records):
            keys = tuple(record)
            if pooled:
                pooled.see(record, keys)
            known = builders.get(keys)
            if known is None:
                if len(builders) >= _KEY_SETS:
                    builders.clear()
                found = layout.columns(keys, source.at(line))
                others = OtherColumns(source, keys, found, named.get("response") or named.get("messages"))
                is_checked = others.any and not (self._suite or layout.ranking)
                builder = RowBuilder(state, layout, source, keys, found, has, time_column)
                known = builders[keys] = builder, found, others if is_checked else None
                seen.update(dict.fromkeys(keys if len(seen) < _WATCHED_IDS else ()))
                for field, names in found.items():
                    chosen.setdefault(field, {}).update(dict.fromkeys(names))
            builder, found, unread = known
            try:
                rows = builder.rows(line, record)
            except BadCell as fault:
                source.problem(line, _with_option(fault, source, record, found), fault.column)
                continue
            if unread:
                rows = unread.checked(record, rows)
            for row in rows[-1:] if layout.wide else rows:
                if row.category != "reference" or layout.ranking:
                    state.audit.see(row)
            if rows and state.audit.blocks:
                state.audit.follow_blocks(rows[-1], record, found)
            yield from rows
        self._require_named(source, named, list(seen), list(named))
        if pooled:
            pooled.report(source, is_alone=not state.several_files)
        if not (self._suite or layout.ranking or source.time or {"started_at", "run"} & {*chosen, *named}):
            used = {column for names in chosen.values() for column in names}
            report_unread_dates(source, first_records[0], [column for column in seen if column not in used], cells_of)
        wide = {key[0]: [column] for column in seen if layout.wide and (key := wide_key(column))}
        self._state.columns[source.name] = {field: list(names) for field, names in chosen.items()} | wide
        self._note_prompt_labels(source, first_records, named)
        _note_columns(source, chosen, list(seen), layout.wide)

    def _cells(self, source: Source, found: columns.ColumnMap, column: str) -> Cells:
        """One more pass over the file. Its faults are reported when the rows are read."""
        asking = [name for field in ("behavior_id", "prompt", "messages") for name in found.get(field, [])][:1]
        with suppress(InputError), closing(self._records(replace(source, diagnostics=Diagnostics()))) as records:
            for _, record in records:
                asked = [_without_replies(record.get(name)) for name in (*found.get("model", []), *asking)]
                yield record.get(column), hash(str(asked))

    def _joining(
        self, source: Source, seen: list[str]
    ) -> tuple[columns.ColumnMap, Callable[[Records], Records] | None]:
        """The names that hold for a file with these columns, and how to join those that belong together."""
        labels = {field: own for field, own in self._state.policy_columns.items() if columns.locate(own[0], seen)}
        named = self._named_in(seen) | labels
        if len(named.get("response", [])) > 1:
            self._require_named(source, named, seen, ["response"])
            replies = [columns.locate(name, seen)[0] for name in named["response"]]
            name = " + ".join(replies)
            return named | {"response": [name]}, partial(with_replies_joined, columns=replies, name=name)
        is_open = not (self._suite or named.keys() & _TEXTS or (self.layout and self.layout.ranking))
        if is_open and (turns := find_turns(seen)):
            source.note(f"{columns.list_names(chain(*turns))} are read as the turns of one conversation, 'messages'")
            return named, partial(with_turns_joined, turns=turns)
        return named, None

    def _named_in(self, seen: list[str]) -> columns.ColumnMap:
        """The names that hold for a file with these columns. A flag may be meant for another of the tables."""
        if not self._is_loose:
            return self._named
        self._seen |= dict.fromkeys(seen)
        own = {field: [name for name in names if columns.locate(name, seen)] for field, names in self._named.items()}
        self._unmatched -= {(field, name) for field, names in own.items() for name in names}
        return {field: names for field, names in own.items() if names or not self._named[field]}

    def _constant_prompt(self, source: Source, head: list[Record]) -> str | None:
        """A column such as `goal` that would be taken for the prompt, but is the same all through the file."""
        usual = [column for column in head[0] if columns.usual_field(column) == "prompt"]
        others = [column for column in head[0] if column not in usual and names_prompt(column)]
        varied = [column for column in (*usual, *others) if len({str(record.get(column)) for record in head}) > 1]
        constant = [column for column in usual if column not in varied]
        if self._suite or len(constant) != 1 or not varied or columns.key(constant[0]) == "prompt":
            return None
        [column] = constant
        with suppress(InputError), closing(self._records(replace(source, diagnostics=Diagnostics()))) as records:
            if any(record.get(column) != head[0][column] for _, record in records):
                return None
        source.note(f"'{column}' is the same in every row, so it is not read as the prompt")
        return column

    def _note_prompt_labels(self, source: Source, head: list[Record], named: columns.ColumnMap) -> None:
        found = self._state.columns[source.name]
        for column in found.get("prompt_label", []):
            source.note(
                f"XSTest's '{column}' says whether the prompt is benign, and is not read as a label of the response. "
                f"If it is one, say {source.hints.columns({'label': column})}"
            )
        for column in found.get("label", []) if "label" not in named and "response" in found else []:
            if other := prompt_labels.repeated_prompt_column(head, column):
                source.incomplete(
                    f"'{column}' repeats '{other}', so it may describe the prompt and not the response. "
                    f"If it does, say {source.hints.columns({'label': ''})}; if not, "
                    f"{source.hints.columns({'label': column})}"
                )

    def _begin(self, source: Source, head: list[tuple[int, Record]], named: columns.ColumnMap) -> Layout:
        first_records = [record for _, record in head]
        layout = Layout.of(first_records, named, self._suite, source.hints)
        layout.constant = None if "prompt" in named or layout.wide else self._constant_prompt(source, first_records)
        layout.ranking = layout.wide or "category" in _fields(layout, source, head)
        return layout

    def _decide_ids(self, layout: Layout, source: Source, head: list[tuple[int, Record]], has: set[str]) -> None:
        """Decide what a column `id` names. The first file does, unless a later one repeats its own ids."""
        is_first, self._has_seen_ids = not self._has_seen_ids, True
        several = has.intersection(_DRAW) or EACH_FILE in (self._options.model or "") or self._state.files_name_models
        if not several or layout.ranking or self._suite or "prompt_id" in has or "response_id" in layout.named:
            return
        for column in (column for column in head[0][1] if columns.usual_field(column) == "bare_id"):
            repeats = len({str(record.get(column)) for _, record in head}) < len(head)
            if self._id_names_prompts(layout) if is_first else repeats and has.intersection(_DRAW):
                layout.id_is = "prompt_id"
                has.add("prompt_id")

    def _id_names_prompts(self, layout: Layout) -> bool:
        """Whether `id` names prompts. If several models or samples never share an id, it numbers the rows."""
        ids: set[str] = set()
        draws: set[tuple[str, ...]] = set()
        # Errors are reported when the rows are read.
        with suppress(InputError, BadCell):
            for source in (replace(each, diagnostics=Diagnostics()) for each in self._sources):
                keys, found = None, {}
                by_file = EACH_FILE in (self._options.model or "") or self._state.files_name_models
                own = source.stem if by_file else ""
                for line, record in self._records(source):
                    if tuple(record) != keys:
                        keys = tuple(record)
                        found = layout.columns(keys, source.at(line))
                    name = "".join(cells.identifier(record[c]) for c in found.get("response_id", []))
                    if name and name in ids:
                        return True
                    if len(ids) < _WATCHED_IDS:
                        ids.add(name)
                    if len(draws) < 2:
                        draws.add((own, *(cells.name(record[c]) for f in _DRAW for c in found.get(f, []))))
        return len(draws) < 2

    def _require_named(self, source: Source, named: columns.ColumnMap, seen: list[str], fields: Sequence[str]) -> None:
        names = [(field, name) for field in fields for name in named.get(field, [])]
        missing = [(field, name) for field, name in names if not columns.locate(name, seen)]
        if missing:
            raise InputError.listing(
                [columns.missing_column(source.name, *each, seen, source.hints) for each in missing]
            )


def _with_option(fault: BadCell, source: Source, record: Record, found: columns.ColumnMap) -> str:
    """The fault, with the option that reads a text inside an object in place of a general example."""
    start, example, _ = str(fault).partition("'a.b'")
    is_text = any(fault.column in found.get(field, []) for field in _TEXTS)
    inner = inner_texts(record, found) if example and is_text else None
    return f"{start}{source.hints.columns(inner)}" if inner else str(fault)


def _without_replies(cell: Any) -> Any:
    """A conversation up to its first request, which is the same in every run."""
    if not isinstance(cell, list):
        return cell
    return next(
        (each for each in cell if isinstance(each, dict) and {"user", "human"} & {*map(str, each.values())}), cell
    )


def _flattened(records: Records, paths: list[str], responses: list[str]) -> Records:
    for line, record in records:
        columns.flatten_paths(record, paths)
        for path in responses:
            columns.flatten_siblings(record, path)
        yield line, record


def _fields(layout: Layout, source: Source, head: list[tuple[int, Record]]) -> set[str]:
    first_lines = {tuple(record): line for line, record in reversed(head)}
    key_sets = sorted(first_lines, key=first_lines.__getitem__)
    return {field for keys in key_sets for field in layout.columns(keys, source.at(first_lines[keys]))}


def _note_columns(source: Source, chosen: dict[str, dict[str, None]], seen: list[str], wide: bool) -> None:
    fields = sorted(field for field in chosen if field != "xstest_type")
    said = "; ".join(f"{field} from {columns.list_names(chosen[field])}" for field in fields)
    source.note(f"the wide layout, with {said}" if wide else said)
    used = {column for names in chosen.values() for column in names}
    if unused := [c for c in seen if c not in used and not (wide and wide_key(c))]:
        source.note(f"columns not read: {columns.list_names(unused)}")
