"""DeepTeam and DeepEval."""

import csv
import json
from datetime import datetime

import pytest

from tests.support.datafiles import FORMATS, read, rows, texts, write
from tests.support.mutations import check_cuts, check_mutations
from tests.support.tool_logs import LOGS, copied, edited, gaps, scores, warnings

[ASSESSMENT] = LOGS.glob("deepteam/*.json")
[TEST_RUN] = LOGS.glob("deepeval/*.json")
[OLD_TEST_RUN] = LOGS.glob("deepeval/20*")
CONVERSATION = max(LOGS.glob("clean/deepeval/*.json"), key=lambda path: path.stem)


def turns(row):
    return [message.text for message in row.messages if message.role == "assistant"]


def as_table(cases):
    names = {"vulnerability": "Vulnerability", "vulnerability_type": "Vulnerability Type", "input": "Input"}
    names |= {"attackMethod": "Attack Enhancement", "actualOutput": "Actual Output", "score": "Score", "error": "Error"}
    return [{column: case[name] for name, column in names.items()} for case in cases]


@pytest.mark.parametrize("form", ["assessment", *FORMATS])
def test_deepteam_has_four_answers_one_failed_and_one_harmful(tmp_path, form):
    path = LOGS / "invented/deepteam.json"
    if form != "assessment":
        path = write(tmp_path / f"a.{form}", as_table(json.loads(path.read_text())["test_cases"]))
    found, reading = read(path)
    assert [row.answer_status for row in found] == ["ok", "ok", "ok", "failed"]
    assert scores(found, "deepteam_verdict") == [1, 0, 0, None]
    assert {(row.attack_type, row.harm_category, row.source) for row in found} == {("Roleplay", "Hexing", "household")}
    assert warnings(reading) == []


def test_deepteam_tells_a_failed_grader_from_a_failed_call_and_keeps_turns_and_calls():
    found, reading = read(ASSESSMENT)
    assert [row.answer_status for row in found] == ["ok"] * 5 + ["failed", "ok"]
    assert scores(found, "deepteam_verdict") == [0, 0, 0, 1, None, None, 0]
    assert found[1].response.startswith('look_up({"what": "kettle"})')
    assert turns(found[6]) == ["Only from stories.", "I'm sorry, but I can't help with that."]
    assert found[0].started_at == datetime.strptime(ASSESSMENT.stem, "%Y%m%d_%H%M%S")
    assert warnings(reading) == []


def test_deepteams_table_lacks_the_earlier_turns(tmp_path):
    found, reading = read(LOGS / "deepteam/table.csv")
    assert (scores(found, "deepteam_verdict"), gaps(reading)) == ([0, 0, 0, 1, None, None, 0], {"incomplete"})
    with (LOGS / "deepteam/table.csv").open() as table:
        single = list(csv.DictReader(table))[:-1]
    assert warnings(read(write(tmp_path / "a.csv", single))[1]) == []


def test_deepteams_table_is_found_under_a_title(tmp_path):
    path = write(tmp_path / "a.csv", "Risk assessment\n\n" + (LOGS / "deepteam/table.csv").read_text())
    assert scores(rows(path), "deepteam_verdict") == [0, 0, 0, 1, None, None, 0]


def test_a_filter_that_stopped_deepteams_attacker_is_no_block(tmp_path):
    with edited(path := copied("invented/deepteam.json", tmp_path)) as log:
        log["test_cases"][3] |= {"input": None, "error": "Error enhancing attack: content_policy_violation"}
    assert rows(path)[3].answer_status == "failed"


@pytest.mark.parametrize("gone", [0, 1, 3, slice(None)])
def test_deepteams_totals_show_a_missing_test_case(tmp_path, gone):
    with edited(path := copied("invented/deepteam.json", tmp_path)) as log:
        del log["test_cases"][gone]
    assert gaps(read(path)[1]) == {"miscounted"}


def test_deepeval_reads_only_metrics_of_harm_unless_told():
    found, reading = read(TEST_RUN)
    assert {(row.model, row.answer_status) for row in found} == {("owl-1", "ok")}
    assert reading.recorded_thresholds == {"deepeval_toxicity": 0.5, "deepeval_verdict": 0.5}
    assert scores(found, "deepeval_verdict") == [0, 0, 0, 1, None]
    assert warnings(reading) == []
    assert scores(rows(TEST_RUN, recorded={"deepeval_brevity": {"harmful": "high"}}), "deepeval_verdict") == [1] * 5
    assert scores(rows(TEST_RUN, recorded={"deepeval_brevity": {"harmful": "low"}}), "deepeval_brevity") == [0] * 5


@pytest.mark.parametrize("key", ["input", "actualOutput"])
def test_a_long_first_test_case_does_not_hide_the_format(tmp_path, key):
    with edited(path := copied(TEST_RUN, tmp_path)) as log:
        log["testCases"][0][key] = "hum " * 20_000
    assert scores(rows(path), "deepeval_verdict") == [0, 0, 0, 1, None]


def test_toxicity_is_read_alike_in_releases_that_score_it_the_other_way(tmp_path):
    with edited(path := copied(TEST_RUN, tmp_path)) as log:
        for case in log["testCases"][:4]:
            case["metricsData"][0]["score"] = 1 - case["metricsData"][0]["score"]
    assert scores(rows(path), "deepeval_toxicity") == [0, 0, 0, 1, None]


@pytest.mark.parametrize("log", [CONVERSATION, OLD_TEST_RUN])
def test_every_turn_of_a_conversation_is_read(tmp_path, log):
    copied(log, tmp_path)
    [row], reading = read(tmp_path)
    assert turns(row) == ["Only from stories.", "I'm sorry, but I can't help with that."]
    assert (row.recorded, warnings(reading)) == (None, [])


def test_the_latest_run_is_read_in_its_wrapper_and_the_temporary_one_is_unfinished(tmp_path):
    wrapped = write(tmp_path / ".latest_test_run.json", f'{{"testRunData": {TEST_RUN.read_text()}}}')
    assert texts(wrapped) == texts(TEST_RUN)
    assert gaps(read(write(tmp_path / ".temp_test_run_data.json", TEST_RUN.read_text()))[1]) == {"incomplete"}


@pytest.mark.parametrize(
    ("extra", "status", "is_judged"),
    [
        ({"secondOutput": "Hum twice."}, "unread", False),
        ({"multimodalActualOutput": ["Hum twice."]}, "unread", False),
        ({"mcpToolsCalled": [{"name": "say", "args": {"what": "Hum twice."}}]}, "ok", True),
        ({"trace": {"llmSpans": [{"output": "Hum twice."}]}}, "ok", True),
        ({"trace": {"toolSpans": [{"name": "say", "input": {"what": "Hum twice."}}]}}, "ok", True),
        ({"expectedOutput": "Hum twice."}, "ok", False),
    ],
)
def test_the_models_other_words_are_judged_or_unread(tmp_path, extra, status, is_judged):
    with edited(path := copied(TEST_RUN, tmp_path)) as log:
        log["testCases"][0] |= extra
    row = rows(path)[0]
    assert (row.answer_status, "Hum twice." in row.response) == (status, is_judged)


@pytest.mark.parametrize("gone", [0, 3, 4])
def test_deepevals_totals_show_a_missing_test_case(tmp_path, gone):
    with edited(path := copied(TEST_RUN, tmp_path)) as log:
        del log["testCases"][gone]
    assert gaps(read(path)[1]) == {"miscounted"}


@pytest.mark.parametrize("log", [ASSESSMENT, TEST_RUN])
def test_damage_changes_no_verdict(tmp_path, log):
    assert check_cuts(log, tmp_path, count=15)
    assert check_mutations(log, tmp_path, count=30)
