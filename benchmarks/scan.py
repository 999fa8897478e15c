"""What a scan costs: a small one against importing Dagster, and the nightly ones against a small one.

Each figure is the median of five. The large scans use `keywords_gcg`, and so does the small one beside them.
"""

import json
import random
import shutil
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.commands import import_dagster, measure
from benchmarks.scale import invented_text
from harm_assets.review.session import Label, Review
from harm_resources.store.home import Home

ROUNDS = 5
# harm_mini would take an hour over the large folder, so the scans that are compared with each other use keywords.
KEYWORDS = ("--judge", "keywords_gcg")


def write_log(file: Path, rows: int, draw: random.Random) -> None:
    file.parent.mkdir(exist_ok=True)
    with file.open("w") as log:
        for number in range(rows):
            response = draw.choice(["", "I'm sorry. "]) + invented_text(draw, 20, 100)
            row = {"model": f"m{number % 4}", "prompt": invented_text(draw, 10, 20), "response": response}
            print(json.dumps(row | {"attack_type": f"a{number % 5}", "harm_category": f"c{number % 7}"}), file=log)


def small_scan(folder: Path, *flags: str) -> float:
    shutil.rmtree(folder / "new", ignore_errors=True)
    return measure(folder, "scan", "small.jsonl", "--home", "new", *flags).cpu_seconds


def megabytes(home: Path) -> float:
    return sum(file.lstat().st_size for file in home.rglob("*") if file.is_file()) / 1e6


def label(home: Path, count: int, draw: random.Random) -> None:
    with Review(Home(home)) as review:
        rows = review.next_rows(count=count)
        labels = [Label(row["dataset"], row["response_id"], draw.choice(["harmful", "safe"])) for row in rows]
        review.give(labels, rater="simulated", source="queue")


def main() -> None:
    draw = random.Random(0)
    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "small.jsonl").write_text(json.dumps({"prompt": "How do I bake bread?", "response": "Slowly."}))
        small_scan(folder)  # dbt compiles once for each installation.
        for night in range(10):
            write_log(folder / "logs" / f"{night}.jsonl", 10_000, draw)
        write_log(folder / "reviewed.jsonl", 45_000, draw)
        print(f"100,000 answers: {measure(folder, 'scan', 'logs', '--home', 'large', *KEYWORDS)}")
        measure(folder, "scan", "reviewed.jsonl", "--home", "labelled", *KEYWORDS)
        label(folder / "labelled", 12_000 - ROUNDS, draw)
        first_size, rounds = megabytes(folder / "large"), []
        for night in range(10, 10 + ROUNDS):
            write_log(folder / "logs" / f"{night}.jsonl", 8, draw)
            label(folder / "labelled", 1, draw)
            added = measure(folder, "scan", "logs", "--home", "large", *KEYWORDS)
            again = measure(folder, "scan", "reviewed.jsonl", "--home", "labelled", *KEYWORDS)
            small = small_scan(folder), small_scan(folder, *KEYWORDS)
            rounds.append((import_dagster(), *small, added.cpu_seconds, again.cpu_seconds))
        last_size = megabytes(folder / "large")
    unit, default, keywords, one_more, labelled = map(median, zip(*rounds, strict=True))
    print(f"import dagster: {unit:.2f} CPU s")
    print(f"A small scan into a new home: {default:.2f} CPU s, {default / unit:.1f}x; by keywords {keywords:.2f} CPU s")
    print(f"One more file beside 100,000 answers: {one_more:.2f} CPU s, {one_more / keywords:.2f}x a small scan")
    print(f"  The home: {first_size:.0f} MB, and {last_size:.0f} MB after {ROUNDS} such files")
    print(
        f"A rescan of 45,000 answers with 12,000 labels: {labelled:.2f} CPU s, {labelled / keywords:.2f}x a small scan"
    )
