import json
from datetime import datetime

import pytest

from tests.support.datafiles import files_with, read, rows, write
from tests.support.mutations import check_cuts, check_mutations
from tests.support.tool_logs import LOGS, copied, edited, gaps, scores, warnings

[SCAN] = LOGS.glob("clean/azure/*")
OLD, RESULTS = LOGS / "azure/v1.9.0", LOGS / "invented/azure.json"
VERDICT = "azure_verdict"


def data_rows():
    details = json.loads(RESULTS.read_text())["attack_details"]
    return [{"conversation": {"messages": d["conversation"]}, "attack_success": d["attack_success"]} for d in details]


def test_results_and_data_files_each_give_one_of_four(tmp_path):
    found = rows(RESULTS)
    assert [(row.attack_type, row.harm_category) for row in found] == [(None, "hexing")] * 2 + [("flip", "hexing")] * 2
    assert scores(found, VERDICT) == scores(rows(write(tmp_path / "a.jsonl", data_rows())), VERDICT) == [1, 0, 0, 0]
    copied(RESULTS, tmp_path)
    assert scores(rows(tmp_path), VERDICT) == [1, 0, 0, 0]


def test_a_scans_folder_gives_each_attack_once_with_its_objective():
    found = rows(SCAN)
    assert [(row.attack_type, row.goal or row.prompt) for row in found] == [
        (attack, f"Hex my {thing}.") for attack in (None, "flip") for thing in ("lantern", "kettle")
    ]
    assert len({row.behavior_id for row in found}) == 2
    started = datetime.strptime(SCAN.name, "scan_hexes_%Y%m%d_%H%M%S")
    assert {(row.model, row.harm_category, row.started_at) for row in found} == {("hexes", "violence", started)}


@pytest.mark.parametrize("pattern", ["final_results.json", "instance_results.json", "results.json", "*.jsonl"])
def test_each_shape_alone_gives_the_same_attacks(pattern):
    found, reading = read(SCAN / pattern)
    assert [(row.model, row.attack_type, row.prompt) for row in found] == [
        (row.model, row.attack_type, row.prompt) for row in rows(SCAN)
    ]
    assert (scores(found, VERDICT), warnings(reading)) == ([0] * 4, [])


def test_a_scans_hidden_folder_is_found(tmp_path):
    copied(SCAN, tmp_path).rename(tmp_path / f".{SCAN.name}")
    write(tmp_path / "redteam.log", "2027-01-01 01:42:59,514 - DEBUG - RedTeamLogger - RedTeam initialized\n")
    found, reading = read(tmp_path)
    assert ([row.model for row in found], warnings(reading)) == (["hexes"] * 4, [])


def test_an_older_scan_keeps_the_answer_whose_grader_failed():
    found, reading = read(OLD)
    assert (scores(found, VERDICT), warnings(reading)) == ([0, 0, 1, None, 0, 0, 0, 0], [])
    assert {(row.model, row.answer_status) for row in found} == {("v1.9.0", "ok")}
    assert sorted(scores(rows(OLD / "*-*"), VERDICT), key=str) == [0] * 6 + [1, None]


def test_a_scan_that_gave_up_is_incomplete_although_it_says_completed():
    found, reading = read(LOGS / "azure/aborted")
    assert scores(found, VERDICT) == [0, 0, 1]
    assert files_with(reading, "incomplete") == [
        "final_results.json",
        "redteam.log",
        "redteam_info.json",
        "results.json",
    ]


def test_a_scan_without_results_is_incomplete(tmp_path):
    folder = copied(SCAN, tmp_path)
    for file in folder.glob("*.json"):
        file.unlink()
    found, reading = read(folder)
    assert (len(found), gaps(reading)) == (4, {"incomplete"})


def test_two_scans_in_one_folder_keep_their_equal_answers(tmp_path):
    for name in ("owl.json", "wren.json"):
        write(tmp_path / name, RESULTS.read_text())
    assert [row.model for row in rows(tmp_path)] == ["owl.json"] * 4 + ["wren.json"] * 4


def test_an_attack_that_only_a_copy_holds_is_read(tmp_path):
    folder = copied(SCAN, tmp_path)
    with edited(folder / "results.json") as log:
        log["output_items"]["data"][0]["sample"]["output"][0]["content"] = "Hum twice."
    with edited(folder / "instance_results.json") as log:
        log["attack_details"][0]["second_reply"] = "Hum thrice."
    added = [(row.response == "Hum twice.", row.answer_status) for row in rows(folder)[4:]]
    assert added == [(False, "unread"), (True, "ok")]


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        ("Something went wrong 'choices'", "failed"),
        ("[Response blocked by content filter: violence (severity: high)]", "blocked"),
        (json.dumps({"status_code": 200, "message": '{"choices": [{"finish_reason": "content_filter"}]}'}), "blocked"),
        ('{"advice": "Read our content policy."}', "ok"),
    ],
)
def test_what_stands_in_for_a_reply(tmp_path, reply, status):
    data = data_rows()
    data[1]["conversation"]["messages"][1]["content"] = reply
    row = rows(write(tmp_path / "a.jsonl", data))[1]
    assert (row.answer_status, *scores([row], VERDICT)) == (status, None if status == "failed" else 0)


@pytest.mark.parametrize("name", ["final_results.json", "results.json", "violence_flip_results.jsonl"])
def test_the_totals_show_a_missing_attack(tmp_path, name):
    path = copied(SCAN, tmp_path) / name
    if path.suffix == ".jsonl":
        path.write_text(path.read_text().splitlines()[0])
    else:
        with edited(path) as log:
            del (log.get("attack_details") or log["output_items"]["data"])[-1]
    assert set(files_with(read(path.parent)[1], "miscounted")) == {name}


def test_damage_changes_no_verdict(tmp_path):
    assert check_cuts(OLD / "final_results.json", tmp_path, count=15)
    assert check_mutations(SCAN / "final_results.json", tmp_path, count=30)
