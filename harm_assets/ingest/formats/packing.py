"""The kinds of compression that any file may have."""

import bz2
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Callable
from typing import IO, Any

import zstandard

ENDINGS = (".gz", ".bz2", ".xz", ".zst", ".zstd")
DAMAGE = (EOFError, zlib.error, gzip.BadGzipFile, lzma.LZMAError, zstandard.ZstdError)


class _Zstandard(io.RawIOBase):
    """Unlike the library's own stream, it notices a file that ends inside a frame."""

    def __init__(self, packed: IO[bytes]) -> None:
        self._packed, self._rest = packed, memoryview(b"")
        self._frame = zstandard.ZstdDecompressor().decompressobj()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._rest:
            # Little at a time, since a few bytes can unpack to megabytes.
            data = (self._frame.unused_data if self._frame.eof else b"") or self._packed.read(1 << 10)
            if not data and not self._frame.eof:
                raise EOFError
            if not data:
                return 0
            if self._frame.eof:
                self._frame = zstandard.ZstdDecompressor().decompressobj()
            self._rest = memoryview(self._frame.decompress(data))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size


_KINDS: dict[str, tuple[bytes, Callable[[Any], Any]]] = {
    "gzip": (rb"\x1f\x8b", gzip.open),
    "bzip2": (rb"BZh[1-9](1AY|\x17rE)", bz2.open),
    "xz": (rb"\xfd7zXZ", lzma.open),
    "Zstandard": (rb"\x28\xb5\x2f\xfd", lambda stream: io.BufferedReader(_Zstandard(stream), 1 << 20)),
}


def packing_of(start: bytes) -> str | None:
    return next((name for name, (magic, _) in _KINDS.items() if re.match(magic, start)), None)


def unpacked(stream: IO[bytes], packing: str) -> IO[bytes]:
    return _KINDS[packing][1](stream)


def without_packing(name: str) -> str:
    """A file's name without an ending such as `.gz`."""
    return name.rpartition(".")[0] if name.lower().endswith(ENDINGS) else name
