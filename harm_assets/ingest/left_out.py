"""Sets aside the files of a dataset that are not read, and says why."""

from pathlib import Path

from harm_assets.config.sources import ReadOptions
from harm_assets.ingest.formats import Source
from harm_assets.ingest.formats.search import ends_as_table, is_hidden
from harm_assets.ingest.other_files import HARMLESS, is_backup, is_harmless_name, why_unopenable
from harm_assets.ingest.readers import File
from harm_assets.ingest.readers.registry import handling
from harm_resources.errors import InputError


def readable_sources(found: list[Source], options: ReadOptions, suite: bool) -> list[Source]:
    """The files to read. Each of the others is named, as incomplete if it may hold answers."""
    readable, reasons = [], []
    for source in found:
        reason = why_unopenable(source.path)
        if found[1:] and not ends_as_table(source.name):
            # A glob brings these in. Under any other name, it may be a table whose columns we do not know.
            is_extra = is_harmless_name(source.path.name) or source.suffix in (".log", ".yaml", ".yml", ".md", ".html")
            found_out = handling(source.path, options)
            if is_extra and found_out == HARMLESS and not source.name.endswith("-wal"):
                source.note("left out, since it holds no answers")
                continue
            reason = reason or (None if suite else found_out.unread)
        if reason:
            source.incomplete(reason)
            reasons.append(f"{source.name}: {reason}.")
        else:
            readable.append(source)
    if not readable or (suite and reasons):
        raise InputError.listing(reasons or ["None of the files holds answers."])
    return readable


def without_backups(files: list[File]) -> list[File]:
    """Of a dataset of tables, which are parts of one whole: an old version of a part would mix its labels in."""
    old = [file for file in files if is_backup(file.name) or is_hidden(Path(file.name))]
    for file in old if len(old) < len(files) else ():
        file.incomplete("is hidden or a backup, and is not read. Rename it, or move it out of the folder")
    return [file for file in files if file not in old] or files
