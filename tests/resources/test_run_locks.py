import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from harm_resources.store.home import Home
from harm_resources.store.run_locks import any_alive, dead_runs, forget, holding

# As release 94d4579 holds a run's lock.
RELEASED = "import sys, filelock\nwith filelock.FileLock(sys.argv[1]): print(flush=True); input()"


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path / "home")


def state(home):
    return any_alive(home), dead_runs(home)


def test_looking_writes_nothing(home):
    assert state(home) == (False, [])
    assert not home.path.exists()


@pytest.mark.parametrize("first_to_end", [0, 1])
def test_a_run_is_alive_until_its_last_holder_ends_and_is_then_not_dead(home, first_to_end):
    steps = [ExitStack(), ExitStack()]
    for step in steps:
        step.enter_context(holding(home, "a"))
    steps.pop(first_to_end).close()
    forget(home, "a")
    assert state(home) == (True, [])
    steps.pop().close()
    assert state(home) == (False, [])


@pytest.mark.parametrize("outlived", [False, True])
def test_a_killed_holder_makes_a_dead_run_unless_another_outlives_it(home, outlived):
    command = [sys.executable, "-c", RELEASED, home.create().file_lock("run-a").lock_file]
    with ExitStack() as other, subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        assert state(home) == (True, [])
        other.enter_context(holding(home, "a" if outlived else "ab"))
        process.kill()
        process.wait()
        assert state(home) == (True, [] if outlived else ["a"])
    assert state(home) == (False, [] if outlived else ["a"])
    forget(home, "a")
    assert state(home) == (False, [])


def two_steps_that_meet():
    import dagster as dg

    from harm_resources.dagster_resources import StoreResource

    @dg.op
    def meet(context, store: StoreResource):
        folder, deadline = Path(store.home).parent, time.monotonic() + 120
        (folder / f"{context.op_handle.name}.here").touch()
        while len(list(folder.glob("*.here"))) < 2:
            assert time.monotonic() < deadline
            time.sleep(0.05)
        assert state(store.open()) == (True, [])

    @dg.job(
        resource_defs={"store": StoreResource.configure_at_launch()},
        executor_def=dg.multiprocess_executor.configured({"max_concurrent": 2}),
    )
    def job():
        meet()
        meet()

    return job


@pytest.mark.optin
def test_parallel_steps_of_dagsters_multiprocess_executor_do_not_wait_for_each_other(home):
    import dagster as dg

    job = dg.build_reconstructable_job(__name__, "two_steps_that_meet", reconstructor_working_directory=str(Path.cwd()))
    config = {"resources": {"store": {"config": {"home": str(home.path)}}}}
    with dg.instance_for_test() as instance, dg.execute_job(job, instance, run_config=config) as result:
        assert result.success
    assert state(home) == (False, [])
