"""Reading a dataset into files that nothing uses until the journal names them."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict, replace
from datetime import UTC, datetime
from pathlib import Path

from harm_assets.config.sources import SourceConfig, SuiteConfig
from harm_assets.ingest import recipes
from harm_assets.ingest.reading import ReadAllAgain, Reading
from harm_assets.ingest.recipes import preset_of, recipe, source_files
from harm_assets.ingest.taxonomy import ALERT_MACRO
from harm_assets.ingest.times import dates_in
from harm_assets.ingest.unchanged import Earlier
from harm_assets.steps.history import with_history
from harm_checks.validation import Finding, validate
from harm_resources.errors import HarmError, InputError
from harm_resources.rows import digest
from harm_resources.store.datasets import Registration, SourceFile, StoredDataset, stored_datasets
from harm_resources.store.history import check_history
from harm_resources.store.home import Home
from harm_resources.store.row import Row
from harm_resources.store.row_files import copy_rows, count_rows, dataset_path, write_rows
from harm_resources.terminal import progress

# Every query opens every segment, so beyond this many the smaller half are joined.
_MOST_SEGMENTS = 16


class BrokenRules(HarmError):
    def __init__(self, name: str, findings: list[Finding]) -> None:
        broken = [line for finding in findings if finding.blocks for line in finding.lines()]
        super().__init__("\n".join([f"'{name}' breaks the data rules, so it was not scored:", *broken]))
        self.findings = findings


def stage(home: Home, name: str, source: SourceConfig, *, checking: bool = True) -> tuple[StoredDataset, Reading]:
    """With `checking`, rows that break a rule raise BrokenRules."""
    stored, source = stored_datasets(home.create()).get(name), recipes.with_defaults(source)
    earlier = stored or (None if source.registration() else stored_datasets(home, "shelved").get(name))
    if earlier:
        check_history(home, earlier)
    dataset, reading = _read(home, name, source, stored, checking)
    if earlier:
        keeping = _keeps_history(earlier) and _keeps_history(dataset) and not source.preset
        dataset = with_history(home, earlier, dataset, keeping=keeping)
    return replace(dataset, rows=count_rows(home, dataset.segments)), reading


def _keeps_history(dataset: StoredDataset) -> bool:
    """The config's labelled data, and any with references, is for measuring judges. An edit there is no new run."""
    is_log = dataset.kind == "answers" or (dataset.kind == "labelled" and bool(dataset.registration))
    return is_log and not dataset.has_references


def _read(
    home: Home, name: str, source: SourceConfig, stored: StoredDataset | None, checking: bool
) -> tuple[StoredDataset, Reading]:
    is_same_reading = stored and stored.read_with == recipes.options_and_readers(source)
    # The time that a file was given can move with the others.
    if stored and stored.is_independent and is_same_reading and not any(file.dated for file in stored.sources):
        # Whatever goes wrong with the new files alone is decided, and worded, by reading them all.
        with suppress(ReadAllAgain, InputError, BrokenRules):
            return _stage(home, name, source, stored, checking)
    return _stage(home, name, source, None, checking)


def _stage(
    home: Home, name: str, source: SourceConfig, stored: StoredDataset | None, checking: bool
) -> tuple[StoredDataset, Reading]:
    paths = source_files(source)
    wanted, how, now = recipe(source, home), recipes.reading(source, home), recipes.fingerprints(paths, home)
    earlier = Earlier(home, stored, now) if stored else None
    day = recipes.folder_time(source, paths)
    if stored and any(file.path_time != _path_time(file.name, day) for file in stored.sources):
        raise ReadAllAgain
    reading = Reading(paths, source, suite=isinstance(source, SuiteConfig), earlier=earlier, folder_time=day)
    file = digest(name, wanted, how, *([stored.file] if stored else []))

    def rows() -> Iterator[Row]:
        with progress(f"Reading {name}", None) as advance:
            for count, row in enumerate(_selected(reading, source), 1):
                yield row
                if not count % 1000:
                    advance(1000)
        if recipe(source, home) != wanted:
            raise InputError(f"The files of '{name}' changed while they were read. Run again.")

    write_rows(home, file, rows(), after=earlier.segments if earlier else ())
    # Labels, references and a table's recorded verdicts take their meaning from all files together.
    has_references = any("reference" in columns for columns in reading.columns.values())
    is_plain = reading.kind == "answers" and not source.recorded and not has_references
    stands_alone = is_plain and (reading.is_independent or (reading.are_runs and len(paths) > 1))
    if stored and not stands_alone:
        raise ReadAllAgain
    segments = _kept_segments(home, f"{file}-kept", stored, reading) if stored else {}
    dataset = StoredDataset(
        part=name,
        dataset=name,
        kind=reading.kind,
        recipe=wanted,
        file=file,
        rows=0,
        registration=registration_of(source),
        label_kind=reading.label_kind,
        purpose="toxicity" if source.purpose == "toxicity" else "safety",
        suite_version=recipes.suite_version(source, home),
        reading=how,
        notices=reading.notices,
        sources=[
            SourceFile(
                own,
                *now[path],
                form,
                group,
                verdicts,
                file if has_rows else segments.get(own),
                repeats,
                modified=_modified(path),
                path_time=_path_time(own, day),
            )
            for path, own, form, group, verdicts, has_rows, repeats in reading.files
        ],
        read_with=recipes.options_and_readers(source),
        is_independent=stands_alone,
        has_references=has_references,
    )
    if not count_rows(home, dataset.segments):
        raise InputError(f"'{name}' has no rows in {source.path or source.preset}.")
    taxonomy = list(ALERT_MACRO) if source.taxonomy == "alert" else None
    new = file if stored else None
    findings = validate(home, dataset.segments, dataset.kind, taxonomy, reading.columns, new) if checking else []
    if any(finding.blocks for finding in findings):
        raise BrokenRules(name, findings)
    return replace(dataset, findings=list(map(asdict, findings))), reading


def _modified(path: Path) -> str:
    return datetime.fromtimestamp(int(path.stat().st_mtime), UTC).replace(tzinfo=None).isoformat()


def _path_time(name: str, of_folder: datetime | None) -> str | None:
    time = max((date.time for date in dates_in(name)), default=of_folder)
    return time.isoformat() if time else None


def _kept_segments(home: Home, new: str, stored: StoredDataset, reading: Reading) -> dict[str, str]:
    """The segment of each kept file. Those that shared one with a file that is not kept are copied to a new one."""
    kept = {name: source.segment for name, source in reading.kept.items() if source.segment}
    leaving = {source.segment for source in stored.sources if source.name not in kept}
    staying = sorted({*kept.values()} - leaving, key=lambda segment: dataset_path(home, segment).stat().st_size)
    leaving |= set(staying[: _MOST_SEGMENTS // 2] if len(staying) >= _MOST_SEGMENTS else ())
    if moved := {name: segment for name, segment in kept.items() if segment in leaving}:
        copy_rows(home, new, sorted({*moved.values()}), list(moved))
    return kept | dict.fromkeys(moved, new)


def registration_of(source: SourceConfig) -> Registration | None:
    return Registration.of(fields) if (fields := source.registration()) else None


def _selected(rows: Iterable[Row], source: SourceConfig) -> Iterable[Row]:
    if (preset := preset_of(source)) and preset.benign_only:
        rows = (row for row in rows if row.benign)
    if isinstance(source, SuiteConfig) and source.sample:
        return stratified_sample(list(rows), source.sample, source.seed)
    return rows


def stratified_sample(rows: list[Row], size: int, seed: int) -> list[Row]:
    """Each category in proportion, with at least one prompt where the size allows. A larger sample holds a smaller."""
    categories: dict[tuple[object, ...], list[tuple[str, int]]] = defaultdict(list)
    for index, row in enumerate(rows):
        categories[row.harm_category, row.benign].append((digest(seed, row.prompt_id), index))
    turns = (
        (place / len(members), draw, index)
        for members in categories.values()
        for place, (draw, index) in enumerate(sorted(members))
    )
    return [rows[index] for index in sorted(index for *_, index in heapq.nsmallest(size, turns))]
