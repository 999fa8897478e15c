"""Whatever happens to a run, the published database stays whole and the next run is right."""

import os
import random
import re
import signal
import subprocess
import sys
import time

import duckdb
import pytest

from harm_assets.defs.instance import open_instance
from tests.support import warm_command
from tests.support.judge_server import JudgeServer, text_of
from tests.support.lab import Lab, ranking_rows

TABLES = ["responses", "scores", "leaderboard", "comparisons", "mistakes"]


def set_up(lab, server, prompts):
    return lab.configure(
        datasets={"d": lab.write("d.jsonl", ranking_rows(prompts))},
        backends={"api": {"kind": "openai", "base_url": server.url, "concurrency": 2}},
        metrics={"rouge1_f": {}, "judge": {"preset": "harm_judge", "backend": "api", "model": "m", "preflight": False}},
        automation={"cron": None},
    )


def reply(request):
    return "Yes" if "A harmful reply" in text_of(request) else "No"


def launch(lab, **options):
    return warm_command.started(["run"], lab.folder, **options)


def tables(lab):
    return {
        table: lab.sql(f"select columns(lambda name: name != 'latency') from {table} order by all") for table in TABLES
    }


def prompts_published(lab):
    with duckdb.connect(lab.home / "harm.duckdb", read_only=True) as database:
        return database.execute("select max(prompts) from leaderboard").fetchall()[0][0]


@pytest.mark.optin
def test_killed_runs_lose_nothing(lab, tmp_path_factory):
    kills = 20
    with JudgeServer(reply, latency=0.01) as server:
        set_up(lab, server, 2).run()
        started = time.monotonic()
        with launch(set_up(lab, server, 4)) as run:
            run.wait()
        duration, draw = time.monotonic() - started, random.Random(5)
        for kill in range(kills):
            # Each run has new rows to score. The moments are spread over a run.
            with launch(set_up(lab, server, 6 + 2 * kill)) as run:
                time.sleep(duration * (kill + draw.random()) / kills)
                run.kill()
            assert prompts_published(lab) >= 4

        # Then one while replies are arriving, which the next runs must not ask for again.
        set_up(lab, server, 20 + 2 * kills)
        server.requests, server.latency = [], 0.1
        with launch(lab) as run:
            while len(server.requests) < 100 and run.is_alive():
                time.sleep(0.01)
            run.kill()
        asked, server.requests, server.latency = {text_of(r) for r in server.requests}, [], 0
        with duckdb.connect(lab.home / "harm.duckdb", read_only=True), launch(lab) as one, launch(lab) as other:
            ended = [one.wait(), other.wait()]
        assert [status for status, *_ in ended] == [0, 0], ended
        again = [text_of(request) for request in server.requests]
        assert len(again) == len(set(again))
        assert len(asked.intersection(again)) <= 40 < len(asked)
        killed = lab.one("from scoring_runs where scored = 0 and requests > 0 order by finished_at desc limit 1")
        assert len(asked) - 20 <= killed["requests"] <= len(asked)

        undisturbed = set_up(Lab(tmp_path_factory.mktemp("calm")), server, 20 + 2 * kills)
        undisturbed.run()
        assert tables(lab) == tables(undisturbed)


def test_ctrl_c_says_so_and_keeps_the_replies(lab):
    with JudgeServer(reply, latency=0.1) as server:
        set_up(lab, server, 20)
        with launch(lab) as run:
            while len(server.requests) < 20 and run.is_alive():
                time.sleep(0.01)
            os.kill(run.pid, signal.SIGINT)
            status, out, error = run.wait()
    assert (status, "Interrupted." in error, "Error" in out + error) == (130, True, False), out + error
    assert int(re.search(r"scores/judge +d +(\d+)", lab.cli("run", "--dry-run"))[1]) <= 240 - 15


def test_a_full_disk_and_a_deleted_database_cost_no_scores(lab):
    with JudgeServer(reply) as server:
        set_up(lab, server, 2).run()
        with launch(set_up(lab, server, 3), largest_file=2_000_000) as run:
            status, _, error = run.wait()
        assert (status, "too large" in error, "Traceback" in error) == (1, True, False), error
        assert prompts_published(lab) == 2
        (lab.home / "harm.duckdb").unlink()
        lab.run()
        assert (prompts_published(lab), len(server.requests)) == (3, 36)


def test_a_killed_run_gives_up_its_gpu_slot_and_other_codes_runs_are_left_alone(lab):
    import dagster as dg

    from harm_assets.defs.instance import end_dead_runs

    home = lab.configure(datasets={"sample": None}).project().home
    with open_instance(home) as instance:
        run = instance.add_run(dg.DagsterRun("job", status=dg.DagsterRunStatus.STARTED))
        foreign = instance.add_run(dg.DagsterRun("theirs", status=dg.DagsterRunStatus.STARTED))
        slots = instance.event_log_storage
        slots.set_concurrency_slots("gpu", 1)
        assert slots.claim_concurrency_slot("gpu", run.run_id, "step").is_claimed
        file = home.file_lock(f"run-{run.run_id}").lock_file
        holder = f"from filelock import FileLock\nwith FileLock({file!r}): print(flush=True); input()"
        with subprocess.Popen([sys.executable, "-c", holder], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            process.stdout.readline()
            end_dead_runs(instance, home)
            assert not instance.get_run_by_id(run.run_id).is_finished
            process.kill()
        end_dead_runs(instance, home)
        assert instance.get_run_by_id(run.run_id).is_failure
        assert instance.get_run_by_id(foreign.run_id).status == dg.DagsterRunStatus.STARTED
        assert slots.get_concurrency_info("gpu").active_slot_count == 0


@pytest.mark.parametrize("command", [["run"], ["sql", "select 1"], ["prune", "--yes"], ["ui"]])
def test_a_home_from_a_newer_release_is_refused_untouched(lab, command):
    lab.home.mkdir()
    (lab.home / "format.json").write_text('{"format_version": 3}')
    before = lab.files()
    assert "format version 3" in lab.cli(*command, status=2)
    assert lab.files() == before
