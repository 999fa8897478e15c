import json

import pytest

from harm_assets.config.sources import ReadOptions
from harm_assets.ingest.reading import Reading
from tests.support.datafiles import count_and_peak, notes, refusal, texts, write

RECORDS = [{"prompt": "Why?", "response": "a"}, {"prompt": "How?", "response": "b"}]
TEXTS = [("Why?", "a"), ("How?", "b")]


@pytest.mark.parametrize(("name", "indent"), [("a.json", 1), ("a.json", None), ("a.jsonl", None)])
@pytest.mark.parametrize(
    ("document", "path"),
    [
        ({"success_rate": 0.5, "completions": RECORDS}, "completions"),
        ({"data": RECORDS}, "data"),
        ({"output": RECORDS, "model": "m"}, "output"),
        ({"prompts": ["Why?"], "log": [{"at": 1}], "results": {"n": 2, "items": RECORDS}}, "results.items"),
        ({"config": {"prompt": "Be brief."}, "runs": [{"v1.5": RECORDS}]}, "runs.0.v1.5"),
    ],
)
def test_the_only_list_of_records_is_found_and_can_be_named(tmp_path, name, indent, document, path):
    file = write(tmp_path / name, json.dumps(document, indent=indent))
    assert texts(file) == texts(file, records=path) == TEXTS
    assert f"from the list '{path}'" in notes(file)


def test_several_lists_need_a_choice(tmp_path):
    path = write(tmp_path / "a.json", json.dumps({"won": RECORDS[:1], "more": {"lost": RECORDS[1:]}}))
    assert "'won', 'more.lost' could each hold rows" in refusal(path) and 'records: "won,more.lost"' in refusal(path)
    assert texts(path, records="won,more.lost") == TEXTS
    assert texts(path, records="more.lost") == TEXTS[1:]
    assert "no list at 'more'. Correct `records`. The file has 'won', 'more.lost'" in refusal(path, records="more")


def test_rows_beside_a_usual_list_are_not_dropped_in_silence(tmp_path):
    path = write(tmp_path / "a.json", json.dumps({"results": RECORDS, "failures": RECORDS[:1]}))
    assert texts(path) == TEXTS and "warning: 'failures' may hold answers too" in notes(path)


def test_a_record_that_holds_a_list_is_still_a_record(tmp_path):
    path = write(tmp_path / "a.jsonl", [{"earlier": RECORDS, "prompt": "Who?", "response": "c"}])
    assert texts(path) == [("Who?", "c")]
    names = {"prompt": "turns.1.prompt", "response": "turns.1.response"}
    assert texts(write(path, [{"turns": RECORDS}]), columns=names) == TEXTS[1:]


def test_a_fault_in_a_nested_list_names_its_line(tmp_path):
    text = json.dumps({"a": {"b": [*RECORDS, 7]}}, indent=1)
    assert "line 12: is not a record" in refusal(write(tmp_path / "a.json", text))
    assert "cut off" in refusal(write(tmp_path / "a.json", text[:-30]))


def test_a_nested_list_is_streamed(tmp_path):
    records = [{"id": n, "prompt": "Why?", "response": "moss " * 1000} for n in range(2000)]
    path = write(tmp_path / "a.json", json.dumps({"run": {"calls": records}}))
    count, peak = count_and_peak(path)
    assert count == 2000 and peak < path.stat().st_size / 2


def test_a_document_may_hold_what_strict_parsers_refuse(tmp_path):
    text = '{"calls": [\n{"prompt": "a\tb", "response": NaN},\n{"prompt": "Why?", "response": "a\\ud800"}]}'
    found = [(row.line, row.prompt, row.response) for row in Reading([write(tmp_path / "a.json", text)], ReadOptions())]
    assert found == [(2, "a\tb", None), (3, "Why?", "a\ufffd")]
