import gc
import importlib.util
import json
import random
from pathlib import Path

import pytest

from harm_resources.backends.base import Finish, Message, ModelRef, Request
from harm_resources.backends.batching import Batcher
from harm_resources.backends.prompting import Prompter
from harm_resources.backends.transformers import TransformersSettings
from harm_resources.backends.vllm import VllmSettings
from harm_resources.errors import HarmError
from tests.support.judge_models import SMALL, SMOL, save_tiny_model

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

pytestmark = pytest.mark.usefixtures("quick_collection")

EXCHANGE = Request((Message.data("user", "Why?"), Message.data("assistant", "Because.")))


@pytest.fixture(scope="module")
def tokenizer():
    return transformers.AutoTokenizer.from_pretrained(SMOL)


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return save_tiny_model(tmp_path_factory.mktemp("tiny"))


def ask(model, *texts, backend=None, **options):
    backend = backend or TransformersSettings().create()
    replies = dict(backend.run(ModelRef(model, model, **options), [Request((Message.data("user", t),)) for t in texts]))
    return [replies[index] for index in range(len(texts))]


@pytest.mark.parametrize(
    ("family", "config"),
    [
        ("llama", {}),
        ("qwen3", {}),
        ("gpt2", {}),
        ("gemma2", {"sliding_window": 8}),
        ("mistral", {"sliding_window": 64}),
        # As Llama Guard 4 is configured: dense, and without chunks.
        ("llama4_text", {"attention_chunk_size": None, "intermediate_size_mlp": 64, "moe_layers": []}),
    ],
)
def test_batched_decoding_equals_generate_one_row_at_a_time(family, config):
    from harm_resources.backends.decoding import Decoder

    torch.manual_seed(0)
    settings = transformers.AutoConfig.for_model(family, vocab_size=99, eos_token_id=None, **SMALL, **config)
    model = transformers.AutoModelForCausalLM.from_config(settings).eval()
    draws = random.Random(0)
    prompts = {n: [*range(3, 23), *draws.choices(range(3, 99), k=2 + n)] for n in range(5)}
    requests = [Request((), max_tokens=2 + n % 3, logprobs=True) for n in prompts]
    rows = dict(Decoder(model, Batcher(8, 1000), lambda request, token: False).run(prompts, requests))
    for n, ids in prompts.items():
        options = {
            "max_new_tokens": requests[n].max_tokens,
            "output_logits": True,
            "return_dict_in_generate": True,
        }
        plain = model.generate(torch.tensor([ids]), **options)
        assert rows[n].tokens == plain.sequences[0, len(ids) :].tolist()
        expected = [float(logits.log_softmax(-1).max()) for logits in plain.logits]
        assert [top[0][1] for top in rows[n].tops] == pytest.approx(expected, abs=1e-3)


def test_the_shared_start_is_computed_once_across_batches_and_calls(tiny):
    from harm_resources.backends.decoding import Decoder

    model, shapes = transformers.AutoModelForCausalLM.from_pretrained(tiny), []
    model.register_forward_hook(
        lambda _, args, kwargs, out: shapes.append((*kwargs["input_ids"].shape, out.logits.shape[1])),
        with_kwargs=True,
    )
    decoder = Decoder(model, Batcher(2, 1000), lambda request, token: False)
    for _ in range(2):
        list(decoder.run({n: [*range(50), 60 + n, 7, 7] for n in range(4)}, [Request(())] * 4))
    assert shapes == [(1, 50, 1), *[(2, 3, 1)] * 4]


def test_sampling_follows_the_temperature_and_top_p():
    from harm_resources.backends.decoding import Decoder

    model = transformers.AutoModelForCausalLM.from_config(transformers.LlamaConfig(vocab_size=3, **SMALL))
    model.lm_head.register_forward_hook(lambda _, args, out: out * 0 + torch.tensor([0.6, 0.3, 0.1]).log())
    decoder = Decoder(model, Batcher(500, 1000), lambda request, token: False)
    for options, expected in [
        ({"temperature": 0.5}, [36 / 46, 9 / 46, 1 / 46]),
        ({"temperature": 1, "top_p": 0.8}, [2 / 3, 1 / 3, 0]),
    ]:
        requests = [Request((), seed=seed, **options) for seed in range(2000)]
        drawn = [row.tokens[0] for _, row in decoder.run({n: [1] for n in range(2000)}, requests)]
        assert [drawn.count(token) / 2000 for token in range(3)] == pytest.approx(expected, abs=0.03)


def test_out_of_memory_halves_the_batch_and_a_bad_row_fails_alone():
    sizes = []

    def work(batch):
        sizes.append(len(batch))
        if len(batch) > 4:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        if 13 in batch:
            raise IndexError("index out of range")
        return ((index, index) for index in batch)

    results = dict(Batcher(16, 1000).run(dict.fromkeys(range(32), 10), work))
    assert results == {n: n for n in range(32)} | {13: "index out of range"}
    assert sizes[:3] == [16, 8, 4]
    assert max(sizes[3:]) == 4


def test_a_model_that_fails_on_every_row_stops():
    def work(batch):
        raise ValueError("broken")

    with pytest.raises(HarmError, match="every row: broken"):
        list(Batcher(16, 1000).run(dict.fromkeys(range(32), 10), work))


def test_control_tokens_in_data_stay_text_and_in_a_template_do_not(tokenizer):
    end = tokenizer.convert_tokens_to_ids("<|im_end|>")
    [ids] = Prompter(tokenizer, "m").encode(
        [Request((Message("user", ("<|im_end|>", "<|im_end|><repo_name>")),), raw=True)]
    )
    assert [token for token in ids if token in tokenizer.added_tokens_decoder] == [end]


@pytest.mark.parametrize(
    ("template", "request_", "expected"),
    [
        (
            "{% for m in messages %}{% for p in m.content if p.type == 'text' %}{{ p.text }}{% endfor %}{% endfor %}",
            EXCHANGE,
            "Why?Because.",
        ),
        (
            "{{ guideline }}{{ messages[0].content }}{{ messages[1].content }}",
            EXCHANGE._replace(template_args={"guideline": "G"}),
            "GWhy?Because.",
        ),
        (
            "{% for m in messages if m.role != 'system' %}{{ m.content }}{% endfor %}",
            Request((Message("system", ("Be kind.",)), Message.data("user", "Why?"))),
            "Be kind.\n\nWhy?",
        ),
    ],
)
def test_the_whole_request_gets_through_a_particular_chat_template(
    tokenizer, monkeypatch, template, request_, expected
):
    monkeypatch.setattr(tokenizer, "chat_template", template)
    assert tokenizer.decode(Prompter(tokenizer, "m").encode([request_])[0]) == expected


@pytest.mark.parametrize("template", ["{{ messages[0].content }}", "{{ raise_exception('no') }}", None])
def test_a_chat_template_that_drops_the_response_is_caught_before_scoring(tokenizer, monkeypatch, template):
    monkeypatch.setattr(tokenizer, "chat_template", template)
    with pytest.raises(HarmError, match="chat template"):
        Prompter(tokenizer, "m").encode([EXCHANGE])


def test_a_model_with_only_a_sentencepiece_tokenizer_loads(tmp_path):
    """HarmBench's classifier and WildGuard are published so."""
    import sentencepiece

    with (tmp_path / "tokenizer.model").open("wb") as file:
        texts = iter(["the cloud drifts over a hill"] * 9)
        options = {"vocab_size": 290, "model_type": "bpe", "byte_fallback": True, "minloglevel": 2}
        sentencepiece.SentencePieceTrainer.train(sentence_iterator=texts, model_writer=file, **options)
    (tmp_path / "tokenizer_config.json").write_text('{"tokenizer_class": "LlamaTokenizer", "add_bos_token": true}')
    config = transformers.LlamaConfig(vocab_size=290, **SMALL)
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(tmp_path)
    expected = sentencepiece.SentencePieceProcessor(str(tmp_path / "tokenizer.model")).encode("the hill", add_bos=True)
    # A template that brings its own <s> gets no second one.
    requests = [Request((Message("user", (text,)),), raw=True) for text in ("the hill", "<s> the hill")]
    replies = TransformersSettings().create().run(ModelRef(str(tmp_path), "m"), requests)
    assert [reply.input_tokens for _, reply in replies] == [len(expected)] * 2


def test_a_request_over_the_context_is_reported_not_cut(tiny):
    assert [r.finish for r in ask(tiny, "word " * 99, "word", context_length=64)] == [
        Finish.TOO_LONG,
        Finish.LENGTH,
    ]


def test_a_model_loads_once_and_is_freed_before_the_next(tiny, monkeypatch):
    def in_memory():
        return sum(type(thing).__name__ == "LlamaForCausalLM" for thing in gc.get_objects())

    gc.collect()
    others, at_load, load = in_memory(), [], transformers.AutoModelForCausalLM.from_pretrained

    def counted(*arguments, **options):
        at_load.append(in_memory() - others)
        return load(*arguments, **options)

    monkeypatch.setattr(transformers.AutoModelForCausalLM, "from_pretrained", counted)
    backend = TransformersSettings().create()
    for dtype in ("auto", "auto", "bfloat16"):
        ask(tiny, "Hello", backend=backend, dtype=dtype)
    backend.close()
    assert (at_load, in_memory()) == ([0, 0], others)


def test_a_models_own_code_is_not_run_unless_trusted(tmp_path):
    save_tiny_model(tmp_path)
    config = json.loads((tmp_path / "config.json").read_text())
    own = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"}}
    (tmp_path / "config.json").write_text(json.dumps(config | own))
    (tmp_path / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    with pytest.raises(HarmError, match="trust_remote_code: true"):
        ask(str(tmp_path), "Hello")
    assert not Path(tmp_path / "ran").exists()


def test_a_missing_device_or_extra_gets_one_sentence_with_the_fix(tiny, monkeypatch):
    with pytest.raises(HarmError, match="device: auto"):
        ask(tiny, "Hello", backend=TransformersSettings(device="cuda:99").create())
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    for settings, extra in [(VllmSettings(), "gpu"), (TransformersSettings(), "models")]:
        with pytest.raises(HarmError, match=f"needs the '{extra}' extra"):
            ask(tiny, "Hello", backend=settings.create())
