"""Hashes that tell whether a stored dataset is stale, without reading its rows."""

import os
import time
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import TypeVar

from harm_assets.config.sources import EACH_FILE, SourceConfig
from harm_assets.ingest.formats.search import each_once, shared_folder
from harm_assets.ingest.other_files import why_unopenable
from harm_assets.ingest.presets import DATASET_PRESETS, SUITE_PRESETS, Preset
from harm_assets.ingest.readers.registry import READERS, TABLE, dataset_files, reader, revisions
from harm_assets.ingest.times import dates_in, time_in_name
from harm_resources.downloads import Download
from harm_resources.rows import digest
from harm_resources.store.entries import Body, Fact
from harm_resources.store.home import Home

# Raise it when the same files and options would give other rows.
READER_REVISION = 7
_SETTLED_SECONDS = 1

Config = TypeVar("Config", bound=SourceConfig)


def preset_of(source: SourceConfig) -> Preset | None:
    return (DATASET_PRESETS | SUITE_PRESETS).get(source.preset or "")


def with_defaults(source: Config) -> Config:
    preset = preset_of(source)
    defaults = preset.defaults if preset else {}
    return source.model_copy(update={key: v for key, v in defaults.items() if getattr(source, key) is None})


def source_files(source: SourceConfig) -> list[Path]:
    """The files to read. Public data is downloaded on first need."""
    if preset := preset_of(source):
        return [preset.fetch()]
    return each_once(file for path in source.paths for file in dataset_files(path, source))


def recipe(source: SourceConfig, home: Home) -> str:
    """A hash of the files' contents and the options. Moving or touching a file does not change it."""
    content: object
    if download := _download(source):
        # A version is needed before the file is here, so its hash enters only once it differs from the first.
        seen = _seen(download, home)
        content = [download.name, download.sha256, *([seen["now"]] if seen and seen["now"] != seen["first"] else [])]
    else:
        files = source_files(source)
        content = [
            digest([hash for _, hash in fingerprints(files, home).values()]),
            [file.name for file in files if EACH_FILE in (source.model or "")],
        ]
    return digest(1, content, _options(source))[:16]


def _options(source: SourceConfig) -> dict[str, object]:
    elsewhere = {"path", "preset", "stress", "turns", *(["policy_columns"] if source.preset else [])}
    return with_defaults(source).model_dump(mode="json", exclude=elsewhere, exclude_defaults=True)


def fingerprints(files: Sequence[Path], home: Home) -> dict[Path, tuple[str | None, str]]:
    """Each file's stamp and hash. One that a stored dataset has seen with this stamp is not opened."""
    known, stamps = _known_files(home), {file: _stamp(file) for file in files}
    return {f: (stamp, known[stamp]["hash"] if stamp in known else _hash(f, home)) for f, stamp in stamps.items()}


def _hash(file: Path, home: Home) -> str:
    return f"{file.name} cannot be opened" if why_unopenable(file) else home.file_hash(file)


def _stamp(file: Path) -> str | None:
    """None while the file is so new that it could change again within one tick of the file system's clock."""
    try:
        stat = file.stat()
    except OSError:
        return None
    state = f"{stat.st_dev} {stat.st_ino} {stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"
    return state if time.time() - stat.st_ctime > _SETTLED_SECONDS else None


def _known_files(home: Home, read_with: str | None = None) -> dict[str | None, Body]:
    datasets = (d for d in home.journal.current("dataset").values() if read_with in (None, d.get("read_with")))
    return {file["stamp"]: file for dataset in datasets for file in dataset.get("sources", ()) if file["stamp"]}


def reading(source: SourceConfig | None = None, home: Home | None = None) -> str:
    """What else decides the rows. Trained judges and answers follow the recipe alone, so this can move freely."""
    files = source_files(source) if source and source.path else []
    known = _known_files(home, options_and_readers(source)) if home and source else {}
    formats = {file: known[stamp]["format"] for file in files if (stamp := _stamp(file)) in known}
    readers = revisions(files, source, formats) if source else []
    # A log may take its model from its path.
    named = files if source and (EACH_FILE in (source.model or "") or source.files_name_models or readers) else []
    folder = os.path.commonpath([file.parent for file in named]) if named else ""
    turns = ["last"] if source and source.turns == "last" else []
    # A table may take its time from its path too.
    times = [] if named or not files else _times_in_names(files)
    if source and (day := folder_time(source, files)):
        times.append(day)
    return digest(READER_REVISION, [file.relative_to(folder) for file in named], *readers, *turns, *times)[:8]


def _times_in_names(files: Sequence[Path]) -> list[datetime]:
    folder = os.path.commonpath([file.parent for file in files])
    return [date.time for file in files for date in dates_in(file.relative_to(folder).as_posix())]


def folder_time(source: SourceConfig, files: Sequence[Path]) -> datetime | None:
    """The date of tonight's folder, where that is the only one in the dataset's."""
    return time_in_name(shared_folder(files, source.paths)) if source.path and files else None


def options_and_readers(source: SourceConfig) -> str:
    """A hash of all that decides a file's rows, other than the files."""
    readers = [(name, reader(name).revision) for name in READERS.names() if name != TABLE]
    return digest(READER_REVISION, readers, _options(source), source.turns)[:16]


def suite_version(source: SourceConfig, home: Home) -> str:
    """A version of a suite that is equal in two homes only if their files are."""
    download = _download(source)
    seen = download and _seen(download, home)
    pinned = not download or not seen or seen["now"] == download.sha256
    return recipe(source, home) if pinned else digest(recipe(source, home), seen and seen["now"])[:16]


def download_facts(source: SourceConfig, home: Home) -> list[Fact]:
    download = _download(source)
    return [("download", download.name, _seen(download, home))] if download else []


def _download(source: SourceConfig) -> Download | None:
    preset = preset_of(source)
    return preset.source if preset and isinstance(preset.source, Download) else None


def _seen(download: Download, home: Home) -> dict[str, str] | None:
    """The hash that this home first saw for a public file, and the one that the file has now."""
    seen = home.journal.get("download", download.name)
    if not download.path.exists():
        return seen
    now = home.file_hash(download.path)
    return {
        "first": seen["first"] if seen else download.sha256 if download.strict and download.sha256 else now,
        "now": now,
    }
