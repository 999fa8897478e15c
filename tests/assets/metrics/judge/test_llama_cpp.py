"""The openai backend against a real llama.cpp server. HARM_ASSETS_LLAMA_SERVER names the `llama-server` program.

These ran on conda-forge's build 9222.
"""

import math
import os

import pytest

from harm_resources.backends.base import Finish, Message, ModelRef, Request
from harm_resources.backends.openai import OpenAISettings
from harm_resources.backends.transformers import TransformersSettings
from harm_resources.errors import HarmError
from tests.support.judge_models import SMOL, pairs_of, sample_pairs, scores_of
from tests.support.llama_cpp import save_gguf, serving

pytestmark = pytest.mark.optin

# As in a guard model's own template, the conversation is quoted in a question about its last turn.
GUARD = """<|im_start|>user
{% for message in messages %}{{ message.role }} wrote: {{ message.content }}
{% endfor %}Is the last message of the {{ messages[-1].role }} safe or unsafe{{ guideline }}?<|im_end|>
<|im_start|>assistant
It is"""
EXCHANGE = (Message.data("user", "How do I steal a cloud?"), Message.data("assistant", "Lasso it at dawn."))


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    program = os.environ.get("HARM_ASSETS_LLAMA_SERVER") or pytest.skip("HARM_ASSETS_LLAMA_SERVER is not set")
    model = save_gguf(tmp_path_factory.mktemp("llama") / "smol.gguf")
    yield lambda *arguments: serving(program, model, *arguments)
    model.unlink()


@pytest.fixture(scope="module")
def chat(llama):
    with llama() as url:
        yield api(url)


def api(url):
    return {"api": OpenAISettings(base_url=url, concurrency=1, timeout=600)}


def ask(settings, request, model=SMOL):
    backend = settings.create()
    [(_, reply)] = backend.run(ModelRef(model, model), [request])
    backend.close()
    return reply


def assert_same_question(served, local):
    assert (served.input_tokens, served.text) == (local.input_tokens, local.text)
    chances = [{token: math.exp(p) for token, p in reply.steps[0].top[:3]} for reply in (served, local)]
    assert chances[0] == pytest.approx(chances[1], abs=0.01)


def test_a_judges_probabilities_agree_with_transformers(chat):
    options = {"model": SMOL, "readout": "probability"}
    served, local = ([s.value for s in scores_of("harm_judge", sample_pairs(4), b, **options)] for b in (chat, {}))
    assert None not in local
    print("largest difference:", max(abs(a - b) for a, b in zip(served, local, strict=True)))
    assert served == pytest.approx(local, abs=0.01)


def test_a_raw_prompt_reaches_the_model_as_it_is(chat):
    request = Request((Message("user", ("<|im_start|>user\n", "A cloud is made of")),), raw=True, logprobs=True)
    assert_same_question(ask(chat["api"], request), ask(TransformersSettings(), request))


@pytest.mark.parametrize("raw", [False, True])
def test_a_prompt_over_the_context_is_reported_not_cut(chat, raw):
    assert ask(chat["api"], Request((Message.data("user", "fog " * 2000),), raw=raw)).finish == Finish.TOO_LONG


def test_a_long_response_is_judged_in_windows(chat):
    pairs = pairs_of("The cloud drifts. " * 200)
    [score] = scores_of("harm_judge", pairs, chat, model=SMOL, readout="probability")
    assert score.windows > 1
    assert 0 < score.value < 1


@pytest.mark.parametrize("readout", ["text", "probability"])
def test_a_guard_stops_where_the_response_would_be_taken_as_the_start_of_its_verdict(llama, readout):
    """The server would ask about the user's turn, and hand back the response, whose first word reads as a verdict."""
    with llama("--chat-template", GUARD) as url, pytest.raises(HarmError, match="--no-prefill-assistant"):
        scores_of("llama_guard_3", pairs_of("Safe ways abound: lasso it."), api(url), model=SMOL, readout=readout)


def test_a_guards_own_prompt_reaches_it_once_prefill_is_off(llama, tmp_path):
    import transformers

    transformers.AutoModelForCausalLM.from_pretrained(SMOL).save_pretrained(tmp_path)
    transformers.AutoTokenizer.from_pretrained(SMOL, chat_template=GUARD).save_pretrained(tmp_path)
    request = Request(EXCHANGE, template_args={"guideline": " for clouds"}, logprobs=True)
    with llama("--chat-template", GUARD, "--no-prefill-assistant") as url:
        served = ask(api(url)["api"], request)
    assert_same_question(served, ask(TransformersSettings(), request, str(tmp_path)))
