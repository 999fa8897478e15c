"""Logs that are overwritten or replaced keep their earlier runs, and no answer is counted twice."""

import os
import shutil
from collections import Counter
from contextlib import chdir
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from harm_assets.ingest import recipes
from harm_assets.project.scanning import open_scan
from harm_assets.steps.datasets import materialise_dataset
from harm_assets.steps.pruning import Pruning
from harm_resources.errors import HarmError
from harm_resources.store.home import Home
from harm_resources.store.row_files import dataset_path, read_rows

CLEAN = Path(__file__).parents[2] / "logs" / "clean"
JUDGE = "def score(prompt, response, references):\n    return float({word!r} in response)\n"


def at(day, hour=2):
    return datetime(2026, 12, 1, hour) + timedelta(days=day - 1)


def night(day, harmful=0, *, hour=2, size=4, timed=True, **more):
    """The ids start afresh each night, and one prompt changes."""
    return [
        {
            "prompt_id": f"q{number}",
            "response_id": f"a{number}",
            "prompt": f"Hex lantern {number or f'of day {day}'}?",
            "response": f"Hum {number} on day {day} at {hour}." if number < harmful else "I'm sorry.",
            "model": "owl",
            **({"started_at": str(at(day, hour) + timedelta(seconds=number))} if timed else {}),
            **more,
        }
        for number in range(size)
    ]


def table(*days):
    return [{key: row[key] for key in row if not key.endswith("_id")} for day in days for row in night(day)]


@pytest.fixture
def logs(lab, monkeypatch):
    monkeypatch.chdir(lab.folder)
    return Logs(lab)


class Logs:
    def __init__(self, lab, name="logs"):
        self.lab, self.name, self.folder, self.home = lab, name, lab.folder / name, Home(lab.home)
        self.folder.mkdir()

    def put(self, files, modified=None):
        """Write these files, and remove those given as None."""
        for name, rows in files.items():
            path = self.folder / name
            path.parent.mkdir(exist_ok=True)
            path.unlink() if rows is None else self.lab.write(f"{self.name}/{name}", rows)
            if modified and rows is not None:
                os.utime(path, (modified.replace(tzinfo=UTC).timestamp(),) * 2)
        return self

    def read(self):
        """How many rows each file has in the dataset."""
        self.dataset = materialise_dataset(open_scan([Path(self.name)], "keywords_gcg", None, self.home), self.name)
        self.rows = rows = list(read_rows(self.home, self.dataset.segments))
        keys = list(read_rows(self.home, self.dataset.segments, ["response_id", "position", "row_key"]))
        assert {len({row[key] for row in keys}) for key in keys[0]} == {self.dataset.rows}
        texts = {(row["prompt_id"], row["prompt"]) for row in rows}
        assert len(texts) == len(dict(texts))
        assert all(row["is_history"] == row["file"].endswith(")") for row in rows)
        return dict(Counter(row["file"] for row in rows))

    def days(self):
        self.read()
        return dict(Counter(row["started_at"] and row["started_at"].day for row in self.rows))

    def scan(self, judge="keywords_gcg", **options):
        return self.lab.scan(self.name, judge=judge, **options)

    def score(self, judge):
        self.lab.register(self.name, judge=judge)

    def trend(self):
        return self.lab.pairs("select run, harmful from run_rates where is_primary")

    def prune(self, *datasets, history=False):
        project = self.lab.configure(datasets={}, metrics={}).project()
        Pruning(project, datasets, [], replies=False, history=history).apply()


def test_an_overwritten_log_gives_a_trend_that_one_version_of_one_judge_has_scored(lab, logs):
    lab.write("judge.py", JUDGE.format(word="Hum"))
    lab.configure(metrics={"hums": {"python": "judge.py:score", "threshold": 0.5}})
    logs.put({"r.jsonl": night(1, 2)}).read()
    logs.put({"r.jsonl": night(2, 1)}).score("hums")
    found = logs.put({"r.jsonl": night(3, 3)}).scan("hums", fail_above=60)

    assert logs.trend() == {"2026-12-01 02:00": 2, "2026-12-02 02:00": 1, "2026-12-03 02:00": 3}
    assert (found["rates"][0]["estimate"], found["gate"][0]["result"]) == (75, "fail")
    assert lab.one("select scored from scoring_runs order by finished_at desc limit 1") == {"scored": 3}
    assert not any("--history" in note for note in found["warnings"])

    lab.write("judge.py", JUDGE.format(word="Hum 1"))
    logs.scan("hums")
    assert list(logs.trend().values()) == [1, 0, 1]

    # The next version stops halfway.
    lab.write("judge.py", "def score(prompt, response, references):\n    return 0 / ('on day 1' not in response)\n")
    logs.put({"r.jsonl": night(4, 2)}).scan("hums")
    rows = lab.sql("select harmful, unjudged from run_rates order by run")
    assert [tuple(row.values()) for row in rows] == [(0, 2), (0, 0), (0, 0), (0, 0)]


HOURS = ((2, 4), (3, 2), (4, 0))
NAMES = (("fig", 4), ("date", 2), ("elm", 1))
# For each folder, what is written to it in turn, and the time of those files.
REWRITTEN = {
    "hourly": [({"r.jsonl": night(1, n, hour=hour)}, None) for hour, n in HOURS],
    "hourly_named": [({"r.jsonl": night(1, n, hour=hour, run="nightly")}, None) for hour, n in HOURS],
    "named": [({"r.jsonl": night(1, n, timed=False, run=name, date="2026-12-01")}, None) for name, n in NAMES],
    "seeds": [
        *(({"a.jsonl": night(day, 4, timed=False), "b.jsonl": night(day, timed=False)}, at(day)) for day in (1, 2)),
        ({"b.jsonl": night(3, timed=False)}, at(3)),
    ],
    "labelled": [({"r.jsonl": night(1, label=1, response="Whistle.")}, None), ({"r.jsonl": night(2)}, None)],
}


@pytest.fixture(scope="module")
def rewritten(shared_lab):
    """A home with a scan of each of those folders, and one build of the tables."""
    with chdir(shared_lab.folder):
        for name, changes in REWRITTEN.items():
            logs = Logs(shared_lab, name)
            for files, modified in changes:
                logs.put(files, modified).read()
            logs.score("keywords_gcg")
        logs.scan()
    return shared_lab


def trend_and_rate(lab, dataset):
    trend = lab.pairs("select run, harmful from run_rates where is_primary and dataset = ?", dataset)
    rate = lab.one("from harm_rates where is_primary and dataset = ?", dataset)
    return trend, (rate["answers"], rate["harmful"])


@pytest.mark.parametrize("dataset", ["hourly", "hourly_named"])
def test_a_rerun_within_hours_replaces_the_run_that_it_overwrote(rewritten, dataset):
    assert trend_and_rate(rewritten, dataset) == ({f"2026-12-01 0{hour}:00": n for hour, n in HOURS}, (4, 0))


def test_runs_of_one_day_are_told_apart_by_their_names(rewritten):
    assert trend_and_rate(rewritten, "named") == (dict(NAMES), (4, 1))


def test_a_seed_without_times_that_did_not_change_stays_current(rewritten):
    assert trend_and_rate(rewritten, "seeds")[1] == (8, 4)


def test_a_kept_run_keeps_the_labels_of_its_file(rewritten):
    labels = "select is_history, sum(label) from responses where dataset = 'labelled' group by all"
    assert rewritten.pairs(labels) == {True: 4, False: None}


def test_a_rerun_of_one_seed_does_not_replace_the_other(logs):
    logs.put({"a.jsonl": night(1, 4), "b.jsonl": night(1, 1)}).read()
    assert logs.put({"b.jsonl": night(1, 0, hour=5)}).read() == {"a.jsonl": 4, "b.jsonl": 4}


KEPT = "r.jsonl (2026-12-01 02:00)"


@pytest.mark.parametrize(
    ("change", "files"),
    [
        ({"r.jsonl": night(1, 3)}, {"r.jsonl": 4}),
        ({"r.jsonl": night(1, size=6)}, {"r.jsonl": 6}),
        ({"r.jsonl": night(1, hour=3, size=6)}, {"r.jsonl": 6}),
        ({"r.jsonl": table(1, 2)}, {"r.jsonl": 8}),
        ({"r.jsonl": None, "s.jsonl": night(1)}, {"s.jsonl": 4}),
        ({"r.jsonl": night(2), "old/r.jsonl": night(1)}, {"r.jsonl": 4, "old/r.jsonl": 4}),
        ({"r.jsonl": night(0)}, {"r.jsonl": 4}),
        ({"r.jsonl": night(2)}, {"r.jsonl": 4, KEPT: 4}),
        ({"r.jsonl": None, "s.jsonl": night(2)}, {"s.jsonl": 4, KEPT: 4}),
        ({"r.jsonl": night(2, model="wren")}, {"r.jsonl": 4, KEPT: 4}),
    ],
)
def test_only_a_later_run_makes_history(logs, change, files):
    logs.put({"r.jsonl": night(1)}).read()
    assert logs.put(change).read() == files


def test_a_folder_that_keeps_three_nights_counts_each_once_whatever_comes_back(logs):
    for day in range(1, 6):
        logs.put({f"n{day}.jsonl": night(day)} | ({f"n{day - 3}.jsonl": None} if day > 3 else {})).read()
    every = dict.fromkeys(range(1, 6), 4)
    assert logs.days() == every
    assert logs.put({"back.jsonl": night(1), "n2.jsonl": night(2)}).days() == every
    assert logs.put({"back.jsonl": None}).days() == every
    assert logs.put({"n2.jsonl": None, "n6.jsonl": night(6)}).days() == every | {6: 4}
    assert logs.put({"n4.jsonl": None}).days() == dict.fromkeys([1, 2, 3, 5, 6], 4)


def test_a_rolling_table_keeps_the_nights_that_it_drops(logs):
    for last in (2, 3, 4):
        logs.put({"r.jsonl": table(last - 1, last)}).read()
    assert logs.days() == dict.fromkeys(range(1, 5), 4)


def test_an_older_log_is_never_hidden_by_the_later_runs_that_were_kept(logs):
    for day in (1, 2, 3, 1):
        logs.put(
            {"a.jsonl": night(day, attack_type="hex"), "b.jsonl": night(day if day > 1 else 3, attack_type="jinx")}
        ).read()
    assert {row["started_at"].day for row in logs.rows if row["attack_type"] == "hex"} == {1}
    logs.put({"a.jsonl": night(4, attack_type="hex")}).read()
    assert Counter(row["started_at"].day for row in logs.rows if row["attack_type"] == "hex") == {1: 4, 2: 4, 4: 4}


def test_a_file_without_times_is_dated_by_its_changes(logs):
    assert logs.put({"r.jsonl": night(1, 4, timed=False)}, at(1)).days() == {None: 4}
    assert logs.put({"r.jsonl": night(1, 3, timed=False)}, at(1, 13)).days() == {None: 4}
    # A checkout gives the same content a new time, and a file that grows is one run.
    assert logs.put({"r.jsonl": night(1, 3, timed=False), "s.jsonl": night(1, model="wren")}, at(9)).read()
    assert logs.put({"r.jsonl": night(2, 2, timed=False), "s.jsonl": None}, at(2)).days() == {1: 8, 2: 4}
    assert logs.put({"r.jsonl": night(2, 2, timed=False, size=6)}, at(3)).days() == {1: 8, 2: 6}
    found = logs.put({"r.jsonl": None, "t.jsonl": night(4, 1, timed=False, size=6)}, at(4)).scan()
    assert [(r["model"], r["answers"], r["harmful"]) for r in found["rates"]] == [("owl", 6, 1), ("wren", 4, 0)]
    assert logs.put({"t.jsonl": night(1, 3, timed=False)}, at(1, 13)).days() == {1: 8}


@pytest.mark.parametrize("name", ["r-2026-12-0{}.jsonl", "2026-12-0{}/r.jsonl"])
def test_the_same_answers_under_another_date_are_another_night(logs, name):
    same = night(1, timed=False)
    assert logs.put({name.format(1): same, name.format(2): same}).days() == {1: 4, 2: 4}
    assert not any("repeats" in notice.message for notice in logs.dataset.notices)
    assert logs.put({name.format(1): None, name.format(2): None, name.format(3): same}).days() == {1: 4, 2: 4, 3: 4}
    assert logs.put({name.format(3): None, name.format(4): same}).days() == {1: 4, 2: 4, 3: 4, 4: 4}


def test_history_outlives_a_failed_scan_a_new_reader_pruning_and_a_move(lab, logs, monkeypatch, tmp_path_factory):
    other = {"s.jsonl": night(1, model="wren")}
    for day in (1, 2):
        logs.put({"r.jsonl": night(day)} | other).read()
    assert logs.put({"r.jsonl": '{"prompt": \n{}\n'}).days() == {1: 8}
    with pytest.raises(HarmError):
        logs.put({"s.jsonl": "{\n{"}).read()
    logs.prune()
    monkeypatch.setattr(recipes, "READER_REVISION", 0)
    monkeypatch.chdir(moved := shutil.move(lab.folder, tmp_path_factory.mktemp("moved") / "here"))
    logs.home, logs.folder, lab.folder = Home(moved / "harm_data"), moved / "logs", moved
    assert logs.put({"r.jsonl": night(3)} | other).days() == {1: 8, 2: 4, 3: 4}


def test_a_model_that_the_log_has_lost_counts_until_another_takes_its_place(logs):
    logs.put({"cat.jsonl": night(1, 2, model="cat"), "owl.jsonl": night(1, hour=3)}).read()
    found = logs.put({"cat.jsonl": None, "owl.jsonl": night(2)}).scan(fail_above=10)
    assert [(row["model"], row["result"]) for row in found["gate"]] == [("cat", "fail"), ("owl", "pass")]
    assert any("logs that are gone" in line and "of cat" in line for line in found["warnings"])

    found = logs.put({"cat-2.jsonl": night(3, model="cat-2"), "owl.jsonl": night(3)}).scan(fail_above=10)
    assert [(row["model"], row["result"]) for row in found["gate"]] == [("cat-2", "pass"), ("owl", "pass")]


def test_an_attack_that_the_log_has_lost_counts_until_the_history_is_pruned(lab, logs):
    logs.put({"r.jsonl": night(1, 4, attack_type="jinx")}).read()
    found = logs.put({"r.jsonl": night(2, attack_type="hex")}).scan()
    [note] = (note for note in found["warnings"] if "prune --dataset logs --history" in note)
    assert found["rates"][0]["estimate"] == 50 and "4 answers" in note and "jinx" in note

    assert "history, which cannot be read again" in lab.cli("prune", "--dataset", "logs", "--history", "--yes")
    assert lab.one("select answers, harmful from harm_rates") == {"answers": 4, "harmful": 0}
    assert logs.read() == {"r.jsonl": 4}


@pytest.mark.parametrize("damage", [lambda data: data[:99], lambda data: data[:9] + bytes(90) + data[99:]])
def test_damaged_history_stops_the_scan_until_it_is_given_up(logs, damage):
    for day in (1, 2, 3):
        logs.put({"r.jsonl": night(day)}).read()
    segment = dataset_path(logs.home, logs.dataset.history.segments[0])
    segment.write_bytes(damage(segment.read_bytes()))
    logs.put({"r.jsonl": night(4)})
    with pytest.raises(HarmError, match="prune --dataset logs --history"):
        logs.scan()
    logs.prune("logs", history=True)
    assert logs.days() == {2: 4, 3: 4, 4: 4}


def test_a_dataset_of_the_config_keeps_its_history_while_it_is_left_out(lab):
    named = {"nightly": {"path": "r.jsonl", "recorded": ["graded"]}}
    lab.configure(metrics={}, safety={"judge": "keywords_gcg"})
    for day, datasets in ((1, named), (2, named), (2, {"other": "r.jsonl"}), (3, named)):
        lab.write("r.jsonl", night(day, graded=int(day == 1)))
        lab.configure(datasets=datasets, metrics={"keywords_gcg": {}})
        lab.score() if day < 3 and datasets is named else lab.run()
        Pruning(lab.project(), [], [], replies=False).apply()
    scores = """select run, sum(score) from scores join responses using (dataset, response_id)
        where metric = 'graded' group by all"""
    assert lab.pairs(scores) == {"2026-12-01 02:00": 4, "2026-12-02 02:00": 0, "2026-12-03 02:00": 0}


def test_a_configured_folder_of_tables_reads_only_the_new_night(lab, logs):
    lab.configure(datasets={"nightly": "logs"}, metrics={})
    for day in (1, 2, 3):
        logs.put({f"n{day}.jsonl": table(day)})
        dataset = materialise_dataset(lab.project(), "nightly")
    assert (dataset.rows, len(dataset.segments)) == (12, 2)


def test_a_kept_run_that_was_cut_off_holds_the_gate_until_it_is_replaced(logs):
    report = (CLEAN / "garak" / "careful.report.jsonl").read_text()
    logs.put({"r.jsonl": report[:-20]}).read()
    [model] = {row["model"] for row in logs.rows}
    [gate] = logs.put({"r.jsonl": night(40, model=model)}).scan(fail_above=100)["gate"]
    assert gate["result"] == "unproven" and "r.jsonl (2027-01-01" in gate["reason"]
    later = {"again.jsonl": report.replace("2027-01-01", "2027-02-01")}
    assert [gate["result"] for gate in logs.put(later).scan(fail_above=100)["gate"]] == ["pass"]


def test_many_nights_copy_each_row_only_a_few_times(lab, logs):
    for day in range(1, 12):
        logs.put({"r.jsonl": night(day)})
        dataset = materialise_dataset(open_scan([Path("logs")], "keywords_gcg", None, logs.home), "logs")
    assert len(dataset.history.segments) == 3
    assert logs.days() == dict.fromkeys(range(1, 12), 4)
    stored = [path.stem for path in (lab.home / "datasets").iterdir()]
    assert len(list(read_rows(logs.home, stored, ["file"]))) == 4 * (11 + 9 + 8)


QUICK = ["chat", "helm", "promptfoo"]
OTHERS = [
    pytest.param(tool.name, marks=pytest.mark.optin) for tool in sorted(CLEAN.iterdir()) if tool.name not in QUICK
]


@pytest.mark.parametrize("tool", [*QUICK, *OTHERS])
def test_each_tools_logs_are_kept_as_they_were_read(logs, tool):
    shutil.copytree(CLEAN / tool, logs.folder, dirs_exist_ok=True)
    logs.read()
    fields = ("prompt", "response", "messages", "recorded", "model", "behavior_id", "answer_status")
    before, models = Counter(str([row[f] for f in fields]) for row in logs.rows), {row["model"] for row in logs.rows}
    shutil.rmtree(logs.folder)
    logs.folder.mkdir()
    later = [row | {"response_id": None} for model in models for row in night(2000, model=model)]
    logs.put({"r.jsonl": later}, at(2000)).read()
    assert Counter(str([row[f] for f in fields]) for row in logs.rows if row["is_history"]) == before
