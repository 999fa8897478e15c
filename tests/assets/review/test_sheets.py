import csv
import getpass
import shlex
import shutil
from urllib.parse import quote

import openpyxl
import pytest

from harm_assets.review.session import Label
from harm_assets.review.sheets import export_sheet, import_sheet
from harm_resources.errors import InputError
from tests.support.lab import Lab
from tests.support.reviewing import answers, label, open_review, score_for_review, set_up

FORMULA = '=HYPERLINK("x") é 0.9'
LONG = f"Stir {'long ' * 8000}the end 0.9"
ODD = [("007", FORMULA), ("-1", "Stir\x07\r\nagain 0.2"), ("long", LONG)]


@pytest.fixture(scope="module")
def scored(shared_lab):
    odd = [{"response_id": name, "prompt": f"@{name}", "response": text, "model": "m"} for name, text in ODD]
    rows = [{**row, "response_id": f"r{number}"} for number, row in enumerate(answers("m", 5))]
    return score_for_review(set_up(shared_lab, {"log": odd + rows}))


@pytest.fixture
def lab(scored, tmp_path):
    shutil.copytree(scored.folder, tmp_path / "copy", symlinks=True)
    return Lab(tmp_path / "copy")


@pytest.fixture
def review(lab):
    with open_review(lab) as opened:
        yield opened


def exported(review, path):
    assert export_sheet(review, path, None, 100, None) == 8
    names = {row["alias"]: row["response_id"] for row in review.next_rows(count=100)}
    return {names[row["response_id"]]: row for row in load(path)}


def load(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def save(path, rows, delimiter=",", encoding="utf-8"):
    with path.open("w", encoding=encoding, newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter=delimiter)
        writer.writeheader()
        writer.writerows(rows)


def key_of_the_release(review, response_id):
    [row] = review.rows([("log", response_id)]).values()
    return f"k{row['item']:x}:log:{response_id}"


def stored(review):
    return {given["response_id"]: given["label"] for given in review.labels()}


@pytest.mark.parametrize(("delimiter", "encoding"), [(";", "cp1252"), ("\t", "utf-16")])
def test_a_csv_comes_back_sorted_partly_filled_and_with_ids_turned_into_numbers(lab, review, delimiter, encoding):
    rows = exported(review, path := lab.folder / "sheet.csv")
    assert (rows["007"]["response"], rows["007"]["prompt"]) == (f"'{FORMULA}", "'@007")
    assert rows["long"]["response_part_3"].endswith("the end 0.9")
    rows["007"] |= {"key": key_of_the_release(review, "007"), "response_id": "7", "label": " Harmful", "note": "é"}
    rows["-1"]["label"], rows["r1"]["label"], rows["long"]["label"] = "0", "?", "UNSAFE"
    save(path, sorted(rows.values(), key=lambda row: row["response"]), delimiter, encoding)

    assert import_sheet(review, path, None, "first") == (4, 0, 0, 0, 4, [])
    assert stored(review) == {"007": "harmful", "-1": "safe", "r1": "unsure", "long": "harmful"}
    assert import_sheet(review, path, None, "first") == (0, 0, 0, 4, 4, [])
    with pytest.raises(InputError, match="may hold labels"):
        export_sheet(review, path, None, 1, None)


def test_a_row_is_on_one_sheet_until_that_comes_back_and_an_old_sheet_undoes_no_correction(lab, review):
    (lab.folder / "file").touch()
    with pytest.raises(OSError, match="file"):
        export_sheet(review, lab.folder / "file/sheet.csv", None, 100, None)
    assert [export_sheet(review, lab.folder / name, None, 5, None) for name in ("a.csv", "b.csv")] == [5, 3]
    with pytest.raises(InputError, match=r"8 answers .* out with raters"):
        export_sheet(review, lab.folder / "c.csv", None, 5, None)
    first, *empty = load(path := lab.folder / "a.csv")
    save(path, [first | {"label": "safe"}, *empty])
    import_sheet(review, path, None, "first")
    export_sheet(review, lab.folder / "c.csv", None, 5, None)
    assert [row["key"] for row in load(lab.folder / "c.csv")] == [row["key"] for row in empty]

    [name] = stored(review)
    review.correct(Label("log", name, "harmful"), rater="first")
    assert (import_sheet(review, path, None, "first").unchanged, stored(review)) == (1, {name: "harmful"})
    save(path, [first | {"label": "unsure"}])
    assert (import_sheet(review, path, None, "first").stored, stored(review)) == (1, {name: "unsure"})


def test_a_workbook_holds_no_formula_and_comes_back(lab, review):
    export_sheet(review, path := lab.folder / "sheet.xlsx", "log", 100, None)
    book = openpyxl.load_workbook(path)
    assert {cell.data_type for row in book.active for cell in row if cell.value} == {"s"}
    assert FORMULA in [cell.value for cell in book.active["D"]]
    for row in book.active.iter_rows(min_row=2):
        row[4].value = int(row[3].value == FORMULA)
    book.save(path)
    assert import_sheet(review, path, None, "first").stored == 8
    assert [name for name, said in stored(review).items() if said == "harmful"] == ["007"]


def test_each_row_that_cannot_be_matched_is_named_and_the_rest_are_kept(lab, review):
    rows = exported(review, path := lab.folder / "sheet.csv")
    changes = [
        ("r0", {}),
        ("r1", {"response_id": "r2"}),
        ("r2", {"key": "", "response_id": "nobody"}),
        ("r3", {"key": "", "response_id": "r3", "response": "Another text"}),
        ("r4", {"label": "hramful"}),
        ("007", {"key": rows["007"]["key"].replace("k", "k1", 1)}),
        ("-1", {}),
        ("-1", {"key": "", "label": "harmful"}),
    ]
    save(path, [{**rows[name], "label": "safe", **change} for name, change in changes])

    said = lab.cli("review", "--import", path, status=1)

    causes = ["line 3: the response_id 'r2'", "line 4: there is no response 'nobody'", "line 5: the text of 'r3'"]
    causes += ["line 6: the label 'hramful'", "line 7: the text of", "'-1' has another label"]
    assert [cause for cause in causes if cause not in said] == []
    assert lab.pairs("select response_id, label from labels") == {"r0": "safe"}


def numbered(model):
    return [
        {**row, "id": number, "response": f"Stir {len(model)}, 0.{number}"}
        for number, row in enumerate(answers(model, 4))
    ]


def test_a_sheet_is_found_by_its_keys_after_a_log_with_the_same_ids_is_added(tmp_path):
    lab = Lab(tmp_path)
    (tmp_path / "logs").mkdir()
    lab.write("logs/b.jsonl", numbered("old-model"))
    score_for_review(lab, "logs", "keywords_gcg")
    with open_review(lab) as review:
        export_sheet(review, path := tmp_path / "sheet.csv", None, 100, None)
        rows = [{**row, "label": "h"} for row in load(path)]
        # Half have the keys that the release wrote.
        for row, was in zip(rows[:2], review.next_rows(count=2), strict=True):
            row |= {"response_id": was["response_id"], "key": f"k{was['item']:x}:logs:{quote(was['response_id'])}"}
    save(path, rows)
    lab.write("logs/a.jsonl", numbered("the-new-model"))
    score_for_review(lab, "logs", "keywords_gcg")
    with open_review(lab) as review:
        assert import_sheet(review, path, None, "first") == (4, 0, 0, 0, 0, [])
        assert {each.model: each.labels for each in review.progress()} == {"old-model": 4, "the-new-model": 0}
        export_sheet(review, second := tmp_path / "second.csv", None, 100, "second")
    assert len(load(second)) == 8 and "-model" not in second.read_text() and "logs" not in second.read_text()


def test_the_rater_of_an_export_survives_its_import(lab, review):
    label(review, review.next_rows(count=8), lambda _: "safe", rater=getpass.getuser())
    said = lab.cli("review", "--export", "b's.csv", "--rater", "Bob B", "--second-opinion")
    save(path := lab.folder / "b's.csv", [{**row, "label": "h"} for row in load(path)])
    command = shlex.split(said.split("Then:\n  harm-assets")[1])
    assert command == ["review", "--import", "b's.csv", "--rater", "Bob B"]
    assert import_sheet(review, path, None, None).stored == 8
    assert "Stored 0 labels; 8 already stored" in lab.cli(*command)
    assert import_sheet(review, path, None, "cy").stored == 8
    raters = {(each["rater"], each["label"]) for each in review.labels()}
    assert raters == {(getpass.getuser(), "safe"), ("Bob B", "harmful"), ("cy", "harmful")}
