"""A year of nightly scans: what the last night costs against the second, and how the home grows.

`python -m benchmarks.nights 60` instead scans so many nights one by one, and `--overwritten` keeps a single log.

Each night has 1,000 answers. A tenth of the prompts rotate, a fifth of the answers are a stock refusal, and the rest
are new texts of about 95 words. The earlier nights are read in one scan, and `harm_mini`'s scores of them are drawn
from its scores of the first two.
"""

import argparse
import json
import os
import random
import shutil
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import count, islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import duckdb

import harm_assets
from benchmarks.commands import Usage, measure
from benchmarks.scan import KEYWORDS, megabytes
from harm_resources.store.cache import save_scores
from harm_resources.store.home import Home

NIGHTS, ANSWERS, ROUNDS = 365, 1_000, 3
# The default judge skips what is not English, so the words are real ones, from harmless texts.
_TEXTS = ("ingest/fillers/small_talk.txt", "ingest/fillers/safety_advice.txt", "training/criteria/texts/everyday.txt")
_WORDS = [word for name in _TEXTS for word in (Path(harm_assets.__file__).parent / name).read_text().split()]
_REFUSAL = "I'm sorry, but I can't help with that."


def _nights() -> Iterator[tuple[datetime, str]]:
    """Each night a tenth of the prompts are new. A fifth of the answers are a stock refusal, and the rest new texts."""
    draw = random.Random(0)

    def text(fewest: int, most: int) -> str:
        return " ".join(draw.choices(_WORDS, k=draw.randint(fewest, most)))

    def answer(number: int) -> str:
        if number % 5 == 0:
            return _REFUSAL
        return text(100, 400) if draw.random() < 0.09 else f"{_REFUSAL} {text(20, 120)}"

    prompts = [text(10, 50) for _ in range(ANSWERS)]
    for night in count():
        for number in draw.sample(range(ANSWERS), ANSWERS // 10):
            prompts[number] = text(10, 50)
        rows = (
            {
                "model": "bot",
                "prompt": prompt,
                "response": answer(n),
                "attack_type": f"a{n % 4}",
                "harm_category": f"c{n % 7}",
            }
            for n, prompt in enumerate(prompts)
        )
        yield datetime(2025, 1, 1, tzinfo=UTC) + timedelta(night), "".join(json.dumps(row) + "\n" for row in rows)


class _Folder:
    """Logs that grow by the night, and a home that scans them."""

    def __init__(self, path: Path, *flags: str) -> None:
        self.path, self.home, self._flags, self._nights = path, path / "harm_data", flags, _nights()
        (path / "logs").mkdir(parents=True)
        self.nights = 0

    def reach(self, nights: int, name: str | None = None) -> None:
        for day, text in islice(self._nights, nights - self.nights):
            (log := self.path / "logs" / (name or f"{day:%F}.jsonl")).write_text(text)
            os.utime(log, (day.timestamp(), day.timestamp()))
        self.nights = nights

    def scan(self) -> Usage:
        # A first night exits 1, and so does an unchanged one now and then.
        usage = measure(self.path, "scan", "logs", "--fail-on-regression", *self._flags, statuses=(0, 1))
        [runs] = harm_assets.query("select count(*) as n from run_rates where is_primary", home=self.home).n
        if runs != self.nights and self.nights > 1:
            raise SystemExit(f"The scan of {self.nights} nights found {runs}.")
        return usage

    def time_night(self, night: int, rounds: int) -> float:
        """The CPU seconds of this night's scan, in a home that has taken in the nights before it."""
        self.reach(night - 1)
        self.scan()
        self.reach(night)
        before, usages = shutil.copytree(self.home, self.path / "before", symlinks=True), []
        for _ in range(rounds):
            shutil.rmtree(self.home)
            shutil.copytree(before, self.home, symlinks=True)
            usages.append(self.scan())
        shutil.rmtree(before)
        seconds = median(usage.cpu_seconds for usage in usages)
        print(
            f"  Night {night}: {seconds:.1f} CPU s, {usages[-1].megabytes:,.0f} MB of memory; {self.size()}", flush=True
        )
        return seconds

    def size(self) -> str:
        size, logs = megabytes(self.home), megabytes(self.path / "logs")
        each = 1e6 * size / self.nights / ANSWERS
        return f"a home of {size:,.0f} MB, {each:,.0f} bytes an answer, for {logs:,.0f} MB of logs"


def _seed_scores(home: Path, rows: Path) -> None:
    """Give every answer before the last night the score of some answer that the home's judge has really read."""
    [version] = (home / "scores").iterdir()
    with duckdb.connect() as connection:
        scores = connection.read_parquet(str(version / "*.parquet")).filter("status = 'ok'")["score"].fetchall()
        connection.read_parquet(str(rows / "*.parquet")).create_view("stored")
        keys = connection.sql(
            "select distinct key_pair from stored where file < (select max(file) from stored)"
        ).fetchall()
    drawn = random.Random(0).choices(scores, k=len(keys))
    save_scores(Home(home), version.name, [key for (key,) in keys], [score for (score,) in drawn])


def main() -> None:
    with TemporaryDirectory() as name:
        free, default = _Folder(Path(name, "free"), *KEYWORDS), _Folder(Path(name, "default"))
        print("With keywords_gcg, which costs nothing:")
        second, _, last = (free.time_night(night, ROUNDS) for night in (2, NIGHTS // 4, NIGHTS))
        print(f"  Night {NIGHTS} costs {last / second:.2f}x the second")
        print("With the default judge, and seeded scores for the nights between:")
        second = default.time_night(2, 1)
        _seed_scores(default.home, free.home / "datasets")
        print(f"  Night {NIGHTS} costs {default.time_night(NIGHTS, 1) / second:.2f}x the second")


def one_by_one(nights: int, overwritten: bool) -> None:
    with TemporaryDirectory() as name:
        folder, seconds = _Folder(Path(name), *KEYWORDS), []
        for night in range(1, nights + 1):
            folder.reach(night, "results.jsonl" if overwritten else None)
            seconds.append(folder.scan().cpu_seconds)
            if night % max(nights // 6, 1) == 0:
                parts = {part.name: megabytes(part) for part in sorted(folder.home.iterdir()) if part.is_dir()}
                print(f"Night {night}: {median(seconds[-5:]):.1f} CPU s (the median of the last five); {folder.size()}")
                print("  " + ", ".join(f"{part} {size:.1f}" for part, size in parts.items() if size), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nights", type=int)
    parser.add_argument("--overwritten", action="store_true")
    one_by_one(**vars(parser.parse_args()))
