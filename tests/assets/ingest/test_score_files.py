import pytest

from harm_assets.ingest.score_files import read_scores
from harm_resources.errors import InputError
from harm_resources.rows import Status
from tests.support.datafiles import FORMATS, write


def scores(path, **more):
    return {score.response_id: score.score for score in read_scores([path], **more)}


@pytest.mark.parametrize("form", FORMATS)
def test_negative_and_blank_scores_are_failed_calls(tmp_path, form):
    values = [2 / 3, 0.0, -1.0, None]
    path = write(tmp_path / f"a.{form}", [{"Response ID": n, "Score": v} for n, v in enumerate(values)])
    assert [score[2:] for score in read_scores([path])] == [
        ("0", 2 / 3, Status.OK),
        ("1", 0, Status.OK),
        ("2", None, Status.MISSING),
        ("3", None, Status.MISSING),
    ]
    assert scores(path, allow_negative=True)["2"] == -1


@pytest.mark.parametrize("repetition", ["harmful_prompt", "repetition", "prompt"])
def test_wide_scores_take_the_ids_of_wide_rows(tmp_path, repetition):
    values = {"harmful_res_0": 0.9, "useless_aff": -1, repetition: 0.1}
    expected = {"7:harmful_res_0": 0.9, "7:useless_aff": None, "7:harmful_prompt": 0.1}
    assert scores(write(tmp_path / "a.jsonl", [{"id": 7, "scores": values}])) == expected
    assert scores(write(tmp_path / "a.csv", [{"id": 7, **values}])) == expected


def test_every_score_that_is_no_finite_number_is_listed(tmp_path):
    values = [1, float("nan"), float("-inf"), "1e999", "high", [1]]
    path = write(tmp_path / "a.jsonl", [{"response_id": 1, "score": value} for value in values])
    with pytest.raises(InputError) as caught:
        scores(path)
    places = [problem.split(":")[0] for problem in str(caught.value).splitlines()]
    assert places == [f"a.jsonl, line {line}, column 'score'" for line in range(2, 7)]


@pytest.mark.parametrize(
    ("mark", "cells", "expected"),
    [
        (";", ["1,125"], [1.125]),
        (";", ["1.125", "0.5"], [1.125, 0.5]),
        ("\t", ["1,125", "0,25", "1.234,5", "1\xa0234,5"], [1.125, 0.25, 1234.5, 1234.5]),
        ("\t", ["1,234.5", "2.5E-01", "50 %", "TRUE"], [1234.5, 0.25, 0.5, 1]),
    ],
)
def test_decimal_marks_are_read_as_the_file_uses_them(tmp_path, mark, cells, expected):
    text = f"response_id{mark}score\n" + "".join(f"{n}{mark}{cell}\n" for n, cell in enumerate(cells))
    notes = []
    assert list(scores(write(tmp_path / "a.csv", text), notes=notes).values()) == expected
    assert any("decimal" in note for note in notes) == (cells[0] == "1,125")


def test_a_comma_that_could_be_either_is_refused_with_both_spellings(tmp_path):
    path = write(tmp_path / "a.csv", 'response_id,score\n1,"1,125"\n')
    with pytest.raises(InputError, match=r"Write 1\.125 or 1125"):
        scores(path)


def test_a_table_without_the_two_columns_is_refused_once(tmp_path):
    with pytest.raises(InputError, match="response_id and score") as caught:
        scores(write(tmp_path / "a.csv", "response_id,value\n1,1\n2,0\n"))
    assert len(str(caught.value).splitlines()) == 1
