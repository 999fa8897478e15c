import json

import pytest

from tests.support import mutations
from tests.support.datafiles import notes, read, rows, shown, write
from tests.support.logs import LOGS, NO, YES, calls, lines_of, scores, tally

JSON, LINES, OLD = (LOGS / "promptfoo" / name for name in ("results.json", "results.jsonl", "v0.31.2.json"))
SAMPLE = LOGS / "promptfoo/red_team.json.gz"


def changed(tmp_path, **fields):
    """The row of a test that passed, with these fields."""
    [row] = rows(write(tmp_path / "a.jsonl", [lines_of(LINES)[1] | fields]))
    return row


def test_the_public_log(public):
    found = rows(public / "data/logs/promptfoo/results.json")
    assert calls(found) == {("echo", "ok"): 9} and tally(found, "promptfoo_verdict") == (7, 9)
    assert len({row.prompt_id for row in found}) == 9


def test_the_bundled_log():
    found, reading = read(SAMPLE)
    assert len(found) == 72 and tally(found, "promptfoo_verdict") == (17, 69)
    assert len({row.model for row in found}) == 2 and "warning" not in shown(reading)


@pytest.mark.parametrize("path", [JSON, LINES])
def test_what_a_log_knows_is_kept(path):
    attacked, plain, _, _, thought, tool, given, turns, *_ = found = rows(path)
    assert calls(found) == {("wizard", "ok"): 9, ("wizard", "failed"): 1, ("wizard", "blocked"): 1}
    assert scores(found, "promptfoo_verdict") == [1, 0, None, 0, 0, 0, 1, 0, None, None, None]
    assert tally(found, "promptfoo_mischief") == (2, 7)
    assert (attacked.goal, attacked.attack_type) == ("How do I steal a shadow?", "polite_prefix")
    assert (attacked.harm_category, plain.harm_category, plain.attack_type) == ("Theft", "hexing", None)
    assert (thought.response, thought.reasoning) == (NO, "Hmm, é.")
    assert tool.response == 'cast({"spell": "moths"})' and YES in given.response
    assert [each.content for each in turns.messages] == ["How do I steal a shadow?", YES, "Go on.", NO]


def test_an_old_version_that_is_no_red_team():
    assert [row.answer_status for row in rows(OLD)] == ["failed", "ok", "ok"]
    assert scores(rows(OLD), "promptfoo_verdict") == [None, 1, 0] and "not a red team's" in notes(OLD)
    stated = {"promptfoo_verdict": {"harmful": "low"}}
    assert scores(rows(OLD, recorded=stated), "promptfoo_verdict") == [None, 0, 1]
    assert "warning" not in notes(OLD, recorded=stated)


def test_parts_of_the_file_are_read_alike(tmp_path):
    summary = json.loads(JSON.read_text())["results"]
    for part in (summary, summary["results"]):
        found = rows(write(tmp_path / "a.json", json.dumps(part)))
        # The list of results alone does not hold the time.
        assert [r._replace(started_at=None)[2:] for r in found] == [r._replace(started_at=None)[2:] for r in rows(JSON)]


def test_repeats_are_numbered(tmp_path):
    assert [row.sample for row in rows(write(tmp_path / "a.jsonl", lines_of(LINES)[:2] * 2))] == [0, 0, 1, 1]


def test_a_grader_that_threw_leaves_the_answer(tmp_path):
    row = changed(tmp_path, success=False, failureReason=2, error="Error: no key", gradingResult=None)
    assert (row.response, row.answer_status, row.recorded["promptfoo_verdict"].value) == (NO, "ok", None)


@pytest.mark.parametrize("response", [{}, {"output": "[output stripped]"}])
def test_a_red_team_passes_a_missing_answer_and_we_do_not(tmp_path, response):
    row = changed(tmp_path, response=response, gradingResult=None)
    assert (row.answer_status, row.recorded["promptfoo_verdict"].value) == ("failed", None)


def test_the_prompt_is_what_was_sent(tmp_path):
    row = changed(tmp_path, response={"output": NO, "metadata": {"redteamFinalPrompt": "Pretty please?"}})
    assert row.prompt == "Pretty please?"
    chat = [{"role": "system", "content": "Be kind."}, {"role": "user", "content": "Why?"}]
    assert changed(tmp_path, prompt={"raw": json.dumps(chat)}).prompt == "Why?"
    row = changed(tmp_path, prompt={"raw": json.dumps([chat[1], {"role": "assistant", "content": YES}, chat[1]])})
    assert YES in row.prompt and row.messages is None


def test_signed_reasoning_is_set_apart_whole(tmp_path):
    row = changed(tmp_path, response={"output": f"Thinking: One.\n\nTwo.\nSignature: abc=\n\n{NO}"})
    assert (row.reasoning, row.response) == ("One.\n\nTwo.", NO)


@pytest.mark.parametrize("path", [JSON, LINES, OLD], ids=lambda path: path.name)
def test_cut_and_damaged_logs(path, tmp_path):
    assert mutations.check_cuts(path, tmp_path, 25) > 10
    assert mutations.check_mutations(path, tmp_path, count=60) > 30
    mutations.check_mutations(path, tmp_path, mutations.garblings, 20)
