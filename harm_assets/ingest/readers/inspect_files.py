"""Streams the header and the samples out of Inspect's two kinds of file."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from harm_assets.ingest.formats import zips
from harm_assets.ingest.readers.fields import mapping
from harm_assets.ingest.readers.file import File
from harm_assets.ingest.readers.inspect_events import BULKY
from harm_resources.errors import InputError
from harm_resources.rows import Record

FIRST_MEMBER = re.compile(rb"_journal/|header\.json|samples/.*_epoch_\d")
_SAMPLE = re.compile(r"samples/.*_epoch_\d+\.json", re.DOTALL)
_OTHER_MEMBER = re.compile(r"_journal/.*|(header|results|reductions|summaries)\.json|.*/")
_HEADER = ("status", "eval", "plan", "results", "total_samples")
# Bytes. The summaries are held whole, so a larger log is checked by its totals alone.
_LARGEST_SUMMARIES = 8_000_000


def is_log(head: Any) -> bool:
    spec = mapping(mapping(head).get("eval"))
    return "created" in spec and not spec.keys().isdisjoint(("task", "dataset"))


def is_listing(head: Any) -> bool:
    """Whether this is the `logs.json` or `eval-set.json` beside the logs of an eval set."""
    name, first = next(iter(mapping(head).items()), ("", None))
    return (name.endswith((".eval", ".json")) and is_log(first)) or {"eval_set_id", "tasks"} <= mapping(head).keys()


def is_sample(value: Any) -> bool:
    return isinstance(value, dict) and ("messages" in value or "output" in value)


def spec_of(file: File) -> Record:
    """The header's `eval`, which is empty if the file has none or is damaged."""
    file = file._silent()
    with suppress(InputError):
        if not _is_zip(file):
            return mapping(next((spec for *_, spec in file.json_values("eval", may_be_cut=True)), None))
        with file.zip() as archive:
            return mapping(_header(file, archive).get("eval"))
    return {}


def samples(file: File, header: Record) -> Iterator[tuple[int, Any]]:
    """Each sample, after its line. The `header` has its `eval` before the first, and is whole after the last."""
    return (_zipped if _is_zip(file) else _plain)(file, header)


def _is_zip(file: File) -> bool:
    return zips.MAGIC.startswith(file.head[:4])


def _plain(file: File, header: Record) -> Iterator[tuple[int, Any]]:
    for line, path, value in file.json_values(*_HEADER, "samples.*", skip=BULKY, may_be_cut=True):
        if path[0] != "samples":
            header[str(path[0])] = value
            continue
        if "eval" not in header:  # Another program has put the keys in another order.
            header |= {str(at[0]): part for _, at, part in file.json_values(*_HEADER, may_be_cut=True)}
        yield line, value


def _header(file: File, archive: zips.Zip) -> Record:
    start = next((name for name in ("header.json", "_journal/start.json") if name in archive.members), None)
    if start is None:
        raise InputError(f"{file.name}: has no header, so it is cut off or is no Inspect log. Copy it again.")
    return {"status": "started"} | mapping(archive.json(start))


def _zipped(file: File, header: Record) -> Iterator[tuple[int, Any]]:
    with file.zip() as archive:
        header.update(_header(file, archive))
        names = [name for name in archive.members if not _OTHER_MEMBER.fullmatch(name)]
        for odd in (name for name in names if not _SAMPLE.fullmatch(name)):
            if odd.startswith("samples/"):
                raise InputError(
                    f"{file.name}: its member {odd[:80]!r} is not a whole sample. If the log was converted to chunks, "
                    "give the original; if not, copy it again."
                )
            file.incomplete(f"its member {odd[:80]!r} is not one of Inspect's, and is not read. Give the original log")
            break
        for place, name in enumerate(filter(_SAMPLE.fullmatch, names), 1):
            yield place, archive.json(name, BULKY)
        if (summaries := archive.members.get("summaries.json")) and summaries.size <= _LARGEST_SUMMARIES:
            header["summaries"] = archive.json("summaries.json")
