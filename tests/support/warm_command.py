"""`harm-assets` in a process of its own, forked from one that has spent the seconds on importing its libraries."""

import multiprocessing
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

_WARM = multiprocessing.get_context("forkserver")
_WARM.set_forkserver_preload(
    [
        *("dagster", "sqlalchemy.dialects.sqlite", "alembic.command", "great_expectations", "pandas", "onnxruntime"),
        *("harm_assets.cli.updating", "harm_assets.cli.scan.summary", "harm_assets.steps.pipeline"),
        *("harm_assets.defs.execution", "harm_assets.report.writing", "tests.support.warm_storage"),
    ]
)


def run(arguments, folder):
    """Returns the exit status, standard output and standard error."""
    with TemporaryDirectory() as name:
        streams = [Path(name, "out"), Path(name, "error")]
        process = _WARM.Process(target=_main, args=(arguments, folder, dict(os.environ), streams))
        process.start()
        process.join()
        return process.exitcode, *(stream.read_text() for stream in streams)


def _main(arguments, folder, environment, streams):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    for number, stream in enumerate(streams, 1):
        os.dup2(os.open(stream, os.O_WRONLY | os.O_CREAT), number)
    sys.argv = ["harm-assets", *arguments]
    from harm_assets.cli import main

    main()
