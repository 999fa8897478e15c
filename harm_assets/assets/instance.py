"""The Dagster instance in the home, and clearing up after runs that were killed."""

import time
from pathlib import Path

import dagster as dg
from filelock import Timeout

from harm_resources.files import atomic
from harm_resources.home import Home

INTERRUPTED = "harm/interrupted"
_UNDER_WAY = [dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED, dg.DagsterRunStatus.CANCELING]
# A run takes its lock only once its process has loaded the definitions.
_SECONDS_TO_START = 300
_SETTINGS = """\
telemetry:
  enabled: false
nux:
  enabled: false
# Capturing a run's output would take the terminal from its progress bars, and keep whatever a judge prints.
compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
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


def end_dead_runs(instance: dg.DagsterInstance, home: Home) -> bool:
    """Fail runs whose process is gone, and free their pool slots. Returns whether a run is alive or queued."""
    alive = False
    for record in instance.get_run_records(dg.RunsFilter(statuses=_UNDER_WAY)):
        run = record.dagster_run
        if _is_alive(home, run.run_id, time.time() - record.update_timestamp.timestamp()):
            alive = True
        elif (latest := instance.get_run_by_id(run.run_id)) and not latest.is_finished:
            instance.add_run_tags(run.run_id, {INTERRUPTED: "true"})
            instance.report_run_failed(run, "The run's process is gone.")
            instance.event_log_storage.free_concurrency_slots_for_run(run.run_id)
    return alive or bool(instance.get_runs_count(dg.RunsFilter(statuses=[dg.DagsterRunStatus.QUEUED])))


def _is_alive(home: Home, run_id: str, age: float) -> bool:
    lock = home.file_lock(f"run-{run_id}")
    if not Path(lock.lock_file).exists():
        return age < _SECONDS_TO_START
    try:
        with lock.acquire(timeout=0):
            return False
    except Timeout:
        return True
