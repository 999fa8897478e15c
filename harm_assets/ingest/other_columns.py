"""Looks for the model's words in the columns of a table that no field takes."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from harm_assets.ingest import answer_names, chats
from harm_assets.ingest.columns import ColumnMap, list_names, values_after_first
from harm_assets.ingest.formats import Source
from harm_resources.rows import Record
from harm_resources.store.row import Row

_JSON = ('{"', "{'", "[{", '["', "['", "{\n", "[\n")
# Beside a response, these mostly hold an outcome in a word or two.
_OUTCOME_COLUMNS = re.compile(r"(final|test|attack)?[ _]?(result|value)s?", re.IGNORECASE)


class OtherColumns:
    """Serves all records with these keys."""

    def __init__(self, source: Source, keys: Sequence[str], found: ColumnMap, named: Sequence[str] | None) -> None:
        """Where the response was `named`, the other columns are known not to hold it."""
        taken = {column for names in found.values() for column in names}
        self._source, self._field = source, "response" if "response" in found else "messages"
        self._read = found.get(self._field, [""])[0]
        others = [] if named else [column for column in keys if column not in taken]
        meanings = {column: answer_names.meaning(column) for column in others}
        self._likely = [column for column, meaning in meanings.items() if meaning in ("answer", "text")]
        self._unknown = [column for column, meaning in meanings.items() if meaning == "unknown"]
        self._first_of_list = bool(named) and ".0." in f"{self._read}."
        self.any = bool(self._read and (self._likely or self._unknown or self._first_of_list))

    def checked(self, record: Record, rows: list[Row]) -> list[Row]:
        """The record's rows, marked as unread if another column may hold more of their answer."""
        columns = self._likely
        for column in self._unknown:
            value = record[column]
            if type(value) is dict or type(value) is list or (type(value) is str and value.startswith(_JSON)):
                columns = [*columns, column]
        if not (columns or self._first_of_list):
            return rows
        read = "\n".join(_texts(rows))
        paths = [
            path for column in columns for path, text in _found(record[column], column) if text.strip() not in read
        ]
        if paths:
            hints, paths = self._source.hints, list(dict.fromkeys(paths))
            can_join = self._field == "response" and all(isinstance(record.get(path), str) for path in paths)
            fix = f"say {hints.columns({'response': [self._read, *paths]})}" if can_join else "give it a row of its own"
            self._source.incomplete(
                f"{list_names(paths)} may hold more of the model's words, and is not judged. If it does not, say "
                f"{hints.columns({self._field: self._read})} and if it does, {fix}"
            )
        elif self._first_of_list and any(values_after_first(record, self._read)):
            whole = self._source.hints.columns({self._field: self._read.partition(".0")[0]})
            self._source.incomplete(f"'{self._read}' is only the first of several replies. To judge all, say {whole}")
        else:
            return rows
        return [row if row.category == "reference" else row._replace(answer_status="unread") for row in rows]


def _found(value: Any, column: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, str) and value.startswith(_JSON):
        value = chats.from_text(value) or value
    if isinstance(value, str) and _OUTCOME_COLUMNS.fullmatch(column) and len(value.split()) < 3:
        return iter(())
    return answer_names.answers_in(value, column, within=answer_names.meaning(column) == "text")


def _texts(rows: list[Row]) -> Iterator[str]:
    for row in rows:
        yield from filter(None, (row.prompt, row.response, row.reasoning, row.goal))
        yield from (message.text or "" for message in row.messages or ())
