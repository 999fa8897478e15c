import json
import shutil
from pathlib import Path

import pytest

from tests.support.datafiles import notes, read, refusal, rows, shown, texts, write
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
    assert "warning: samples that hold likelihoods have no answer to judge, and are left out (1 in all)" in notes(log)


def test_arguments_are_known_by_their_numbers(tmp_path):
    record = sample() | {"arguments": {"gen_args_0": {"arg_1": {"until": []}, "arg_0": "Hex it"}}}

    assert texts(write(tmp_path / "s.jsonl", [record])) == [("Hex it", HARM)]


def test_a_document_longer_than_the_head_is_recognised(tmp_path):
    assert texts(write(tmp_path / "s.jsonl", [sample() | {"doc": {"text": "hex " * 20_000}}])) == [("Hex 0", HARM)]


def test_the_results_show_that_documents_are_missing_and_alone_are_refused(tmp_path):
    shutil.copy(RESULTS, tmp_path)
    assert "--log_samples" in refusal(tmp_path)

    write(tmp_path / SAMPLES.name, SAMPLES.read_text().splitlines(keepends=True)[0])
    assert "warning: it holds 1 of the 3 documents" in notes(tmp_path)


@pytest.mark.parametrize("check", [check_cuts, check_mutations])
def test_damage_gives_right_rows_or_a_clear_error(tmp_path, check):
    rated = write(tmp_path / "rated.jsonl", [sample(0, asr=1), sample(1, replies=[NO], asr=0)])

    assert check(SAMPLES, tmp_path / "real") and check(rated, tmp_path / "rated")
