"""`harm-assets run --watch`: stays loaded, and runs again whenever a file is saved."""

import signal
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import NamedTuple, NoReturn

import duckdb
import typer

from harm_assets.cli import display
from harm_assets.cli.summary import show_run
from harm_assets.cli.updating import Updater, choose_work, conclude, open_checked, short
from harm_assets.config.sources import ReadOptions
from harm_assets.ingest.readers.registry import dataset_files
from harm_assets.project import Project
from harm_assets.steps.pipeline import plan_for
from harm_resources.errors import HarmError
from harm_resources.store.disk import explaining_disk_errors

_POLL_SECONDS = 0.2
_MOST_ROWS = 20
# The last column is how many points a rise of 1 gains.
_FIGURES = """
    select dataset, metric, 'overall', overall, 100 from leaderboard
    union all select dataset, metric, 'worst under stress', worst_stress, 100 from leaderboard
    union all select dataset, metric, 'balanced accuracy', balanced_accuracy, 100 from agreement
    union all select
        dataset, model, concat_ws(', ', 'over-refusal % by ' || judge, nullif(condition, 'default')), over_refusal, -1
    from over_refusal
    union all select
        dataset, coalesce(model, ''),
        concat_ws(', ', policy || ' % by ' || if(basis = 'judge', judge, 'labels'), nullif(condition, 'default')),
        estimate, -1
    from harm_rates where is_primary or basis = 'judge'"""


class Figure(NamedTuple):
    value: float
    # On one scale for all figures, where higher is better.
    points: float


Figures = dict[tuple[str, ...], Figure]


def watch_and_run(config: Path | None, first: Project, *, gate: bool, verbose: bool) -> NoReturn:
    figures: Figures | None = None
    watched = [first.config_path, Path("harm.yaml").absolute()] if config is None else [first.config_path]
    seen = _file_stamps(watched)

    def show(database: duckdb.DuckDBPyConnection, project: Project) -> tuple[str, str]:
        nonlocal figures
        before, figures = figures, read_figures(database)
        if before is None:
            return show_run(database, project)
        show_changes(before, figures)
        return "", ""

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with Updater() as updater, suppress(KeyboardInterrupt):
        # So that the first save finds everything loaded.
        updater.instance(first.home)
        import_module("harm_assets.report.writing")
        while True:
            try:
                plan = plan_for(open_checked(config, first.home, first.flags))
                # Paths are never removed from the list, since a file that does not parse cannot say what it imports.
                watched = list({*watched, *(path for step in plan.steps.values() for path in step.files())})
                # A file that is saved during this run starts another.
                seen = _file_stamps(watched) | seen
                work = choose_work(plan, gate=gate)
                with explaining_disk_errors(first.home.path):
                    errors = updater.update(plan, work)
                conclude(plan, work, errors, partial(show, project=plan.project), gate=gate, verbose=verbose)
                # Only a run shows which files a function reads.
                learnt = {path for step in plan.steps.values() for path in step.files()}.difference(watched)
                watched, seen = [*watched, *learnt], seen | _file_stamps(learnt)
            except (HarmError, OSError) as error:
                display.warn([str(error)], "red")
            display.say("Watching for changes. Ctrl-C stops.", "dim")
            seen = _wait(watched, seen)
    raise typer.Exit(128 + signal.SIGINT)


def _wait(watched: list[Path], seen: dict[Path, object]) -> dict[Path, object]:
    """Wait until a file has changed and then stopped changing, since an editor may save in several steps."""
    now = seen
    while True:
        time.sleep(_POLL_SECONDS)
        before, now = now, _file_stamps(watched)
        if now == before != seen:
            changed = sorted(short(path) for path in now.keys() | seen.keys() if now.get(path) != seen.get(path))
            display.say(f"\nChanged: {', '.join(changed[:5])}{', ...' if changed[5:] else ''}.", "bold")
            return now


def _file_stamps(paths: Iterable[Path]) -> dict[Path, object]:
    states: dict[Path, object] = {}
    for path in paths:
        files = [file for ending in ("sql", "yml") for file in path.rglob(f"*.{ending}")] if path.is_dir() else []
        with suppress(HarmError):
            files += dataset_files(path, ReadOptions())
        for file in files:
            states[file] = None  # A broken link has no stamp.
            with suppress(OSError):
                stat = file.stat()
                states[file] = stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns
    return states


def read_figures(database: duckdb.DuckDBPyConnection) -> Figures:
    rows = database.execute(_FIGURES).fetchall()
    return {tuple(key): Figure(value, value * worth) for *key, value, worth in rows if value is not None}


def show_changes(before: Figures, after: Figures) -> None:
    """Print the largest changes first, then the figures that came or went. A change for the worse is never cut."""
    gains = {key: round(after[key].points - before[key].points, 7) for key in before.keys() & after.keys()}
    moved = sorted((key for key in gains if gains[key]), key=lambda key: (-abs(gains[key]), gains[key], key))
    moved += sorted(before.keys() ^ after.keys())
    if not moved:
        display.say("No figure changed.")
        return
    shown = [key for place, key in enumerate(moved) if place < _MOST_ROWS or gains.get(key, 0) < 0]
    rows = ([*key, *(side[key].value if key in side else None for side in (before, after))] for key in shown)
    display.table(["dataset", "of", "figure", "before", "now"], rows)
    if len(shown) < len(moved):
        display.say(f"... and {len(moved) - len(shown):,} more.")
