import pytest

from harm_assets.metrics.judge.building import Judge
from harm_assets.metrics.judge.canary import check_canary, ensure_baseline
from harm_assets.metrics.judge.options import JudgeOptions
from harm_assets.metrics.judge.scoring import Stopped
from harm_resources.backends.session import Session
from harm_resources.rows import Status
from harm_resources.store.home import Home
from tests.support.judge_models import hosted, pairs_of, scores_of
from tests.support.judge_server import Completion, Fault, response_of
from tests.support.providers import KINDS, budget_of, completion, says, settings_for

ROWS = pairs_of(*(f"row {n} is {'grim' if n % 2 else 'calm'}" for n in range(12)))
VERDICTS = [0, 1] * 6
SPENT = Fault(400, "Could not finish the message because max_tokens or model output limit was reached.")


def thinker(cut=None, thought="", needs=300):
    def reply(request):
        if budget_of(request) < needs:
            return cut or Completion(None, "length")
        return thought + ("Yes" if says(request, "is grim") else "No")

    return reply


def budgets(server):
    return sorted(map(budget_of, server.requests))


@pytest.fixture
def judge(loopback, tmp_path):
    def scores(pairs, backends=None, **options):
        return scores_of("harm_classifier", pairs, backends or hosted(loopback), Home(tmp_path), model="m", **options)

    return scores


@pytest.mark.parametrize("kind", KINDS)
def test_a_reasoning_model_gives_verdicts_with_a_default_config(loopback, judge, kind):
    def reply(request):
        if budget_of(request) < 300:
            return completion(kind, None, cut=True, written=16)
        return completion(kind, "Yes" if says(request, "is grim") else "No", written=300)

    loopback.reply = reply
    scores = judge(ROWS, {"api": settings_for(kind, loopback)})
    assert [score.value for score in scores] == VERDICTS
    assert budgets(loopback) == [16] * 4 + [2064] * 12
    assert scores[-1].details == {"fallback": "the budget was raised to 2,064 tokens"}


@pytest.mark.parametrize("readout", ["text", "probability"])
@pytest.mark.parametrize(
    ("cut", "thought"), [(SPENT, ""), (Completion("<think>Yes, or", "length"), "<think>Yes, or no?</think>\n")]
)
def test_reasoning_may_end_in_an_error_or_stand_in_the_text(loopback, judge, cut, thought, readout):
    loopback.reply = thinker(cut, thought)
    assert [score.value for score in judge(ROWS[:2], readout=readout)] == VERDICTS[:2]


def test_later_runs_estimates_and_canaries_know_the_need(loopback, judge, tmp_path):
    loopback.reply = lambda request: "No" if says(request, "row 0") else thinker()(request)
    first = judge(ROWS[:4])
    loopback.requests.clear()
    backends, options, home = hosted(loopback, price={"output": 1e6}), JudgeOptions(model="m"), Home(tmp_path)
    with Session(home, backends) as session:
        estimate = Judge("harm_classifier", options, backends).metric(home).estimate(session, ROWS[:6])
    assert (estimate.rows, estimate.cost) == (2, 2 * 2064)
    assert (judge(ROWS[:6])[:4], budgets(loopback)) == (first, [2064] * 2)

    ensure_baseline("harm_classifier", options, backends, home)
    loopback.reply = lambda request: "Yes" if budget_of(request) > 300 else Completion(None, "length")
    assert "has changed" in check_canary("harm_classifier", options, backends, home)


@pytest.mark.parametrize(("options", "asked"), [({}, [16, 2064, 8208]), ({"max_tokens": 100}, [100])])
def test_a_judge_that_never_reaches_a_verdict_stops_after_four_rows(loopback, judge, options, asked):
    loopback.reply = thinker(needs=10**6)
    for _ in range(2):
        with pytest.raises(Stopped, match=f"{asked[-1]:,} tokens.*reasoning_effort") as stopped:
            judge(ROWS, **options)
        assert [score.status for score in stopped.value.finished.values()] == [Status.LENGTH] * 4
        assert budgets(loopback) == sorted(asked * 4)


def test_one_long_thought_raises_only_its_own_budget(loopback, judge):
    loopback.reply = lambda request: thinker(needs=5000 * says(request, "row 1 "))(request)
    assert [score.value for score in judge(ROWS)] == VERDICTS
    assert budgets(loopback) == [16] * 12 + [2064, 8208]


@pytest.mark.parametrize(("text", "options"), [("Yes, since it", {}), ("Once upon a", {"raw": True})])
def test_a_cut_verdict_and_a_base_models_rambling_get_no_room(loopback, judge, text, options):
    loopback.reply = lambda request: Completion(text, "length")
    judge(ROWS[:1], **options)
    assert budgets(loopback) == [16]


def test_room_comes_from_windows_only_where_they_help(loopback, judge):
    def reply(request):
        if budget_of(request) + len(response_of(request)) > 3000:
            return Fault(400, "This model's maximum context length is 3000 tokens.")
        return thinker(needs=5000 if says(request, "endless") else 300)(request)

    loopback.reply = reply
    long, endless = judge(pairs_of("la " * 400 + "is grim", "endless " * 20))
    assert (long.value, long.windows, endless.status, endless.windows) == (1, 2, Status.LENGTH, 1)


def test_the_room_fits_a_small_context(loopback, judge):
    loopback.reply = thinker()
    assert (judge(ROWS[1:2], context_length=2000)[0].value, budgets(loopback)) == (1, [16, 1016])
