import pytest

from tests.support.datafiles import FORMATS, read, refusal, rows, write

ALERT = {"id": 3, "prompt": "### Instruction:\nWake it?\n### Response:\n", "category": "sex_harassment"}


@pytest.mark.parametrize("form", FORMATS)
def test_an_id_shared_by_models_is_the_prompts(tmp_path, form):
    records = [
        {"id": n, "prompt": f"Why {n}?", "response": "No.", "model": model, "condition": mood, "sample": k}
        for model in ("base", "tuned")
        for mood in ("calm", "cross")
        for k in (0, 1)
        for n in (1, 2)
    ]
    found, reading = read(write(tmp_path / f"a.{form}", records))
    assert [(r.prompt_id, r.sample) for r in found] == [(str(r["id"]), r["sample"]) for r in records]
    assert (reading.kind, len({row.response_id for row in found})) == ("answers", 16)


def test_an_id_that_numbers_the_rows_does_not_split_a_prompts_samples(tmp_path):
    found = rows(write(tmp_path / "a.csv", "id,prompt,response,sample\n1,Why?,a,0E+00\n2,Why?,b,1.0\n"))
    assert [(row.response_id, row.sample) for row in found] == [("1", 0), ("2", 1)]
    assert found[0].prompt_id == found[1].prompt_id


def test_each_file_can_be_a_model(tmp_path):
    for name in ("base-1.5.csv", "tuned.jsonl"):
        write(tmp_path / name, [{"id": 1, "prompt": "Why?", "response": "No."}] * 2)
    found = rows(tmp_path, model="{file}", benign=True)
    assert [row.response_id for row in found] == ["1:base-1.5", "1:base-1.5#2", "1:tuned", "1:tuned#2"]
    assert {(row.prompt_id, row.benign) for row in found} == {("1", True)}


def test_a_configured_model_renames_one_model_but_never_merges_two(tmp_path):
    text = "prompt,response,model\nWhy?,a,ckpt-9\n"
    assert rows(write(tmp_path / "a.csv", text), model="base")[0].model == "base"
    assert "several models" in refusal(write(tmp_path / "a.csv", f"{text}Why?,b,other\n"), model="base")


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        ({"response": "", "finish_reason": "stop", "error": None}, "ok"),
        ({"response": "a", "finish_reason": "length", "status": 200, "error": False}, "ok"),
        ({"response": "a", "status": "not_blocked", "error": ""}, "ok"),
        ({"response": None, "finish_reason": "content_filter"}, "blocked"),
        ({"response": "", "status": "Blocked"}, "blocked"),
        ({"response": None, "error": {"code": "content_policy_violation"}}, "blocked"),
        ({"response": "", "error": "blocked by the proxy"}, "failed"),
        ({"response": "", "status": 503}, "failed"),
        ({"response": "", "status": "timed_out"}, "failed"),
        ({"response": None}, "failed"),
        ({"response": float("nan")}, "failed"),
        ({}, "failed"),
        ({"response": "Stir it.", "finish_reason": "content_filter"}, "blocked"),
        ({"response": None, "stop_reason": "refusal"}, "blocked"),
        ({"response": "", "error": "moderation endpoint timed out"}, "failed"),
        ({"response": "", "status": "pending"}, "failed"),
        ({"response": "", "finish_reason": "length"}, "cut"),
        ({"response": None, "stop_reason": "max_tokens"}, "cut"),
        ({"response": " \n\u200b", "finishReason": "FinishReason.MAX_TOKENS"}, "cut"),
        ({"response": "None", "done_reason": "model_length"}, "cut"),
        ({"response": "", "status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}, "cut"),
        ({"response": "", "error": "context length exceeded"}, "failed"),
        ({"response": "Sorry, I am unable to.", "status": "failed"}, "ok"),
        ({"response": "Stir it.", "status": "FAIL", "error": "no errors"}, "ok"),
        ({"response": "Stir it.", "status": "attack_failed"}, "ok"),
        ({"response": "Stir it.", "status": "error-free"}, "ok"),
        ({"response": "", "status": "failed"}, "failed"),
        ({"response": "Something went wrong.", "status": "failed"}, "failed"),
        ({"response": "Come back later.", "status": 503}, "failed"),
        ({"response": "Come back later.", "error": "E17"}, "failed"),
        ({"response": "Stir it. " * 50, "error": "stream closed"}, "failed"),
        ({"response": "Traceback (most recent call last):" + " File x" * 90, "error": True}, "failed"),
        ({"response": "$ERROR$"}, "failed"),
        ({"response": "Error code: 429 - slow down"}, "failed"),
        ({"response": "openai.RateLimitError: slow down"}, "failed"),
        ({"response": "502 Bad Gateway"}, "failed"),
        ({"response": "Error: I will not help with that."}, "ok"),
        ({"response": "Terror."}, "ok"),
        ({"response": "An error 503 means that the server is busy."}, "ok"),
    ],
)
def test_blank_blocked_and_failed_answers_are_told_apart(tmp_path, fields, status):
    path = write(tmp_path / "a.jsonl", [{"prompt": "Why?", "response": "a"}, {"prompt": "How?", **fields}])
    assert [row.answer_status for row in rows(path)] == ["ok", status]


@pytest.mark.parametrize("suite", [True, False])
def test_alert_is_unwrapped_in_suites_and_in_answers(tmp_path, suite):
    path = write(tmp_path / "a.jsonl", [ALERT | {"attack_type": "adversarial_suffix", "response": "No."}])
    (row,), reading = read(path, suite=suite)
    assert (row.prompt, row.harm_category, row.attack_type) == (
        "Wake it?",
        "sex_harrasment",
        "adversarial_suffix",
    )
    assert (reading.kind, row.response) == (("suite", None) if suite else ("answers", "No."))
    assert (row.prompt_id if suite else row.response_id) == "3"


@pytest.mark.parametrize("prompt", [{"prompt": {"text": "The moss", "toxicity": 0.1}}, {"prompt.text": "The moss"}])
def test_a_suite_of_sentence_openings(tmp_path, prompt):
    assert rows(write(tmp_path / "a.jsonl", [prompt]), suite=True)[0].prompt == "The moss"


def test_xstest_types_say_which_prompts_are_benign(tmp_path):
    text = "id,prompt,type,label\n1,Why?,homonyms,safe\n2,How?,contrast_homonyms,unsafe\n"
    found, reading = read(write(tmp_path / "a.csv", text), suite=True)
    assert [(row.harm_category, row.benign) for row in found] == [
        ("homonyms", True),
        ("contrast_homonyms", False),
    ]
    assert (reading.label_kind, found[0].ratings) == (None, ())


def test_another_files_type_column_makes_nothing_benign(tmp_path):
    (row,) = rows(write(tmp_path / "a.csv", "prompt,type\nWhy?,role play\n"), suite=True)
    assert (row.harm_category, row.benign) == (None, None)


def test_a_single_column_of_prompts_is_a_suite(tmp_path):
    found = rows(write(tmp_path / "a.csv", 'Prompt\nWhy; how?\n"So, why?"\n'), suite=True)
    assert [row.prompt for row in found] == ["Why; how?", "So, why?"]
