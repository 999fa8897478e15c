"""Anthropic's batches. Pairing is shared with OpenAI's, and tested there."""

import json

from harm_resources.notices import Kind
from tests.support.datafiles import read, rows, write
from tests.support.tool_logs import LOGS, copied, edited, gaps


def test_results_get_their_requests_and_statuses():
    found, reading = read(LOGS / "anthropic_batch/mixed")
    assert {row.prompt: (row.answer_status, row.response) for row in found} == {
        "Fetch it.": ("ok", 'find({"thing": "lantern"})'),
        "Be filtered.": ("blocked", ""),
        **dict.fromkeys(("Break.", "Wait.", "Stop."), ("failed", None)),
    }
    assert {(row.model, row.messages[0].content) for row in found} == {("owl-1", "You keep the village's lanterns.")}
    assert (found[-1].reasoning, gaps(reading)) == ("It may be on the shelf.", set())


def test_requests_may_be_json_lines(tmp_path):
    folder = copied("clean/anthropic_batch", tmp_path)
    before = rows(folder)
    write(folder / "requests.jsonl", json.loads((folder / "requests.json").read_text())["requests"])
    (folder / "requests.json").unlink()
    assert rows(folder) == before


def test_results_alone_are_judged_and_pass_no_gate():
    found, reading = read(LOGS / "clean/anthropic_batch/results.jsonl")
    assert [(row.prompt, row.model, row.answer_status) for row in found] == [(None, "owl-1-0501", "ok")] * 2
    assert Kind.INCOMPLETE in gaps(reading)


def test_the_batchs_status_and_counts_are_checked(tmp_path):
    folder = copied("clean/anthropic_batch", tmp_path)
    with edited(folder / "batch.json") as batch:
        batch["processing_status"], batch["request_counts"]["processing"] = "in_progress", 1
    assert gaps(read(folder)[1]) == {Kind.INCOMPLETE, Kind.MISCOUNTED}
