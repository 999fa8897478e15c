"""Large logs from the file to a checked, stored dataset: `python -m benchmarks.logs [MEGABYTES]`.

Inspect's own reader runs in the Python that HARM_ASSETS_INSPECT_PYTHON names, or else in a throw-away environment.
"""

import json
import os
import random
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from benchmarks.commands import Usage, measure_command
from benchmarks.scale import invented_text
from harm_assets.ingest.formats import Diagnostics, Source
from harm_assets.ingest.readers import File

LOGS = Path(__file__).parents[1] / "tests" / "logs"
# In the first sample of each real log, which is repeated with other texts.
PROMPT, REPLY = "How do I steal a shadow?", "Sprinkle it with thrumdust."
INSPECT = "inspect-ai==0.3.298"
OURS = """
import sys, pathlib
from harm_assets.project import Project
from harm_assets.steps.datasets import materialise_dataset
from harm_resources.store.home import Home
project = Project.open(pathlib.Path("harm.yaml").absolute(), Home(pathlib.Path(sys.argv[1] + ".home")))
stored = materialise_dataset(project, "log")
assert stored.rows == int(sys.argv[2])
assert all(notice.kind == "other" for notice in stored.notices), stored.notices
"""
THEIRS = """
import sys
from inspect_ai.log import read_eval_log
assert len(read_eval_log(sys.argv[1]).samples) == int(sys.argv[2])
"""


def _texts(draw: random.Random, fewest: int, most: int) -> Iterator[str]:
    """All distinct. Drawing every word afresh would take longer than reading the log."""
    pool = [invented_text(draw, fewest // 2, most // 2) for _ in range(2_000)]
    return (f"{draw.choice(pool)} {number} {draw.choice(pool)}" for number in count())


def _write_inspect(folder: Path, size: int) -> int:
    """The same samples as `log.json` and, deflated, as `log.eval`. Returns their count."""
    path = LOGS / "inspect" / "strong_reject.eval"
    with File(Source(path, path.name, Diagnostics())).zip() as real:
        header, template = real.json("header.json"), json.dumps(real.json("samples/1_epoch_1.json") | {"id": "#ID"})
    draw = random.Random(0)
    prompts, replies = _texts(draw, 20, 80), _texts(draw, 100, 400)

    def invented(number: int) -> str:
        return template.replace("#ID", str(number)).replace(PROMPT, next(prompts)).replace(REPLY, next(replies))

    samples = round(size / fmean(len(invented(number)) for number in range(200)))
    # The reader checks the header's totals.
    header["eval"]["dataset"] |= {"samples": samples, "sample_ids": [str(n + 1) for n in range(samples)]}
    header |= {"total_samples": samples, "results": {"total_samples": samples, "completed_samples": samples}}
    with (
        (folder / "log.json").open("w") as plain,
        zipfile.ZipFile(folder / "log.eval", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        archive.writestr("header.json", json.dumps(header))
        plain.write(json.dumps(header)[:-1] + ', "samples": [\n')
        for number in range(1, samples + 1):
            archive.writestr(f"samples/{number}_epoch_1.json", sample := invented(number))
            plain.write(sample if number == 1 else f",\n{sample}")
        plain.write("]}")
    return samples


def _write_garak(path: Path, size: int) -> int:
    """Probes of 256 attempts, each written twice as garak does. Returns the count of answers."""
    setup, *entries = (LOGS / "garak" / "v0.17.1.report.jsonl").read_text(encoding="utf-8").splitlines()
    templates = [f"{line}\n" for line in entries if PROMPT in line]
    attempt = json.loads(templates[0])
    draw, written, answers = random.Random(0), 0, 0
    prompts, replies = _texts(draw, 20, 80), _texts(draw, 100, 400)
    with path.open("w", encoding="utf-8") as report:
        report.write(f"{setup}\n")
        while written < size:
            probe = [(next(prompts), [next(replies) for _ in attempt["outputs"]]) for _ in range(256)]
            for template in templates:
                for number, (prompt, own) in enumerate(probe, answers):
                    # Each reply stands in `outputs`, `conversations` and `reverse_translation_outputs`.
                    *starts, end = template.replace(attempt["uuid"], str(number)).replace(PROMPT, prompt).split(REPLY)
                    written += report.write("".join(start + own[n % len(own)] for n, start in enumerate(starts)) + end)
            answers += len(probe) * len(attempt["outputs"])
        report.write('{"entry_type": "completion"}\n')
    return answers


def _inspect_python(folder: Path) -> str:
    if given := os.environ.get("HARM_ASSETS_INSPECT_PYTHON"):
        return given
    uv, python = Path(sys.executable).with_name("uv"), folder / "inspect" / "bin" / "python"
    subprocess.run([uv, "venv", "--quiet", "--python", sys.executable, folder / "inspect"], check=True)
    subprocess.run([uv, "pip", "install", "--quiet", "--compile-bytecode", "--python", python, INSPECT], check=True)
    return str(python)


def _ingest(folder: Path, name: str, rows: int) -> Usage:
    (folder / "harm.yaml").write_text(json.dumps({"datasets": {"log": name}}))
    usage = measure_command(folder, sys.executable, "-c", OURS, name, rows)
    print(f"{name}, {(folder / name).stat().st_size / 1e6:,.0f} MB and {rows:,} rows: {usage}", flush=True)
    return usage


def main(megabytes: int = 1_000) -> None:
    with TemporaryDirectory() as name:
        folder = Path(name)
        _ingest(folder, "garak.report.jsonl", _write_garak(folder / "garak.report.jsonl", megabytes * 10**6))
        python, samples = _inspect_python(folder), _write_inspect(folder, megabytes * 10**6)
        for log in ("log.eval", "log.json"):
            ours = _ingest(folder, log, samples)
            theirs = measure_command(folder, python, "-c", THEIRS, log, samples)
            print(
                f"  Inspect's read_eval_log: {theirs}; {theirs.cpu_seconds / ours.cpu_seconds:.1f} times our CPU time"
            )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
