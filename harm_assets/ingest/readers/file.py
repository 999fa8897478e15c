"""The file object that readers get. It unpacks, decodes and streams the content, within the size limits."""

import json
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from typing import IO, Any

from pydantic_core import from_json

from harm_assets.config.sources import Recorded
from harm_assets.ingest.formats import Diagnostics, Source, limits
from harm_assets.ingest.formats.files import chunks, seekable
from harm_assets.ingest.formats.json_lists import Path, values_at
from harm_assets.ingest.formats.json_records import past_gap, read_lines
from harm_assets.ingest.formats.text import lines, open_text, set_encoding
from harm_assets.ingest.formats.zips import Zip
from harm_resources.notices import Kind

_HEAD_BYTES = 1 << 16


class File:
    def __init__(self, source: Source, dataset: Sequence["File"] = ()) -> None:
        self._source, self._dataset, self._settled = source, dataset, False
        self.path = source.path
        # The path from the folder that holds all of the dataset's files.
        self.name = source.name

    @property
    def siblings(self) -> Iterator["File"]:
        """The dataset's other files, in any format."""
        return (file for file in self._dataset if file is not self)

    @cached_property
    def head(self) -> bytes:
        """The first 64 KiB."""
        head = b""
        with closing(chunks(self._source, may_be_cut=True)) as stream:
            while len(head) < _HEAD_BYTES and (chunk := next(stream, b"")):
                head += chunk
        return head[:_HEAD_BYTES]

    @cached_property
    def head_text(self) -> str:
        """`head` as text, with U+FFFD for bytes that cannot be decoded."""
        # RFC 4627's test tells the UTFs apart in any text that starts in ASCII.
        return self.head.decode(json.detect_encoding(self.head), "replace")

    @cached_property
    def head_json(self) -> Any:
        """The JSON object or array with which the file starts, as far as `head` holds it; else an empty dict."""
        text = self.head_text[past_gap(self.head_text, 0) :]
        if text.startswith(("{", "[")):
            with suppress(ValueError, RecursionError):
                return json.JSONDecoder(strict=False).raw_decode(text)[0]
            with suppress(ValueError):
                return from_json(text, allow_partial=True)
        return {}

    def lines(self) -> Iterator[tuple[int, str]]:
        """Each line's number, and its text without the line break."""
        with open_text(self._decoded()) as stream:
            for number, line in enumerate(lines(self._source, stream), 1):
                yield number, line.removesuffix("\n")

    def json_lines(self, *, may_be_cut: bool = False) -> Iterator[tuple[int, dict[str, Any]]]:
        """Each line's number and object. Any other line is reported as a problem.

        If the file `may_be_cut`, an unfinished last line is left out with a warning.
        """
        return read_lines(self._source if may_be_cut else self._decoded(), typed=False, may_be_cut=may_be_cut)

    def json_values(
        self, *paths: str, skip: Collection[str] = (), may_be_cut: bool = False
    ) -> Iterator[tuple[int, Path, Any]]:
        """The line, path and value of whatever is at these paths of a JSON document, in the document's order.

        `*` is any key or index: `json_values("eval.model", "samples.*")` gives the path ("eval", "model"), then
        ("samples", 0) and so on. One value is held at a time, without its keys in `skip`. If the file `may_be_cut`,
        the whole values before a cut are given, with a warning.
        """
        return values_at(self._source if may_be_cut else self._decoded(), paths, skip, may_be_cut)

    @contextmanager
    def zip(self) -> Iterator[Zip]:
        """The file as a zip of JSON members."""
        with self.open() as stream:
            yield Zip(self._source, stream)

    def open(self) -> AbstractContextManager[IO[bytes]]:
        """The bytes, as a stream that can seek."""
        return seekable(self._source)

    @property
    def max_unpacked(self) -> int:
        """The most bytes that a reader may unpack from this file."""
        return limits.max_unpacked(self.path.stat().st_size)

    @property
    def is_cut(self) -> bool:
        """Whether reading has found that the file's end is missing."""
        return self._source.is_cut

    def stated(self, verdict: str) -> Recorded | None:
        """The config's `recorded` options for this verdict. They are applied after the reader has given its answers."""
        return self._source.recorded.get(verdict)

    def note(self, message: str, count: int | None = None) -> None:
        """Tell the user something. A repeated message is shown once. `count` is how many rows it is about."""
        self._source.note(message, count)

    def warn(self, message: str, count: int | None = None) -> None:
        """Like `note`, for something that needs attention. It does not stop a pass: `incomplete` does."""
        self._source.warn(message, count)

    def incomplete(self, message: str, count: int | None = None) -> None:
        """Say that answers may be missing, with the cause and the fix. The dataset then passes no gate."""
        self._source.warn(message, count, Kind.INCOMPLETE)

    def check_total(self, what: str, stated: object, counted: float) -> None:
        """Compare a total that the log states, if it does, with the reader's. A difference passes no gate."""
        if type(stated) in (int, float) and stated != counted:
            message = (
                f"the log counts {stated:,} {what}, but {counted:,} were read. "
                "Export it again; if it is whole, its format may have changed"
            )
            self._source.warn(message, kind=Kind.MISCOUNTED)

    def problem(self, line: int, message: str) -> None:
        """Report a bad line, with the cause and the fix. Reading goes on, and the file is refused at the end."""
        self._source.problem(line, message)

    def _silent(self) -> "File":
        """The same file for a second pass, which reports nothing."""
        return File(replace(self._source, diagnostics=Diagnostics()))

    def _decoded(self) -> Source:
        if not self._settled:
            set_encoding(self._source)
            self._settled = True
        return self._source

    def _forget_head(self) -> None:
        for name in ("head", "head_text", "head_json"):
            vars(self).pop(name, None)
