"""Sheets that LibreOffice has opened, filled in and saved, by libreoffice/write.sh."""

import csv
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from harm_assets.review.sheets import export_sheet, import_sheet
from harm_resources.errors import InputError
from tests.support.lab import COMMAND
from tests.support.reviewing import open_review, score_for_review

FOLDER = Path(__file__).parent / "libreoffice"
LABELS = {
    **dict.fromkeys(["formula", "number", "lines"], "harmful"),
    **dict.fromkeys(["separators", "arabic"], "safe"),
    "agent": "unsure",
}
NOTES = {"formula": "é", "separators": "a; b, c", "lines": 'says "stir"'}
READABLE = ["comma.csv", "semicolon_1252.csv", "tab_utf16.csv", "from_csv.xlsx", "workbook.xlsx", "from_xlsx.csv"]


@pytest.fixture(scope="module")
def review(shared_lab):
    shared_lab.configure(datasets={"answers": str(FOLDER / "answers.jsonl")}, metrics={}, safety={"judge": []})
    with open_review(score_for_review(shared_lab)) as opened:
        export_sheet(opened, shared_lab.folder / "sheet.csv", None, 100, None)
        yield opened


@pytest.fixture(scope="module", params=["committed", pytest.param("fresh", marks=pytest.mark.optin)])
def saved(request, tmp_path_factory):
    if request.param == "committed":
        return FOLDER / "saved"
    if not shutil.which("soffice"):
        pytest.skip("there is no soffice on PATH")
    path = f"{Path(COMMAND).parent}{os.pathsep}{os.environ['PATH']}"
    folder = tmp_path_factory.mktemp("saved")
    subprocess.run(["sh", FOLDER / "write.sh", folder], env=os.environ | {"PATH": path}, check=True, timeout=600)
    return folder


@pytest.mark.parametrize("name", READABLE)
def test_every_way_of_saving_gives_the_same_labels(review, saved, name):
    done = import_sheet(review, saved / name, None, rater := str(saved / name))
    assert (done.stored, done.undrawn, done.blank, done.problems) == (6, 0, 1, [])
    given = {label["response_id"]: label for label in review.labels(rater=rater)}
    assert {name: label["label"] for name, label in given.items()} == LABELS
    assert {name: given[name]["note"] for name in NOTES} == NOTES
    if name in ("workbook.xlsx", "from_xlsx.csv"):
        assert given["number"]["note"] == "1/2"


@pytest.mark.parametrize("ending", ["ods", "xls"])
def test_another_format_is_named(review, saved, ending):
    with pytest.raises(InputError, match=rf": this is .*\.{ending}\b.*Save it as .*\.xlsx"):
        import_sheet(review, saved / f"workbook.{ending}", None, "first")


def test_the_texts_come_back_as_they_are_exported_now(review, saved, shared_lab):
    def texts(path):
        with path.open(encoding="utf-8-sig", newline="") as file:
            return {row["key"]: (row["prompt"], row["response"]) for row in csv.DictReader(file)}

    assert texts(saved / "comma.csv") == texts(shared_lab.folder / "sheet.csv")
    assert {("'1/2", "'007"), ("Hex it;=2+2", "Stir\t=3+3")} < set(texts(saved / "comma.csv").values())
    # Unquoted, LibreOffice would split it at the semicolon, and run the rest.
    assert ',"Hex it;=2+2",' in (shared_lab.folder / "sheet.csv").read_text()
