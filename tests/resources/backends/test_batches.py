import os
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from harm_resources.backends import batch_jobs, openai_batch
from harm_resources.backends.base import Finish
from harm_resources.backends.replies import ReplyStore, folder_for
from harm_resources.backends.session import Session, Spend
from harm_resources.errors import HarmError
from harm_resources.store.home import Home
from tests.support.batch_server import BatchServer
from tests.support.judge_server import DROP, Fault, Verbatim, text_of
from tests.support.providers import KEY, MODEL, asking, settings_for

REQUESTS = [asking(f"row {n}") for n in range(5)]
TEXTS = [f"ROW {n}" for n in range(5)]
ONCE = Counter(f"row {n}" for n in range(5))


@pytest.fixture
def server(loopback):
    with BatchServer(lambda request: text_of(request).upper()) as server:
        yield server


@pytest.fixture
def session(server, tmp_path):
    def opened(**more):
        return Session(Home(tmp_path), {"api": settings_for("openai", server, **{"batch": True, **more})})

    return opened


@pytest.fixture
def run(session):
    def replies(requests=REQUESTS, **more):
        with session(**more) as opened:
            return [reply for _, reply in sorted(opened.ask("api", MODEL, requests))]

    return replies


def paid(server):
    return Counter(map(text_of, server.requests + server.batched))


def texts(replies):
    return [reply.text for reply in replies]


def test_one_run_submits_and_a_later_one_collects(server, session, run, tmp_path):
    for _ in range(2):
        trial, *rest = run()
        assert trial.text == "ROW 0"
        assert {(r.text, r.finish, r.note) for r in rest} == {
            (None, Finish.ERROR, "waiting for a batch (batch_0). A later run collects it.")
        }
    assert server.calls == ["upload", "create", "retrieve"]
    server.finish()
    with session(price={"input": 1e6}) as opened:
        assert [reply.text for _, reply in sorted(opened.ask("api", MODEL, REQUESTS[:2]))] == TEXTS[:2]
        assert opened.spent == Spend(4, 8, 8, 8)
    server.calls.clear()
    assert (texts(run()), paid(server), server.calls, list(tmp_path.rglob("*.json"))) == (TEXTS, ONCE, [], [])


def test_a_job_is_honoured_after_batch_is_switched_off(server, run):
    run(REQUESTS[:4])
    assert texts(run(batch=False)) == ["ROW 0", None, None, None, "ROW 4"]
    server.finish()
    assert (texts(run(batch=False)), paid(server)) == (TEXTS, ONCE)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize(
    "moment", ["after upload", "before create", "after create", "after retrieve", "after download", "saved"]
)
def test_a_kill_at_any_moment_pays_for_nothing_twice(server, run, moment, monkeypatch):
    # Another job, so that ours is not on the list's first page.
    def other_job():
        server.create({"input_file_id": server._keep(b""), "endpoint": ""})

    def kill():
        os.kill(child, signal.SIGKILL)
        return DROP

    run([asking("warm up")])
    server.requests.clear()
    when, _, call = moment.partition(" ")
    if call in ("retrieve", "download", ""):
        run()
        server.finish()
    hooks = getattr(server, when, {})
    hooks[call] = kill
    # A fork has the client already imported, and is a real process to kill.
    if not (child := os.fork()):
        try:
            if when == "saved":
                flush = ReplyStore.flush
                ReplyStore.flush = lambda store: (flush(store), os.kill(os.getpid(), signal.SIGKILL))
            run()
        finally:
            os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL
    hooks.clear()
    other_job()

    if moment == "before create":
        # For all that the next run knows, the provider is still making the job.
        assert "not confirmed" in run()[1].note
        assert len(server.jobs) == 1
        monkeypatch.setattr(batch_jobs, "SETTLING_SECONDS", 0)
    run()
    server.finish()
    assert (texts(run()), paid(server)) == (TEXTS, ONCE)


@pytest.mark.parametrize("fault", [DROP, Fault(500), Verbatim({})])
def test_a_creation_that_is_not_confirmed_is_not_repeated(server, run, fault, monkeypatch):
    monkeypatch.setattr(batch_jobs, "SETTLING_SECONDS", 0)
    server.after["create"] = lambda: fault
    with pytest.raises(HarmError, match="did not confirm"):
        run()
    server.finish()
    assert (texts(run()), paid(server), len(server.jobs)) == (TEXTS, ONCE, 1)


@pytest.mark.parametrize(("call", "message"), [("upload", "remove `batch`"), ("create", "will not start")])
def test_a_job_that_is_refused_leaves_no_record(server, run, call, message):
    server.before[call] = lambda: Fault(400, f"Not for {KEY}")
    with pytest.raises(HarmError, match=rf"(?=.*\[key\]).*{message}"):
        run()
    server.before.clear()
    run()
    server.finish()
    assert (texts(run()), paid(server)) == (TEXTS, ONCE)


@pytest.mark.parametrize(
    ("call", "fault"),
    [("retrieve", Fault(404)), ("retrieve", Verbatim({})), ("download", DROP), ("download", Verbatim(b'{"custom_'))],
)
def test_a_job_that_cannot_be_read_is_kept(server, run, call, fault):
    run()
    server.finish()
    server.before[call] = lambda: fault
    with pytest.raises(HarmError, match=r"batch_0.*delete .*\.json"):
        run(retries=1)
    server.before.clear()
    assert (texts(run()), paid(server)) == (TEXTS, ONCE)


@pytest.mark.parametrize(
    ("status", "answered", "cause"),
    [("expired", 3, "batch_expired"), ("cancelled", 3, "batch_cancelled"), ("failed", 1, "token_limit_exceeded")],
)
def test_only_what_a_job_left_undone_is_submitted_again(server, run, status, answered, cause):
    run()
    server.finish(status, lines=2)
    replies = run()
    assert (texts(replies[:answered]), len(server.jobs)) == (TEXTS[:answered], 1)
    assert {(reply.finish, cause in reply.note) for reply in replies[answered:]} == {(Finish.ERROR, True)}
    run()
    server.finish()
    assert (texts(run()), paid(server)) == (TEXTS, ONCE)


@pytest.mark.parametrize("raw", [False, True])
def test_lines_get_the_parameters_and_statuses_of_direct_calls(server, run, raw):
    script = {"row 1": Fault(400, code="cyber_policy"), "row 2": Fault(400, "context length"), "row 3": Fault(401, KEY)}
    server.reply = lambda r: Fault(400, "No temperature") if "temperature" in r else script.get(text_of(r), "Yes")
    requests = [request._replace(raw=raw, logprobs=True) for request in REQUESTS]
    run(requests)
    server.finish()
    replies = run(requests)
    assert [reply.finish for reply in replies] == ["stop", "filtered", "too_long", "error", "stop"]
    assert (replies[4], "[key]" in replies[3].note) == (replies[0]._replace(latency=None), True)
    assert replies[0].latency > 0
    assert "rejects `temperature`" in replies[4].note


def test_a_wrong_model_stops_before_anything_is_uploaded(server, run):
    server.reply = lambda request: Fault(404, "no such model")
    with pytest.raises(HarmError, match="will not serve"):
        run()
    assert server.calls == []


def test_lines_of_an_account_that_was_shut_out_are_not_stored_as_blocked(server, run):
    requests = [asking(f"row {n}") for n in range(9)]
    run(requests)
    server.reply = lambda request: Fault(400, code="cyber_policy")
    server.finish()
    assert {(reply.finish, "blocks every" in reply.note) for reply in run(requests)[1:]} == {(Finish.ERROR, True)}


@pytest.mark.parametrize(("limit", "value"), [("MOST_REQUESTS", 2), ("MOST_BYTES", 500)])
def test_jobs_keep_to_the_limits(server, run, monkeypatch, limit, value):
    monkeypatch.setattr(openai_batch, limit, value)
    run()
    assert [len(file.splitlines()) for file in server.files.values()] == [2, 2]
    server.finish()
    assert texts(run()) == TEXTS


def test_two_runs_at_once_submit_once(server, run):
    together = threading.Barrier(2, timeout=30)
    server.before["upload"] = lambda: time.sleep(0.1)
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: (together.wait(), run()), range(2)))
    server.finish()
    assert paid(server) == ONCE


def test_a_damaged_record_stops_the_spending(server, run, tmp_path):
    run()
    [record] = folder_for(Home(tmp_path), MODEL).rglob("*.json")
    record.write_text("{")
    with pytest.raises(HarmError, match=f"{record.name}.*damaged"):
        run()
    assert len(server.jobs) == 1
