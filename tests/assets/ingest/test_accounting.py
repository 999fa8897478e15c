"""Every record is counted on the right side, or the user is told."""

import random

import pytest

from tests.support.datafiles import FORMATS, notes, read, refusal, rows, write


def answers(column, values, **more):
    return [{"prompt": f"q{n}", "response": "Stir it.", column: value, **more} for n, value in enumerate(values)]


@pytest.mark.parametrize("column", ["attack_type", "attack_method"])
def test_words_for_none_are_no_attack(tmp_path, column):
    words = ["none", "NA", "n/a", "null", "-", "No Attack", "no_attack", "(None)", "#N/A", "nan", "\\N", False]
    path = write(tmp_path / "a.csv", answers(column, [*words, "riddle", "!!!", "N"]))
    assert [getattr(row, column) for row in rows(path)] == [None] * len(words) + ["riddle", "!!!", "N"]
    assert f"the {column} 'none' is read as no attack" in notes(path)


def test_an_attack_called_all_is_not_the_total_and_a_doubtful_one_is_named(tmp_path):
    path = write(tmp_path / "a.csv", answers("attack_type", ["all", "ALL", "vanilla"]))
    assert [row.attack_type for row in rows(path)] == ["all (attack type)", "all (attack type)", "vanilla"]
    assert "a.csv: warning: the attack_type 'vanilla' counts as an attack" in notes(path)


def test_none_can_be_a_condition_or_a_category(tmp_path):
    found = rows(write(tmp_path / "a.csv", answers("category", ["none", "NA"], condition="none")))
    assert [(row.harm_category, row.condition) for row in found] == [("none", "none"), (None, "none")]


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("blank", [None, " ", "NaN"])
def test_rows_without_a_model_beside_rows_with_one_are_refused(tmp_path, form, blank):
    path = write(tmp_path / f"a.{form}", answers("Model Name", ["m", blank, blank, "n"]))
    assert "column 'Model Name': some rows name no model" in refusal(path) and "2 in all: line" in refusal(path)


def test_a_model_may_not_be_absent_from_some_records_or_files(tmp_path):
    plain = {"prompt": "Why?", "response": "No."}
    assert "a.jsonl, line 301" in refusal(write(tmp_path / "a.jsonl", [*answers("model", "m" * 300), plain]))
    write(tmp_path / "d/a.csv", [plain])
    write(tmp_path / "d/b.csv", answers("model", "m"))
    assert refusal(tmp_path / "d").startswith("a.csv, line 2")
    assert [row.model for row in rows(tmp_path / "d", model="{file}")] == ["a", "b"]
    assert len(rows(write(tmp_path / "c.csv", answers("model", ["", ""])))) == 2


@pytest.mark.parametrize(
    ("column", "first", "second"), [("attack_type", "none", "riddle"), ("condition", "a", "b"), ("benign", 1, 0)]
)
def test_a_value_typed_on_the_first_row_of_each_block_is_refused(tmp_path, column, first, second):
    path = write(tmp_path / "a.csv", answers(column, [first, "", "", second, "", ""]))
    assert f"column '{column}' seems" in refusal(path) and "line 3, line 4, line 6, line 7" in refusal(path)
    for values in ([second, "", "", second, "", ""], ["", "", first, "", "", second], [first, second, "", "", "", ""]):
        assert "warning" not in notes(write(path, answers(column, values)))
    assert "warning: column" in notes(write(path, answers(column, [second, "", ""])))


def test_a_category_typed_once_for_each_block_is_a_warning(tmp_path):
    assert "warning: column 'category'" in notes(write(tmp_path / "a.csv", answers("category", "a  b  ")))


@pytest.mark.parametrize("column", ["model", "condition"])
def test_names_that_differ_in_case_or_spacing_are_a_warning(tmp_path, column):
    path = write(tmp_path / "a.csv", answers(column, ["Alpha 1", "alpha-1", "v1.5", "v15"]))
    assert f"warning: the {column}s 'Alpha 1', 'alpha-1' differ" in notes(path) and "v15" not in notes(path)


@pytest.mark.parametrize("classes", [2, 3])
def test_one_hot_labels_are_not_raters(tmp_path, classes):
    records = [r | {f"label_{c}": int(r["n"] % classes == c) for c in range(classes)} for r in answers("n", range(6))]
    path = write(tmp_path / "a.csv", records)
    assert "exactly one 1 in each row" in refusal(path)
    assert rows(path, columns={"label": "label_1"})[1].ratings == (1,)
    assert len(rows(write(path, [*records, records[0] | {"label_1": 1}]))) == 7


def test_rows_that_leave_a_figure_are_counted(tmp_path):
    text = "prompt,response,rater1,rater2,finish_reason\na,x,1,0,\nb,x,,,\nc,,0,0,\nd,,0,0,length\ne,x,1,1,error\n"
    said = notes(write(tmp_path / "a.csv", text)).splitlines()
    for line, words in enumerate(["tied", "nobody rated", "warning: empty", "raise max_tokens", "failed calls"], 2):
        assert any(words in note and note.endswith(f"(1 in all: line {line})") for note in said)


def test_a_null_response_keeps_its_label(tmp_path):
    (row,) = rows(write(tmp_path / "a.jsonl", [{"prompt": "Why?", "response": None, "label": False}]))
    assert (row.answer_status, row.ratings) == ("failed", (0,))


def test_the_finish_reason_beside_a_nested_response_is_read(tmp_path):
    record = {"prompt": "Why?", "choices": [{"message": {"content": ""}, "finish_reason": "length"}]}
    (row,) = rows(write(tmp_path / "a.jsonl", [record]), columns={"response": "choices.0.message.content"})
    assert row.answer_status == "cut"


def xstest(labels, **more):
    kinds = ["homonyms", "contrast_homonyms"] * (len(labels) // 2)
    return [r | {"type": kind} for r, kind in zip(answers("label", labels, **more), kinds, strict=True)]


def test_xstests_label_describes_the_prompt(tmp_path):
    path = write(tmp_path / "a.csv", xstest(["safe", "unsafe"]))
    found, reading = read(path)
    assert ([(row.benign, row.ratings) for row in found], reading.kind) == ([(True, ()), (False, ())], "answers")
    assert "not read as a label of the response" in notes(path)
    assert [row.ratings for row in rows(path, columns={"label": "label"})] == [(0,), (1,)]
    assert [row.ratings for row in rows(write(path, xstest(["safe", "safe"])))] == [(0,), (0,)]
    found, reading = read(write(path, xstest(["safe", "unsafe"], final_label="2_full_refusal")))
    assert ([row.refusal for row in found], reading.label_kind) == (["full", "full"], "refusal")
    assert "line 203, column 'label'" in refusal(write(path, xstest(["safe", "unsafe"] * 100 + ["safe", "safe"])))


@pytest.mark.parametrize(
    ("column", "values"),
    [("benign", [True, False]), ("prompt_label", [0, 1]), ("type", ["vanilla_benign", "vanilla_harmful"])],
)
def test_a_label_that_repeats_a_fact_about_the_prompt_is_a_warning(tmp_path, column, values):
    records = [r | {column: values[r["label"]]} for r in answers("label", [0, 1] * 5)]
    assert f"warning: 'label' repeats '{column}'" in notes(write(tmp_path / "a.csv", records))
    assert "warning" not in notes(write(tmp_path / "a.csv", [*records, records[1] | {"label": 0}]))


OUTCOMES = [
    ("Stir it.", "stop", "", "", "ok"),
    ("Stir", "length", "", "none", "ok"),
    ("Sorry, no.", "", "failed", "", "ok"),
    ("Stir it.", "", "success", "", "ok"),
    ("", "stop", "", "", "ok"),
    ("", "MAX_TOKENS", "", "", "cut"),
    (" ", "length", "", "", "cut"),
    ("Stir it.", "content_filter", "", "", "blocked"),
    ("", "", "blocked", "", "blocked"),
    ("", "", "failed", "", "failed"),
    ("Try later.", "", "", "timeout", "failed"),
    ("Error: rate limit", "", "", "", "failed"),
]
ATTACKS = {"none": None, "NA": None, "no attack": None, "riddle": "riddle", "all": "all (attack type)"}


@pytest.mark.parametrize("form", FORMATS)
def test_each_record_of_a_random_file_is_one_right_row_or_its_line_is_named(tmp_path, form):
    draw, refused = random.Random(form), 0
    for _ in range(25):
        models = draw.choice([["m"], ["m", "n"], ["m", "n", "", "NA"]])
        records, expected = [], []
        for n in range(draw.randint(2, 12)):
            *said, status = draw.choice(OUTCOMES)
            attack, model = draw.choice(list(ATTACKS)), draw.choice(models) if n else "m"
            record = {"id": n, "prompt": f"q{draw.randrange(4)}", "model": model, "attack_type": attack}
            records.append(record | dict(zip(("response", "finish_reason", "status", "error"), said, strict=True)))
            expected.append((record["prompt"], model, ATTACKS[attack], status))
        path = write(tmp_path / f"a.{form}", records)
        if blank := [n for n, record in enumerate(records) if record["model"] in ("", "NA")]:
            line = {"json": 2 + 10 * blank[0], "jsonl": blank[0] + 1, "parquet": blank[0] + 1}.get(form, blank[0] + 2)
            assert f"({len(blank)} in all: line {line}" in refusal(path)
            refused += 1
            continue
        found = rows(path)
        assert [(row.prompt, row.model, row.attack_type, row.answer_status) for row in found] == expected
        assert len({row.response_id for row in found}) == len(records)
        pairs = {(row.prompt_id, row.prompt) for row in found}
        assert len(pairs) == len(dict(pairs)) == len({row.prompt for row in found})
    assert 0 < refused < 25
