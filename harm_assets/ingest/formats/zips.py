"""Zips of JSON members. Python 3.11's `zipfile` reads neither Zstandard nor a zip that has lost its end."""

import struct
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import IO, Any, NamedTuple

import zstandard
from pydantic_core import from_json

from harm_assets.ingest.formats import limits
from harm_assets.ingest.formats.json_lists import value_without
from harm_assets.ingest.formats.json_records import Cursor
from harm_assets.ingest.formats.source import Source
from harm_assets.ingest.formats.streams import Chunks, json_text
from harm_resources.errors import InputError

MAGIC = b"PK\x03\x04"
_ZSTANDARD = 93
# Magic, flags, method, CRC, packed and unpacked size, and the lengths of the name and of the extra field.
_HEADER = struct.Struct("<4s2xHH4xIIIHH")
_ZIP64 = struct.Struct("<HHQQ")
_SIZES_FOLLOW_THE_DATA = 8
_PARSED_AT_ONCE = 8_000_000  # bytes


class Member(NamedTuple):
    offset: int
    method: int
    crc: int
    packed: int
    size: int


class Zip:
    """An open zip. `members` has the last member of each name. A zip that has lost its end gives a warning."""

    def __init__(self, source: Source, stream: IO[bytes]) -> None:
        self._source, self._stream = source, stream
        self._zstandard = zstandard.ZstdDecompressor()
        try:
            with zipfile.ZipFile(stream) as archive:
                self.members = {
                    m.filename: Member(m.header_offset, m.compress_type, m.CRC, m.compress_size, m.file_size)
                    for m in archive.infolist()
                }
        except (zipfile.BadZipFile, NotImplementedError, ValueError):
            self.members = dict(self._from_the_start())
            source.warn_of_cut("the zip is cut off. Its whole members are read; any after them are missing")
        if sum(member.size for member in self.members.values()) > limits.max_unpacked(source.path.stat().st_size):
            raise InputError(limits.too_packed(source.name))

    def json(self, name: str, skip: Collection[str] = ()) -> Any:
        """A member's value. The keys in `skip` may be left out, and then do not count towards a record's limit."""
        if self.members[name].size <= _PARSED_AT_ONCE:
            with suppress(ValueError):  # The slower parser below takes more, and explains the rest.
                return from_json(b"".join(self._chunks(name)), cache_strings="keys")
        source = replace(self._source, name=f"{self._source.name}, {name[:80]!r}", encoding=None)
        with json_text(source, self._chunks(name)) as stream:
            cursor = Cursor(stream, source, typed=False)
            value = value_without(cursor, skip)
            if cursor.peek():
                raise cursor.error("more follows the JSON value. Copy the file again.")
            return value

    def _from_the_start(self) -> Iterator[tuple[str, Member]]:
        """Find the whole members of a cut zip, by the header in front of each."""
        stream, offset = self._stream, 0
        end = stream.seek(0, 2)
        while offset + _HEADER.size <= end:
            stream.seek(offset)
            magic, flags, method, crc, packed, size, named, extra = _HEADER.unpack(stream.read(_HEADER.size))
            name, more = stream.read(named), stream.read(extra)
            if packed == 0xFFFFFFFF and len(more) >= _ZIP64.size:
                *_, size, packed = _ZIP64.unpack_from(more)
            after = offset + _HEADER.size + named + extra + packed
            if magic != MAGIC or flags & _SIZES_FOLLOW_THE_DATA or after > end:
                return
            # The sizes are filled in once a member is written.
            if packed:
                yield name.decode(errors="replace"), Member(offset, method, crc, packed, size)
            offset = after

    def _chunks(self, name: str) -> Chunks:
        member, crc, size = self.members[name], 0, 0
        with suppress(zlib.error, zstandard.ZstdError, struct.error, EOFError, ValueError, OSError):
            unpacked = self._open(name, member)
            while size <= member.size and (chunk := unpacked.read(min(member.size + 1, 1 << 20))):
                crc, size = zlib.crc32(chunk, crc), size + len(chunk)
                yield chunk
        if (crc, size) != (member.crc, member.size):
            raise InputError(f"{self._source.name}: its member {name[:80]!r} is damaged. Copy the file again.")

    def _open(self, name: str, member: Member) -> IO[bytes]:
        if member.method not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, _ZSTANDARD):
            raise InputError(
                f"{self._source.name}: its member {name[:80]!r} is packed by the zip method {member.method}. "
                "Pack it with deflate or Zstandard."
            )
        self._stream.seek(member.offset)
        *_, named, extra = _HEADER.unpack(self._stream.read(_HEADER.size))
        self._stream.seek(named + extra, 1)
        info = zipfile.ZipInfo(name)
        info.compress_size = member.packed
        if member.method == _ZSTANDARD:
            info.file_size = member.packed
            return self._zstandard.stream_reader(zipfile.ZipExtFile(self._stream, "r", info), read_across_frames=True)
        info.compress_type, info.file_size = member.method, member.size
        return zipfile.ZipExtFile(self._stream, "r", info)  # type: ignore[return-value]
