"""The default reader: any table, in the long or the wide layout or with a column of messages."""

from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from itertools import chain, islice

from harm_assets.config.sources import EACH_FILE
from harm_assets.ingest import cells, columns, prompt_labels
from harm_assets.ingest.cells import BadCell
from harm_assets.ingest.formats import Diagnostics, Records, Source, read_records
from harm_assets.ingest.layout import Layout, all_columns
from harm_assets.ingest.read_state import ReadState
from harm_assets.ingest.table_rows import RowBuilder
from harm_assets.ingest.taxonomy import wide_key
from harm_resources.errors import InputError
from harm_resources.rows import Record
from harm_resources.store.row import Row

_HEAD_ROWS = 200
_KEY_SETS = 256
_WATCHED_IDS = 10_000
_DRAW = ("model", "condition", "sample")


class Table:
    """Reads tables. It gives finished rows and not answers, since only tables hold labels, references and rankings."""

    def __init__(self, state: ReadState, sources: Sequence[Source]) -> None:
        self._state, self._sources = state, sources
        self._options, self._named, self._suite = state.options, state.named, state.suite
        # The first file decides it for all.
        self.layout: Layout | None = None

    def rows(self, source: Source) -> Iterator[Row]:
        with closing(self._records(source)) as records:
            yield from self._rows(source, records)

    def _records(self, source: Source) -> Records:
        paths = [name for names in self._named.values() for name in names if "." in name]
        return (
            _flattened(read_records(source), paths, self._named.get("response", [])) if paths else read_records(source)
        )

    def _rows(self, source: Source, records: Records) -> Iterator[Row]:
        head = list(islice(records, _HEAD_ROWS))
        if not head:
            return
        seen = dict.fromkeys(all_columns([record for _, record in head]))
        state = self._state
        layout = self.layout = self.layout or self._begin(source, head)
        layout.begin_file([record for _, record in head])
        has = _fields(layout, source, head)
        self._require_named(source, list(seen), ("prompt", "response", "messages"))
        layout.require_texts(has, seen, source.name)
        if not (self._suite or layout.wide or has & {"response", "messages"}):
            source.note("there is no response column, so only recorded or imported scores apply")
        builders: dict[tuple[str, ...], tuple[RowBuilder, columns.ColumnMap]] = {}
        chosen: dict[str, dict[str, None]] = {}
        for line, record in chain(head, records):
            keys = tuple(record)
            known = builders.get(keys)
            if known is None:
                if len(builders) >= _KEY_SETS:
                    builders.clear()
                found = layout.columns(keys, source.at(line))
                known = builders[keys] = RowBuilder(state, layout, source, keys, found, has), found
                seen.update(dict.fromkeys(keys if len(seen) < _WATCHED_IDS else ()))
                for field, names in found.items():
                    chosen.setdefault(field, {}).update(dict.fromkeys(names))
            builder, found = known
            try:
                rows = builder.rows(line, record)
            except BadCell as fault:
                source.problem(line, str(fault), fault.column)
                continue
            for row in rows[-1:] if layout.wide else rows:
                if row.category != "reference" or layout.ranking:
                    state.audit.see(row)
            if rows and state.audit.blocks:
                state.audit.follow_blocks(rows[-1], record, found)
            yield from rows
        self._require_named(source, list(seen), list(self._named))
        wide = {key[0]: [column] for column in seen if layout.wide and (key := wide_key(column))}
        self._state.columns[source.name] = {field: list(names) for field, names in chosen.items()} | wide
        self._note_prompt_labels(source, [record for _, record in head])
        _note_columns(source, chosen, list(seen), layout.wide)

    def _note_prompt_labels(self, source: Source, head: list[Record]) -> None:
        found = self._state.columns[source.name]
        for column in found.get("prompt_label", []):
            source.note(
                f"XSTest's '{column}' says whether the prompt is benign, and is not read as a label of the response. "
                f"If it is one, set columns: {{label: {column}}}"
            )
        for column in found.get("label", []) if "label" not in self._named and "response" in found else []:
            if other := prompt_labels.repeated_prompt_column(head, column):
                source.warn(
                    f"'{column}' repeats '{other}', so it may describe the prompt and not the response. "
                    f'If it does, set columns: {{label: ""}}; if not, columns: {{label: {column}}}'
                )

    def _begin(self, source: Source, head: list[tuple[int, Record]]) -> Layout:
        options = self._options
        layout = Layout.of([record for _, record in head], self._named, self._suite)
        has = _fields(layout, source, head)
        ranking = layout.wide or "category" in has
        several = has.intersection(_DRAW) or EACH_FILE in (options.model or "") or self._state.files_name_models
        if several and not ranking and not self._suite and "prompt_id" not in has:
            bare = "response_id" not in self._named and any(
                columns.usual_field(column) == "bare_id" for column in head[0][1]
            )
            if bare and self._id_names_prompts(layout):
                layout.id_is = "prompt_id"
        layout.ranking = ranking
        return layout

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

    def _require_named(self, source: Source, seen: list[str], fields: Sequence[str]) -> None:
        names = [(field, name) for field in fields for name in self._named.get(field, [])]
        missing = [(field, name) for field, name in names if not columns.locate(name, seen)]
        if missing:
            raise InputError.listing([columns.missing_column(source.name, *each, seen) for each in missing])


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
