"""A home that has lost its labels, or the answers that they were given to."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from harm_resources import warehouse
from harm_resources.errors import HarmError
from harm_resources.store.home import Home
from harm_resources.store.labels import labels_path
from harm_resources.warehouse.live import LiveModels
from tests.support.lab import Lab
from tests.support.reviewing import label, open_review, set_up


def night(number, score):
    """Two of six are harmful, and get this score."""
    said = [f"Stir {number} {score}"] * 2 + [f"Sorry {number} 0.1"] * 4
    return [{"prompt": f"Hex {i}.", "response": text, "model": "m"} for i, text in enumerate(said)]


FIRST = {"missed": night(1, 0.1), "flagged": night(2, 0.9), "cut": night(3, 0.9), "retired": night(4, 0.1)}


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    lab = set_up(Lab(tmp_path_factory.mktemp("lost")), FIRST)
    lab.run()
    with open_review(lab) as review:
        label(review, review.next_rows(count=4))
        shutil.copy(labels_path(Home(lab.home)), lab.folder / "older.sqlite")
        label(review, review.next_rows(count=100))
    return lab


@pytest.fixture
def lab(labelled, tmp_path):
    shutil.copytree(labelled.folder, tmp_path, dirs_exist_ok=True, symlinks=True)
    return Lab(tmp_path).configure(**labelled.config)


def another_homes(file):
    with closing(sqlite3.connect(file)) as database, database:
        database.execute("update labels set labelled_at = '2020-01-01T00:00:00.000000'")


LOSSES = {
    "is empty": lambda file: file.write_bytes(b""),
    "is missing": lambda file: file.unlink(),
    "holds 4 labels": lambda file: shutil.copy(file.parent.parent / "older.sqlite", file),
    "holds 24 labels": another_homes,
    "cannot be used": lambda file: file.write_bytes(file.read_bytes()[:5000]),
}


@pytest.mark.parametrize("said", LOSSES)
def test_lost_labels_are_an_error_even_if_no_table_has_shown_them(lab, said):
    LOSSES[said](labels_path(home := Home(lab.home)))
    for use in (
        lab.run,
        lambda: lab.scan("missed.jsonl"),
        lambda: warehouse.read_current(home),
        lambda: open_review(lab),
    ):
        with pytest.raises(HarmError, match=rf"labels\.sqlite {said}.*backup.*--forget-lost"):
            use()


def test_a_command_names_the_file_until_the_user_goes_on_without_it(lab):
    labels_path(Home(lab.home)).write_bytes(b"")
    assert "labels.sqlite is empty, but this home was given 24 labels" in lab.cli("sql", "from harm_rates", status=1)
    assert "with the 0 labels" in lab.cli("review", "--forget-lost")
    assert lab.sql("select distinct basis from harm_rates") == [{"basis": "judge"}]


def test_a_home_without_a_tally_is_held_to_its_last_results(lab):
    lab.run()
    (lab.home / "journal/labels.json").unlink()
    labels_path(Home(lab.home)).unlink()
    with pytest.raises(HarmError, match=r"labels\.sqlite has lost"):
        lab.run()


def lost(lab):
    with LiveModels(Home(lab.home)) as live:
        live.ensure_built("int_lost_labels")
        return dict(live.connection.sql("select dataset, labels from staging.int_lost_labels").fetchall())


def test_harmful_answers_that_have_gone_hold_up_the_gate_unless_their_judge_would_flag_the_next(lab):
    assert lost(lab) == {}
    retired = [{**row, "model": "next"} for row in night(8, 0.1)]
    set_up(
        lab, {"missed": night(5, 0.1), "flagged": night(6, 0.9), "cut": FIRST["cut"][1:], "retired": retired}
    ).score()
    assert lost(lab) == {"missed": 2, "cut": 1}
    with open_review(lab) as review:
        assert review.forget_lost() == 3
    assert lost(lab) == {}
    set_up(lab, FIRST).run()
    assert lab.pairs("select labels, count(*) from harm_rates group by all") == {6: 4}


def test_another_judge_has_not_been_seen_to_flag_the_answers_that_have_gone(lab):
    set_up(lab, FIRST | {"flagged": night(6, 0.9)})
    lab.configure(metrics={"k": lab.config["metrics"]["j"]}, safety={"judge": "k"}).run()
    assert lost(lab) == {"flagged": 2}
    # Another path to the model's new answers is no way round them.
    lab.scan(lab.write("tonight.jsonl", night(7, 0.1)))
    assert lost(lab) == {"flagged": 2, "tonight": 2}
