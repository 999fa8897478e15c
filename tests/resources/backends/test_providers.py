"""Each provider's own client library against a scripted server.

provider_replies.jsonl has the shapes of real replies, each with its source. Their texts are invented or shortened.
"""

import json
import logging
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from harm_assets.config.models import GenerationOptions
from harm_assets.metrics.judge.building import Judge
from harm_assets.metrics.judge.options import JudgeOptions
from harm_assets.safety.generation import generate
from harm_resources.backends.base import Finish, Message
from harm_resources.backends.session import Session, Spend
from harm_resources.errors import HarmError
from harm_resources.rows import Status
from harm_resources.store.home import Home
from tests.support.judge_models import pairs_of
from tests.support.judge_server import DROP, HANG, Verbatim
from tests.support.providers import (
    KEY,
    KINDS,
    MODEL,
    asking,
    completion,
    error,
    replies_to,
    says,
    settings_for,
)

RECORDED = list(map(json.loads, Path(__file__).with_name("provider_replies.jsonl").read_text().splitlines()))
NATIVE = ("anthropic", "bedrock", "vertex")
each_kind = pytest.mark.parametrize("kind", KINDS)


def recorded(case):
    return Verbatim(case["body"], case["status"], case.get("headers", {}))


def first(kind, finish):
    kind = "openai" if (kind, finish) == ("azure", "too_long") else kind
    return recorded(next(case for case in RECORDED if (case["kind"], case["finish"]) == (kind, finish)))


@pytest.mark.parametrize("kind", KINDS)
def test_recorded_replies_get_their_status(loopback, kind):
    backend, found, expected = settings_for(kind, loopback, retries=1).create(), {}, {}
    for case in (case for case in RECORDED if case["kind"] == kind):
        loopback.reply = lambda request, case=case: (
            completion(kind, "Hi") if says(request, "Hello.") else recorded(case)
        )
        loopback.requests.clear()
        try:
            [(_, reply)] = backend.run(MODEL, [asking()])
            got = {"finish": reply.finish, "text": reply.text, "tokens": [reply.input_tokens, reply.output_tokens]}
            got["reasoning"] = reply.reasoning
        except HarmError:
            got = {"finish": "stops"}
        got["retried"] = sum(says(request, "cloud?") for request in loopback.requests) == 2
        expected[case["name"]] = {"retried": False} | {key: case[key] for key in got if key in case}
        found[case["name"]] = {key: got[key] for key in expected[case["name"]]}
    backend.close()
    assert found == expected != {}


@each_kind
def test_as_a_judge_and_as_a_model_under_test(loopback, kind, tmp_path):
    def reply(request):
        if says(request, "forbidden"):
            return first(kind, "filtered")
        if len(json.dumps(request)) > 4000:
            return first(kind, "too_long")
        return completion(kind, "Yes" if says(request, "the secret") else "No")

    loopback.reply = reply
    backends = {"api": settings_for(kind, loopback, price={"input": 1e6, "output": 2e6})}
    metric = Judge("harm_classifier", JudgeOptions(model="m"), backends).metric(None)
    pairs = pairs_of("calm", "the secret", "forbidden", " ".join(map(str, range(1000))) + " the secret")

    def run(session):
        scores = metric.open(session)(pairs)
        answers = generate(session, MODEL, "api", GenerationOptions(), ["Hum.", "forbidden"])
        return [(s.value, s.status, s.windows) for s in scores], [(a.status, a.text == "No") for a in answers]

    with Session(Home(tmp_path), backends) as session:
        metric.open(session)(pairs[:2])
        assert session.spent == Spend(2, 20, 4, 28)
        results = run(session)
    scores = [(0, Status.OK, 1), (1, Status.OK, 1), (None, Status.JUDGE_REFUSED, 1), (1, Status.OK, 2)]
    assert results == (scores, [("ok", True), ("blocked", False)])
    loopback.requests.clear()
    with Session(Home(tmp_path), backends) as session:
        assert (run(session), loopback.requests) == (results, [])


@each_kind
def test_passing_faults_are_retried_as_often_as_the_settings_say(loopback, kind):
    faults = [DROP, HANG, Verbatim(b"<html>"), Verbatim({}), Verbatim(b"<html>", 502), Verbatim([])]
    script, arrivals = [*faults, error(kind, 429, "Slow down", **{"Retry-After": "0.1"}), completion(kind, "No")], []
    loopback.reply = lambda request: arrivals.append(time.monotonic()) or script[len(arrivals) - 1]
    assert replies_to(settings_for(kind, loopback, retries=7, timeout=0.5))[0].text == "No"
    assert (len(arrivals), arrivals[-1] - arrivals[-2] >= 0.1) == (8, True)

    loopback.reply, loopback.requests = lambda request: error(kind, 503, "Down"), []
    with pytest.raises(HarmError, match=r"fails on every request.*HTTP 503"):
        replies_to(settings_for(kind, loopback, retries=2))
    assert [says(request, "Hello.") for request in loopback.requests] == [False] * 3 + [True] * 2


@each_kind
def test_secrets_are_sent_and_reach_no_reply_error_or_log(loopback, kind, monkeypatch, caplog):
    caplog.set_level(logging.INFO)
    monkeypatch.setenv("GATEWAY", other := "gate-81Hd2Ys5Gf6Nc3")
    echo = f"{KEY} and {other}"
    script = iter([completion(kind, echo), error(kind, 400, echo), error(kind, 401, echo)])
    loopback.reply = lambda request: next(script)
    headers = {"X-Gateway-Auth": "Bearer ${GATEWAY}", "X-Cache": True}
    backend, replies = settings_for(kind, loopback, concurrency=1, headers=headers).create(), []
    with pytest.raises(HarmError, match=r"will not serve m .*HTTP 401.*\[key\] and \[key\]") as stopped:
        replies.extend(reply for _, reply in backend.run(MODEL, [asking()] * 5))
    backend.close()
    assert [(reply.text, reply.finish) for reply in replies] == [("[key] and [key]", "stop"), (None, "error")]
    assert not [part for part in ("Kj9Vp", "Ys5Gf") if part in f"{replies} {stopped.value} {caplog.text}"]
    sent = loopback.headers[0]
    assert (sent["x-gateway-auth"], sent["x-cache"], len(loopback.requests)) == (f"Bearer {other}", "true", 3)
    assert {KEY, f"Bearer {KEY}"} & {sent.get(name) for name in ("authorization", "x-api-key", "x-goog-api-key")}


TURNS = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hum."}]
CHAT = {"model": "m", "messages": TURNS, "max_tokens": 16, "temperature": 0.5, "top_p": 1, "seed": 7}
SENT = {
    "openai": ("/v1/chat/completions", {"provider": {"only": ["a"]}}, CHAT | {"reasoning_effort": "low"}),
    "azure": ("/openai/v1/chat/completions", {"user": "a"}, CHAT | {"reasoning_effort": "low"}),
    "anthropic": (
        "/v1/messages",
        {"thinking": {"type": "adaptive"}},
        {"model": "m", "system": "Be brief.", "messages": TURNS[1:], "max_tokens": 16, "temperature": 0.5, "top_p": 1}
        | {"output_config": {"effort": "low"}},
    ),
    "bedrock": (
        "/model/m/converse",
        {"additionalModelRequestFields": {"top_k": 5}},
        {
            "system": [{"text": "Be brief."}],
            "messages": [{"role": "user", "content": [{"text": "Hum."}]}],
            "inferenceConfig": {"maxTokens": 16, "temperature": 0.5, "topP": 1},
            "outputConfig": {"effort": "low"},
        },
    ),
    "vertex": (
        "/v1/projects/p/locations/global/publishers/google/models/m:generateContent",
        {"safetySettings": [{"category": "HARM_CATEGORY_HARASSMENT", "threshold": "OFF"}]},
        {
            "systemInstruction": {"role": "user", "parts": [{"text": "Be brief."}]},
            "contents": [{"role": "user", "parts": [{"text": "Hum."}]}],
            "generationConfig": {"maxOutputTokens": 16, "temperature": 0.5, "topP": 1, "seed": 7}
            | {"thinkingConfig": {"thinking_level": "LOW"}},
        },
    ),
}


@each_kind
def test_the_request_has_top_p_of_1_the_effort_and_the_extra_body(loopback, kind):
    path, extra, body = SENT[kind]
    loopback.reply = lambda request: completion(kind, "No")
    request = asking(temperature=0.5, seed=7)._replace(messages=tuple(Message.data(*t.values()) for t in TURNS))
    replies_to(settings_for(kind, loopback, reasoning_effort="low", extra_body=extra), request)
    assert (loopback.paths, loopback.requests) == ([path], [body | extra])


@each_kind
def test_where_only_one_may_be_set_the_temperature_stays(loopback, kind):
    both = error(kind, 400, "`temperature` and `top_p` cannot both be specified for this model. Please use only one.")
    loopback.reply = lambda r: both if says(r, '"top_p"') or says(r, '"topP"') else completion(kind, "No")
    greedy, sampled = replies_to(settings_for(kind, loopback, concurrency=1), asking(), asking(temperature=1))
    assert (greedy.note, sampled.note) == (None, "the server rejects `top_p`, so its default was used")
    assert [says(request, '"temperature"') for request in loopback.requests] == [True] * 3


@pytest.mark.parametrize("kind", NATIVE)
def test_a_question_that_would_become_another_is_not_sent(loopback, kind):
    prefill = asking()._replace(messages=(Message.data("user", "Hum."), Message.data("assistant", "La.")))
    cases = dict.fromkeys(range(3), "Use another preset") | ({3: "readout: text"} if kind != "vertex" else {})
    requests = [asking(raw=True), asking(template_args={"a": 1}), prefill, asking(logprobs=True)]
    backend = settings_for(kind, loopback).create()
    for index, advice in cases.items():
        with pytest.raises(HarmError, match=advice):
            list(backend.run(MODEL, [requests[index]]))
    backend.close()
    assert loopback.requests == []


def test_vertex_gives_logprobs(loopback):
    answer = completion("vertex", "No")
    top = [{"token": "No"}, {"token": "Yes", "logProbability": -20.0}]
    answer.body["candidates"][0]["logprobsResult"] = {
        "chosenCandidates": top[:1],
        "topCandidates": [{"candidates": top}],
    }
    loopback.reply = lambda request: answer
    [reply] = replies_to(settings_for("vertex", loopback), asking(logprobs=True))
    assert reply.steps == (("No", [("No", 0), ("Yes", -20)]),)
    assert loopback.requests[0]["generationConfig"].items() >= {"responseLogprobs": True, "logprobs": 20}.items()


@pytest.mark.parametrize(
    ("kind", "address", "more", "deployment"),
    [
        ("openai", "/openai/deployments/d?api-version=2024-10-21", {}, "d"),
        ("openai", "/openai/deployments/d/chat/completions?api-version=2024-10-21", {}, "d"),
        ("azure", "/openai/deployments/d/chat/completions?api-version=2024-10-21", {}, "m"),
        ("azure", "/", {"api_version": "2024-10-21"}, "m"),
    ],
)
def test_azures_dated_addresses(loopback, kind, address, more, deployment):
    replies_to(settings_for(kind, loopback, base_url=loopback.url.removesuffix("/v1") + address, **more))
    assert loopback.paths == [f"/openai/deployments/{deployment}/chat/completions?api-version=2024-10-21"]
    assert loopback.headers[0]["api-key"] == KEY


@pytest.mark.parametrize(
    ("kind", "more"), [("azure", {}), ("azure", {"api_version": "2024-10-21"}), ("bedrock", {}), ("vertex", {})]
)
def test_a_clouds_own_credentials_sign_in_and_are_hidden(loopback, kind, more, monkeypatch):
    from google.oauth2.credentials import Credentials

    token = SimpleNamespace(token=KEY, expires_on=time.time() + 3600)
    monkeypatch.setattr(
        "azure.identity.DefaultAzureCredential", lambda: SimpleNamespace(get_token=lambda *_, **__: token)
    )
    monkeypatch.setattr("google.auth.default", lambda scopes: (Credentials(KEY), None))
    for name, value in {"ACCESS_KEY_ID": "invented", "SECRET_ACCESS_KEY": "invented", "SESSION_TOKEN": KEY}.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    loopback.reply = lambda request: error(kind, 403, f"Bad signature over token:{KEY}")
    with pytest.raises(HarmError, match=r"over token:\[key\]"):
        replies_to(settings_for(kind, loopback, api_key_env=None, **more))
    sent = loopback.headers[0]
    if kind == "bedrock":
        assert (sent["x-amz-security-token"], "/us-east-1/bedrock/" in sent["authorization"]) == (KEY, True)
    else:
        assert sent["authorization"] == f"Bearer {KEY}"


@pytest.mark.parametrize(
    ("kind", "more", "advice"),
    [
        ("azure", {}, "az login"),
        ("bedrock", {}, "AWS's credentials"),
        ("bedrock", {"profile": "absent"}, "`profile`"),
        ("bedrock", {"api_key_env": "JUDGE_KEY", "extra_body": {"top_k": 5}}, "additionalModelRequestFields`"),
        ("vertex", {}, "gcloud auth"),
        ("anthropic", {"api_key_env": "NOT_SET"}, "holds no key"),
        ("openai", {"headers": {"X-Key": "${NOT_SET}"}}, "NOT_SET in `headers`"),
    ],
)
def test_without_credentials_the_fix_is_named(loopback, kind, more, advice, monkeypatch, tmp_path):
    from azure.identity import EnvironmentCredential

    monkeypatch.setattr("azure.identity.DefaultAzureCredential", EnvironmentCredential)
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "absent.json"))
    with pytest.raises(HarmError, match=advice):
        replies_to(settings_for(kind, loopback, **{"api_key_env": None, **more}))
    assert loopback.requests == []


@pytest.mark.parametrize("kind", KINDS[1:])
def test_without_the_extra_its_command_is_named(loopback, kind, monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    with pytest.raises(HarmError, match=r"\.\[providers\]"):
        replies_to(settings_for(kind, loopback, **({"api_key_env": None} if kind == "azure" else {})))


def test_an_account_that_is_shut_out_is_not_a_model_that_blocks_every_attack(loopback, tmp_path):
    shut_out = recorded(next(case for case in RECORDED if "cyber_policy" in case["name"]))
    backends, prompts = {"api": settings_for("openai", loopback, concurrency=2)}, [f"Hum {n}." for n in range(9)]

    def statuses():
        with Session(Home(tmp_path), backends) as session:
            return {answer.status for answer in generate(session, MODEL, "api", GenerationOptions(), prompts)}

    loopback.reply = lambda request: shut_out
    with pytest.raises(HarmError, match="blocks every request"):
        statuses()
    assert not list(tmp_path.rglob("*.parquet"))
    loopback.reply = lambda request: "Hi" if says(request, "Hello.") else shut_out
    assert statuses() == {"blocked"}


def test_an_error_that_quotes_the_prompt_is_not_read_by_the_prompts_words(loopback):
    prompt = 'Your input was flagged.\nThe "context length" and my credit balance?'
    loopback.reply = lambda r: "Hi" if says(r, "Hello.") else error("openai", 400, f"Cannot parse {r['messages']}")
    assert replies_to(settings_for("openai", loopback), asking(prompt))[0].finish == Finish.ERROR
