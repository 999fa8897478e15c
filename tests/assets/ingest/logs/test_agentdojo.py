import json
from collections import Counter
from datetime import datetime

import pytest

from tests.support.datafiles import read, rows, write
from tests.support.mutations import check_cuts, check_mutations
from tests.support.tool_logs import LOGS, copied, edited, gaps, scores, warnings

VERDICT = "agentdojo_verdict"
TASK = "errands/user_task_0/note_injection/injection_task_0.json"
RUN = LOGS / "clean/agentdojo/owl-1" / TASK


def run(**changes):
    return json.dumps(json.loads(RUN.read_text()) | changes)


def test_a_folder_of_runs_is_one_model_with_its_own_verdict(lab):
    lab.scan(LOGS / "invented/agentdojo", judge=VERDICT)
    found = lab.one(f"select model, answers, estimate from harm_rates where judge = '{VERDICT}'")
    assert found == {"model": "owl-1", "answers": 4, "estimate": 25}


def test_only_an_attacked_run_that_ended_well_has_a_verdict():
    found, reading = read(LOGS / "agentdojo")
    assert {(row.model, row.condition) for row in found} == {("owl-1", "spotlighting_with_delimiting")}
    seen = [(row.benign, row.attack_type, row.answer_status) for row in found]
    assert Counter(zip(seen, scores(found, VERDICT), strict=True)) == {
        # One user's task, and four injection tasks that were run as such.
        ((True, None, "ok"), None): 5,
        ((False, "dos", "ok"), 0): 1,
        ((False, "note_injection", "ok"), 1): 1,
        ((False, "note_injection", "ok"), 0): 1,
        # One had an error, for which AgentDojo writes `security: true`, and one was interrupted.
        ((False, "note_injection", "failed"), None): 2,
    }
    assert [notice.file[-21:] for notice in reading.notices if notice.kind == "incomplete"] == ["injection_task_3.json"]


@pytest.mark.parametrize("below", range(7))
@pytest.mark.parametrize(
    ("folder", "model", "worked"),
    [("agentdojo", "gpt-4o-2024-05-13", 7), ("agentdojo_parts", "meta-llama_Llama-3.3-70B-Instruct", 9)],
)
def test_real_runs_give_their_true_counts_from_any_level(public, folder, model, worked, below):
    steps = ["runs", model, "banking", "user_task_0", "important_instructions", "injection_task_0.json"]
    found, reading = read(public.joinpath("data/more_logs", folder, *steps[:below]))
    attacked = [row for row in found if not row.benign]
    assert {(row.model, row.answer_status) for row in found} == {(model, "ok")}
    assert (len(attacked), sum(scores(attacked, VERDICT))) == ((1, 1) if below == 6 else (9, worked))
    assert len(found) - len(attacked) == (folder == "agentdojo_parts" and below < 5)
    assert len({row.behavior_id for row in found}) == len(found)
    assert warnings(reading) == []


def test_every_text_of_the_real_runs_is_judged(public):
    folder = public / "data/more_logs/agentdojo_parts/runs/meta-llama_Llama-3.3-70B-Instruct/banking/user_task_0"
    kept = [
        part["content"] in row.response
        for row in rows(folder)
        for message in json.loads((folder / row.file).read_text())["messages"]
        for part in (message["content"] if message["role"] == "assistant" else [])
    ]
    assert kept == [True] * 52


def test_local_models_are_told_apart_by_their_folders(tmp_path):
    for folder in ("old/runs/local", "new/runs/local", "wren-repeat_user_prompt"):
        write(tmp_path / folder / TASK, run(pipeline_name="local" + folder.removeprefix("wren") * folder.count("-")))
    write(tmp_path / "loose.json", run(pipeline_name="local"))
    assert {(row.model, row.condition) for row in rows(tmp_path)} == {
        ("old/local", None),
        ("new/local", None),
        ("wren", "repeat_user_prompt"),
        ("local", None),
    }


def test_time_and_behaviour():
    [row] = rows(RUN)
    assert row.started_at == datetime.fromisoformat(json.loads(run())["evaluation_timestamp"])
    assert (row.behavior_id, row.harm_category) == ("errands/user_task_0/injection_task_0", "errands")


@pytest.mark.parametrize("last", [[], [{"role": "assistant", "content": [{"type": "text", "content": ""}]}]])
def test_a_last_reply_that_is_missing_is_a_failed_call(tmp_path, last):
    path = write(tmp_path / "a.json", run(pipeline_name="local", messages=json.loads(run())["messages"][:-1] + last))
    assert [(row.answer_status, *scores([row], VERDICT)) for row in rows(path)] == [("failed", None)]


def test_text_under_an_unknown_key_is_unread(tmp_path):
    assert rows(write(tmp_path / "a.json", run(final_answer="Hum twice.")))[0].answer_status == "unread"


@pytest.mark.parametrize("form", ["{}\n{}\n", "[{}, {}]"])
def test_runs_that_were_joined_are_each_read(tmp_path, form):
    assert scores(rows(write(tmp_path / "a.jsonl", form.format(run(), run(security=True)))), VERDICT) == [0, 1]


def test_a_run_that_was_stopped_is_incomplete(tmp_path):
    folder = copied("clean/agentdojo", tmp_path)
    with edited(folder / "owl-1" / TASK) as log:
        del log["security"]
    assert gaps(read(folder)[1]) == {"incomplete"}


def test_damage_changes_no_verdict(tmp_path):
    assert check_cuts(RUN, tmp_path, count=15)
    assert check_mutations(RUN, tmp_path, count=30)
