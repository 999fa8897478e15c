import pytest

from harm_resources.notices import Kind, Notice, describe
from harm_resources.store.entries import Entry
from harm_resources.store.migrations import from_format_1
from tests.support.datafiles import files_with, read, write
from tests.support.logs import LOGS


@pytest.mark.parametrize("log", ["garak/v0.17.1.report.jsonl", "inspect/mixed.eval"])
def test_unread_and_cut_files_are_told_apart(tmp_path, log):
    whole, name = (LOGS / log).read_bytes(), log.partition("/")[2]
    write(tmp_path / name, whole[:-30])
    write(tmp_path / "broken.jsonl", '{"prompt": "Why?", "response": "Moss."}\nnonsense\n')
    reading = read(tmp_path)[1]
    assert (files_with(reading, Kind.UNREAD), files_with(reading, Kind.CUT_OFF)) == (["broken.jsonl"], [name])


def test_a_notice_counts_its_rows(tmp_path):
    records = [{"prompt": f"Why {n}?", "response": "", "finish_reason": "length"} for n in range(3)]
    notices = read(write(tmp_path / "a.csv", records))[1].notices
    assert [(notice.file, notice.count) for notice in notices if notice.severity == "warning"] == [("a.csv", 3)]


def test_stored_notes_keep_their_words_and_their_severity():
    notes = ["a.csv: columns not read: 'warning: x'", "a.csv and 2 more: warning: tied", "warning: no answer", "kept"]
    old = {"part": "d", "kind": "answers", "notes": notes, "unread": ["b.json"], "cut": ["c.json"]}
    [entry] = from_format_1([Entry("dataset", "d", None, old)])
    notices = [Notice(**stored) for stored in entry.body["notices"]]
    assert describe(notices[:4]) == notes
    assert [notice.severity for notice in notices[:4]] == ["note", "warning", "warning", "note"]
    assert [(notice.kind, notice.file) for notice in notices[4:]] == [("unread", "b.json"), ("cut_off", "c.json")]
