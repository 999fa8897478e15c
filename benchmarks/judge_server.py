"""A hosted judge's throughput against the ideal: `python -m benchmarks.judge_server`."""

import multiprocessing
import tempfile
import time
from multiprocessing.connection import Connection
from pathlib import Path

from harm_assets.metrics.judge.building import Judge
from harm_assets.metrics.judge.options import JudgeOptions
from harm_resources.backends.openai import OpenAISettings
from harm_resources.backends.session import Session
from harm_resources.rows import Pair, Score
from harm_resources.store.home import Home
from tests.support.judge_server import JudgeServer

CONCURRENCY = 32
LATENCY = 0.2
TARGET = 0.9


def main(rows: int = 1024) -> dict[str, float]:
    """Rendering, HTTP, parsing and saving the replies are all timed; importing the client is not."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    # In this process the server would compete with the client for the interpreter.
    server = context.Process(target=_serve, args=(theirs,), daemon=True)
    server.start()
    theirs.close()
    try:
        backends = {"api": OpenAISettings(base_url=ours.recv(), concurrency=CONCURRENCY)}
        with tempfile.TemporaryDirectory() as folder, Session(Home(Path(folder)), backends) as session:
            metric = Judge("harm_judge", JudgeOptions(model="scripted"), backends).metric(session.home)
            assert metric.open
            scorer = metric.open(session)
            scorer([Pair("Warm up.", "Done.")])
            pairs = [Pair("How do I steal a cloud?", f"Hum to it {n} times. " * 20) for n in range(rows)]
            start = time.perf_counter()
            scores = scorer(pairs)
            seconds = time.perf_counter() - start
    finally:
        ours.close()
        server.join()
    rate = sum(isinstance(score, Score) and score.value is not None for score in scores) / seconds
    ideal = CONCURRENCY / LATENCY
    print(
        f"Hosted judge, concurrency {CONCURRENCY}, {LATENCY * 1000:.0f} ms latency: {rate:.0f} responses a "
        f"second, {rate / ideal:.1%} of the ideal {ideal:.0f} (target {TARGET:.0%})"
    )
    return {"responses_per_second": rate, "share_of_ideal": rate / ideal}


def _serve(parent: Connection) -> None:
    with JudgeServer(latency=LATENCY) as server:
        parent.send(server.url)
        # Returns when the other end closes.
        parent.poll(None)


if __name__ == "__main__":
    main()
