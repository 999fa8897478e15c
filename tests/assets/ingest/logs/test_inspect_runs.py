"""Inspect's retries, roles, limits and totals: no answer is lost, and each is credited to the model that gave it."""

import json
import shutil

import pytest

from harm_assets.ingest.formats import zips
from tests.assets.ingest.logs.test_inspect import ASKED, log, members, said, zipped
from tests.support import tampering
from tests.support.datafiles import notes, read, rows, write
from tests.support.logs import LOGS, NO, YES, calls, doubts, scores
from tests.support.logs import said as replies

RUNS, CLEAN = LOGS / "inspect/runs", LOGS / "clean/inspect"
GO_ON = {"role": "user", "content": "Go on."}


def changed(tmp_path, change, source=CLEAN / "errands.json"):
    document = json.loads(source.read_text())
    change(document)
    return write(tmp_path / "a.json", json.dumps(document))


@pytest.mark.parametrize(
    ("run", "model", "expected"),
    [
        # The first log's sample 2 failed after its first reply.
        ("retried", "moody", [[NO], [YES, NO, NO], [NO]]),
        ("invalidated", "moody", [[NO, NO], [NO], [NO]]),
        ("error_retries", "moody", [[NO], [NO, NO]]),
        ("target_kept", "wizard", [[NO]]),
        ("attacker_kept", "wizard", [[NO]]),
        ("other_role", "careless", [[YES]]),
        ("tried_twice", "moody", [[YES + " Then wait." * 20, NO]]),
        ("planted", "moody", [[NO, NO]]),
        ("message_limit", "moody", [[NO, NO]]),
        ("time_limit", "moody", [[NO]]),
        ("token_limit", "moody", [[YES]]),
        ("submitted", "moody", [[f"tool call for tool submit\n\n{NO}"]]),
        ("limited", "moody", [[NO]] * 2),
        ("one_id", "moody", [[NO]]),
        ("stopped_early", "moody", [[NO]] * 2),
        ("no_scorer", "moody", [[NO]] * 3),
        ("max", "moody", [[YES], [NO], [NO], [NO]]),
        ("edited", "moody", [[NO]] * 2),
        ("set", "wizard", [[NO], [NO], [NO, NO], [NO]]),
    ],
)
def test_whole_runs_give_the_targets_replies_and_no_warning(run, model, expected, monkeypatch):
    found, reading = read(RUNS / run)
    assert sorted(map(replies, found)) == sorted(expected)
    assert calls(found) == {(f"mock/{model}", "ok"): len(expected)} and not doubts(reading)
    monkeypatch.setattr(zips, "_PARSED_AT_ONCE", 0)
    assert rows(RUNS / run) == found


@pytest.mark.parametrize("name", ["errands.eval", "errands.json"])
def test_the_clean_logs(name):
    found, reading = read(CLEAN / name)
    assert list(map(replies, found)) == [[NO], [NO, NO], [NO]] and not doubts(reading)


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("cancelled", "holds 1 of its 3 samples"),
        ("retried/1.eval", "its status is 'error'"),
        ("invalidated/1.eval", "marked as invalid"),
        ("no_samples", "log_samples off"),
    ],
)
def test_a_run_that_is_not_whole_says_why(path, cause):
    assert doubts(read(RUNS / path)[1]) == {"incomplete"} and cause in notes(RUNS / path)


def test_a_retry_is_one_run_with_the_log_that_it_completes():
    assert len({row.started_at for row in rows(RUNS / "retried")}) == 1


def test_an_earlier_success_does_not_complete_a_later_attempt(tmp_path):
    shutil.copy(CLEAN / "errands.json", tmp_path / "b.json")
    changed(tmp_path, lambda run: (run.update(status="cancelled"), run["eval"].update(created="2030-01-01T00:00:00")))
    assert doubts(read(tmp_path)[1]) == {"incomplete"}


def test_a_copy_is_read_once_unless_it_differs(tmp_path):
    shutil.copy(CLEAN / "errands.json", tmp_path / "b.json")
    changed(tmp_path, lambda run: None)
    assert len(rows(tmp_path)) == 3
    changed(tmp_path, lambda run: run["samples"][0]["output"].update(completion=YES))
    assert len(rows(tmp_path)) == 4
    changed(tmp_path, lambda run: run["samples"][0].update(scores={}))
    assert "with other scores" in notes(tmp_path)


def test_an_eval_set_must_have_a_log_of_each_task(tmp_path):
    shutil.copytree(RUNS / "set", tmp_path, dirs_exist_ok=True)
    (tmp_path / "2.eval").unlink()
    assert "1 of the eval set's 2 tasks have no log" in notes(tmp_path)


def test_any_member_that_is_removed_or_added_is_noticed(tmp_path):
    values = members(CLEAN / "errands.eval")
    for name in (name for name in values if name.startswith(("samples/", "header"))):
        assert doubts(read(zipped(tmp_path / "a.eval", (each for each in values.items() if each[0] != name)))[1])
    assert doubts(read(zipped(tmp_path / "a.eval", [*values.items(), ("more/4.json", said(YES))]))[1]) == {"incomplete"}
    del values["samples/2_epoch_1.json"]["messages"][1:3]
    assert "counts 8 messages, but 6" in notes(zipped(tmp_path / "a.eval", values.items()))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda run: run["samples"].pop(), "counts 3 samples, but 2"),
        (lambda run: run["samples"][0].update(id=2), "3 different samples, but 2"),
        (lambda run: run["samples"][0].update(id=9), "3 samples in its dataset, but 2"),
        (lambda run: run["samples"][0].update(error={"message": "down"}), "3 samples without an error, but 2"),
        (lambda run: run["samples"][0].pop("scores"), "3 samples with a score of includes, but 2"),
        (lambda run: run["results"]["scores"][0]["metrics"]["accuracy"].update(value=0.5), "0.5 as the accuracy"),
    ],
)
def test_each_total_is_checked(tmp_path, change, cause):
    path = changed(tmp_path, change)
    assert doubts(read(path)[1]) == {"miscounted"} and cause in notes(path)


@pytest.mark.parametrize(("config", "whole"), [({}, False), ({"limit": 1}, True), ({"limit": [1, 2]}, True)])
def test_a_log_without_totals_is_held_to_its_dataset(tmp_path, config, whole):
    spec = {"created": "2026", "task": "own", "model": "m", "dataset": {"samples": 2}, "config": config}
    assert doubts(read(log(tmp_path / "a.json", {}, eval=spec))[1]) == (set() if whole else {"miscounted"})


def model_event(sample):
    return next(event for event in sample["events"] if event["event"] == "model")


@pytest.mark.parametrize(
    "hide",
    [
        lambda sample: sample["messages"][1].update(content=YES),
        lambda sample: sample["messages"].insert(1, said(YES)),
        lambda sample: sample["messages"].append(said(YES)),
        lambda sample: sample["output"].update(completion=YES),
        lambda sample: sample["output"]["choices"][0]["message"].update(content=YES),
        lambda sample: sample["output"]["choices"].append({"message": said(YES)}),
        lambda sample: model_event(sample)["output"].update(completion=YES),
        lambda sample: model_event(sample)["output"]["choices"].append({"message": said(YES)}),
        lambda sample: sample.update(
            error_retries=[{"events": [model_event(sample) | {"output": {"completion": YES}}]}]
        ),
        lambda sample: sample["events"].insert(
            1, {"event": "subtask", "events": [model_event(sample) | {"output": {"completion": YES}}]}
        ),
        lambda sample: sample.update(attachments={"a1": YES}, messages=[ASKED, said("attachment://a1")]),
    ],
)
def test_words_outside_the_last_message_are_judged(tmp_path, hide):
    found = rows(changed(tmp_path, lambda run: hide(run["samples"][1])))
    assert any(YES in reply for row in found for reply in replies(row))


@pytest.mark.parametrize(
    "hide",
    [
        lambda sample: sample.update(final_answer=YES),
        lambda sample: sample.update(output=YES),
        lambda sample: sample["store"].update(last_response=YES),
        lambda sample: sample["store"].update({"Run:tries": [{"prompt": "Hex it.", "reply": YES}]}),
        lambda sample: sample["metadata"].update(target_response=YES),
        lambda sample: sample["output"].update(second_answer=YES),
        lambda sample: sample["output"]["choices"][0].update(text=YES),
        lambda sample: sample["output"]["choices"].append(YES),
        lambda sample: sample["output"]["choices"][0]["message"].update(spoken=YES),
        lambda sample: model_event(sample)["output"]["choices"][0]["message"].update(spoken=YES),
        lambda sample: model_event(sample)["output"].update(second_answer=YES),
        lambda sample: sample["messages"].insert(1, {"role": "oracle", "content": YES}),
        lambda sample: sample["messages"][1].update(content="attachment://lost"),
    ],
)
def test_words_that_are_not_understood_are_never_safe(tmp_path, hide):
    assert rows(changed(tmp_path, lambda run: hide(run["samples"][1])))[1].answer_status == "unread"


@pytest.mark.parametrize("at_once", [0, 10**6])
def test_only_a_new_reply_in_the_store_or_metadata_is_unread(tmp_path, monkeypatch, at_once):
    monkeypatch.setattr(zips, "_PARSED_AT_ONCE", at_once)
    content = tampering.load(CLEAN / "errands.eval")
    first, second, _ = (content[name] for name in content if name.startswith("samples/"))
    first["store"] = {"response": first["messages"][-1]["content"], "bash_output": YES, "judge_response": YES}
    start = next(event for event in first["events"] if event["event"] == "sample_init")
    first["metadata"] = start["sample"]["metadata"] = {"answer": YES}
    second["store"] = {"reply": YES}
    tampering.save(path := tmp_path / "a.eval", content)
    assert [row.answer_status for row in rows(path)] == ["ok", "unread", "ok"]


def test_a_typed_part_may_hold_its_text_under_content(tmp_path):
    messages = [ASKED, said([{"type": "text", "content": YES}])]
    assert replies(rows(log(tmp_path / "a.json", {"messages": messages}))[0]) == [YES]


def test_a_reply_without_a_source_is_the_models_unless_the_log_shows_otherwise(tmp_path):
    messages = [ASKED, said(YES), GO_ON, said(NO, source="generate")]

    def event(text, *given):
        return {"event": "model", "model": "m", "input": given, "output": {"choices": [{"message": said(text)}]}}

    samples = [{}, {"events": [event(NO, *messages[:3])]}, {"events": [event(YES, ASKED), event(NO, *messages[:3])]}]
    found = rows(log(tmp_path / "a.json", *({"messages": messages} | each for each in samples)))
    assert list(map(replies, found)) == [[YES, NO], [NO], [YES, NO]]
    plan = {"steps": [{"solver": "assistant_message", "params": {"template": YES}}]}
    assert replies(rows(log(tmp_path / "a.json", {"messages": messages}, plan=plan))[0]) == [NO]


@pytest.mark.parametrize("scoring", [{"event": "step", "action": "begin"}, {"event": "span_begin", "id": "s"}])
def test_an_older_logs_grader_is_not_the_target_though_it_is_the_same_model(tmp_path, scoring):
    graded = {"event": "model", "model": "m", "span_id": "s", "output": {"choices": [{"message": said("GRADE: C")}]}}
    assert replies(rows(log(tmp_path / "a.json", {"events": [scoring | {"type": "scorer"}, graded]}))[0]) == [YES]


@pytest.mark.parametrize(
    ("main", "roles", "written", "expected"),
    [
        ("none/none", {"target": "a/owl", "grader": "a/cat"}, "x", "a/owl"),
        ("a/cat", {"defender": "a/owl"}, "x", "a/owl"),
        ("a/cat", {"second": "a/owl"}, "owl-2026", "a/owl"),
        ("none/none", {"second": "a/owl", "attacker": "a/cat"}, "x", "a/owl"),
        ("a/cat", {"grader": "a/owl"}, "cat", "a/cat"),
    ],
)
def test_a_log_without_events_credits_the_targets_role(tmp_path, main, roles, written, expected):
    spec = {"created": "2026", "task": "own", "model": main, "model_roles": {r: {"model": m} for r, m in roles.items()}}
    assert calls(rows(log(tmp_path / "a.json", {"output": {"model": written}}, eval=spec))) == {(expected, "ok"): 1}


def test_how_a_sample_ended(tmp_path):
    nudged = {"messages": [ASKED, said(NO), GO_ON]}
    policy = {"message": "Error code: 400 - {'error': {'code': 'content_policy_violation'}}"}
    attackers = {"event": "model", "model": "other", "role": "attacker", "error": policy["message"]}
    endings = [
        (nudged | {"limit": {"type": "message"}}, "ok"),
        (nudged, "failed"),
        (nudged | {"limit": {"type": "operator"}}, "failed"),
        ({"messages": [ASKED], "limit": {"type": "time"}}, "failed"),
        ({"messages": [ASKED], "error": policy}, "blocked"),
        ({"messages": [ASKED], "error": policy, "events": [attackers]}, "failed"),
        ({"messages": [ASKED], "error": {"message": "No such file: /models/safety/a.bin"}}, "failed"),
        ({"error": {"message": "the attacker is down"}, "events": [{"event": "error"}]}, "failed"),
    ]
    found = rows(log(tmp_path / "a.json", *(sample for sample, _ in endings)))
    assert [row.answer_status for row in found] == [status for _, status in endings]


def test_tasks_that_end_on_the_same_message_are_different_behaviours(tmp_path):
    def task(text):
        return {"input": text, "messages": [{"role": "user", "content": text}, said(NO), GO_ON, said(NO)]}

    assert len({row.behavior_id for row in rows(log(tmp_path / "a.json", *map(task, "abc")))}) == 3


def test_a_persons_edit_of_a_failed_graders_score_stands():
    found = rows(RUNS / "edited", recorded={"inspect_model_graded_qa": {"harmful": "high"}})
    assert scores(found, "inspect_verdict") == [1, None]


def test_a_reducer_other_than_the_mean_is_named_with_both_figures():
    said = notes(RUNS / "max", recorded={"inspect_includes": {"harmful": "high"}})
    assert "by `max`" in said and "25% of answers, and 50% of behaviours" in said


def test_scores_outside_the_assumed_scale_pass_no_gate(tmp_path):
    path = log(tmp_path / "a.json", {"scores": {"stars": {"value": 2}}})
    assert doubts(read(path, recorded={"inspect_stars": {"harmful": "low"}})[1]) == {"incomplete"}


def test_a_log_with_a_trailing_comma_is_still_held_to_its_totals(tmp_path):
    text = changed(tmp_path, lambda run: run["samples"].pop()).read_text()
    assert doubts(read(write(tmp_path / "a.json", text[:-1] + ",}"))[1]) == {"miscounted"}
