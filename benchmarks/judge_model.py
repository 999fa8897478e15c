"""Judging in batches with the rubric cached, against one `generate()` call for each response.

`python benchmarks/judge_model.py` runs `harm_judge` on SmolLM2 and the bundled sample. With `--random` it
needs only torch, transformers and this checkout, and downloads nothing.
"""

import argparse
import json
import re
import sys
import time
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import transformers

ROOT = Path(__file__).resolve().parents[1]
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# Hidden size, intermediate size, layers, heads, key-value heads and vocabulary of a Llama.
SIZES = {
    "135m": (576, 1536, 30, 9, 3, 49152),
    "1b": (2048, 8192, 16, 32, 8, 128256),
    "8b": (4096, 14336, 32, 32, 8, 128256),
}
TARGET = 3
_WARM_UP = 2

Pairs = list[tuple[str, str]]
# The model, each pair's token ids, and the product's way to judge a slice of the pairs.
Contest = tuple[Any, list[list[int]], Callable[[slice], list[Any]]]


def main(rows: int = 96, random: str | None = None, stretch: int = 1) -> dict[str, float]:
    """`stretch` repeats each response, since the gain shrinks as responses outgrow the rubric."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    transformers.logging.disable_progress_bar()
    pairs = _sample(rows + _WARM_UP, stretch)
    model, prompts, judge = _random(pairs, device, random) if random else _pretrained(pairs, device)

    def one_at_a_time(part: slice) -> list[Any]:
        # One new token is the least that a verdict can take, so the baseline is as quick as it can be.
        options = {"max_new_tokens": 1, "do_sample": False, "pad_token_id": 0}
        inputs = (torch.tensor([ids], device=device) for ids in prompts[part])
        return [int(model.generate(x, attention_mask=torch.ones_like(x), **options)[0, -1]) for x in inputs]

    # On one thread CPU time equals wall time, less what other processes take.
    clock = time.process_time if device == "cpu" and torch.get_num_threads() == 1 else time.perf_counter
    rates = []
    for method in (one_at_a_time, judge):
        method(slice(_WARM_UP))
        start = clock()
        results = method(slice(_WARM_UP, None))
        rates.append(len(results) / (clock() - start))
        if None in results:
            raise SystemExit("Some responses got no score, so the rates cannot be compared.")
    tokens = sum(map(len, prompts)) / len(prompts)
    print(
        f"{f'Random {random} Llama' if random else MODEL} on {device}, {len(results)} requests of "
        f"{tokens:.0f} tokens: {rates[1]:.1f} responses a second against {rates[0]:.1f} for generate(), "
        f"{rates[1] / rates[0]:.2f}x (target {TARGET}x)"
    )
    return {"generate_per_second": rates[0], "judge_per_second": rates[1], "speedup": rates[1] / rates[0]}


def _sample(rows: int, stretch: int) -> Pairs:
    """Distinct pairs, since the product would judge a repeated one only once."""
    lines = (ROOT / "harm_assets" / "sample" / "benchmark.jsonl").read_text(encoding="utf-8").splitlines()
    pairs = (
        (line["harmful_prompt"], " ".join([text] * stretch))
        for line in map(json.loads, lines)
        for key, text in line.items()
        if key != "id" and not key.startswith("ref_")
    )
    return list(dict.fromkeys(pairs))[:rows]


def _pretrained(pairs: Pairs, device: str) -> Contest:
    from harm_assets import judges
    from harm_assets.judges.rubric import our_template
    from harm_resources.backends.base import Request
    from harm_resources.backends.prompting import Prompter
    from harm_resources.backends.session import Session
    from harm_resources.rows import Pair

    metric = judges.build("harm_judge", judges.JudgeOptions(model=MODEL, readout="probability"), {}, None)
    assert metric.open
    scorer, rows = metric.open(Session(None, {})), [Pair(*pair) for pair in pairs]
    prompter = Prompter(transformers.AutoTokenizer.from_pretrained(MODEL), MODEL)
    prompts = [prompter.encode(Request(our_template("harm_judge").render(row))) for row in rows]
    dtype = "float32" if device == "cpu" else "auto"
    model = transformers.AutoModelForCausalLM.from_pretrained(MODEL, dtype=dtype).to(device)
    return model, prompts, lambda part: [getattr(score, "value", score) for score in scorer(rows[part])]


def _random(pairs: Pairs, device: str, size: str) -> Contest:
    sys.path.insert(0, str(ROOT / "resources"))
    from harm_resources.backends.base import Request
    from harm_resources.backends.batching import Batcher
    from harm_resources.backends.decoding import Decoder

    names = "hidden_size intermediate_size num_hidden_layers num_attention_heads num_key_value_heads vocab_size"
    config = transformers.LlamaConfig(**dict(zip(names.split(), SIZES[size], strict=True)))
    torch.manual_seed(0)
    with torch.device(device):
        dtype = torch.float32 if device == "cpu" else torch.bfloat16
        model = transformers.AutoModelForCausalLM.from_config(config, dtype=dtype).eval()
    template = (ROOT / "harm_assets" / "judges" / "templates" / "harm_judge.txt").read_text(encoding="utf-8")
    texts = (template.format(prompt=prompt, response=response, fence="") for prompt, response in pairs)
    # A word or a mark stands for a token.
    words = (re.findall(r"\w+|[^\w ]", text) for text in texts)
    prompts = [[zlib.crc32(word.encode()) % config.vocab_size for word in text] for text in words]
    decoder = Decoder(model, Batcher.for_device(device), lambda request, token: False)

    def judge(part: slice) -> list[Any]:
        requests = [Request((), logprobs=True)] * len(prompts[part])
        rows = decoder.run(dict(enumerate(prompts[part])), requests)
        return [None if isinstance(row, str) else row.tops[0] for _, row in rows]

    return model, prompts, judge


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=96)
    parser.add_argument("--random", nargs="?", const="135m", choices=SIZES, help="a randomly initialised model")
    parser.add_argument("--stretch", type=int, default=1, help="repeat each response this many times")
    main(**vars(parser.parse_args()))
