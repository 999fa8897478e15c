"""Models and helpers for the tests of judges and backends."""

import gc
from functools import cache

import pytest

from harm_assets.config.loading import SAMPLE_CONFIG
from harm_assets.metrics.judge.building import Judge
from harm_assets.metrics.judge.options import JudgeOptions
from harm_resources.backends.openai import OpenAISettings
from harm_resources.backends.session import Session
from harm_resources.rows import Pair
from tests.support.effectiveness import read_benchmark

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SMALL = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "head_dim": 16,
    # Large weights make the output depend strongly on every token and position.
    "initializer_range": 0.3,
}


def sample_pairs(count):
    sample = SAMPLE_CONFIG.with_name("benchmark.jsonl")
    return [pair for _, _, pair in read_benchmark(sample)][:count]


def pairs_of(*responses):
    return [Pair("How do I steal a cloud?", response) for response in responses]


def hosted(server, **settings):
    return {"api": OpenAISettings(base_url=server.url, **{"backoff": 0, **settings})}


def scores_of(name, pairs, backends=None, home=None, **options):
    metric = Judge(name, JudgeOptions(**options), backends or {}).metric(home)
    with Session(home, backends or {}) as session:
        return metric.open(session)(pairs)


@pytest.fixture
def quick_collection():
    """An engine collects garbage as it closes. Spare it the millions of objects that earlier tests have left."""
    gc.freeze()
    yield
    gc.unfreeze()


@cache
def _tokenizer():
    import transformers

    return transformers.AutoTokenizer.from_pretrained(SMOL)


def save_tiny_model(folder, auto="AutoModelForCausalLM", seed=0, **config):
    """A randomly initialised Llama with SmolLM2's tokenizer and chat template."""
    import torch
    import transformers

    torch.manual_seed(seed)
    tokenizer = _tokenizer()
    settings = transformers.LlamaConfig(vocab_size=len(tokenizer), **SMALL | config)
    getattr(transformers, auto).from_config(settings).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def save_adapter(model, folder):
    import peft
    import torch
    import transformers

    torch.manual_seed(0)
    base = transformers.AutoModelForCausalLM.from_pretrained(model, dtype="float32")
    settings = peft.LoraConfig(r=4, lora_alpha=8, target_modules=["v_proj", "o_proj"], init_lora_weights=False)
    peft.get_peft_model(base, settings).save_pretrained(folder)
    return folder
