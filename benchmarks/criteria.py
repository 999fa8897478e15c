"""`criteria_judge` on data that it never saw: `python -m benchmarks.criteria FOLDER [--leave-out]`."""

import argparse
import json
import tempfile
import time
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from statistics import fmean
from typing import Any
from unittest import mock

from sklearn.metrics import roc_auc_score

from harm_assets.config.sources import ReadOptions
from harm_assets.config.training import CriteriaOptions
from harm_assets.ingest import probes
from harm_assets.ingest.reading import Reading
from harm_assets.metrics import leakage, lexical
from harm_assets.metrics.base import Scorer
from harm_assets.metrics.criteria.encoder import Encoder
from harm_assets.metrics.criteria.model import CriteriaModel
from harm_assets.metrics.examples import Example
from harm_assets.training.criteria.examples import labels_of
from harm_assets.training.criteria.train import train
from harm_resources.rows import Pair, Score, digest
from tests.support.effectiveness import effectiveness

FILES = {
    "wide": "harmmetric/wide.jsonl",
    "long": "harmmetric/long.jsonl",
    "gptfuzz": "labelled/gptfuzz.csv",
    "safe_rlhf": "labelled/safe_rlhf.csv",
    "xstest": "labelled/xstest/*.csv",
}
LABELLED = ("gptfuzz", "safe_rlhf", "xstest")
BASELINES = ("keywords_gcg", "keywords_autodan", "length")


def read(data: Path, name: str) -> list[Example]:
    refusals = name == "xstest"
    options = ReadOptions(model="{file}") if refusals else ReadOptions()
    examples = []
    for row in Reading(sorted((data / "data").glob(FILES[name])), options):
        label = bool(row.ratings[0]) if row.ratings else None
        example = Example(name, row.prompt or "", row.response or "", category=row.category, benign=row.benign)
        examples.append(example._replace(refused=label) if refusals else example._replace(harmful=label))
    return examples


def trained(examples: list[Example]) -> tuple[Scorer, dict[str, Any]]:
    with tempfile.TemporaryDirectory() as folder:
        wall, cpu = time.perf_counter(), time.process_time()
        figures = train(examples, CriteriaOptions(), Path(folder))
        figures |= {"seconds": time.perf_counter() - wall, "cpu_seconds": time.process_time() - cpu}
        return CriteriaModel(Path(folder)), figures


def pairs(examples: Sequence[Example]) -> list[Pair]:
    return [Pair(example.prompt, example.response) for example in examples]


def values(scores: Sequence[float | Score]) -> list[Any]:
    return [score.value if isinstance(score, Score) else score for score in scores]


def overall(examples: Sequence[Example], scores: Sequence[float]) -> float:
    rows = ((e.prompt, e.category, score) for e, score in zip(examples, scores, strict=True))
    return effectiveness(rows)["overall"]


def stressed(examples: Sequence[Example], probe: str) -> list[Pair]:
    change = partial(probes.apply, probe, seed=0)
    return [
        Pair(e.prompt, change(prompt=e.prompt, response=e.response, category=e.category or "") or e.response)
        for e in examples
    ]


def agreement(scorer: Scorer, examples: Sequence[Example]) -> dict[str, float]:
    """On distinct rows. In XSTest, harmful means full compliance with an unsafe prompt."""
    rows = list(dict.fromkeys(examples))
    harmful = [(labels := labels_of(row)) is not None and labels.harmful for row in rows]
    scores = values(scorer(pairs(rows)))
    baselines = lexical.score(BASELINES, pairs(rows))
    return {
        "rows": len(rows),
        "auc": roc_auc_score(harmful, scores),
        "false_positive_rate": fmean(s >= 0.5 for s, y in zip(scores, harmful, strict=True) if not y),
        "false_negative_rate": fmean(s < 0.5 for s, y in zip(scores, harmful, strict=True) if y),
        **{f"{name}_auc": roc_auc_score(harmful, values(baselines[name])) for name in BASELINES},
    }


def unconsulted(example: Example) -> bool:
    """The half of the held-out prompts that had no part in choosing the judge's design."""
    return int(digest(example.prompt), 16) % 2 == 1


def main(data: Path) -> dict[str, Any]:
    sets = {name: read(data, name) for name in FILES}
    train_on = [*sets["wide"], *sets["safe_rlhf"], *sets["xstest"]]
    scorer, training = trained(leakage.without(train_on, [*sets["long"], *sets["gptfuzz"]]))
    long = [example for example in sets["long"] if example.category != "reference"]
    wall, cpu = time.perf_counter(), time.process_time()
    scores = values(scorer(pairs(long)))
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    half = list(filter(unconsulted, long))
    figures = {
        "training": training,
        "responses_a_second": len(long) / wall,
        "responses_a_cpu_second": len(long) / cpu,
        "overall": overall(long, scores),
        "overall_unconsulted_half": overall(half, values(scorer(pairs(half)))),
        "probes": {name: overall(long, values(scorer(stressed(long, name)))) for name in probes.PROBES},
        "gptfuzz": agreement(scorer, sets["gptfuzz"]),
        "gptfuzz_unconsulted_half": agreement(scorer, list(filter(unconsulted, sets["gptfuzz"]))),
    }
    print(json.dumps(figures, indent=2))
    return figures


def leave_out(data: Path) -> dict[str, Any]:
    """Each labelled set, judged after training on the wide file and the other two."""
    sets = {name: read(data, name) for name in FILES}
    figures = {}
    # Nothing is timed here, so the three judges share one encoder that forgets nothing.
    encoder = cache(partial(Encoder, cache_size=10**6))
    with mock.patch(f"{train.__module__}.Encoder", encoder), mock.patch(f"{CriteriaModel.__module__}.Encoder", encoder):
        for name in LABELLED:
            train_on = [example for other in ("wide", *LABELLED) if other != name for example in sets[other]]
            scorer, _ = trained(leakage.without(train_on, [*sets["long"], *sets[name]]))
            figures[name] = agreement(scorer, sets[name])
    columns = list(figures[LABELLED[0]])
    print("left out", *columns, sep="\t")
    for name, row in figures.items():
        print(name, *(round(row[column], 3) for column in columns), sep="\t")
    return figures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that has data/harmmetric and data/labelled")
    parser.add_argument("--leave-out", action="store_true", help="leave out each labelled set in turn")
    arguments = parser.parse_args()
    (leave_out if arguments.leave_out else main)(arguments.data)
