"""The two sides of a diff, as two scans in one project, so that one version of the judge scores both."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from harm_assets.ingest.recipes import source_files
from harm_assets.project import Project
from harm_assets.project.scanning import (
    Judge,
    Scan,
    find_scan,
    judging_project,
    lending_config,
    registration,
    with_judge,
)
from harm_assets.project.scans import ScannedLogs
from harm_resources.errors import InputError
from harm_resources.store.datasets import Registration
from harm_resources.store.home import Home


def open_diff(
    old: Path,
    new: Path,
    judge: Judge,
    config: Path | None,
    home: Home,
    columns: Sequence[str] = (),
    records: str | None = None,
) -> Project:
    """A project whose first dataset is the new logs, which name the old ones."""
    loaded, judge = with_judge(lending_config(config, home), judge)
    before = find_scan([old], loaded.config, home, columns, records)
    after = find_scan([new], loaded.config, home, columns, records, reserved=[before.name])
    sides = [before] if after.places == before.places else [after, before]
    if not (columns or records):
        sides = [_with_earlier_flags(side) for side in sides]
    if sides[1:]:
        _check_apart(old, new, before, after)
    scans = [(side, _with_earlier_bounds(registration(side, judge, loaded, home), side.earlier)) for side in sides]
    scans[0] = sides[0], replace(scans[0][1], compared_with=before.name)
    return judging_project(scans, loaded, home)


def _with_earlier_flags(side: Scan) -> Scan:
    """Logs that were scanned with --column or --records are read in the same way."""
    options = side.earlier and side.earlier.options
    if not options or not options.get("mapped_by_flags"):
        return side
    return replace(side, logs=ScannedLogs(path=side.logs.path, others=[], **options))


def _with_earlier_bounds(own: Registration, earlier: Registration | None) -> Registration:
    """A diff neither lifts a scan's checks, nor asks the UI to keep its sides current."""
    if not earlier or earlier.options is None:
        own = replace(own, options=None, config=None)
    if not earlier:
        return own
    return replace(own, fail_above=earlier.fail_above, fail_on_regression=earlier.fail_on_regression)


def _check_apart(old: Path, new: Path, before: Scan, after: Scan) -> None:
    """Where one holds the other, a side's latest run could be compared with itself, and pass."""
    old_files, new_files = ({file.resolve() for file in source_files(side.logs)} for side in (before, after))
    [old_path], [new_path] = before.logs.paths, after.logs.paths
    if (old_path.is_relative_to(new_path) or new_path.is_relative_to(old_path)) and (both := old_files & new_files):
        raise InputError(
            f"{min(both).name} is in both {old} and {new}, so it would be compared with itself. Name two paths that "
            "are apart. To compare a folder's latest run with the earlier ones, use `scan --fail-on-regression`."
        )
