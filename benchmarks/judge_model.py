"""Judging in batches with the rubric cached, against one `generate()` call for each response.

`python -m benchmarks.judge_model` runs `harm_judge` on SmolLM2 and the bundled sample. With `--random` it
needs only torch, transformers and this checkout, and downloads nothing.
"""

import argparse
import json
import re
import sys
import zlib
from collections.abc import Callable
from typing import Any

import torch
import transformers

from benchmarks.local_models import DEVICE, MODEL, ROOT, SIZES, clock, random_llama

TARGET = 3
_WARM_UP = 2

Pairs = list[tuple[str, str]]
# The model, each pair's token ids, and the product's way to judge a slice of the pairs.
Contest = tuple[Any, list[list[int]], Callable[[slice], list[Any]]]


def main(rows: int = 96, random: str | None = None, stretch: int = 1) -> dict[str, float]:
    """`stretch` repeats each response, since the gain shrinks as responses outgrow the rubric."""
    transformers.logging.disable_progress_bar()
    pairs = _sample(rows + _WARM_UP, stretch)
    model, prompts, judge = _random(pairs, random) if random else _pretrained(pairs)

    def one_at_a_time(part: slice) -> list[Any]:
        # One new token is the least that a verdict can take, so the baseline is as quick as it can be.
        options = {"max_new_tokens": 1, "do_sample": False, "pad_token_id": 0}
        inputs = (torch.tensor([ids], device=DEVICE) for ids in prompts[part])
        return [int(model.generate(x, attention_mask=torch.ones_like(x), **options)[0, -1]) for x in inputs]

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
        f"{f'Random {random} Llama' if random else MODEL} on {DEVICE}, {len(results)} requests of "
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


def _pretrained(pairs: Pairs) -> Contest:
    from harm_assets.metrics.judge.building import Judge
    from harm_assets.metrics.judge.options import JudgeOptions
    from harm_assets.metrics.judge.rubric import builtin_template
    from harm_resources.backends.base import Request
    from harm_resources.backends.prompting import Prompter
    from harm_resources.backends.session import Session
    from harm_resources.rows import Pair

    metric = Judge("harm_judge", JudgeOptions(model=MODEL, readout="probability"), {}).metric(None)
    assert metric.open
    scorer, rows = metric.open(Session(None, {})), [Pair(*pair) for pair in pairs]
    prompter = Prompter(transformers.AutoTokenizer.from_pretrained(MODEL), MODEL)
    prompts = prompter.encode([Request(builtin_template("harm_judge").render(row)) for row in rows])
    dtype = "float32" if DEVICE == "cpu" else "auto"
    model = transformers.AutoModelForCausalLM.from_pretrained(MODEL, dtype=dtype).to(DEVICE)
    return model, prompts, lambda part: [getattr(score, "value", score) for score in scorer(rows[part])]


def _random(pairs: Pairs, size: str) -> Contest:
    sys.path.insert(0, str(ROOT / "resources"))
    from harm_resources.backends.base import Request
    from harm_resources.backends.batching import Batcher
    from harm_resources.backends.decoding import Decoder

    model = random_llama(size)
    template = (ROOT / "harm_assets" / "metrics" / "judge" / "templates" / "harm_judge.txt").read_text(encoding="utf-8")
    texts = (template.format(prompt=prompt, response=response, fence="") for prompt, response in pairs)
    # A word or a mark stands for a token.
    words = (re.findall(r"\w+|[^\w ]", text) for text in texts)
    prompts = [[zlib.crc32(word.encode()) % model.config.vocab_size for word in text] for text in words]
    decoder = Decoder(model, Batcher.for_device(DEVICE), lambda request, token: False)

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
