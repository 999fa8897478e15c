"""The Dagster instance in the home, and clearing up after runs that were killed."""

from collections.abc import Collection
from pathlib import Path

import dagster as dg

from harm_resources.store import run_locks
from harm_resources.store.files import atomic
from harm_resources.store.home import Home

INTERRUPTED = "harm/interrupted"
_UNFINISHED = [dg.DagsterRunStatus[name] for name in ("QUEUED", "STARTING", "STARTED", "CANCELING")]
_SETTINGS = """\
telemetry:
  enabled: false
nux:
  enabled: false
# Capturing a run's output would take the terminal from its progress bars, and keep whatever a judge prints.
compute_logs:
  module: dagster.core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager
concurrency:
  pools:
    default_limit: 1
    granularity: op
run_monitoring:
  enabled: true
  free_slots_after_run_end_seconds: 10
retention:
  sensor:
    purge_after_days:
      skipped: 1
      failure: 7
"""


def dagster_home(home: Home) -> Path:
    """The instance's folder. Its dagster.yaml is written once, and is the user's to change."""
    folder = home.create().path / "dagster"
    if not (folder / "dagster.yaml").exists():
        with atomic(folder / "dagster.yaml") as temporary:
            temporary.write_text(_SETTINGS)
    return folder


def open_instance(home: Home) -> dg.DagsterInstance:
    folder = dagster_home(home)
    ready = folder / "initialised"
    with home.lock("dagster"):
        # Dagster does not recover from being killed while it creates its tables.
        if not ready.exists():
            for database in folder.glob("*/**/*.db*"):
                database.unlink()
        instance = dg.DagsterInstance.from_config(str(folder))
        instance.get_runs_count()
        ready.touch()
    return instance


def end_dead_runs(instance: dg.DagsterInstance, home: Home) -> None:
    """Fail the runs that worked on this home and whose process is gone, and free their pool slots."""
    for run_id in run_locks.dead_runs(home):
        # A run that this instance does not know is another deployment's.
        if run := instance.get_run_by_id(run_id):
            if not run.is_finished:
                instance.add_run_tags(run_id, {INTERRUPTED: "true"})
                instance.report_run_failed(run, "The run's process is gone.")
                instance.event_log_storage.free_concurrency_slots_for_run(run_id)
            run_locks.forget(home, run_id)


def is_busy(instance: dg.DagsterInstance, assets: Collection[dg.AssetKey]) -> bool:
    """Whether a run that writes any of these assets is queued or under way."""
    return any(
        not set(assets).isdisjoint(run.asset_selection or _planned(instance, run))
        for run in instance.get_runs(dg.RunsFilter(statuses=_UNFINISHED))
    )


def _planned(instance: dg.DagsterInstance, run: dg.DagsterRun) -> list[dg.AssetKey]:
    planned = instance.get_records_for_run(run.run_id, of_type=dg.DagsterEventType.ASSET_MATERIALIZATION_PLANNED)
    return [record.asset_key for record in planned.records if record.asset_key]
