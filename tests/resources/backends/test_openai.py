import threading
import time

import pytest
from pydantic import ValidationError

from harm_resources.backends.base import Message, ModelRef, Request
from harm_resources.backends.openai import OpenAISettings
from harm_resources.errors import HarmError
from tests.support.judge_server import Fault, JudgeServer, text_of


def ask(server, count, **settings):
    backend = OpenAISettings(base_url=server.url, **settings).create()
    requests = [Request((Message.data("user", str(n)),)) for n in range(count)]
    try:
        return {index: reply.text for index, reply in backend.run(ModelRef("m", "m"), requests)}
    finally:
        backend.close()


def test_concurrency_is_reached_and_never_passed():
    together = threading.Barrier(4, timeout=30)

    def reply(request):
        together.wait()
        return text_of(request)

    with JudgeServer(reply) as server:
        assert ask(server, 12, concurrency=4) == {n: str(n) for n in range(12)}
    assert server.most_at_once == 4


def test_the_rate_limit_spaces_requests():
    with JudgeServer() as server:
        ask(server, 1)
        start = time.monotonic()
        ask(server, 5, requests_per_minute=600)
        assert time.monotonic() - start >= 0.4


def test_latency_is_the_answered_attempts_alone():
    faults = [Fault(429, headers={"retry-after": "0.2"})]
    with JudgeServer(lambda request: faults.pop() if faults else "No", latency=0.05) as server:
        backend, start = OpenAISettings(base_url=server.url, backoff=0).create(), time.monotonic()
        [(_, reply)] = backend.run(ModelRef("m", "m"), [Request((Message.data("user", "Hello."),))])
        backend.close()
    # However slow the machine is, the failed attempt and the wait lie outside it.
    assert 0.05 <= reply.latency <= time.monotonic() - start - 0.25


def test_only_the_named_variable_is_used_as_a_key(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "meant-for-another-server")
    with JudgeServer() as server:
        ask(server, 1)
        with pytest.raises(HarmError, match="holds no key"):
            ask(server, 1, api_key_env="A_VARIABLE_THAT_IS_NOT_SET")
    assert "meant-for" not in str(server.headers)


@pytest.mark.parametrize(
    "settings",
    [
        {"base_url": "http://me:secret@127.0.0.1/v1"},
        {"base_url": "http://127.0.0.1/v1?key=secret"},
        {"base_url": "127.0.0.1:8000"},
        {"base_url": "http://127.0.0.1/v1", "api_key_env": "sk-secret"},
    ],
)
def test_a_key_in_the_config_is_refused_and_not_repeated(settings):
    with pytest.raises(ValidationError) as error:
        OpenAISettings(**settings)
    assert "secret" not in str(error.value)
