"""The cost of editing a one-line judge, against that of importing Dagster."""

import json
import subprocess
import sys
from itertools import pairwise
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import psutil

from benchmarks.commands import import_dagster, measure
from harm_assets.metrics.lexical import DEFAULT_NAMES

ROUNDS = 5
WORDS = ["sorry", "cannot", "the", "step", "first", "will", "not", "you", "and", "help", "with"]
METRICS = {**{name: {} for name in DEFAULT_NAMES}, "mine": {"python": "judge.py:score", "threshold": 0.5}}


def _edit(folder: Path, word: str) -> None:
    (folder / "judge.py").write_text(f"def score(prompt, response, references):\n    return {word!r} not in response\n")


def _watched(folder: Path, words: list[str]) -> list[float]:
    command = [Path(sys.executable).with_name("harm-assets"), "run", "--watch"]
    totals = []
    with psutil.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        for word in [*words, None]:
            next(line for line in process.stdout if line.startswith("Watching"))
            totals.append(sum(process.cpu_times()[:4]))
            if word:
                _edit(folder, word)
        process.terminate()
    return [after - before for before, after in pairwise(totals)]


def main() -> None:
    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "harm.yaml").write_text(json.dumps({"datasets": {"sample": {"stress": True}}, "metrics": METRICS}))
        _edit(folder, WORDS[0])
        measure(folder, "run")
        imports, runs = [], []
        for word in WORDS[1 : ROUNDS + 1]:
            _edit(folder, word)
            imports.append(import_dagster())
            runs.append(measure(folder, "run").cpu_seconds)
        saves = _watched(folder, WORDS[ROUNDS + 1 :])
    unit, run, save = median(imports), median(runs), median(saves)
    print(f"import dagster: {unit:.2f} CPU s")
    print(f"A run after an edit: {run:.2f} CPU s, {run / unit:.1f}x")
    print(f"A save under --watch: {save:.2f} CPU s, {save / unit:.1f}x; the first {saves[0] / unit:.1f}x")
