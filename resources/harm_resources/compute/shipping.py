"""Carrying files to workers through Ray's object store, so that they need no shared disk."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import ray
from filelock import FileLock

from harm_resources.downloads import cache_folder
from harm_resources.rows import digest
from harm_resources.store.files import atomic

# Neither side holds more than this of a file in its own memory.
_PIECE_BYTES = 32 * 2**20


@dataclass(frozen=True)
class Shipment:
    """A folder's contents. Sending one is cheap: a node fetches the pieces only if it has no copy yet."""

    key: str
    pieces: dict[str, list[ray.ObjectRef]]

    @classmethod
    def pack(cls, contents: Mapping[str, Path]) -> "Shipment":
        """`contents` maps each place in the folder to the file or folder here that goes there."""
        pieces: dict[str, list[ray.ObjectRef]] = {}
        hashes = {}
        for name, file in _files(contents):
            pieces[name], checksum = [], hashlib.sha256()
            with file.open("rb") as handle:
                while piece := handle.read(_PIECE_BYTES):
                    checksum.update(piece)
                    pieces[name].append(ray.put(piece))
            hashes[name] = checksum.hexdigest()
        return cls(digest(hashes), pieces)

    def unpack(self) -> Path:
        """The folder on this node."""
        folder = cache_folder() / "shipped" / self.key
        if folder.exists():
            return folder
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if not folder.exists():
                with atomic(folder) as temporary:
                    self._write(temporary)
        return folder

    def _write(self, folder: Path) -> None:
        folder.mkdir()
        for name, pieces in self.pieces.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with (folder / name).open("wb") as handle:
                for piece in pieces:
                    handle.write(ray.get(piece))


def _files(contents: Mapping[str, Path]) -> Iterator[tuple[str, Path]]:
    for place, source in contents.items():
        for file in sorted(source.rglob("*")) if source.is_dir() else [source]:
            inner = file.relative_to(source)
            # A cloned model holds its weights a second time in .git.
            if file.is_file() and not any(part.startswith(".") for part in inner.parts):
                yield (place / inner).as_posix(), file
