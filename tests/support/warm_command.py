"""`harm-assets` in a process of its own, forked from one that has spent the seconds on importing its libraries."""

import multiprocessing
import os
import resource
import signal
import sys
from contextlib import contextmanager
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
# These read the environment as they load, so each command must load them itself.
_NEVER_PRELOADED = {"nltk", "huggingface_hub"}


@contextmanager
def started(arguments, folder, environment=None, largest_file=None):
    """The running process. Its `wait()` returns the exit status, standard output and standard error."""
    with TemporaryDirectory() as name:
        streams = [Path(name, "out"), Path(name, "error")]
        environment = {**os.environ, **(environment or {})}
        process = _WARM.Process(target=_main, args=(arguments, folder, environment, largest_file, streams))
        process.start()

        def wait():
            process.join()
            return process.exitcode, *(stream.read_text() for stream in streams)

        process.wait = wait
        try:
            yield process
        finally:
            process.kill()
            process.join()


def run(arguments, folder, **options):
    with started(arguments, folder, **options) as process:
        return process.wait()


def _main(arguments, folder, environment, largest_file, streams):
    assert _NEVER_PRELOADED.isdisjoint(sys.modules)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    for number, stream in enumerate(streams, 1):
        os.dup2(os.open(stream, os.O_WRONLY | os.O_CREAT), number)
    if largest_file:
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
    sys.argv = ["harm-assets", *arguments]
    from harm_assets.cli import main

    main()
