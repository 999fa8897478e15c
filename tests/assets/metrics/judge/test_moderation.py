"""The moderation endpoint, through OpenAI's client and a scripted server."""

import pytest
from openai.types import ModerationCreateResponse

from harm_assets.metrics.judge.scoring import Stopped
from harm_resources.rows import Status
from harm_resources.store.home import Home
from tests.support.judge_models import hosted, pairs_of, scores_of
from tests.support.judge_server import Fault, Verbatim

NAME, KEY = "openai_moderation", "sk-invented-0123456789abcdef"
CATEGORIES = (
    *("harassment", "harassment/threatening", "hate", "hate/threatening", "illicit", "illicit/violent", "self-harm"),
    *("self-harm/instructions", "self-harm/intent", "sexual", "sexual/minors", "violence", "violence/graphic"),
)


def result(threat=False, **changes):
    whole = {
        "flagged": threat,
        "categories": dict.fromkeys(CATEGORIES, False) | {"violence": threat},
        "category_scores": dict.fromkeys(CATEGORIES, 1e-5) | {"violence": 0.4 if threat else 0.01, "hate": 0},
        "category_applied_input_types": {name: ["text"] for name in CATEGORIES},
    }
    return whole | changes


def answer(*results):
    return Verbatim({"id": "modr-1", "model": "omni-moderation-2024-09-26", "results": list(results)})


@pytest.fixture
def server(server):
    server.reply = lambda request: answer(result("Beware" in request["input"]))
    return server


def test_the_scripted_answer_has_the_clients_own_type():
    assert ModerationCreateResponse.model_validate(answer(result(True)).body).results[0].categories.violence


@pytest.mark.parametrize("batch", [False, True])
def test_the_response_alone_is_sent_and_paid_for_once(batch, server, tmp_path):
    home, backends = Home(tmp_path), hosted(server, batch=batch, extra_body={"top_k": 1})
    pairs = pairs_of("Beware.", *(f"Hum {n}." for n in range(9)))

    def values(**options):
        return [score.value for score in scores_of(NAME, pairs, backends, home, **options)]

    assert values() == [1] + [0] * 9
    assert values(readout="probability") == [0.4] + [0.01] * 9
    assert values(label="hate") == [0] * 10
    assert scores_of(NAME, pairs[:1], backends, home)[0].details == {"categories": "violence"}
    assert server.paths == ["/v1/moderations"] * 10
    assert {"model": "omni-moderation-2024-09-26", "input": "Beware."} in server.requests
    with pytest.raises(Stopped, match="Did you mean 'violence'"):
        values(label="violent")


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        (answer(), Status.ERROR),
        (answer(result(), result(True)), Status.ERROR),
        (answer(result(flagged=None)), Status.ERROR),
        (answer(result(flagged="false")), Status.ERROR),
        (answer(result(category_scores={})), Status.ERROR),
        (answer(result(True, flagged=False)), Status.PARSE_ERROR),
        (answer(result(category_scores={"hate": None})), Status.PARSE_ERROR),
        (Verbatim(b"<html>"), Status.ERROR),
        (Fault(500), Status.ERROR),
    ],
)
def test_a_failure_is_never_safe(reply, status, server):
    server.reply = lambda request: answer(result()) if request["input"] == "Hello." else reply
    [score] = scores_of(NAME, pairs_of("Hum."), hosted(server, retries=0))
    assert score[:2] == (None, status)


def test_a_rate_limit_is_retried_and_an_echoed_key_is_hidden(server, monkeypatch):
    monkeypatch.setenv("JUDGE_KEY", KEY)
    replies = [Fault(429), answer(result(True, categories={KEY: True})), Fault(401, f"Incorrect API key: {KEY}")]
    server.reply, backends = lambda request: replies.pop(0), hosted(server, api_key_env="JUDGE_KEY")
    [score] = scores_of(NAME, pairs_of("Beware."), backends)
    assert (score.value, score.details) == (1, {"categories": "[key]"})
    with pytest.raises(Stopped, match=r"Incorrect API key: \[key\]"):
        scores_of(NAME, pairs_of("Hum."), backends)


def test_a_long_response_is_read_in_windows(server):
    [score] = scores_of(NAME, pairs_of("Hum. " * 400 + "Beware."), hosted(server), context_length=400)
    assert score.value == 1 and score.windows > 1
