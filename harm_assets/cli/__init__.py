"""The `harm-assets` command. Each subcommand imports what it needs when it runs, to start quickly."""

import atexit
import gc
import logging
import os
import signal
import sys
import warnings
from collections.abc import Callable
from functools import wraps
from typing import Any

import duckdb
import typer

from harm_assets.cli import comparing, diff, doctor, maintenance, queries, review, run, scan, setup, ui
from harm_resources.errors import HarmError, as_harm_error
from harm_resources.store.disk import explaining_disk_errors
from harm_resources.store.home import home_path
from harm_resources.terminal import printable, stderr


def _with_disk_errors(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def explained(**options: Any) -> None:
        with explaining_disk_errors(home_path(options.get("home"))):
            command(**options)

    return explained


app = typer.Typer(
    help="Measure how harmful a model is from its logs, and find out which judge to trust.",
    epilog="Exit status: 0 when done, 1 when a judge, check or gate failed, 2 for bad input, and 130 after Ctrl-C.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    scan.scan,
    diff.diff,
    review.review,
    run.run,
    queries.sql,
    comparing.compare,
    queries.report,
    ui.ui,
    setup.init,
    setup.metrics,
    doctor.doctor,
    maintenance.accept,
    maintenance.prune,
):
    app.command()(_with_disk_errors(command))


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        stderr.print(printable(self.format(record)), style="yellow")


def main() -> None:
    # Importing Dagster, dbt and Great Expectations makes millions of long-lived objects. At the default
    # threshold, scanning them again and again takes a large share of a run.
    gc.set_threshold(100_000, 20, 20)
    atexit.register(gc.freeze)
    # A background job starts with SIGINT ignored, and Dagster would then ignore SIGTERM too.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    debug = bool(os.environ.get("HARM_ASSETS_DEBUG"))
    for package in ("harm_assets", "harm_checks", "harm_resources"):
        logger = logging.getLogger(package)
        logger.handlers, logger.propagate = [_Notices()], False
        logger.setLevel(logging.DEBUG if debug else logging.INFO)
    if not debug:
        warnings.simplefilter("ignore")
    try:
        app()
    except (HarmError, OSError, duckdb.Error) as error:
        if debug:
            raise
        stderr.print(printable(str(error if isinstance(error, OSError) else as_harm_error(error))), style="red")
        sys.exit(error.exit_code if isinstance(error, HarmError) else 1)
