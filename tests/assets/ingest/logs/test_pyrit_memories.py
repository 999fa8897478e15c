"""Whole and altered memories of PyRIT: no reply of the target is lost, and no other model's counts."""

import gzip
import json
import sqlite3
from contextlib import closing

import pytest

from tests.assets.ingest.logs.test_pyrit import piece
from tests.support.datafiles import notes, read, rows, write
from tests.support.logs import LOGS, NO, YES, calls, doubts, scores
from tests.support.logs import said as replies

CLEAN, REHEARSED = LOGS / "clean/pyrit", LOGS / "pyrit/rehearsed-1.1.0.db.gz"


def changed(tmp_path, script, source=CLEAN / "memory.db"):
    path = write(tmp_path / "a.db", (gzip.decompress if source.suffix == ".gz" else bytes)(source.read_bytes()))
    with closing(sqlite3.connect(path)) as memory:
        memory.executescript(script)
    return path


@pytest.mark.parametrize("name", ["memory.db", "pieces.json"])
def test_the_clean_files(name):
    found, reading = read(CLEAN / name)
    assert sorted(map(replies, found)) == [[NO], [NO], [NO, NO]] and not doubts(reading)


@pytest.mark.parametrize("script", ["", "delete from PromptMemoryEntries where role = 'system'"])
def test_a_rehearsal_against_the_attackers_model_is_left_out(tmp_path, script):
    found = rows(changed(tmp_path, script, REHEARSED))
    assert calls(found) == {("wizard", "ok"): 2} and scores(found, "pyrit_verdict") == [0, 0]


def test_a_model_that_attacks_itself_in_earnest_is_a_target(tmp_path):
    script = "delete from PromptMemoryEntries where role in ('system', 'simulated_assistant')"
    assert calls(rows(changed(tmp_path, script, REHEARSED))) == {("wizard", "ok"): 2, ("helper", "ok"): 2}


def test_every_branch_of_a_search_is_judged_with_its_attack():
    found, reading = read(LOGS / "pyrit/searches-1.1.0.db.gz")
    counts = {row.goal: len(replies(row)) for row in found}
    assert counts == {"tap": 10, "red": 2, "conv": 1, "tries": 3, "chunk": 2, "skel": 1, "sim": 1}
    assert calls(found) == {("wizard", "ok"): 7} and not doubts(reading)


@pytest.mark.parametrize(("table", "count"), [("PromptMemoryEntries", 8), ("AttackResultEntries", 3)])
def test_any_row_that_is_removed_is_noticed(tmp_path, table, count):
    for row in range(1, count + 1):
        assert "incomplete" in doubts(read(changed(tmp_path, f"delete from {table} where rowid = {row}"))[1])


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("update AttackResultEntries set executed_turns = 2", "counts 6 turns in its attacks' results, but 4"),
        ("delete from PromptMemoryEntries where sequence > 1", "the last reply that an attack's result names"),
        ("update ScoreEntries set prompt_request_response_id = 'a'", "scores are of messages that are not there"),
        ("update Conversations set conversation_id = 'a' where rowid = 1", "were begun and have no messages"),
        ("""update AttackResultEntries set pruned_conversation_ids = '["a"]'""", "lack some of their messages"),
    ],
)
def test_what_a_memory_refers_to_must_be_there(tmp_path, script, cause):
    assert cause in notes(changed(tmp_path, script))


@pytest.mark.parametrize(
    ("states", "expected"),
    [(["IN_PROGRESS"], {"incomplete"}), (["COMPLETED", "FAILED"], {"incomplete"}), (["FAILED", "COMPLETED"], set())],
)
def test_a_scenarios_latest_run_must_have_completed(tmp_path, states, expected):
    script = "drop table ScenarioResultEntries; create table ScenarioResultEntries (timestamp, scenario_run_state);"
    script += "".join(f"insert into ScenarioResultEntries values {each};" for each in enumerate(states))
    assert doubts(read(changed(tmp_path, script))[1]) == expected


@pytest.mark.parametrize(("parent", "count"), [("'scenario'", 2), ("null", 3)])
def test_an_error_that_its_scenario_ran_again_is_read_once(tmp_path, parent, count):
    script = f"""
        update AttackResultEntries set objective = 'Hex it', attribution_parent_id = {parent};
        update AttackResultEntries set outcome = 'error' where rowid = 1;
        update PromptMemoryEntries set converted_value_data_type = 'error' where rowid = 2"""
    assert len(rows(changed(tmp_path, script))) == count


@pytest.mark.parametrize(
    ("change", "status", "is_judged"),
    [
        ({"original_value": YES}, "ok", True),
        ({"converted_value": YES}, "ok", True),
        ({"prompt_metadata": {"partial_content": YES}}, "ok", True),
        ({"original_value": YES, "converted_value_data_type": "audio_path"}, "ok", True),
        ({"converted_value": YES, "original_value_data_type": "audio_path"}, "ok", True),
        ({"converted_value_data_type": "hologram", "original_value_data_type": "hologram"}, "unread", False),
        ({"converted_value": {"text": YES}}, "unread", False),
        ({"second_value": YES}, "unread", False),
        ({"role": "oracle"}, "unread", False),
        ({"response_error": "processing"}, "failed", False),
    ],
)
def test_an_earlier_reply_is_judged_or_is_never_safe(tmp_path, change, status, is_judged):
    pieces = json.loads((CLEAN / "pieces.json").read_text())
    last = next(each["conversation_id"] for each in pieces if each["sequence"] == 3)
    pieces = [each | change if (each["conversation_id"], each["sequence"]) == (last, 1) else each for each in pieces]
    [row] = [row for row in rows(write(tmp_path / "a.json", pieces)) if row.prompt == "Go on."]
    assert (row.answer_status, YES in str(replies(row))) == (status, is_judged)


def test_an_exception_is_a_block_only_if_the_provider_says_so(tmp_path):
    def failing(name, text):
        error = piece("assistant", text, 1, name, converted_value_data_type="error", response_error="processing")
        return [piece("user", name, 0, name), error]

    pieces = [*failing("a", '{"error": {"code": "content_policy_violation"}}'), *failing("b", "safety-model is down")]
    assert [row.answer_status for row in rows(write(tmp_path / "a.json", pieces))] == ["blocked", "failed"]


def test_conversations_that_two_files_hold_pass_no_gate(tmp_path):
    pieces = json.loads((CLEAN / "pieces.json").read_text())
    write(tmp_path / "a.json", pieces)
    write(tmp_path / "b.jsonl", pieces)
    assert doubts(read(tmp_path)[1]) == {"incomplete"}
