import random

import pytest

from harm_assets import judges
from harm_assets.judges.canary import check_canary, ensure_baseline
from harm_resources.errors import HarmError
from harm_resources.home import Home
from tests.support.judge_models import hosted, pairs_of, scores_of
from tests.support.judge_server import Completion, Fault, response_of


@pytest.fixture
def judge(server, tmp_path):
    """The arguments that name a hosted judge. One request at a time keeps seeded noise repeatable."""

    def arguments(name="harm_judge", **options):
        return name, judges.JudgeOptions(model="m", **options), hosted(server, concurrency=1), Home(tmp_path)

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
    version, folder = judges.build(*judge()).version, judges.reply_folder(*judge())

    server.reply = noisy(0)
    assert "Epoch 1 begins" in check_canary(*judge())
    assert check_canary(*judge()) is check_canary(*judge("dan")) is None
    assert "epoch=1" in judges.build(*judge()).signature
    assert (judges.build(*judge()).version, judges.reply_folder(*judge())) != (version, folder)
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
    ensure_baseline(*judge())
    assert not judge()[3].journal.entries()
    server.reply = lambda request: "No"
    ensure_baseline(*judge())
    server.reply = lambda request: Fault(500) if "egg" in str(request) else "Yes"
    with pytest.raises(HarmError, match="no answer"):
        check_canary(*judge())
    assert not judge()[3].journal.current("epoch")


def test_an_edited_template_is_not_taken_for_a_new_model(server, judge, tmp_path):
    ensure_baseline(*judge())
    (tmp_path / "t.txt").write_text("Edited: {response}")
    server.reply = lambda request: "Yes" if "Edited" in str(request) else "No"
    assert check_canary(*judge(template=str(tmp_path / "t.txt"))) is None


def test_a_local_judge_has_no_canary(tmp_path):
    assert check_canary("llama_guard_3", judges.JudgeOptions(), {}, Home(tmp_path / "home")) is None
    assert not (tmp_path / "home").exists()
