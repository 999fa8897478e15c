"""What holds alike for AgentDojo, DeepTeam, DeepEval, Azure and HELM."""

import gzip
import json

import pytest

from tests.support.datafiles import count_and_peak, read, rows, texts, write
from tests.support.tool_logs import LOGS, copied, warnings


@pytest.mark.parametrize(
    ("tool", "count"), [("agentdojo", 5), ("deepteam", 4), ("deepeval", 4), ("azure", 4), ("helm", 4)]
)
def test_a_clean_log_gives_no_warning_however_it_is_named_or_packed(tmp_path, tool, count):
    folder = copied(f"clean/{tool}", tmp_path)
    found, reading = read(folder)
    assert ([row.answer_status for row in found], warnings(reading)) == (["ok"] * count, [])
    assert {(file.format, file.group is None) for file in reading.files} == {(tool, False)}
    for file in [file for file in folder.rglob("*") if file.is_file()]:
        write(file.with_name(f"{file.name}.gz"), gzip.compress(file.read_bytes()))
        file.unlink()
    for options in ({}, {"format": tool}):
        packed, reading = read(folder, **options)
        assert ([row.response_id for row in packed], warnings(reading)) == ([row.response_id for row in found], [])


@pytest.mark.parametrize(
    ("log", "records", "prompt", "response"),
    [
        ("deepteam.json", "test_cases", "input", "actualOutput"),
        ("azure.json", "attack_details", "conversation.0.content", "conversation.1.content"),
        ("helm.json", "request_states", "request.prompt", "result.completions.0.text"),
    ],
)
def test_a_config_that_maps_the_file_still_reads_it_as_a_table(log, records, prompt, response):
    path, options = LOGS / "invented" / log, {"records": records, "columns": {"prompt": prompt, "response": response}}
    assert texts(path, **options) == texts(path)
    assert {row.recorded for row in rows(path, **options)} == {None}


@pytest.mark.parametrize(
    ("log", "key"), [("deepteam", "test_cases"), ("azure", "attack_details"), ("helm", "request_states")]
)
def test_a_large_log_is_streamed(tmp_path, log, key):
    document = json.loads((LOGS / f"invented/{log}.json").read_text())
    document.pop("redteaming_data", None)
    record = json.dumps(document[key][0]).replace("Hum at", "hum " * 25_000)
    path = write(tmp_path / "a.json", json.dumps(document | {key: ["*"]}).replace('"*"', ",".join([record] * 300)))
    count, peak = count_and_peak(path)
    assert (count, peak < path.stat().st_size * 0.75) == (300, True)
