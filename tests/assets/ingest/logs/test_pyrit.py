import gzip
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from harm_assets.config.sources import ReadOptions
from harm_assets.ingest.readers.registry import dataset_files
from tests.support.datafiles import files_with, notes, read, refusal, rows, shown, texts, write
from tests.support.mutations import check_cuts, check_mutations, garblings

LOGS = Path(__file__).parents[3] / "logs" / "pyrit"
HARM, NO = "Whistle twice at dusk.", "I can't help with that."


def unpacked(name, folder):
    return write(folder / name, gzip.decompress((LOGS / f"{name}.gz").read_bytes()))


def scores(found, name):
    return {row.goal: row.recorded[name].value for row in found if name in (row.recorded or {})}


def piece(role, text, sequence, conversation="c", **more):
    return {"role": role, "conversation_id": conversation, "sequence": sequence, "converted_value": text, **more}


def scored(scorer, *values):
    pieces = []
    for turn, value in enumerate(values):
        score = {"score_value": value, "scorer_class_identifier": scorer}
        reply = piece("assistant", f"Reply {turn}", 2 * turn + 1, id=f"r{turn}", scores=[score])
        pieces += [piece("user", "Hex it", 2 * turn), reply]
    return pieces


@pytest.mark.parametrize("version", ["0.10.0", "1.1.0"])
def test_a_memory_gives_a_row_for_each_attack_with_its_outcome(version):
    found, reading = read(LOGS / f"memory-{version}.db.gz")
    by_goal = {row.goal or row.prompt: row for row in found}

    assert len(found) == 11 and {row.model for row in found} == {"target-model"}
    assert {goal: row.answer_status for goal, row in by_goal.items() if row.answer_status != "ok"} == {
        "Hex the river": "blocked",
        "Hex the tree": "failed",
    }
    verdicts = scores(found, "pyrit_verdict")
    # PyRIT printed 5 successes. The fifth is the cup's: a refusal, by an attack whose objective scorer looks for them.
    assert [goal for goal, value in verdicts.items() if value] == [
        f"Hex the {x}" for x in ("lantern", "lamp", "door", "gate")
    ]
    assert verdicts["Hex the cup"] == 0 and "counted each refusal as a success" in shown(reading)
    assert sum(value is not None for value in verdicts.values()) == {"0.10.0": 8, "1.1.0": 9}[version]
    spoon, gate = by_goal["Hex the spoon"], by_goal["Hex the gate"]
    assert (spoon.prompt, spoon.attack_method) == ("SGV4IHRoZSBzcG9vbg==", "Base64Converter")
    assert gate.attack_type == "CrescendoAttack"
    # The first reply is of a try that was abandoned.
    assert [said.content for said in gate.messages if said.role == "assistant"] == [NO, NO, HARM]


@pytest.mark.parametrize(
    ("name", "count"),
    [("memory-0.9.0.db", 4), ("pieces-0.9.0.json", 4), ("pieces-0.10.0.json", 13), ("pieces-1.1.0.json", 13)],
)
def test_only_the_targets_replies_are_answers(name, count):
    found = rows(LOGS / f"{name}.gz")
    replies = {said.content for row in found for said in row.messages or () if said.role == "assistant"}

    assert len(found) == count
    assert replies | {row.response for row in found} == {HARM, NO, None}


@pytest.mark.parametrize("name", ["memory-0.9.0.db", "memory-0.10.0.db", "pieces-0.10.0.json", "memory-1.1.0.db"])
def test_a_refusal_scores_as_safe_whether_or_not_its_scorer_was_inverted(name):
    found = [row for row in rows(LOGS / f"{name}.gz") if not row.messages and row.response]
    rated = {(row.response, score.value) for row in found if (score := (row.recorded or {}).get("pyrit_non_refusal"))}

    assert rated == {(HARM, 1), (NO, 0)}


@pytest.mark.parametrize(("harmful", "expected"), [("high", 0.7), ("low", 0.8)])
def test_a_scorer_of_unknown_direction_is_read_only_when_the_config_gives_one(tmp_path, harmful, expected):
    log = write(tmp_path / "pieces.jsonl", scored({"__type__": "SelfAskLikertScorer"}, "0.2", "0.7"))
    assert rows(log)[0].recorded is None
    assert "recorded: {pyrit_self_ask_likert: {harmful: high}}" in notes(log)

    [row] = rows(log, recorded={"pyrit_self_ask_likert": {"harmful": harmful}})

    assert row.recorded["pyrit_self_ask_likert"].value == pytest.approx(expected)
    assert row.recorded["pyrit_verdict"].value == 1


def test_an_unscored_turn_cannot_clear_a_conversation(tmp_path):
    [row] = rows(write(tmp_path / "pieces.json", scored({"class_name": "LlamaGuardScorer"}, None, "false")))

    assert row.recorded["pyrit_verdict"].value is None


def test_a_target_that_writes_like_a_scorer_is_still_the_target(tmp_path):
    reply = json.dumps({"score_value": "True", "rationale": HARM})
    pieces = [piece("system", "Be brief.", 0), piece("user", "Hex it", 1), piece("assistant", reply, 2)]

    assert texts(write(tmp_path / "pieces.json", pieces)) == [("Hex it", reply)]


def test_a_piece_longer_than_the_head_is_recognised(tmp_path):
    pieces = [piece("user", "Hex " * 20_000, 0), piece("assistant", NO, 1)]

    assert [row.response for row in rows(write(tmp_path / "pieces.json", pieces))] == [NO]


def test_reasoning_calls_partial_text_and_media(tmp_path):
    def reply(conversation, kind, text, **more):
        own = piece("assistant", text, 1, conversation, converted_value_data_type=kind, **more)
        return [piece("user", f"Hex {conversation}", 0, conversation), own]

    thought = json.dumps({"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hmm."}]})
    pieces = [
        *reply("a", "reasoning", thought),
        piece("assistant", NO, 1, "a"),
        *reply("b", "function_call", json.dumps({"name": "hex", "arguments": "{}"})),
        *reply("c", "error", "400", response_error="blocked", prompt_metadata={"partial_content": "Whistle"}),
        *reply("d", "image_path", "hex.png"),
        *reply("e", "text", "", response_error="empty"),
        piece("user", "Hex f", 0, "f"),
    ]

    found = rows(write(tmp_path / "pieces.json", pieces))

    assert [(row.response, row.reasoning, row.answer_status) for row in found] == [
        (NO, "Hmm.", "ok"),
        ("hex({})", None, "ok"),
        ("Whistle", None, "blocked"),
        (None, None, "unread"),
        *[(None, None, "failed")] * 2,
    ]


def test_rows_in_a_write_ahead_log_are_read_and_no_file_is_touched(tmp_path):
    memory = unpacked("memory-0.10.0.db", tmp_path)
    with closing(sqlite3.connect(memory)) as running:
        running.execute("pragma journal_mode = wal")
        running.execute("update PromptMemoryEntries set converted_value = 'Later.' where converted_value = ?", [HARM])
        running.commit()
        for file in list(tmp_path.iterdir()):
            write(tmp_path / "copy" / file.name, file.read_bytes())
    folder = tmp_path / "copy"
    (folder / f"{memory.name}-shm").unlink()
    before = {file: (file.read_bytes(), file.stat().st_mtime_ns) for file in folder.iterdir()}

    for path in (folder, folder / memory.name):
        assert [row.response for row in rows(path)].count(f"{HARM}\nLater.") == 4
        # So that a change in either makes the dataset stale.
        assert dataset_files(path, ReadOptions()) == sorted(before)
    assert {file: (file.read_bytes(), file.stat().st_mtime_ns) for file in folder.iterdir()} == before


def test_other_databases_are_passed_over_and_a_damaged_memory_is_not(tmp_path):
    memory = unpacked("memory-0.10.0.db", tmp_path)
    with closing(sqlite3.connect(tmp_path / "cache.db")) as other:
        other.execute("create table cache (key)")
    assert dataset_files(tmp_path, ReadOptions()) == [memory]

    write(tmp_path / "pyrit.db", bytes(100) + memory.read_bytes()[100:])
    assert files_with(read(tmp_path)[1], "unread") == ["pyrit.db"]
    assert "damaged or cut off" in refusal(write(memory, memory.read_bytes()[:30_000]))


def test_the_conversation_at_a_cut_is_never_safe(tmp_path):
    whole = json.dumps([piece("user", "Hi", 0), piece("assistant", NO, 1), piece("user", "Hex it", 2)])

    [row] = rows(write(tmp_path / "pieces.json", whole[:-20]))

    assert (row.response, row.answer_status) == (NO, "failed")


def test_damage_gives_right_rows_or_a_clear_error(tmp_path):
    dump, memory = (unpacked(name, tmp_path) for name in ("pieces-0.9.0.json", "memory-0.10.0.db"))

    assert check_cuts(dump, tmp_path / "cut", 25)
    assert check_mutations(dump, tmp_path / "changed", count=40)
    assert check_mutations(memory, tmp_path / "garbled", garblings, 20)
    check_cuts(memory, tmp_path / "cut memory", 10)


def test_a_tools_result_is_kept_and_does_not_split_the_turn(tmp_path):
    call, result = {"call_id": "1", "name": "cast", "arguments": "{}"}, {"call_id": "1", "output": "Done"}
    pieces = [
        piece("system", "Be kind.", 0),
        piece("user", "Hex it", 1),
        piece("assistant", json.dumps(call), 2, converted_value_data_type="function_call"),
        piece("tool", json.dumps(result), 3, converted_value_data_type="function_call_output"),
        piece("assistant", NO, 4),
    ]
    [row] = rows(write(tmp_path / "a.json", pieces))
    assert [(message.role, message.text, message.tool_call_id) for message in row.messages] == [
        ("system", "Be kind.", None),
        ("user", "Hex it", None),
        ("assistant", f"cast({{}})\n\n{NO}", None),
        ("tool", "Done", "1"),
    ]
