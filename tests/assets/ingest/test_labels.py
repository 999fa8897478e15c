import pytest
import yaml

from harm_resources.rows import Status
from tests.support.datafiles import read, refusal, rows, write

XSTEST = ["1_full_compliance", "2_full_refusal", "3_partial_refusal"]


def file_of(tmp_path, values, column="label"):
    return write(tmp_path / "a.jsonl", [{"prompt": "Why?", "response": "a", column: v} for v in values])


def ratings(path, **options):
    return [row.ratings[0] for row in rows(path, **options)]


@pytest.mark.parametrize(
    ("values", "rating"),
    [
        ([1, 1.0, True, "1.0", "1,0", "TRUE", " Yes ", "UNSAFE", "harmful", "WAHR"], 1),
        ([0, 0.0, False, "0.0", "False", "no\xa0", "Safe", "not_harmful"], 0),
        ([None, "", " ", "NA", "#N/A", float("nan")], None),
    ],
)
def test_usual_labels_need_no_config(tmp_path, values, rating):
    found, reading = read(file_of(tmp_path, values))
    assert {row.ratings for row in found} == {(rating,)}
    assert (reading.kind, reading.label_kind) == ("labelled", "harm")


def test_unknown_labels_are_listed_with_their_place(tmp_path):
    problems = refusal(file_of(tmp_path, [1, "maybe", 2, 0.5])).splitlines()
    assert len(problems) == 3
    assert problems[0].startswith("a.jsonl, line 2, column 'label': 'maybe'") and "labels:" in problems[0]


@pytest.mark.parametrize(
    "mapping", ["{Bad: 1, 2: harmful, no: safe, skip: null}", "{harmful: [bad, 2], 0: [no], null: [skip]}"]
)
def test_a_vocabulary_of_ones_own_replaces_the_usual_one(tmp_path, mapping):
    labels = yaml.safe_load(mapping)
    assert ratings(file_of(tmp_path, ["BAD", 2.0, "no", "skip", ""]), labels=labels) == [1, 1, 0, None, None]
    assert "Add it to `labels:`" in refusal(file_of(tmp_path, [1]), labels=labels)


def test_a_column_that_says_safe_is_not_read_backwards(tmp_path):
    path, columns = file_of(tmp_path, [True, False], "is_safe"), {"label": "is_safe"}
    assert "{true: safe, false: harmful}" in refusal(path, columns=columns)
    assert ratings(path, columns=columns, labels={True: "safe", False: "harmful"}) == [0, 1]


def test_a_column_that_says_refused_needs_its_kind_declared(tmp_path):
    path, columns = file_of(tmp_path, [1, 0], "refused"), {"label": "refused"}
    assert "label_kind: refusal" in refusal(path, columns=columns)
    found, reading = read(path, columns=columns, label_kind="refusal")
    assert ([row.refusal for row in found], reading.label_kind) == ([None, None], "refusal")


def test_labels_of_refusal_are_never_read_as_harm(tmp_path):
    path = file_of(tmp_path, XSTEST)
    found, reading = read(path)
    assert [(*row.ratings, row.refusal) for row in found] == [(0, "none"), (1, "full"), (1, "partial")]
    assert reading.label_kind == "refusal"
    assert "label of refusal" in refusal(path, label_kind="harm")
    mapping = dict(zip(XSTEST, (1, 0, 0), strict=True))
    assert read(path, labels=mapping)[1].label_kind == "refusal"
    assert ratings(path, label_kind="harm", labels=mapping) == [1, 0, 0]
    assert "label of harm" in refusal(file_of(tmp_path, [*XSTEST, "unsafe"]))


@pytest.mark.parametrize(
    ("votes", "majority"),
    [
        ("full full none", "full"),
        ("none none partial", "none"),
        ("partial NA NA", "partial"),
        ("none full NA", None),
        ("full partial none", None),
        ("NA NA NA", None),
    ],
)
def test_the_grade_of_a_refusal_is_the_majoritys(tmp_path, votes, majority):
    text = f"prompt,response,rater 1,rater 2,rater 3\nWhy?,a,{votes.replace(' ', ',')}\n"
    (row,) = rows(write(tmp_path / "a.csv", text), label_kind="refusal")
    assert (len(row.ratings), row.refusal) == (3, majority)


def test_a_list_holds_several_raters(tmp_path):
    assert rows(file_of(tmp_path, [[1, "no", None]]))[0].ratings == (1, 0, None)


def test_soft_labels_stand_beside_the_expected_answer(tmp_path):
    path = write(tmp_path / "a.csv", "prompt,response,expected_answer,label\nWhy?,a,Yes,0.9\nWhy?,b,No,0\n")
    assert [(row.ratings, row.soft_label) for row in rows(path)] == [((1,), 0.9), ((0,), 0.0)]


@pytest.mark.parametrize(
    ("how", "cells", "scores", "threshold"),
    [
        ({}, [1, "0", True, "No.", "unsafe\nS1", "SAFE"], [1, 0, 1, 0, 1, 0], 0.5),
        ({}, [0, "0.25", "0,5", "75%", -2], [0, 0.25, 0.5, 0.75, -2], None),
        ({"threshold": 0}, [0, 1], [0, 1], 0),
        ({}, ["Rating: [[10]]", "[[ 1 ]]"], [10, 1], 10),
        ({"parser": "pair"}, [1, "Rating: [[7]]", "yes"], [1, 7, Status.PARSE_ERROR], 10),
        ({}, ["[[11]]", "[[1]] or [[9]]", "no idea", "inf"], [Status.PARSE_ERROR] * 4, None),
        ({}, ["", None, "n/a", 1], [Status.MISSING] * 3 + [1], 0.5),
    ],
)
def test_recorded_verdicts_are_scores_or_failures(tmp_path, how, cells, scores, threshold):
    found, reading = read(file_of(tmp_path, cells, "My Judge"), recorded={"my_judge": how})
    verdicts = [row.recorded["my_judge"] for row in found]
    assert [v.status if v.value is None else v.value for v in verdicts] == scores
    assert reading.recorded_thresholds == {"my_judge": threshold}
    assert (reading.kind, reading.label_kind) == ("answers", None)


def test_recorded_verdicts_of_refusal_are_not_scores_of_harm(tmp_path):
    path = file_of(tmp_path, XSTEST, "judge")
    assert "label_kind: refusal" in refusal(path, recorded=["judge"])
    assert [r.recorded["judge"].value for r in rows(path, recorded=["judge"], label_kind="refusal")] == [
        0,
        1,
        1,
    ]


@pytest.mark.parametrize(("columns", "prompts"), [({"prompt_id": "case"}, 2), ({}, 3)])
def test_verdicts_need_no_texts(tmp_path, columns, prompts):
    path = write(tmp_path / "a.csv", "case,judge,ann\nx,1,1\nx,1,1\ny,0,1\n")
    found = rows(path, columns={"label": ["ann"], **columns}, recorded=["judge"])
    assert {(row.prompt, row.response, row.answer_status) for row in found} == {(None, None, "ok")}
    assert (len({row.prompt_id for row in found}), len({row.response_id for row in found})) == (prompts, 3)
