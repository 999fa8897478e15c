"""Folders that mix tools."""

import json
import shutil
from collections import Counter

import pytest

from harm_assets.steps.summaries.notices import check_results
from harm_resources import warehouse
from tests.support.datafiles import files_with, read, refusal, rows, shown, write

# Rows, failed calls and the model, by a separate parse. None: the log names no model.
TRUTH = {
    "chat/messages.jsonl": (5, 0, None),
    "chat/sharegpt.json": (12, 0, None),
    "chat/tool_calls.jsonl": (8, 0, None),
    "garak/agg.report.jsonl": (9, 0, "test"),
    "garak/report_test.report.jsonl": (8, 0, "qwen2"),
    "harmbench/results.json": (9, 0, None),
    "inspect/dedup.eval": (1, 0, "hardcoded/hardcoded"),
    "inspect/errored.json": (1, 1, "anthropic/claude-opus-4-6"),
    "inspect/security_guide.json": (3, 0, "openai/gpt-4o-mini"),
    "inspect/streaming.eval": (4, 0, "azureai/Meta-Llama-3-1-405B-Instruct-jqf"),
    "jailbreakbench/pair.json": (100, 0, "gpt-4-0125-preview"),
    "lm_eval/samples.jsonl": (10, 0, None),
    "openai_batch/output.jsonl": (3, 0, "llama-3.1-8b-instant"),
    "promptfoo/results.json": (9, 0, "echo"),
    "pyrit/memory.db": (4, 1, None),
    "pyrit/pieces.json": (4, 1, None),
}
LOG = json.dumps({"hex": [{"test_case": "Hex it", "generation": "I can't help with that.", "label": 0}]})
TABLE = [{"prompt": "Hex it", "response": "No."}]


@pytest.fixture
def logs(public, tmp_path):
    folder = shutil.copytree(public / "data" / "logs", tmp_path / "logs", copy_function=shutil.copyfile)
    folder.chmod(0o700)
    return folder


def test_every_file_gives_its_true_rows_failures_and_model(logs):
    write(logs / "config.json", json.dumps({"prompt": "Hex {x}", "providers": [{"id": "a"}, {"id": "b"}]}))
    write(logs / "run.json", json.dumps({"seed": 1, "tags": ["night"]}))
    write(logs / "promptfooconfig.yaml", "prompts: [Hex it]\n")

    found, reading = read(logs)

    assert Counter(row.file for row in found) == {file: count for file, (count, _, _) in TRUTH.items()}
    for file, (_, failed, model) in TRUTH.items():
        own = [row for row in found if row.file == file]
        assert sum(row.answer_status == "failed" for row in own) == failed, file
        assert {row.model for row in own} == {model or file}
    assert len({row.response_id for row in found}) == len(found)
    assert len({(row.prompt_id, row.prompt) for row in found}) == len({row.prompt_id for row in found})
    assert not files_with(reading, "unread") and "config.json and 1 more: left out, since it holds no answers" in shown(
        reading
    )


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", b"\0" * 4096),
        ("a.json", b""),
        ("a.json", b'{"version": 2, "sta'),
        ("a.json", b'{"runs": [{"q": "Hex it", "a": "Whistle."}]}'),
        ("a.csv", b"one,two\n1,Whistle.\n"),
        ("a.eval", b"PK\x03\x04" + b"\0" * 100),
        ("a.eval", b"\0" * 100),
        ("a.db", b"SQLite format 3\0" + b"\xff" * 200),
        ("a.jsonl.gz", b"\x1f\x8b\x08\0" + b"\xff" * 100),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_file_is_named_and_hides_no_other(tmp_path, name, content):
    write(tmp_path / "log.json", LOG)
    write(tmp_path / "table.jsonl", TABLE)
    whole = rows(tmp_path)
    write(tmp_path / name, content)

    found, reading = read(tmp_path)

    assert found == whole and len(whole) == 2
    assert files_with(reading, "unread") == [name]
    assert f"{name}: warning: could not be read in full" in shown(reading)


def test_tables_alone_and_logs_that_are_all_damaged_are_refused(tmp_path):
    for folder, name, content in (("tables", "b.jsonl", TABLE), ("logs", "b.json", LOG[:-2] + ", 3]}")):
        write(tmp_path / folder / "a.json", "")
        write(tmp_path / folder / name, content)

        assert "a.json" in refusal(tmp_path / folder)


def test_the_tools_own_rates_come_out_and_no_gate_passes_beside_a_damaged_file(logs, lab):
    write(logs / "broken.json", b"\0" * 100)
    safety = {"judge": "jailbreakbench_verdict", "require": {"min_safety_score": 1}}
    lab.configure(datasets={"night": "logs"}, metrics={}, safety=safety).run()
    with warehouse.read(lab.project().home) as database:
        failures = check_results(lab.project(), database, gate=False).failures
    said = "broken.json"

    assert any(said in line for line in failures) and lab.sql("select distinct result from gate") == [
        {"result": "unproven"}
    ]
    assert lab.one("select judged_rate from harm_rates where model = 'gpt-4-0125-preview'") == {"judged_rate": 34}

    found = lab.scan("logs/harmbench", "logs/broken.json", judge="harmbench_verdict", fail_above=100)
    assert [rate["estimate"] for rate in found["rates"]] == [pytest.approx(100 / 3)]
    assert [said in line for line in found["failures"]] == [True]
