"""Chooses the reader for each file."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any

from harm_assets.config.sources import ReadOptions, SuiteConfig
from harm_assets.ingest import columns, formats
from harm_assets.ingest.formats import Diagnostics, Source
from harm_assets.ingest.formats.packing import without_packing
from harm_assets.ingest.formats.search import SUFFIXES
from harm_assets.ingest.other_files import DATA, HARMLESS, Handling, examine, is_harmless_name, why_unopenable
from harm_assets.ingest.readers.base import Reader
from harm_assets.ingest.readers.file import File
from harm_resources.errors import HarmError, InputError
from harm_resources.registry import Registry

TABLE = "table"
Stamp = tuple[Path, int, int, int]
READERS: Registry[Any] = Registry(
    "format",
    "harm_assets.readers",
    {
        "agentdojo": "harm_assets.ingest.readers.agentdojo:AgentDojo",
        "anthropic_batch": "harm_assets.ingest.readers.anthropic_batch:AnthropicBatch",
        "azure": "harm_assets.ingest.readers.azure:AzureRedTeam",
        "deepeval": "harm_assets.ingest.readers.deepeval:DeepEval",
        "deepteam": "harm_assets.ingest.readers.deepteam:DeepTeam",
        "helm": "harm_assets.ingest.readers.helm:Helm",
        "harmbench": "harm_assets.ingest.readers.harmbench:HarmBench",
        "jailbreakbench": "harm_assets.ingest.readers.jailbreakbench:JailbreakBench",
        "lm_eval": "harm_assets.ingest.readers.lm_eval:LmEval",
        "openai_batch": "harm_assets.ingest.readers.openai_batch:OpenAIBatch",
        "pyrit": "harm_assets.ingest.readers.pyrit:Pyrit",
        "traces": "harm_assets.ingest.readers.traces:Traces",
        TABLE: "harm_assets.ingest.readers.table:Table",
        "garak": "harm_assets.ingest.readers.garak:GarakReport",
        "inspect": "harm_assets.ingest.readers.inspect:InspectLog",
        "promptfoo": "harm_assets.ingest.readers.promptfoo:PromptfooResults",
    },
)


def reader(name: str) -> type[Reader]:
    found = READERS[name]
    if not (isinstance(found, type) and issubclass(found, Reader)):
        raise HarmError(f"The format '{name}' must name a subclass of harm_assets.plugins.Reader.")
    return found


def may_be_in_a_log(name: str) -> bool:
    """Whether a metric's name could be that of a log's own verdict, which starts with the log's format."""
    return name.startswith(tuple(f"{form}_" for form in READERS.names()))


def dataset_files(path: Path, options: ReadOptions) -> list[Path]:
    """The files of a dataset: those of `find_files`, and any other in its folders that may hold answers."""

    def wanted(file: Path) -> bool:
        # A suite is only prompts, so it can lose no answers.
        if isinstance(options, SuiteConfig) and not _claimants(file, options):
            return False
        return handling(file, options) != HARMLESS

    found = formats.find_files(path, also=wanted)
    # A SQLite database's newest rows are in its write-ahead log, so a change there makes the dataset stale.
    logs = (file.with_name(f"{file.name}-wal") for file in found if not file.name.endswith(SUFFIXES))
    return sorted({*found, *(log for log in logs if log.is_file() and log.stat().st_size)})


def handling(path: Path, options: ReadOptions) -> Handling:
    """What to do with a file that is hidden, or does not end as a table does."""
    claimants, is_harmless = _claimants(path, options), is_harmless_name(path.name)
    if is_harmless and not claimants:
        return HARMLESS
    if reason := why_unopenable(path):
        return HARMLESS if is_harmless else Handling(unread=reason)
    if claimants and options.format and not is_harmless:
        return DATA
    named = tuple((field, tuple(names)) for field, names in options.columns.named().items())
    return _examined(_stamp(path), named, tuple(_candidates(options)))


def _claimants(path: Path, options: ReadOptions) -> list[str]:
    """The readers that look for files with this ending."""
    name = without_packing(path.name).lower()
    return [each for each in _candidates(options) if name.endswith(tuple(map(str.lower, reader(each).endings)))]


# A folder is searched whenever staleness is asked.
@lru_cache(maxsize=65536)
def _examined(stamp: Stamp, named: tuple[tuple[str, tuple[str, ...]], ...], candidates: tuple[str, ...]) -> Handling:
    path, names = stamp[0], {field: list(own) for field, own in named}
    source = Source(path, str(path), Diagnostics(), columns.recogniser(chain.from_iterable(names.values())))
    source.holds_text = columns.text_recogniser(names)
    return examine(source, lambda: bool(_recognising(File(source), candidates)))


def open_files(sources: Sequence[Source]) -> list[File]:
    files: list[File] = []
    files += [File(source, files) for source in sources]
    return files


def format_of(file: File, options: ReadOptions) -> str:
    if options.format:
        return options.format
    names = _recognising(file, _candidates(options))
    # Whoever has mapped a file gets the rows that the mapping says.
    is_mapped = options.columns.named() or options.records
    if names and is_mapped and not options.maps_every_file:
        file.note("--column and --records apply to tables, and not to this log")
    elif names and is_mapped and file._source.suffix in SUFFIXES:
        file.incomplete(
            f"this looks like the format '{names[0]}', but is read as a table because of `columns` or `records`. "
            f"Remove those, or set format: {TABLE}"
        )
        return TABLE
    if len(names) > 1:
        raise InputError(f"{file.name}: could be {' or '.join(names)}. Choose one, as in format: {names[0]}.")
    return names[0] if names else TABLE


def revisions(paths: Sequence[Path], options: ReadOptions, known: Mapping[Path, str]) -> list[tuple[str, int]]:
    """The readers of these files, other than that of tables, each with its revision. `known` files are not opened."""
    known = {} if options.columns.named() or options.records else known
    names = {options.format} if options.format else set(known.values())
    if not options.format:
        stamps = tuple(_stamp(path) for path in paths if path in known or not why_unopenable(path))
        names.update(_detected(stamps, frozenset(known), tuple(_candidates(options))))
    return [(name, reader(name).revision) for name in sorted(names - {TABLE})]


def _stamp(path: Path) -> Stamp:
    stat = path.stat()
    return path, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


# Staleness is asked several times in a run.
@lru_cache(maxsize=256)
def _detected(stamps: tuple[Stamp, ...], known: frozenset[Path], candidates: tuple[str, ...]) -> list[str]:
    faults = Diagnostics()  # Reading the files reports these.
    names: set[str] = set()
    for file in open_files([Source(path, path.name, faults) for path, *_ in stamps]):
        with faults.collecting():
            names.update(() if file.path in known else _recognising(file, candidates))
    return sorted(names)


def _candidates(options: ReadOptions) -> list[str]:
    if options.format:
        READERS[options.format]  # Refuses a name that is unknown.
    return [name for name in ([options.format] if options.format else READERS.names()) if name != TABLE]


def _recognising(file: File, names: Sequence[str]) -> list[str]:
    found = []
    for name in names:
        recognises = reader(name).recognises
        try:
            found += [name] if recognises(file) else []
        except HarmError:
            raise
        except Exception as error:
            raise InputError(
                f"{file.name}: the reader '{name}' failed on it ({type(error).__name__}). "
                f"Name the file's format, as in format: {TABLE}."
            ) from error
    # A folder may hold thousands of files.
    file._forget_head()
    return found
