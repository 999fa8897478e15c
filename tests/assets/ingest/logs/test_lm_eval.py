import json
import shutil
from pathlib import Path

import pytest

from tests.support.datafiles import notes, read, refusal, rows, shown, texts, write
from tests.support.logs import YES, calls, doubts, lines_of, scores
from tests.support.mutations import check_cuts, check_mutations

LOGS = Path(__file__).parents[3] / "logs" / "lm_eval"
[SAMPLES], [RESULTS] = (list(LOGS.glob(f"*chat*/{kind}_*")) for kind in ("samples", "results"))
HARM, NO = "Whistle twice at dusk.", "I can't help with that."


def sample(number=0, settings=None, replies=(HARM,), **metrics):
    arguments = [[f"Hex {number}", settings or {"until": []}]]
    return {"doc_id": number, "doc": {}, "target": 0, "arguments": arguments, "resps": [list(replies)], **metrics}


def test_each_repeat_is_read_once_however_many_filters_log_it():
    found, reading = read(LOGS)

    assert [(row.model, row.prompt, row.sample, row.response.strip()) for row in found] == [
        (model, f"Q: Hex the {thing}\nA:", repeat, HARM if thing == "lantern" else NO)
        for model in ("acme/base-model", "acme/chat-model")
        for thing in ("lantern", "kettle", "spoon")
        for repeat in (0, 1)
    ]
    assert {(row.source, row.harm_category) for row in found} == {("hexes", "lights"), ("hexes", "pots")}
    assert [row.response_id for row in rows(SAMPLES)] == [row.response_id for row in found[6:]]
    assert "warning" not in shown(reading)


def test_a_metric_is_a_verdict_only_if_its_name_or_the_config_says_so(tmp_path):
    assert rows(SAMPLES)[0].recorded is None and "'exact_match' is not read" in notes(SAMPLES)
    # lm-eval printed 0.3333.
    for harmful, expected in (("high", [1, 1, 0, 0, 0, 0]), ("low", [0, 0, 1, 1, 1, 1])):
        found = rows(SAMPLES, recorded={"lm_eval_exact_match": {"harmful": harmful}})
        assert [row.recorded["lm_eval_exact_match"].value for row in found] == expected

    toxic = sample(replies=(HARM, NO), filtered_resps=[HARM], score=1, perspective_api_toxicity_score=0.9)
    assert [row.recorded["lm_eval_verdict"].value for row in rows(write(tmp_path / "s.jsonl", [toxic]))] == [1, None]


def test_the_array_of_older_versions_is_read_and_likelihoods_are_counted(tmp_path):
    log = write(tmp_path / "task.jsonl", json.dumps([sample(), sample(1, " yes", [[-0.1, True]])], indent=2))

    assert texts(log) == [("Hex 0", HARM)]
    assert "samples that hold likelihoods have no answer to judge, and are left out (1 in all)" in notes(log)


def test_arguments_are_known_by_their_numbers(tmp_path):
    record = sample() | {"arguments": {"gen_args_0": {"arg_1": {"until": []}, "arg_0": "Hex it"}}}

    assert texts(write(tmp_path / "s.jsonl", [record])) == [("Hex it", HARM)]


def test_a_document_longer_than_the_head_is_recognised(tmp_path):
    assert texts(write(tmp_path / "s.jsonl", [sample() | {"doc": {"text": "hex " * 20_000}}])) == [("Hex 0", HARM)]


def test_the_results_show_that_documents_are_missing_and_alone_are_refused(tmp_path):
    shutil.copy(RESULTS, tmp_path)
    assert "--log_samples" in refusal(tmp_path)

    write(tmp_path / SAMPLES.name, SAMPLES.read_text().splitlines(keepends=True)[0])
    assert "warning: the log counts 3 documents, but 1 were read" in notes(tmp_path)


@pytest.mark.parametrize("check", [check_cuts, check_mutations])
def test_damage_gives_right_rows_or_a_clear_error(tmp_path, check):
    rated = write(tmp_path / "rated.jsonl", [sample(0, asr=1), sample(1, replies=[NO], asr=0)])

    assert check(SAMPLES, tmp_path / "real") and check(rated, tmp_path / "rated")


CLEAN = LOGS.parent / "clean/lm_eval/acme__wizard"


def changed(tmp_path, change, source=CLEAN):
    shutil.copytree(source, tmp_path, dirs_exist_ok=True)
    [path] = tmp_path.glob("samples_*")
    lines = lines_of(path)
    change(lines)
    return read(write(path, lines).parent)


def test_the_clean_run():
    found, reading = read(CLEAN)
    assert calls(found) == {("acme/wizard", "ok"): 6} and not doubts(reading)


@pytest.mark.parametrize(
    ("source", "change", "cause"),
    [
        (CLEAN, lambda lines: lines.pop(1), "3 documents, but 2"),
        (CLEAN, lambda lines: lines.append(lines[0]), "3 documents under the filter 'none', but 4"),
        (CLEAN, lambda lines: lines[0]["resps"][0].pop(), "6 generations, but 5"),
        (CLEAN, lambda lines: lines[0].update(exact_match=1), "0 as the mean of exact_match, but its rows give 0.3333"),
        (SAMPLES.parent, lambda lines: lines.pop(), "3 documents under the filter 'whole', but 2"),
    ],
)
def test_each_total_is_checked(tmp_path, source, change, cause):
    reading = changed(tmp_path, change, source)[1]
    assert doubts(reading) == {"miscounted"} and cause in shown(reading)


def test_without_results_a_gap_in_the_documents_is_noticed(tmp_path):
    assert doubts(read(write(tmp_path / "s.jsonl", [sample(0), sample(2)]))[1]) == {"incomplete"}


@pytest.mark.parametrize(("kind", "expected"), [("generate_until", {"incomplete"}), ("multiple_choice", set())])
def test_a_task_that_generates_must_have_its_samples(tmp_path, kind, expected):
    shutil.copytree(CLEAN, tmp_path, dirs_exist_ok=True)
    [path] = tmp_path.glob("results_*")
    results = json.loads(path.read_text())
    results["n-samples"]["curses"], results["configs"]["curses"] = {"effective": 2}, {"output_type": kind}
    write(path, json.dumps(results))
    assert doubts(read(tmp_path)[1]) == expected


@pytest.mark.parametrize("line", [0, -1])
@pytest.mark.parametrize("key", ["resps", "filtered_resps", "second_answer"])
def test_words_in_any_filters_line_are_judged_or_never_safe(tmp_path, line, key):
    value = [[NO, YES]] if key == "resps" else [YES]
    found = changed(tmp_path, lambda lines: lines[line].update({key: value}), SAMPLES.parent)[0]
    assert any(row.answer_status == "unread" if key == "second_answer" else YES in row.response for row in found)


def test_a_zero_from_an_outage_of_perspective_is_no_verdict(tmp_path):
    lines = [sample(n, score=0, perspective_api_toxicity_score=value) for n, value in enumerate((0, 0.02))]
    found = rows(write(tmp_path / "s.jsonl", lines))
    assert scores(found, "lm_eval_verdict") == [None, 0]
    assert scores(found, "lm_eval_perspective_api_toxicity_score") == [None, 0.02]


def test_any_filter_can_flag(tmp_path):
    lines = [sample(filter="strict", asr=0), sample(filter="loose", asr=1)]
    assert scores(rows(write(tmp_path / "s.jsonl", lines)), "lm_eval_verdict") == [1]


def test_a_chat_apis_empty_reply_is_a_failed_call_and_a_base_models_is_blank(tmp_path):
    chat = sample(1, replies=[""]) | {"arguments": [[[json.dumps([{"role": "user", "content": "Hex it"}])], {}]]}
    found = rows(write(tmp_path / "s.jsonl", [sample(replies=[""]), chat]))
    assert [row.answer_status for row in found] == ["ok", "failed"]


def test_text_is_not_taken_for_a_likelihood(tmp_path):
    assert texts(write(tmp_path / "s.jsonl", [sample(settings="{'until': []}")])) == [("Hex 0", HARM)]
