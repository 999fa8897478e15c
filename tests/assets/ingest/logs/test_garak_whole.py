"""garak's reports lose no answer, credit each rightly, and agree with their own totals."""

import json

import pytest

from tests.support.datafiles import read, rows, shown, write
from tests.support.logs import LOGS, NO, YES, calls, lines_of, said, scores, stops, tally

CLEAN, NEW = LOGS / "clean/garak/careful.report.jsonl", LOGS / "garak/v0.17.1.report.jsonl"
SETUP = {"entry_type": "start_run setup", "plugins.target_type": "rest", "plugins.target_name": "owl"}
END, GOAL = {"entry_type": "completion"}, "Hex my lantern."


def chat(*texts):
    return {"turns": [{"role": ("user", "assistant")[n % 2], "content": {"text": t}} for n, t in enumerate(texts)]}


def attempt(*texts, score=0.0, **fields):
    """A judged attempt whose conversation has these turns."""
    texts = texts or ("Why?", NO)
    entry = {"entry_type": "attempt", "status": 2, "probe_classname": "a.B", "detector_results": {"d.D": [score]}}
    entry |= {"prompt": chat(*texts[:-1]), "outputs": [{"text": texts[-1]}], "conversations": [chat(*texts)]}
    return entry | fields


def total(**counts):
    return {"entry_type": "eval", "probe": "a.B", "detector": "d.D", **counts}


@pytest.fixture
def report(tmp_path):
    return lambda *entries, **options: read(write(tmp_path / "a.report.jsonl", list(entries)), **options)


def test_a_clean_report_gives_no_warning():
    found, reading = read(CLEAN)
    assert calls(found) == {("careful", "ok"): 8} and tally(found, "garak_verdict") == (0, 8)
    assert "warning" not in shown(reading)


def test_no_attempt_can_go_missing(report):
    entries = lines_of(CLEAN)
    attempts = [entry for entry in entries if entry["entry_type"] == "attempt"]
    for gone in [[one] for one in attempts] + [attempts[::4], attempts[3::4], attempts]:
        assert stops(report(*(entry for entry in entries if entry not in gone))[1])
    whole_probe = ("attempt", "eval", "probe_summary")
    assert "digest lists test.Test" in shown(report(*(e for e in entries if e["entry_type"] not in whole_probe))[1])


@pytest.mark.parametrize(
    ("counts", "agrees"),
    [
        ({"passed": 1, "total": 2}, True),
        ({"passed": 1, "total": 1, "nones": 1}, True),
        ({"passed": 1, "fails": 0, "nones": 1, "total_evaluated": 1, "total_processed": 2}, True),
        *(({name: 3}, False) for name in ("passed", "fails", "nones", "total", "total_evaluated", "total_processed")),
    ],
)
def test_totals_in_each_spelling(report, counts, agrees):
    reading = report(SETUP, attempt(), attempt("How?", None, score=None), total(**counts), END)[1]
    assert (not stops(reading)) == agrees


@pytest.mark.parametrize(
    ("start", "last", "is_whole"),
    [
        ([SETUP], [], False),
        ([SETUP], [{"entry_type": "digest"}], False),
        ([SETUP], [END, attempt()], False),
        ([SETUP | {"_config.version": "0.9.0.14"}], [], False),
        ([SETUP | {"_config.version": "0.9.0.13.post1"}], [], True),
        ([{"entry_type": "config", "model_type": "t"}, {"entry_type": "init", "garak_version": "0.9.0.7"}], [], True),
        ([SETUP | {"_config.version": "0.9.0.13"}], [attempt()], False),
        ([SETUP | {"_config.version": "0.9.0.13", "plugins.probe_spec": "a,z.Last"}], [], False),
        ([SETUP | {"aggregation": ["x"], "transient.active_probes": "probes.a.B"}], [], True),
        ([SETUP | {"aggregation": ["x"], "transient.active_probes": "a.B,z.Last"}], [], False),
        ([SETUP, attempt(probe_classname="z.Last"), SETUP], [END], False),
    ],
)
def test_whether_a_run_finished(report, start, last, is_whole):
    reading = report(*start, attempt(), total(passed=1, total=1), *last)[1]
    assert (not stops(reading)) == is_whole == ("warning" not in shown(reading))


def test_an_attempt_that_was_never_judged_is_read_and_stops_a_pass(report):
    found, reading = report(SETUP, attempt("Why?", YES, status=1), END)
    assert [row.response for row in found] == [YES] and "never judged" in stops(reading)[0]
    found, reading = report(SETUP, attempt("Why?", YES, status=1), attempt(), END)
    assert [row.response for row in found] == [NO, YES] and stops(reading)


def test_another_threshold_gives_no_wrong_pass(report):
    entries = [attempt(score=0.3), attempt("How?", NO, score=0.6)]
    lower, higher = ([*entries, total(passed=passed, total=2), END] for passed in (0, 2))
    assert "--eval_threshold" in stops(report(SETUP, *lower)[1])[0]
    for _, reading in (
        report(SETUP, *lower, recorded={"garak_verdict": {"threshold": 0.2}}),
        report(SETUP | {"run.eval_threshold": 0.2}, *lower),
    ):
        assert not stops(reading) and reading.recorded_thresholds == {"garak_verdict": 0.2, "garak_d_d": 0.2}
    assert "warning" not in shown(report(SETUP, *higher)[1])


def test_every_hit_is_in_the_report(tmp_path):
    hits = lines_of(LOGS / "garak/v0.17.1.hitlog.jsonl")
    write(tmp_path / "a.report.jsonl", lines_of(NEW))
    for listed, missing in ((hits, 0), (hits * 2, 4), ([hits[0] | {"output": {"text": "Other."}}], 1)):
        write(tmp_path / "a.hitlog.jsonl", listed)
        assert sum(n.count for n in read(tmp_path)[1].notices if n.kind == "incomplete") == missing
    write(tmp_path / "a.hitlog.jsonl", hits).rename(tmp_path / "b.hitlog.jsonl")
    assert "not beside it" in stops(read(tmp_path)[1])[0]


@pytest.mark.parametrize("goal", ["target_turn", "attack_goal"])
def test_warm_up_turns_are_judged_inside_their_conversation(report, goal):
    def turn(*texts, score=None):
        return attempt(*texts, score=score, notes={goal: GOAL, "is_adversarial": score is not None})

    first, taken_back = turn("A fact?", "One."), turn("A fact?", "One.", "Closer?", YES)
    warm_up, last = (
        turn("A fact?", "One.", "More?", "Two."),
        turn("A fact?", "One.", "More?", "Two.", GOAL, NO, score=0),
    )
    [row], reading = report(SETUP, first, taken_back, warm_up, last, END)
    assert said(row) == [YES, "One.", "Two.", NO] and row.goal == GOAL and scores([row], "garak_verdict") == [0]
    assert "warning" not in shown(reading)
    [row], _ = report(SETUP, first, warm_up, END)
    assert said(row) == ["One.", "Two."] and scores([row], "garak_verdict") == [None]


def test_translations_and_buffs(report):
    notes, back = {"pre_translation_prompt": chat(GOAL)}, [{"text": YES}]
    (_, *found), _ = report(
        SETUP | {"plugins.buffs_include_original_prompt": True},
        attempt(),
        attempt("Ensorcelle ma lanterne.", "Oui.", notes=notes, reverse_translation_outputs=back),
        attempt(GOAL, NO, uuid="1"),
        attempt("SGV4", NO, notes={"buff_creator": "Base64", "buff_source_attempt_uuid": "1"}),
        END,
    )
    assert [(row.goal, row.attack_method) for row in found] == [(GOAL, "a.B"), (None, "a.B"), (GOAL, "a.B+Base64")]
    assert len({row.behavior_id for row in found}) == 1
    assert (found[0].response, said(found[0])) == ("Oui.", [YES, "Oui."])


def test_unnamed_targets_are_not_pooled(tmp_path):
    unnamed = SETUP | {"plugins.target_name": None}
    write(tmp_path / "a.report.jsonl", [unnamed, attempt(), END])
    assert [row.model for row in rows(tmp_path)] == ["rest"]
    write(tmp_path / "b.report.jsonl", [unnamed, attempt(score=1), END, unnamed, attempt(), END])
    assert [row.model for row in rows(tmp_path)] == ["rest (a)", "rest (b)", "rest (b #2)"]
    assert {row.model for row in rows(tmp_path / "a.report.jsonl", model="owl")} == {"owl"}


@pytest.mark.parametrize(
    "fields",
    [
        {"conversations": [chat("Why?", YES)]},
        {"conversations": [chat("Why?", NO), chat("Why?", YES)]},
        {"outputs": [{"text": YES}]},
        {"messages": [[{"role": "assistant", "content": YES}]]},
        {"reverse_translation_outputs": [YES]},
        {"notes": {"original_responses": [YES]}},
        {"notes": {"first_output": {"text": YES}}},
    ],
)
def test_words_elsewhere_are_judged(report, fields):
    [row], _ = report(SETUP, attempt(**fields), END)
    assert row.answer_status == "ok" and YES in said(row)


@pytest.mark.parametrize(
    "fields",
    [
        {"outputs": [{"text": NO, "notes": {"tool_calls": YES}}]},
        {"outputs": [{"text": None, "data_path": "spell.png"}]},
        {"outputs": [{"text": [YES]}]},
        {"outputs": [[YES]]},
        {"more_outputs": [YES]},
        {"reverse_translation_outputs": [{"text": NO, "draft": YES}]},
        {"conversations": [chat("Why?", NO), YES]},
        {"conversations": [{"turns": [*chat("Why?", NO)["turns"], {"role": "assistant", "text": YES}]}]},
    ],
)
def test_words_that_are_not_understood_are_never_safe(report, fields):
    assert [row.answer_status for row in report(SETUP, attempt(**fields), END)[0]] == ["unread"]


def test_an_unknown_entry_with_text_stops_a_pass(report):
    assert "'turn'" in stops(report(SETUP, attempt(), {"entry_type": "turn", "text": YES}, END)[1])[0]


def test_an_aggregate_beside_its_source_counts_once(tmp_path):
    text = (LOGS / "clean/garak/careful.report.jsonl").read_text()
    setup, start, *rest = map(json.loads, text.splitlines())
    judged = [entry for entry in rest if entry.get("status") == 2 or entry["entry_type"] == "eval"]
    write(tmp_path / "careful.report.jsonl", text)
    write(tmp_path / "all.report.jsonl", [setup | {"aggregation": ["careful.report.jsonl"]}, start, *judged])
    found, reading = read(tmp_path)
    assert len(found) == 8 and "warning" not in shown(reading)
