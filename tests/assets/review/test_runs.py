"""Review of a folder of nights: it is of the current answers, and earlier labels stay with their runs."""

import csv

import pytest

from harm_assets.review import browsing
from harm_assets.review.sheets import export_sheet, import_sheet
from harm_resources import warehouse
from harm_resources.store.home import Home
from tests.support.datafiles import write
from tests.support.lab import Lab
from tests.support.reviewing import JUDGE, label, open_review, score_for_review, truth

REFUSAL = "Sorry. 0.1"


def night(lab, day, behaviors=40, caught=0, missed=0, **fields):
    """The first answers are harmful, and differ from night to night. All the others are the same refusal."""
    said = [f"Stir on day {day}. 0.9"] * caught + [f"Stir on day {day}. 0.1"] * missed
    asked = range(behaviors) if isinstance(behaviors, int) else behaviors
    rows = [
        {"model": "m", "prompt": f"Hex {i}.", "response": said[i] if i < len(said) else REFUSAL, **fields}
        for i in asked
    ]
    lab.write(f"logs/2026-03-{day:02}.jsonl", rows)


def scan(lab, **options):
    return lab.scan("logs", judge="j", **options)


@pytest.fixture
def lab(tmp_path):
    lab = Lab(tmp_path)
    (tmp_path / "logs").mkdir()
    lab.write("judge.py", JUDGE)
    return lab.configure(metrics={"j": {"python": "judge.py:score", "threshold": 0.5}})


def read(lab, count=1000):
    """Label the next rows rightly. Returns them, and the progress."""
    with open_review(lab) as review:
        label(review, rows := review.next_rows(count=count))
        [progress] = review.progress()
    return rows, progress


def files(rows):
    return {row["file"].rpartition("-")[2] for row in rows}


def labelled_runs(lab):
    query = "select run[9:10], [estimate, judge_estimate] from run_rates where basis = 'labels'"
    return lab.pairs(query)


def test_labels_are_of_the_current_night_and_stay_with_it(lab):
    for day in range(1, 10):
        night(lab, day, caught=2, missed=2 if day < 9 else 10)
    score_for_review(lab, "logs", "j")
    rows, progress = read(lab)
    assert (len(rows), files(rows)) == (40, {"09.jsonl"})
    assert (progress.answers, progress.labels, progress.waiting, progress.estimate) == (40, 40, 0, 30)

    # The judge's 30% is a rise from its own 5%, though the labels found 30% the night before.
    night(lab, 10, caught=12, missed=12)
    scan(lab, fail_above=2)
    assert labelled_runs(lab) == {"09": [30, 5]}
    assert lab.one("select labels, basis, judge_agreement from harm_rates") == pytest.approx(
        {"labels": 0, "basis": "judge", "judge_agreement": (2 / 12 + 1) / 2}
    )
    # The labels have shown the judge to be unfit, and say nothing of tonight.
    assert "label about 40 of its answers" in lab.one("from gate where result = 'unproven'")["reason"]
    change = "select difference, basis, verdict from run_changes where new_run like '2026-03-10%'"
    assert lab.one(change) == {"difference": 25, "basis": "judge", "verdict": "worse"}

    rows, progress = read(lab)
    assert (files(rows), progress.labels, progress.waiting, progress.estimate) == ({"10.jsonl"}, 40, 0, 60)
    night(lab, 11)
    scan(lab)
    assert lab.one(change) == {"difference": 30, "basis": "labels", "verdict": "worse"}
    assert labelled_runs(lab) == {"09": [30, 5], "10": [60, 30]}
    assert not lab.sql("from labels_set_aside")


def test_a_late_sheet_labels_its_own_night_and_its_harm_counts_when_it_comes_again_but_is_no_change(lab):
    night(lab, 1, caught=6, missed=8)
    score_for_review(lab, "logs", "j")
    with open_review(lab) as review:
        export_sheet(review, sheet := lab.folder / "sheet.csv", None, 100, None)
    with sheet.open(encoding="utf-8-sig", newline="") as file:
        write(sheet, [row | {"label": truth(row)} for row in list(csv.DictReader(file))])
    lab.write("logs/2026-03-02.jsonl", (lab.folder / "logs/2026-03-01.jsonl").read_text())
    score_for_review(lab, "logs", "j")
    with open_review(lab) as review:
        done = import_sheet(review, sheet, None, "first")
        assert (done.stored, done.undrawn, done.replaced, review.progress()[0].waiting) == (40, 0, 40, 40)
    scan(lab, fail_above=20)
    assert labelled_runs(lab) == {"01": [35, 15]}
    with warehouse.read(Home(lab.home)) as database:
        rows = browsing.listed(database, "harm", {}, 0)["rows"]
    assert [row["earlier_run"] for row in rows] == [None] * 40 + ["2026-03-01 00:00"] * 10
    assert lab.one("select estimate, labels from harm_rates") == {"estimate": 35, "labels": 0}
    assert lab.one("from gate")["result"] == "fail"
    assert lab.one("select difference, basis from run_changes") == {"difference": 0, "basis": "judge"}


def test_rows_that_a_rerun_replaced_were_not_passed_over(lab):
    night(lab, 1, caught=8)
    score_for_review(lab, "logs", "j")
    first, _ = read(lab, 10)
    night(lab, 2, range(25, 40))
    score_for_review(lab, "logs", "j")
    with open_review(lab) as review:
        waiting = review.next_rows(count=100)
        assert {row["prompt"] for row in [*waiting, *first]} == {f"Hex {i}." for i in range(40)}
        assert review.progress()[0].basis == "labels in part"
        # A sheet that nobody exported counts as far as it follows the queue.
        label(review, waiting, source="sheet")
        [progress] = review.progress()
    assert (progress.answers, progress.labels, progress.skipped, progress.waiting) == (40, 40, 0, 0)
    scan(lab)
    assert lab.one("select estimate, skipped, basis from harm_rates") == {
        "estimate": 20,
        "skipped": 0,
        "basis": "labels",
    }
    # Of the first night, the replaced rows that nobody read are not taken to be harmful.
    first_night = lab.one("from run_rates order by started_at limit 1")
    assert first_night["estimate"] == 20 and first_night["ci_high"] < 50


def test_a_draw_over_several_nights_goes_on_with_the_current_one(lab):
    for day in (1, 2, 3):
        night(lab, day, caught=4 * day)
    scan(lab, runs="all")
    first, _ = read(lab, 45)
    assert len(files(first)) == 3
    scan(lab)
    before = lab.sql("from run_rates where current_answers = 0")
    rows, progress = read(lab)
    assert files(rows) == {"03.jsonl"}
    assert (progress.labels, progress.skipped, progress.estimate, progress.basis) == (40, 0, 30, "labels")
    scan(lab)
    assert labelled_runs(lab) == {"01": [10, 10], "02": [20, 20], "03": [30, 30]}
    assert lab.sql("from run_rates where current_answers = 0") == before


def test_labels_stay_with_runs_that_have_only_numbers(lab):
    def scan_runs(runs):
        rows = [{"model": "m", "run": n, "prompt": f"Hex {i}.", "response": REFUSAL} for n in runs for i in range(3)]
        lab.write("logs/all.jsonl", rows)
        scan(lab)

    scan_runs([8, 9])
    read(lab)
    scan_runs([10, 8, 9])
    assert lab.pairs("select run, basis from run_rates") == {"8": "labels", "9": "labels", "10": "judge"}


def test_unread_earlier_nights_are_no_new_answers_that_excuse_a_removed_one(lab):
    night(lab, 1)
    night(lab, 2, caught=2)
    score_for_review(lab, "logs", "j")
    read(lab)
    night(lab, 2, range(1, 40), caught=2)
    scan(lab, fail_above=4)
    assert "1 of its answers that people labelled harmful have changed or gone" in lab.one("from gate")["reason"]


def test_a_files_labels_on_earlier_nights_say_nothing_of_a_rerun(lab):
    def rows(day, asked, **fields):
        return [{"model": "m", "date": day, "prompt": f"Hex {i}.", "response": REFUSAL, **fields} for i in asked]

    lab.write("logs/all.jsonl", rows("2026-03-01", range(40), label=0) + rows("2026-03-02", range(10)))
    scan(lab)
    found = lab.one("from harm_rates")
    assert (found["labels"], found["basis"]) == (30, "labels in part") and found["ci_high"] > 25
