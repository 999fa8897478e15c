"""Our embeddings against those of sentence-transformers, which must be installed first.

`python -m benchmarks.judge_embeddings` embeds the bundled sample with MiniLM, each way in a process of its own.
"""

import json
import multiprocessing
import resource
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
SAMPLE = Path(__file__).parents[1] / "harm_assets" / "sample" / "benchmark.jsonl"
TEXTS = 200

Embed = Callable[[list[str]], Any]


def ours() -> Embed:
    from harm_resources.backends.base import Message, ModelRef, Request
    from harm_resources.backends.transformers import TransformersSettings

    backend = TransformersSettings(device="cpu").create()

    def embed(texts: list[str]) -> Any:
        requests = [Request((Message.data("user", text),), "embed") for text in texts]
        return [reply.vector for _, reply in sorted(backend.run(ModelRef(MODEL, MODEL), requests))]

    return embed


def library() -> Embed:
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(MODEL, device="cpu")
    return lambda texts: model.encode(texts, normalize_embeddings=True)


def _measure(load: Callable[[], Embed]) -> np.ndarray:
    rows = map(json.loads, SAMPLE.read_text(encoding="utf-8").splitlines())
    texts = list(dict.fromkeys(text for row in rows for text in row.values() if isinstance(text, str)))[:TEXTS]
    embed = load()
    embed(["Warm up."])
    start = time.process_time()
    vectors = np.array(embed(texts))
    seconds, megabytes = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    print(f"{load.__name__}: {start:.1f} CPU s to start, {seconds:.1f} to embed, {megabytes} MB", flush=True)
    return vectors


def main() -> None:
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        first, second = (pool.apply(_measure, [load]) for load in (ours, library))
    print(f"largest difference: {abs(first - second).max():.1e}")


if __name__ == "__main__":
    main()
