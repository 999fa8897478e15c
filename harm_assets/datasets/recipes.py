"""What a dataset is made from, known without reading its rows."""

from pathlib import Path
from typing import TypeVar

from harm_assets.config.schema import SourceConfig
from harm_assets.datasets.formats import find_files
from harm_assets.datasets.options import EACH_FILE
from harm_assets.datasets.presets import DATASET_PRESETS, SUITE_PRESETS, Preset
from harm_resources.downloads import Download
from harm_resources.home import Home
from harm_resources.rows import digest

# Raise it when the same files and options would give other rows.
READER_REVISION = 1

Source = TypeVar("Source", bound=SourceConfig)


def preset_of(source: SourceConfig) -> Preset | None:
    return (DATASET_PRESETS | SUITE_PRESETS).get(source.preset or "")


def with_defaults(source: Source) -> Source:
    preset = preset_of(source)
    defaults = preset.defaults if preset else {}
    return source.model_copy(update={key: v for key, v in defaults.items() if getattr(source, key) is None})


def source_files(source: SourceConfig) -> list[Path]:
    """The files to read. Public data is downloaded on first need."""
    preset = preset_of(source)
    return [preset.fetch()] if preset else find_files(Path(str(source.path)))


def recipe(source: SourceConfig, home: Home) -> str:
    """A hash of the files' contents and the options. Moving or touching a file does not change it."""
    preset = preset_of(source)
    content: object
    if preset and isinstance(preset.source, Download):
        content = [preset.source.name, preset.source.sha256]
    else:
        files = source_files(source)
        content = [
            home.content_hash(files),
            [file.name for file in files if EACH_FILE in (source.model or "")],
        ]
    options = with_defaults(source).model_dump(mode="json", exclude={"path", "preset", "stress"}, exclude_defaults=True)
    return digest(READER_REVISION, content, options)[:16]
