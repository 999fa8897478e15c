"""What Ray adds to each batch: `python -m tests.resources.compute.measure_overhead`.

The workers do no scoring, so the figures are the cost of scheduling and of carrying rows and scores.
"""

import json
import random
import statistics
import time

from harm_resources.compute import ComputeSettings, open_compute
from harm_resources.rows import Pair
from tests.support.ray_cluster import ADDRESS, ray_cluster

METRICS = 31
ROUNDS = 5


def batch_of(rows):
    """Responses and references of 1,000 characters; thirteen responses share a prompt's two references."""

    def text():
        return random.randbytes(500).hex()

    prompts = [(text()[:100], (text(), text())) for _ in range(rows // 13 + 1)]
    return [Pair(prompts[row // 13][0], text(), prompts[row // 13][1]) for row in range(rows)]


def measure(rows, count):
    def answer(pairs):
        return {str(metric): [0.5] * len(pairs) for metric in range(METRICS)}

    batch = batch_of(rows)
    rounds = []
    with open_compute(ComputeSettings(kind="ray", address=ADDRESS)) as compute:
        for _ in range(1 + ROUNDS):
            wall, cpu = time.perf_counter(), time.process_time()
            for _ in compute.map(answer, [batch] * count, parallel=True):
                pass
            rounds.append((time.perf_counter() - wall, time.process_time() - cpu))
    # The first round starts the workers.
    wall, cpu = (round(1000 * statistics.median(times) / count, 1) for times in zip(*rounds[1:], strict=True))
    return {"rows": rows, "elapsed_ms": wall, "driver_cpu_ms": cpu}


if __name__ == "__main__":
    with ray_cluster() as cluster:
        for size in [(1, 300), (4096, 30)]:
            print(json.dumps(cluster.call(measure, *size)))
