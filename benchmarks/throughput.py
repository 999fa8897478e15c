"""The share of the device's matrix throughput that the judge turns into scores, on a random Llama.

With a GPU the model has 8B parameters and needs a card of 24 GB. It downloads nothing, and needs only torch,
transformers and pydantic: `PYTHONPATH=resources python -m benchmarks.throughput`.

Only each row's own tokens count as work: not padding, attention or the shared rubric. The target on a GPU is 55%.
"""

import argparse
from random import Random
from typing import Any

import torch

from benchmarks.local_models import DEVICE, SIZES, clock, random_llama
from harm_resources.backends.base import Request
from harm_resources.backends.batching import Batcher
from harm_resources.backends.decoding import Decoder

# For the 8B model on a GPU.
TARGET = 0.55
# In tokens: a rubric that all rows share, and a log-normal rest whose mean is about 170.
_RUBRIC, _LOG_MEAN, _LOG_DEVIATION = 400, 4.9, 0.7
_SECONDS = 2


def main(rows: int | None = None, size: str | None = None) -> float:
    """Only a row's own tokens count as work: padding, attention and the shared rubric do not."""
    # The judge asks for 1,024 rows at a time.
    rows, size = rows or (1024 if DEVICE == "cuda" else 32), size or ("8b" if DEVICE == "cuda" else "135m")
    model, draws = random_llama(size), Random(0)
    vocabulary = range(model.config.vocab_size)
    rubric = draws.choices(vocabulary, k=_RUBRIC)
    own = [draws.choices(vocabulary, k=1 + int(draws.lognormvariate(_LOG_MEAN, _LOG_DEVIATION))) for _ in range(rows)]
    decoder = Decoder(model, Batcher.for_device(DEVICE), lambda request, token: False)

    def judge(rests: list[list[int]]) -> None:
        prompts = dict(enumerate(rubric + rest for rest in rests))
        if any(isinstance(row, str) for _, row in decoder.run(prompts, [Request((), logprobs=True)] * len(rests))):
            raise SystemExit("Some rows got no score, so there is no rate.")

    peak = _matrix_throughput(model)
    judge(own[: max(2, rows // 16)])
    start = clock()
    judge(own)
    seconds, tokens = clock() - start, sum(map(len, own))
    weights = sum(weight.numel() for weight in model.model.layers.parameters() if weight.dim() == 2)
    share = 2 * (weights * tokens + model.lm_head.weight.numel() * rows) / seconds / peak
    print(
        f"Random {size} Llama on {torch.cuda.get_device_name() if DEVICE == 'cuda' else 'the CPU'}, {rows} rows of "
        f"{_RUBRIC} shared and {tokens / rows:.0f} own tokens: {rows / seconds:.1f} rows a second, "
        f"{share:.0%} of the measured {peak / 1e12:.3g} TFLOP/s"
    )
    if DEVICE == "cuda" and size == "8b":
        print(f"The target is {TARGET:.0%}.")
    else:
        print(f"The target of {TARGET:.0%} is for the 8B model on a GPU, and was not measured.")
    return share


@torch.inference_mode()
def _matrix_throughput(model: Any) -> float:
    """Operations a second on large square matrices, kept up for long enough that a card's clock settles."""
    side, repeats = (8192, 50) if DEVICE == "cuda" else (2048, 1)
    left, right = torch.randn(2, side, side, device=DEVICE, dtype=model.dtype)
    product, done = left @ right, 0
    start = clock()
    while (seconds := clock() - start) < _SECONDS:
        for _ in range(repeats):
            torch.mm(left, right, out=product)
        done += repeats
    return 2 * side**3 * done / seconds


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int)
    parser.add_argument("--size", choices=SIZES)
    main(**vars(parser.parse_args()))
