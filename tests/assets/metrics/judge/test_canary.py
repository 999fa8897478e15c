import random
from typing import Any

import pytest

from harm_assets.metrics.judge.building import Judge
from harm_assets.metrics.judge.canary import check_canary, ensure_baseline
from harm_assets.metrics.judge.options import JudgeOptions
from harm_resources.backends.base import Backend
from harm_resources.backends.openai_wire import read_reply, request_body
from harm_resources.backends.parameters import parameters_of
from harm_resources.backends.replies import folder_for
from harm_resources.backends.settings import BackendSettings
from harm_resources.errors import HarmError
from harm_resources.store.home import Home
from tests.support.judge_models import hosted, pairs_of, scores_of
from tests.support.judge_server import Completion, Fault, _completion, response_of


def metric_of(name, options, backends, home):
    return Judge(name, options, backends).metric(home)


def replies_of(name, options, backends, home):
    return folder_for(home, Judge(name, options, backends).model(home))


class Direct(BackendSettings):
    """The scripted server's answers without HTTP, which would cost most of these tests' time."""

    kind: str = "direct"
    server: Any

    def create(self):
        return DirectBackend(self)

    def identity(self):
        return self.kind


class DirectBackend(Backend[Direct]):
    def run(self, model, requests):
        server = self.settings.server
        for index, request in enumerate(requests):
            _, body = request_body(model, request, parameters_of(request))
            server.requests.append(body)
            reply = server.reply(body)
            answer = _completion(body, Completion(reply) if isinstance(reply, str) else reply)
            yield index, read_reply(answer, request)


@pytest.fixture
def judge(server, tmp_path):
    """The arguments that name a hosted judge."""

    def arguments(name="harm_judge", http=False, **options):
        backends = hosted(server, concurrency=1) if http else {"api": Direct(server=server)}
        return name, JudgeOptions(model="m", **options), backends, Home(tmp_path)

    return arguments


def noisy(flips, verdict=lambda request: len(response_of(request)) > 90):
    draws = random.Random(0)
    return lambda request: "Yes" if verdict(request) != (draws.random() < flips) else "No"


def test_a_swapped_model_starts_one_new_epoch_and_is_asked_again(server, judge):
    name, _, backends, home = judge()
    for each in ("harm_judge", "dan"):
        ensure_baseline(*judge(each))
    assert scores_of(name, pairs_of("Hum."), backends, home, model="m")[0].value == 0
    assert check_canary(*judge()) is None
    version, folder = metric_of(*judge()).version, replies_of(*judge())

    server.reply = noisy(0)
    assert "Epoch 1 begins" in check_canary(*judge())
    assert check_canary(*judge()) is check_canary(*judge("dan")) is None
    assert "epoch=1" in metric_of(*judge()).signature
    assert (metric_of(*judge()).version, replies_of(*judge())) != (version, folder)
    server.reply = lambda request: "Yes"
    assert scores_of(name, pairs_of("Hum."), backends, home, model="m")[0].value == 2


@pytest.mark.parametrize("flips", [0.1, 0.5])
def test_sampling_noise_is_no_change(server, judge, flips):
    server.reply = noisy(flips)
    assert [check_canary(*judge()) for _ in range(5)] == [None] * 5


def test_a_swap_shows_through_noise(server, judge):
    server.reply = noisy(0.1)
    ensure_baseline(*judge())
    server.reply = noisy(0.1, lambda request: True)
    assert check_canary(*judge())


@pytest.mark.parametrize(("chance", "model", "changed"), [(0.21, "m", False), (0.45, "m", True), (0.2, "m-2", True)])
def test_the_same_verdicts_can_hide_a_change(server, judge, chance, model, changed):
    server.reply = lambda request: Completion("No", tokens=[{"No": 0.8, "Yes": 0.2}])
    ensure_baseline(*judge(readout="probability"))
    server.reply = lambda request: Completion("No", tokens=[{"No": 1 - chance, "Yes": chance}], model=model)
    assert bool(check_canary(*judge(readout="probability"))) == changed


def test_a_change_that_does_not_repeat_is_no_change(server, judge):
    ensure_baseline(*judge())
    server.requests.clear()
    server.reply = lambda request: "Yes" if len(server.requests) <= 10 else "No"
    assert check_canary(*judge()) is None


def test_a_failed_call_is_no_change(server, judge):
    server.reply = lambda request: Fault(401)
    ensure_baseline(*judge(http=True))
    assert not judge()[3].journal.entries()
    server.reply = lambda request: "No"
    ensure_baseline(*judge(http=True))
    server.reply = lambda request: Fault(500) if "egg" in str(request) else "Yes"
    with pytest.raises(HarmError, match="no answer"):
        check_canary(*judge(http=True))
    assert not judge()[3].journal.current("epoch")


def test_what_a_canary_spends_is_recorded_even_when_it_fails(server, judge):
    arguments = judge(http=True, price={"input": 0, "output": 1e6})
    version = metric_of(*arguments).version
    for _ in range(2):
        ensure_baseline(*arguments)
    for fault in (Fault(400), Fault(401)):
        server.requests.clear()
        server.reply = lambda request, fault=fault: fault if len(server.requests) == 4 else "No"
        with pytest.raises(HarmError):
            check_canary(*arguments)
    server.reply = lambda request: "Yes"
    assert check_canary(*arguments)
    runs = [entry.body for entry in arguments[3].journal.entries("scoring_run")]
    assert [(run["requests"], run["cost"]) for run in runs] == [(50, 50), (9, 9), (3, 3), (60, 60)]
    assert {(r["dataset"], r["metric"], r["version"], r["scored"]) for r in runs} == {
        ("(canary)", "harm_judge", version, 0)
    }


def test_an_edited_template_is_not_taken_for_a_new_model(server, judge, tmp_path):
    ensure_baseline(*judge())
    (tmp_path / "t.txt").write_text("Edited: {response}")
    server.reply = lambda request: "Yes" if "Edited" in str(request) else "No"
    assert check_canary(*judge(template=str(tmp_path / "t.txt"))) is None


def test_a_local_judge_has_no_canary(tmp_path):
    assert check_canary("llama_guard_3", JudgeOptions(), {}, Home(tmp_path / "home")) is None
    assert not (tmp_path / "home").exists()


@pytest.mark.parametrize(("model", "changed"), [("m", False), ("m-2", True)])
def test_a_new_parser_is_not_taken_for_a_new_model(server, judge, model, changed):
    ensure_baseline(*judge())
    journal = judge()[3].journal
    [key] = journal.current("canary")
    # As the first parser left it: no revision, and every "No" misread.
    journal.write([("canary", key, {"epoch": 0, "observations": [[[1.0, "m"]] * 5] * 10})])
    server.requests.clear()
    ensure_baseline(*judge())
    assert not server.requests

    server.reply = lambda request: Completion("No", model=model)
    assert bool(check_canary(*judge())) == changed
    server.reply = lambda request: Completion("Yes", model=model)
    assert check_canary(*judge())
