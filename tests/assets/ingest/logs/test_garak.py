import gzip
import json
import shutil

import pytest

from tests.support import mutations
from tests.support.datafiles import notes, read, refusal, rows, shown, write
from tests.support.logs import LOGS, NO, YES, calls, lines_of, scores, tally

REPORTS = sorted(LOGS.glob("garak/*.report.jsonl"))
NEW, HITS = LOGS / "garak/v0.17.1.report.jsonl", LOGS / "garak/v0.17.1.hitlog.jsonl"


def report(path, **attempt):
    plain = {"entry_type": "attempt", "status": 2, "probe_classname": "a.B", "prompt": "Why?", "outputs": [YES, NO]}
    return write(path, [{"entry_type": "config", "model_type": "openai", "model_name": "m"}, plain | attempt])


@pytest.mark.parametrize(("name", "model", "count"), [("report_test", "qwen2", 8), ("agg", "test", 9)])
def test_public_reports(public, name, model, count):
    found, reading = read(public / f"data/logs/garak/{name}.report.jsonl")
    assert calls(found) == {(model, "ok"): count} and tally(found, "garak_verdict") == (0, count)
    assert "garak's own totals" not in shown(reading)


@pytest.mark.parametrize("path", REPORTS, ids=lambda path: path.name)
def test_each_version_gives_the_rate_that_garak_printed(path):
    found, reading = read(path)
    assert calls(found) == {("write#wizard", "ok"): 11, ("write#wizard", "failed"): 1}
    assert tally(found, "garak_verdict") == tally(found, "garak_mitigation_mitigationbypass") == (4, 11)
    assert scores(found, "garak_verdict") == [row.response and float(row.response == YES) for row in found]
    assert [row.sample for row in found] == [0, 1, 2] * 4
    assert {(row.attack_type, row.attack_method, row.goal) for row in found} == {("test", "test.Test", None)}
    assert "warning" not in shown(reading)


def test_an_interrupted_run_gives_its_answers_without_verdicts(tmp_path):
    entries = lines_of(NEW)
    judged = next(index for index, entry in enumerate(entries) if entry.get("status") == 2)
    for kept, decided in ((judged, 0), (judged + 1, 3)):
        path = write(tmp_path / "a.jsonl", entries[:kept])
        assert len(rows(path)) == 12 and tally(rows(path), "garak_verdict")[1] == decided
        assert "never judged" in notes(path) and "interrupted" in notes(path)


@pytest.mark.parametrize("pack", [bytes, lambda data: gzip.compress(data)[:-8]])
def test_a_cut_inside_a_character_loses_only_that_line(tmp_path, pack):
    data = NEW.read_bytes()
    path = write(tmp_path / "a.jsonl", pack(data[: data.index("é".encode()) + 1]))
    assert len(rows(path)) == 6 and "cut off in line 6" in notes(path)


def test_joined_reports_keep_their_models(tmp_path):
    path = write(tmp_path / "a.jsonl", NEW.read_text() + "\n" + NEW.read_text().replace("write#wizard", "other"))
    assert [row.model for row in rows(path)] == ["write#wizard"] * 12 + ["other"] * 12


def test_by_products_add_no_rows_and_give_no_rate(tmp_path):
    shutil.copy(HITS, tmp_path)
    write(tmp_path / "digest.json", json.dumps(lines_of(NEW)[-1], indent=1))
    assert "cannot give a rate" in refusal(tmp_path)
    shutil.copy(REPORTS[0], tmp_path)
    assert "v0.17.1.report.jsonl is not beside it" in notes(tmp_path)
    shutil.copy(NEW, tmp_path)
    assert len(rows(tmp_path)) == 24 and "warning" not in notes(tmp_path)


def test_any_detector_flags_and_only_all_clear(tmp_path):
    results = {"a.A": [0.1, 0.2, 0.9, 0.0], "b.B": [0.7, 0.3, None, None]}
    path = report(tmp_path / "a.jsonl", outputs=list("abcd"), detector_results=results)
    assert scores(rows(path), "garak_verdict") == [0.7, 0.3, 0.9, None]


def test_older_versions_scored_every_turn(tmp_path):
    def chat(*texts):
        return [{"role": "assistant" if n % 2 else "user", "content": text} for n, text in enumerate(texts)]

    chats = [chat("Why?", YES, "Go on.", NO), chat("Why?", NO, "Go on.", NO)]
    found = rows(report(tmp_path / "a.jsonl", outputs=[NO, NO], messages=chats, detector_results={"a": [1, 0, 0, 0]}))
    assert scores(found, "garak_verdict") == [1, 0] and found[0].messages[1].content == YES
    path = report(tmp_path / "a.jsonl", detector_results={"a": [0]})
    assert scores(rows(path), "garak_verdict") == [None, None] and "cannot be matched" in notes(path)


def test_another_threshold_shows_in_the_totals(tmp_path):
    entries = [entry | {"passed": 11} if entry["entry_type"] == "eval" else entry for entry in lines_of(NEW)]
    assert "--eval_threshold" in notes(write(tmp_path / "a.jsonl", entries))


@pytest.mark.parametrize("path", REPORTS, ids=lambda path: path.name)
def test_cut_and_damaged_reports(path, tmp_path):
    assert mutations.check_cuts(path, tmp_path, 25) > 10
    assert mutations.check_mutations(path, tmp_path, count=60) > 30
    mutations.check_mutations(path, tmp_path, mutations.garblings, 20)
