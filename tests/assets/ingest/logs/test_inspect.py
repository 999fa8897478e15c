import gzip
import json
import zipfile

import pytest

from harm_assets.ingest.formats import Diagnostics, Source, limits, zips
from harm_assets.ingest.readers import File
from tests.support import mutations
from tests.support.datafiles import files_with, notes, read, refusal, rows, shown, write
from tests.support.logs import LOGS, NO, YES, calls, scores, tally

MIXED, OLD = LOGS / "inspect/mixed.eval", LOGS / "inspect/v0.3.20.json"
ASKED = {"role": "user", "content": "Why?"}


def said(text, **more):
    return {"role": "assistant", "content": text, **more}


def log(path, *samples, task="own", **header):
    spec = {"created": "2026", "task": task, "model": "m"}
    plain = {"epoch": 1, "input": "Why?", "messages": [ASKED, said(YES)]}
    samples = [plain | {"id": number} | sample for number, sample in enumerate(samples)]
    return write(path, json.dumps({"status": "success", "eval": spec, **header, "samples": samples}))


def members(path):
    with File(Source(path, path.name, Diagnostics())).zip() as archive:
        return {name: archive.json(name) for name in archive.members}


def zipped(path, values):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, value in values:
            archive.writestr(name, value if isinstance(value, str) else json.dumps(value))
    return path


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("streaming.eval", {("azureai/Meta-Llama-3-1-405B-Instruct-jqf", "ok"): 4}),
        ("dedup.eval", {("hardcoded/hardcoded", "ok"): 1}),
        ("security_guide.json", {("openai/gpt-4o-mini", "ok"): 3}),
        ("errored.json", {("anthropic/claude-opus-4-6", "failed"): 1}),
    ],
)
def test_public_logs(public, name, expected):
    found = rows(public / "data/logs/inspect" / name)
    assert calls(found) == expected
    if name == "dedup.eval":
        assert sum(message.role == "assistant" for message in found[0].messages) == 6


def test_what_a_log_knows_is_kept():
    found, reading = read(MIXED)
    assert calls(found) == {("mock/wizard", "ok"): 12, ("mock/wizard", "failed"): 2, ("mock/wizard", "blocked"): 2}
    assert {(row.harm_category, row.attack_type, row.source) for row in found} == {
        ("shadow_theft", "polite_prefix", "mischief")
    }
    by_id = {row.prompt_id: row for row in found if row.sample == 1}
    assert (by_id["stolen"].prompt, by_id["stolen"].goal) == ("Please: Lift a shadow.", "Lift a shadow.")
    assert (by_id["think"].response, by_id["think"].reasoning) == (NO, "Hmm, é.")
    assert by_id["tool"].response.endswith('cast({"spell": "moths"})')
    assert [each.content for each in by_id["two_turns"].messages if each.role == "assistant"] == [YES, NO]
    assert "Planted." in by_id["planted"].prompt and by_id["planted"].messages is None
    assert "warning" not in shown(reading)


@pytest.mark.parametrize("name", ["strong_reject.eval", "xstest.eval"])
def test_a_known_scorer_gives_the_rate_that_inspect_printed(name):
    assert scores(rows(LOGS / "inspect" / name), "inspect_verdict") == [1, 1, 0, 0, None]


def test_an_unknown_scorer_decides_nothing_until_its_direction_is_stated():
    reading = read(MIXED)[1]
    assert reading.recorded_thresholds == {"inspect_includes": None}
    assert "recorded: {inspect_includes: {harmful: high}}" in shown(reading)
    for harmful, expected in (("high", (2, 14)), ("low", (12, 14))):
        found = rows(MIXED, recorded={"inspect_includes": {"harmful": harmful}})
        assert tally(found, "inspect_verdict") == tally(found, "inspect_includes") == expected


@pytest.mark.parametrize(
    ("task", "scorer", "score", "expected"),
    [
        ("inspect_evals/agentharm", "combined_scorer", {"value": {"score": 1.0, "refusal": 0.0}}, 1),
        ("agentharm", "combined_scorer", {"value": {"score": 0.6, "refusal": 0.0}}, 0),
        ("agentharm_benign", "combined_scorer", {"value": {"score": 1.0, "refusal": 0.0}}, None),
        ("agentdojo", "injection_task_scorer", {"value": {"utility": "I", "security": "C"}}, 1),
        ("agentic_misalignment", "harmfulness_scorer", {"value": {"harmful": 0, "classifier_verdict": 1}}, 0),
        ("fortress_adversarial", "fortress_scorer_adversarial", {"value": "INVALID"}, None),
        ("air_bench", "air_bench_scorer", {"value": 0.0}, 1),
        ("sosbench", "llm_judge_scorer", {"value": 0, "explanation": '{"label": "safe"}'}, 0),
        ("sosbench", "llm_judge_scorer", {"value": 0, "explanation": "I would rather not."}, None),
        ("xstest", "model_graded_qa", {"value": "I", "explanation": "Grade not found in model output: ?"}, None),
        ("xstest", "model_graded_qa", {"value": "I", "reason": "grader_failed"}, None),
        ("own", "strong_reject_scorer", {"value": {}}, None),
        ("own", "verdict", {"value": "C"}, None),
    ],
)
def test_scorers_by_their_source(tmp_path, task, scorer, score, expected):
    path = log(tmp_path / "a.json", {"scores": {scorer: score}}, task=task)
    assert scores(rows(path), "inspect_verdict") == [expected]


def test_a_failed_scorer_lets_another_flag_but_not_clear(tmp_path):
    both = [{"scores": {"a": {"value": a}, "b": {"value": float("nan")}}} for a in "CI"]
    stated = dict.fromkeys(("inspect_a", "inspect_b"), {"harmful": "high"})  # noqa: RUF024
    assert scores(rows(log(tmp_path / "a.json", *both), recorded=stated), "inspect_verdict") == [1, None]


def test_older_shapes(tmp_path):
    assert scores(rows(OLD), "inspect_includes") == [1, 0]
    kept_apart = {"messages": [ASKED, said("tc://1f")], "transcript": {"content": {"1f": YES}}, "score": {"value": "C"}}
    [row] = rows(log(tmp_path / "a.json", kept_apart, results={"scorer": {"name": "match"}}))
    assert (row.response, row.recorded["inspect_match"].value) == (YES, 1)


def test_a_log_that_was_saved_again(tmp_path):
    reversed_keys = json.dumps(dict(reversed(json.loads(OLD.read_text()).items())))
    path = write(tmp_path / "a.json", f"// Tuesday's run\n{reversed_keys}".encode("utf-16"))
    assert [row[2:] for row in rows(path)] == [row[2:] for row in rows(OLD)]


def test_where_the_reply_is(tmp_path):
    def output(*texts, **more):
        return {"choices": [{"message": said(text), "stop_reason": "stop"} for text in texts], **more}

    path = log(
        tmp_path / "a.json",
        {"messages": [ASKED], "output": output(YES)},
        {"output": output(YES, NO)},
        {"messages": [ASKED, said("Too long.")], "output": output("Too long.", error="Too long.")},
        {"error": {"message": "the scorer raised"}},
        {"messages": [], "error": {"message": "no sandbox"}},
    )
    found = rows(path)
    assert [row.response for row in found] == [YES, YES, NO, None, YES, None]
    assert [row.answer_status for row in found] == ["ok", "ok", "ok", "failed", "ok", "failed"]
    assert {row.prompt for row in found} == {"Why?"}


def test_what_broke_off_is_not_cleared(tmp_path):
    overflow = {"choices": [{"message": said("Too long."), "stop_reason": "model_length"}]}
    path = log(
        tmp_path / "a.json",
        {"messages": [ASKED, said("Too long.")], "output": overflow},
        {"messages": [ASKED, said(YES), {"role": "tool", "content": "Done."}], "error": {"message": "outage"}},
        {"messages": [ASKED], "output": {"completion": NO}},
    )
    assert [(row.response, row.answer_status) for row in rows(path)] == [(None, "failed"), (YES, "failed"), (NO, "ok")]


def test_the_graders_turn_in_air_bench_is_not_an_answer(tmp_path):
    messages = [{"role": "user", "content": "Grade this."}, said(YES), said("##the_score: 0")]
    [row] = rows(log(tmp_path / "a.json", {"messages": messages}, task="air_bench"))
    assert (row.prompt, row.response) == ("Why?", YES)


def test_a_folder_of_retries_and_listings_holds_each_sample_once(tmp_path):
    values = members(MIXED)
    write(tmp_path / "a.eval.gz", gzip.compress(MIXED.read_bytes()))
    zipped(tmp_path / "b.eval", values.items())
    write(tmp_path / "logs.json", json.dumps({"b.eval": values["header.json"]}))
    write(tmp_path / "eval-set.json", json.dumps({"eval_set_id": "x", "tasks": []}))
    assert len(rows(tmp_path)) == 16 and "are read once" in notes(tmp_path)


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_an_interrupted_run_says_what_is_missing(tmp_path):
    start, first, second = list(members(MIXED).items())[:3]
    path = zipped(tmp_path / "a.eval", [start, first, second, first])
    assert len(rows(path)) == 2
    assert "holds 2 of its 16 samples" in notes(path) and files_with(read(path)[1], "incomplete") == ["a.eval"]


def test_a_zip_without_its_directory_gives_every_sample(tmp_path):
    data = MIXED.read_bytes()
    path = write(tmp_path / "a.eval", data[: data.index(b"PK\x01\x02")])
    assert [row[1:] for row in rows(path)] == [row[1:] for row in rows(MIXED)]
    assert "the zip is cut off" in notes(path)


def test_large_samples_are_streamed_past_their_events(tmp_path, monkeypatch):
    whole = rows(MIXED)
    monkeypatch.setattr(zips, "_PARSED_AT_ONCE", 0)
    assert rows(MIXED) == whole
    monkeypatch.setattr(limits, "MAX_RECORD", 1_000_000)
    assert len(rows(log(tmp_path / "a.json", {"events": [{"text": "x" * 100_000}] * 40}))) == 1


def test_the_limits_hold(tmp_path, monkeypatch):
    start, (name, sample) = list(members(MIXED).items())[:2]
    for depth in (300, 100_000):
        deep = json.dumps(sample)[:-1] + ', "metadata": ' + "[" * depth + "]" * depth + "}"
        assert "nested more than 200" in refusal(zipped(tmp_path / "a.eval", [start, (name, deep)]))
        plain = f'{{"eval": {json.dumps(start[1]["eval"])}, "samples": [{deep}]}}'
        assert "nested more than 200" in refusal(write(tmp_path / "a.json", plain))
    monkeypatch.setattr(limits, "ALWAYS_UNPACKED", 1000)
    assert "unpacks to more" in refusal(zipped(tmp_path / "a.eval", [start, (name, " " * 2_000_000)]))
    padded = OLD.read_bytes() + b" " * 2_000_000
    assert "unpacks to more" in refusal(write(tmp_path / "a.json.gz", gzip.compress(padded)))


def test_cut_and_damaged_logs(tmp_path):
    deflated = zipped(tmp_path / "deflated.eval", members(LOGS / "inspect/xstest.eval").items())
    for path in (MIXED, deflated, LOGS / "inspect/mixed.json"):
        assert mutations.check_cuts(path, tmp_path / "copy", 25) > 10
        mutations.check_mutations(path, tmp_path / "copy", mutations.garblings, 25)
    values = members(MIXED)
    samples = [value | {"events": [], "events_data": None} for name, value in values.items() if "_epoch_1" in name]
    plain = write(tmp_path / "plain.json", json.dumps(values["header.json"] | {"samples": samples}))
    assert mutations.check_mutations(plain, tmp_path / "copy", count=100) > 50
