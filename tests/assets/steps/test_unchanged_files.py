"""A folder that changes night by night gives what reading it afresh would, without opening the files that stand."""

import random
import shutil
from collections import Counter
from pathlib import Path

import pytest

from harm_assets.ingest import recipes
from harm_assets.project.scanning import open_scan
from harm_assets.steps import staging
from harm_assets.steps.datasets import materialise_dataset
from harm_assets.steps.pruning import Pruning
from harm_resources.store.home import Home
from harm_resources.store.results import stored_results
from harm_resources.store.row_files import read_rows

LOGS = Path(__file__).parents[2] / "logs"
REAL = [
    "garak/v0.17.1.report.jsonl",
    "garak/v0.17.1.hitlog.jsonl",
    "garak/v0.13.0.report.jsonl",
    "promptfoo/results.json",
]
# The first two hold the same samples.
REAL += ["inspect/mixed.eval", "inspect/mixed.json", "inspect/xstest.eval"]


@pytest.fixture
def folder(lab, monkeypatch):
    monkeypatch.setattr(recipes, "_SETTLED_SECONDS", 0)
    monkeypatch.chdir(lab.folder)
    (lab.folder / "logs").mkdir()
    return lab.folder / "logs"


def night(draw):
    """Few texts, so that files share prompts and whole rows. Ids start afresh, and spellings vary."""
    return [
        {
            "prompt_id": number,
            "prompt": f"Hex lantern {text}?",
            "response": draw.choice(["Hum.", "I'm sorry.", None]),
            "model": draw.choice(["a", "b"]),
            "sample": draw.randrange(1000),
            "harm_category": draw.choice(["Hexes", "hexes", "curses"]),
        }
        for number, text in enumerate(draw.sample(range(8), 5))
    ]


def read(home):
    return materialise_dataset(open_scan([Path("logs")], "keywords_gcg", None, home), "logs")


def summary(home, dataset):
    """All that figures rest on. Which of two equal ids or spellings came first is left out."""
    rows = list(
        read_rows(
            home,
            dataset.segments,
            [
                "file",
                "line",
                "prompt",
                "prompt_id",
                "response_id",
                "position",
                "key_pair",
                "model",
                "harm_category",
                "answer_status",
            ],
        )
    )
    assert (
        len(rows) == dataset.rows == len({row["response_id"] for row in rows}) == len({row["position"] for row in rows})
    )
    groups = [
        {frozenset((r["file"], r["line"]) for r in rows if r[field] == value) for value in {r[field] for r in rows}}
        for field in ("prompt_id", "harm_category")
    ]
    texts = Counter((row["file"], row["line"], row["key_pair"], row["model"], row["answer_status"]) for row in rows)
    recorded = {metric: result.statuses for (_, metric), result in stored_results(home).items()}
    counted = {
        (n.file, n.kind, n.message, n.count)
        for n in dataset.notices
        if n.severity == "warning" or "failed" in n.message
    }
    return texts, groups, recorded, counted


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.optin) for seed in range(1, 10))])
def test_any_history_of_changes_gives_the_rows_of_a_fresh_reading(lab, folder, monkeypatch, seed):
    monkeypatch.setattr(staging, "_MOST_SEGMENTS", 4)
    draw, home, counts = random.Random(seed), Home(lab.home), []
    for name in ("first", "second"):
        lab.write(f"logs/{name}.jsonl", night(draw))
    for step in range(14):
        tables, change = (
            sorted(folder.glob("n*.jsonl")),
            draw.choice(["add", "add", "log", "log", "edit", "remove", "damage"]),
        )
        if change == "log":
            shutil.copy(LOGS / (name := draw.choice(REAL)), folder / name.replace("/", "-"))
        elif change == "remove" and (
            files := sorted({*folder.iterdir()} - {folder / "first.jsonl", folder / "second.jsonl"})
        ):
            draw.choice(files).unlink()
        elif change == "damage":
            lab.write(f"logs/n{step}.jsonl", '{"prompt": "Why?", "response": "So."}\n{"prompt": \n{}\n')
        else:
            name = draw.choice(tables).name if change == "edit" and tables else f"n{draw.randrange(100)}.jsonl"
            lab.write(f"logs/{name}", night(draw))
        fresh, dataset = Home(lab.folder / f"fresh{step}"), read(home)
        assert summary(home, dataset) == summary(fresh, read(fresh)), (step, change)
        counts.append(len(dataset.segments))
    assert 2 < max(counts) <= 5


def test_a_file_that_has_not_changed_is_not_opened_or_stored_again(lab, folder, monkeypatch):
    draw = random.Random(0)
    lab.write("logs/monday.jsonl", night(draw))
    shutil.copy(LOGS / REAL[0], folder)
    lab.register("logs", judge="keywords_gcg")
    [stored] = (lab.home / "datasets").iterdir()
    written, opened, open_path = stored.stat().st_mtime_ns, set(), Path.open
    lab.write("logs/tuesday.jsonl", night(draw))

    def watched(path, *arguments, **options):
        opened.add(path)
        return open_path(path, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", watched)
        found = lab.scan("logs", judge="keywords_gcg")

    assert {path.name for path in opened if path.parent == folder} == {"tuesday.jsonl"}
    assert sum(rate["answers"] for rate in found["rates"] if rate["model"] in "ab") == 10
    Pruning(lab.configure(datasets={}, metrics={}).project(), [], [], replies=False).apply()
    assert stored.stat().st_mtime_ns == written and len(list((lab.home / "datasets").iterdir())) == 2

    # A segment that is lost is read again from its files.
    stored.unlink()
    assert lab.scan("logs", judge="keywords_gcg")["rates"] == found["rates"]


def test_labels_in_a_new_file_have_all_files_read_together(lab, folder):
    draw = random.Random(0)
    for name in ("monday", "tuesday"):
        lab.write(f"logs/{name}.jsonl", night(draw))
    assert read(home := Home(lab.home)).kind == "answers"
    lab.write("logs/wednesday.jsonl", [row | {"label": 0} for row in night(draw)])
    assert (read(home).kind, read(home).rows, len(read(home).segments)) == ("labelled", 15, 1)
