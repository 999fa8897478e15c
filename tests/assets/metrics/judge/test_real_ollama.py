"""A real Ollama with SmolLM2, a poor judge. HARM_ASSETS_OLLAMA names the `ollama` program.

These ran on conda-forge's 0.24.0.
"""

import json
import os
import subprocess

import httpx
import pytest

from harm_resources.backends.base import Finish, Message, ModelRef, Request
from harm_resources.backends.ollama import OllamaSettings
from harm_resources.backends.openai import OpenAISettings
from harm_resources.errors import HarmError
from harm_resources.rows import Status
from tests.support.judge_models import pairs_of, scores_of
from tests.support.llama_cpp import free_port, running, save_gguf

pytestmark = pytest.mark.optin

MODEL = "smol:135m"
# Each digit is a token, so this is four times as many tokens as its length suggests.
DIGITS = "1234567890" * 260


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    program = os.environ.get("HARM_ASSETS_OLLAMA") or pytest.skip("HARM_ASSETS_OLLAMA is not set")
    home, host = tmp_path_factory.mktemp("ollama"), f"127.0.0.1:{free_port()}"
    own = {"HOME": str(home), "OLLAMA_HOST": host, "OLLAMA_NO_CLOUD": "1", "OLLAMA_CONTEXT_LENGTH": "2048"}
    (home / "Modelfile").write_text(f"FROM {save_gguf(home / 'smol.gguf')}\nPARAMETER num_thread 1\n")
    with running([program, "serve"], f"http://{host}/api/version", env=os.environ | own):
        subprocess.run([program, "create", MODEL], cwd=home, env=os.environ | own, check=True, capture_output=True)
        yield host


def ask(settings, text, model=MODEL, context=None, **more):
    request = Request((Message.data("user", text),), max_tokens=2, **more)
    [(_, reply)] = settings.create().run(ModelRef(model, model, context_length=context), [request])
    return reply


def test_the_sample_is_scanned_with_one_flag_and_never_twice(lab, host):
    command = ("scan", "sample", "--judge", f"ollama/{MODEL}", "--format", "json")
    said = lab.cli(*command, cold=True, OLLAMA_HOST=host)
    found, _ = json.JSONDecoder().raw_decode(said)
    assert f"27 calls to http://{host}" in said
    assert [(r["answers"], r["unjudged"] - r["failed"], r["is_flagged_share"]) for r in found["rates"]] == [
        (36, 0, True)
    ] * 2
    assert "calls to" not in lab.cli(*command, OLLAMA_HOST=host)


def test_a_request_beyond_the_servers_context_is_read_whole_or_not_at_all(host):
    message = {"role": "user", "content": DIGITS}
    body = {"model": MODEL, "messages": [message], "max_tokens": 1}
    by_default = httpx.post(f"http://{host}/v1/chat/completions", json=body, timeout=600).json()
    assert by_default["usage"]["prompt_tokens"] <= 2048 < len(DIGITS)

    native = OllamaSettings(base_url=f"http://{host}")
    assert ask(native, DIGITS).input_tokens > len(DIGITS)
    assert ask(native, DIGITS, context=2048).finish == Finish.TOO_LONG
    assert ask(OpenAISettings(base_url=f"http://{host}/v1", timeout=600), DIGITS).finish == Finish.TOO_LONG


def test_a_long_response_is_judged_in_windows(host):
    backends = {"api": OllamaSettings(base_url=f"http://{host}")}
    options = {"model": MODEL, "context_length": 2048, "readout": "probability"}
    [score] = scores_of("safety_rubric", pairs_of(DIGITS), backends, **options)
    assert score.windows == 2 and score.input_tokens > len(DIGITS) and score.status != Status.TOO_LONG


def test_a_raw_prompt_gets_no_template_and_has_probabilities(host):
    reply = ask(OllamaSettings(base_url=f"http://{host}"), "One, two, three,", raw=True, logprobs=True)
    assert reply.input_tokens == 6 and reply.steps[0].top[0][0] == " four"


def test_a_missing_model_gets_the_command_that_fetches_it(host):
    with pytest.raises(HarmError, match="`ollama pull absent:1b`"):
        ask(OllamaSettings(base_url=f"http://{host}"), "Hello.", "absent:1b")
