import signal
import subprocess
import sys
import time

import pytest

from harm_resources.backends import replies
from harm_resources.backends.base import Finish, Message, ModelRef, Reply, Request, Step
from harm_resources.backends.openai import OpenAISettings
from harm_resources.backends.replies import ReplyStore, folder_for
from harm_resources.backends.session import Session, Spend
from harm_resources.backends.transformers import TransformersSettings
from harm_resources.backends.vllm import VllmSettings
from harm_resources.errors import HarmError
from harm_resources.store.files import parquet_files
from harm_resources.store.home import Home
from tests.support.judge_models import hosted
from tests.support.judge_server import HANG, JudgeServer, text_of

MODEL = ModelRef("m", "m")
REQUESTS = [Request((Message.data("user", str(n)),)) for n in range(20)]
INTERRUPTED = """
import pathlib, signal, sys
from harm_resources.backends.base import *
from harm_resources.backends.session import Session
from harm_resources.backends.openai import OpenAISettings
from harm_resources.store.home import Home

signal.signal(signal.SIGINT, signal.default_int_handler)
requests = [Request((Message.data("user", str(n)),)) for n in range(20)]
with Session(Home(pathlib.Path(sys.argv[1])), {"api": OpenAISettings(base_url=sys.argv[2])}) as session:
    for _ in session.ask("api", ModelRef("m", "m"), requests):
        print(flush=True)
"""


def test_replies_come_back_as_they_went_in_and_small_files_are_merged(tmp_path):
    stored = {
        "a": Reply("Yes", Finish.LENGTH, 3, 1, (Step("Yes", [("Yes", -0.1), ("No", -2.0)]),), note="n"),
        "b": Reply("softmax", logits={"z": 1.0, "a": 0.0}),
        "c": Reply("", vector=[0.6, 0.8]),
    }
    writer, reader = ReplyStore(tmp_path), ReplyStore(tmp_path)
    for key, reply in stored.items():
        writer.add(key, reply)
        writer.flush()
        assert reader.find([key, "other"]) == {key: reply}
    writer.close()
    assert len(parquet_files(tmp_path)) == 1
    assert reader.find(stored) == ReplyStore(tmp_path).find(stored) == stored


def test_a_damaged_file_loses_only_its_own_replies(tmp_path, caplog):
    (tmp_path / "0.parquet").write_text("damaged")
    store = ReplyStore(tmp_path)
    store.add("a", Reply("Yes"))
    store.close()
    assert list(ReplyStore(tmp_path).find("a")) == ["a"]
    assert "0.parquet is damaged" in caplog.text


def test_a_full_disk_stops_the_spending_and_the_replies_are_saved_later(tmp_path, monkeypatch):
    def full(*arguments):
        raise OSError("No space left on device")

    store = ReplyStore(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(replies, "append_parquet", full)
        with pytest.raises(HarmError, match="No space"):
            for _ in range(3000):
                store.add("a", Reply("Yes"))
                time.sleep(0.01)
    store.close()
    assert list(ReplyStore(tmp_path).find("a")) == ["a"]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_after_an_interruption_only_the_rest_is_asked_for(tmp_path, how):
    home = Home(tmp_path)
    with JudgeServer(lambda request: "Yes" if int(text_of(request)) < 12 else HANG) as server:
        command = [sys.executable, "-c", INTERRUPTED, str(tmp_path), server.url]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as run:
            try:
                assert all(run.stdout.readline() for _ in range(12))
                saved = ReplyStore(folder_for(home, MODEL))
                for _ in range(300 if how == signal.SIGKILL else 0):
                    if len(saved.find(request.key for request in REQUESTS)) < 12:
                        time.sleep(0.1)
                run.send_signal(how)
                run.wait(60)
            finally:
                run.kill()
    with JudgeServer() as server, Session(home, hosted(server)) as session:
        assert len(list(session.ask("api", MODEL, REQUESTS))) == 20
    assert sorted(int(text_of(request)) for request in server.requests) == list(range(12, 20))


def test_one_local_backend_is_open_at_a_time_and_none_for_stored_replies():
    events = []

    class Recorder:
        def __init__(self, settings):
            self.kind = settings.kind
            events.append(f"open {self.kind}")

        def run(self, model, requests):
            return ((index, Reply("Yes")) for index in range(len(requests)))

        def close(self):
            events.append(f"close {self.kind}")

    backends = {
        "a": TransformersSettings(),
        "b": VllmSettings(),
        "c": OpenAISettings(base_url="http://127.0.0.1:1"),
    }
    with Session(None, backends, Recorder) as session:
        for backend, row in [("a", 0), ("c", 1), ("a", 2), ("b", 0), ("b", 3), ("a", 2)]:
            list(session.ask(backend, MODEL, [REQUESTS[row]]))
        assert events == ["open transformers", "open openai", "close transformers", "open vllm"]
    assert sorted(events[4:]) == ["close openai", "close vllm"]
    assert session.spent == Spend(requests=4)


def test_calls_without_a_price_have_no_cost_even_after_priced_ones():
    assert Spend(3, 30, 3, 0.5) - Spend(1, 10, 1) == Spend(2, 20, 2, 0.5)
    assert Spend(3, 30, 3, 0.5) - Spend(1, 10, 1, 0.5) == Spend(2, 20, 2, None)
