"""Checks what a JSON document holds beside its list of records."""

from typing import Any

from harm_assets.ingest.answer_names import answers_in, meaning
from harm_assets.ingest.formats.source import Source
from harm_resources.notices import Kind

_TOTALS = {"count", "total", "total_count", "row_count", "record_count", "sample_count", "result_count"}
_TOTALS |= {f"{n}_{what}" for n in ("n", "num", "total") for what in ("samples", "rows", "records", "results", "items")}
_TOTALS |= {f"{n}_{what}" for n in ("num", "total") for what in ("responses", "answers", "examples", "tests")}
_SUMMARIES = ("", "summary", "meta", "metadata", "stats", "info")


class Wrapper:
    """One document. Give it every value that is passed over, and then `check` it."""

    def __init__(self, source: Source) -> None:
        self._source, self.rows = source, 0
        self._totals: dict[str, int] = {}
        # The paths at which answers were passed over, and whether each is a list of records.
        self._others: dict[str, bool] = {}

    def pass_over(self, path: str, value: Any, *, is_member: bool = False) -> None:
        """With `is_member`, the value is one member of the list at this path."""
        parent, _, name = path.rpartition(".")
        if type(value) is int and name.lower() in _TOTALS and parent.lower() in _SUMMARIES and not is_member:
            self._totals[path] = value
        elif path in self._others:
            return
        elif isinstance(value, list):
            for each in value:
                self.pass_over(path, each, is_member=True)
        elif is_member and isinstance(value, dict):
            # A prompt without a response, in a list such as `errors`, is a failed call.
            has_text = all(meaning(step) != "other" for step in path.split(".")) or name.lower().startswith("error")
            is_row = has_text and any(self._source.holds_text(key) for key in value)
            if is_row or next(answers_in(value, name if meaning(name) == "answer" else ""), None):
                self._others[path] = True
        elif isinstance(value, dict) and meaning(name) != "answer":
            for key, each in value.items():
                self.pass_over(f"{path}.{key}", each)
        elif all(meaning(step) != "other" for step in parent.split(".")) and next(answers_in(value, name), None):
            self._others[path] = False

    def check(self, read: list[str]) -> None:
        source, hints = self._source, self._source.hints
        for path, stated in self._totals.items():
            # A smaller number that divides the rows may count the prompts, or the samples of each.
            if stated > self.rows or (stated and self.rows % stated):
                message = (
                    f"'{path}' counts {stated:,} rows, but {self.rows:,} were read. Export the file again, or if it "
                    "counts something else, rename it"
                )
                source.warn(message, kind=Kind.MISCOUNTED)
        if not self._others:
            return
        unread = (
            f"{', '.join(repr(path[:60]) for path in list(self._others)[:5])} may hold answers too, and is not read"
        )
        if source.records and read == source.records.split(","):
            source.note(unread)
        elif lists := [path for path, is_list in self._others.items() if is_list]:
            source.incomplete(f"{unread}. To read it as well, say {hints.records(','.join([*read, *lists]))}")
        else:
            source.incomplete(f"{unread}. Move it into the list, or if it holds none, say {hints.records(read[0])}")
