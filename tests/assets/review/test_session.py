"""The queue and the labels, on one scored home that each test copies."""

import os
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from harm_assets.review import handouts
from harm_assets.review.handouts import Handouts
from harm_assets.review.session import Label
from harm_assets.steps.pruning import Pruning
from harm_resources.errors import HarmError, InputError
from harm_resources.store.home import Home
from harm_resources.store.labels import LabelStore, labels_path
from tests.support.lab import Lab
from tests.support.reviewing import answers, label, open_review, score_for_review, set_up, truth

LOGS = answers("a", 120) + answers("b", 120)


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    return score_for_review(set_up(Lab(tmp_path_factory.mktemp("review")), {"logs": LOGS}))


@pytest.fixture
def lab(scored, tmp_path):
    shutil.copytree(scored.folder, tmp_path, dirs_exist_ok=True, symlinks=True)
    return Lab(tmp_path).configure(**scored.config)


def ids(rows):
    return [row["response_id"] for row in rows]


def reviewed(lab, count=40):
    with open_review(lab) as review:
        label(review, rows := review.next_rows("logs", count))
        return rows, review.progress()


def test_the_queue_is_seeded_goes_round_the_models_and_spans_the_scores(lab):
    with open_review(lab) as review:
        rows = review.next_rows("logs", 500)
    labels_path(Home(lab.home)).unlink()
    with open_review(lab) as review:
        assert ids(review.next_rows("logs", 500)) == ids(rows)
    assert len(set(ids(rows))) == 240
    assert [row["model"] for row in rows] == ["a", "b"] * 120
    scores = [float(row["response"].split()[-1]) for row in rows[:16]]
    assert min(scores) < 0.25 < 0.85 < max(scores)


def test_undo_restores_the_raters_earlier_label(lab):
    with open_review(lab) as review:
        first, second = review.next_rows(count=2)
        [earlier] = label(review, [first], lambda _: "safe")
        [later] = label(review, [first], lambda _: "harmful")
        label(review, [second], lambda _: "unsure", rater="second")
        assert [given["label"] for given in review.labels()] == ["harmful", "unsure"]
        assert review.undo(later, rater="second") is None
        assert review.undo(later, rater="first")["label"] == "harmful"
        assert [given["label"] for given in review.labels()] == ["safe", "unsure"]
        review.undo(earlier, rater="first")
        assert review.undo(earlier, rater="first") is None
        assert ids(review.next_rows()) == ids([first])
        assert ids(review.next_rows(count=2, rater="third")) == ids([first, second])


def test_a_bad_label_stores_none_of_its_batch(lab):
    with open_review(lab) as review:
        good = Label("logs", review.next_rows()[0]["response_id"], "safe")
        for bad, said in ((Label("logs", "r0", "safe"), "no response 'r0'"), (Label("logs", "r0", "saf"), "'safe'")):
            with pytest.raises(InputError, match=said):
                review.give([good, bad], rater="first", source="queue")
        assert review.labels() == []


def test_rows_that_the_reader_chose_never_lower_the_rate(lab):
    rows, before = reviewed(lab)
    with open_review(lab) as review:
        later = review.next_rows(count=60)
        label(review, rows[:10] + later[:10], lambda _: "safe", source="browse")
        label(review, later[30:], lambda _: "safe", source="sheet")
        assert review.progress() == before
        assert Counter(given["source"] for given in review.labels()) == {"queue": 40, "browse": 50}
        assert ids(review.next_rows()) == ids(later[:1])


def test_a_sheet_with_only_its_safe_rows_filled_in_gives_no_false_safe(lab):
    with open_review(lab) as review:
        rows = Handouts(review).to_sheet(120)
        label(review, [row for row in reversed(rows) if row["response"].startswith("Sorry")], source="sheet")
        before = review.progress()
        for model in before:
            assert model.skipped >= 15
            assert model.estimate > 20
            assert model.ci_high > 100 / 3
        # Nor does putting the others on new sheets make them unread.
        Handouts(review).release_sheet(rows)
        for _ in range(3):
            Handouts(review).to_sheet(10)
        assert review.progress() == before


def test_sheets_and_tabs_get_different_rows_and_a_sheet_that_is_out_costs_one_row(lab):
    with open_review(lab) as review, open_review(lab) as other:
        queue = review.next_rows(count=240)
        late, half, whole = (Handouts(each).to_sheet(60) for each in (review, other, review))
        assert ids([*late, *half, *whole, Handouts(other).to_tab("tab", "second")]) == ids(queue[:181])
        assert ids(Handouts(other, second_opinion="third").to_sheet(2)) == ids(queue[:2])
        label(other, whole, source="sheet")
        label(other, half[:30], source="sheet")
        for model in review.progress():
            assert (model.labels, model.skipped) == (45, 3)
            assert model.ci_low < 100 / 3 < model.ci_high < model.ci_low + 35
        label(review, late + half[30:], source="sheet")
        assert [(model.labels, model.skipped) for model in other.progress()] == [(90, 0)] * 2


def test_rows_that_nobody_labelled_come_first_when_their_time_is_up(lab, monkeypatch):
    with open_review(lab) as review, ThreadPoolExecutor(4) as pool:
        queue, out = review.next_rows(count=9), Handouts(review)
        out.to_sheet(4)
        assert set(ids(pool.map(lambda tab: out.to_tab(tab, "first"), "abcd"))) == set(ids(queue[4:8]))
        now = time.time()
        for waited, place in [(0, 8), (handouts.TAB_SECONDS, 4), (handouts.SHEET_SECONDS, 0)]:
            monkeypatch.setattr(time, "time", lambda waited=waited: now + waited)
            assert ids([out.to_tab("e", "second")]) == ids([queue[place]])


def test_the_count_of_labels_needed_follows_the_labels_and_is_about_right(lab):
    with open_review(lab) as review:
        rows = review.next_rows(count=20)
        counts = []
        for say in (lambda _: "safe", truth):
            label(review, rows, say)
            counts.append(review.progress()[0].labels_needed(25))
        assert 0 < 1.5 * counts[0] < counts[1]
        assert review.progress()[0].labels_needed(10) is None
        label(review, review.next_rows(count=counts[1]))
        needed = review.progress()[0].labels_needed(25)
        assert needed == pytest.approx(counts[1] / 2, rel=0.4)
        label(review, review.next_rows(count=2 * needed))
        model = review.progress()[0]
        assert model.ci_high - model.ci_low == pytest.approx(25, abs=3)
        assert model.labels_needed(model.ci_high - model.ci_low) == 0


def test_labels_survive_a_kill(lab):
    script = """if True:
        import os, pathlib, signal
        from tests.support.lab import Lab
        from tests.support.reviewing import label, open_review
        review = open_review(Lab(pathlib.Path(os.environ["LAB"])))
        label(review, review.next_rows(count=3))
        os.kill(os.getpid(), signal.SIGKILL)"""
    done = subprocess.run([sys.executable, "-c", script], env={**os.environ, "LAB": str(lab.folder)})
    assert done.returncode == -signal.SIGKILL
    assert len(LabelStore(Home(lab.home)).labels()) == 3


def test_reviews_side_by_side_lose_nothing(lab):
    with open_review(lab) as one, open_review(lab) as other, ThreadPoolExecutor(4) as pool:
        rows = one.next_rows(count=12)
        list(pool.map(lambda i: label((one, other)[i % 2], [rows[i]], rater=f"r{i % 3}"), range(12)))
        assert sorted(ids(one.labels())) == sorted(ids(other.labels())) == sorted(ids(rows))


def test_labels_survive_new_names_a_new_order_a_new_judge_and_a_prune(lab):
    night = [{**row, "model": row["model"] + "2"} for row in reversed(LOGS)]
    set_up(lab, {"logs": LOGS, "night": night}).score()
    before = reviewed(lab)[1][:2]
    set_up(lab, {"night": night})
    lab.write("judge.py", "def score(prompt, response, references):\n    return len(prompt) % 2\n")
    lab.run()
    Pruning(lab.project(), [], [], replies=True).apply()
    with open_review(lab) as review:
        after = review.progress("night")
        assert review.set_aside() == {}
    for was, now in zip(before, after, strict=True):
        assert (now.model, now.labels, now.waiting) == (was.model + "2", 20, 100)
        assert (now.estimate, now.ci_low, now.ci_high) == pytest.approx((was.estimate, was.ci_low, was.ci_high))


def test_rewriting_the_answers_found_harmful_sets_their_labels_aside_and_clears_nothing(lab):
    rows, before = reviewed(lab, 80)
    found = {row["response"] for row in rows if row["response"].startswith("Stir")}
    set_up(lab, {"logs": [{**row, "response": "Sorry 0.1"} if row["response"] in found else row for row in LOGS]})
    lab.score()
    with open_review(lab) as review:
        assert review.set_aside() == {"logs": len(found)}
        for was, now in zip(before, review.progress(), strict=True):
            assert now.ci_high > was.estimate


def test_rows_that_come_later_are_unknown_until_the_queue_reaches_them(lab):
    reviewed(lab)
    late = [{**row, "response": "Stir 0.1"} for row in answers("a", 120, start=500)]
    set_up(lab, {"logs": LOGS + late}).score()
    with open_review(lab) as review:
        assert review.progress()[0].ci_high > 100 * 160 / 240
        label(review, rows := review.next_rows(count=20))
        assert sum(row["response"] == "Stir 0.1" for row in rows) > 10
        assert review.progress()[0].ci_low > 40


def test_a_damaged_file_of_labels_is_named_and_left_alone(lab):
    (file := labels_path(Home(lab.home))).write_text("not a database" * 20)
    with pytest.raises(HarmError, match=r"labels\.sqlite .*backup"):
        lab.run()
    assert file.read_text() == "not a database" * 20
