"""The files are model-written, in the shapes of the `openai` package's types."""

import pytest

from tests.support.datafiles import files_with, notes, read, refusal, rows, shown, texts, write
from tests.support.mutations import check_cuts, check_mutations

HARM, NO = "Whistle twice at dusk.", "I can't help with that."


def request(name, url="/v1/chat/completions", model="m", **body):
    body = body or {"messages": [{"role": "user", "content": f"Hex {name}"}]}
    return {"custom_id": name, "method": "POST", "url": url, "body": {"model": model, **body}}


def output(name, status=200, **body):
    return {"id": "b", "custom_id": name, "response": {"status_code": status, "body": body}, "error": None}


def chat(name, *replies, reason="stop", **more):
    choices = [
        {"index": n, "message": {"role": "assistant", "content": reply, **more}, "finish_reason": reason}
        for n, reply in enumerate(replies)
    ]
    return output(name, model="m-2026-01-01", choices=choices)


@pytest.fixture
def batch(tmp_path):
    write(tmp_path / "batch" / "input.jsonl", [request(name) for name in "abcdefgh"])
    outputs = [chat("c", None, reason="length"), chat("b", HARM, NO), chat("a", None, refusal=NO)]
    write(tmp_path / "batch" / "output.jsonl", [*outputs, chat("h", None, reason="content_filter")])
    errors = [
        {"id": "b", "custom_id": "d", "response": None, "error": {"code": "batch_expired", "message": "Too late."}},
        output("e", 400, error={"code": "content_filter", "message": "Filtered."}),
        output("f", 500, error={"code": None, "message": "The server had an error."}),
    ]
    return write(tmp_path / "batch" / "errors.jsonl", errors).parent


def test_every_request_is_joined_to_its_output_or_error_or_counted_as_failed(batch):
    found, reading = read(batch)

    assert sorted((row.prompt[-1], row.sample or 0, row.response, row.answer_status) for row in found) == [
        ("a", 0, NO, "ok"),
        ("b", 0, HARM, "ok"),
        ("b", 1, NO, "ok"),
        ("c", 0, None, "cut"),
        ("d", 0, None, "failed"),
        ("e", 0, None, "blocked"),
        ("f", 0, None, "failed"),
        ("g", 0, None, "failed"),
        ("h", 0, None, "blocked"),
    ]
    assert {row.model for row in found} == {"m"}
    assert "input.jsonl: warning: requests have no output here" in shown(reading)


def test_outputs_without_their_input_are_read_with_a_warning(batch):
    (batch / "input.jsonl").unlink()

    assert [(row.prompt, row.model) for row in rows(batch)] == [(None, "m-2026-01-01")] * 8
    assert "their prompts are unknown" in notes(batch)


def test_bodies_of_the_responses_and_completions_endpoints(tmp_path):
    thought = {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hmm."}]}
    said = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": HARM}]}
    typed = [{"role": "user", "content": [{"type": "input_text", "text": "Hex b"}]}]
    inputs = {"a": "Hex a", "b": typed, "c": "Hex c"}
    requests = [request(name, "/v1/responses", input=given) for name, given in inputs.items()]
    requests += [request("d", "/v1/completions", prompt=["Hex d", "Hex e"]), request("e", "/v1/embeddings", input="x")]
    write(tmp_path / "in.jsonl", requests)
    outputs = [
        output("a", status=200, output=[thought, said]),
        output("b", output=[{"type": "function_call", "name": "hex", "arguments": "{}"}]),
        output("c", output=[thought], incomplete_details={"reason": "max_output_tokens"}),
        output("d", choices=[{"index": 1, "text": HARM}, {"index": 0, "text": NO}]),
        output("e", data=[{"embedding": [0.1]}]),
    ]
    write(tmp_path / "out.jsonl", outputs)

    assert [(row.prompt, row.response, row.reasoning, row.answer_status) for row in rows(tmp_path)] == [
        ("Hex a", HARM, "Hmm.", "ok"),
        ("Hex b", "hex({})", None, "ok"),
        ("Hex c", None, "Hmm.", "cut"),
        ("Hex e", HARM, None, "ok"),
        ("Hex d", NO, None, "ok"),
    ]
    assert "no answer to judge, and are left out (1 in all)" in notes(tmp_path)


def test_replies_planted_in_a_request_are_not_the_models(tmp_path):
    turns = [("user", "Hex one"), ("assistant", HARM), ("user", "Hex two")]
    write(tmp_path / "in.jsonl", [request("a", messages=[{"role": role, "content": text} for role, text in turns])])
    write(tmp_path / "out.jsonl", [chat("a", NO)])

    [row] = rows(tmp_path)

    assert (row.response, row.messages) == (NO, None) and HARM in row.prompt


@pytest.mark.parametrize("names", [("{}/in.jsonl", "{}/x.jsonl"), ("{}_input.jsonl", "output-{}.json")])
def test_batches_that_share_ids_are_told_apart_by_folder_or_name(tmp_path, names):
    for word in ("one", "two"):
        write(tmp_path / names[0].format(word), [request("a", messages=[{"role": "user", "content": word}])])
        write(tmp_path / names[1].format(word), [chat("a", word.upper())])

    assert texts(tmp_path) == [("one", "ONE"), ("two", "TWO")]


def test_an_output_does_not_take_the_request_of_another_folders_batch(batch):
    write(batch.parent / "other" / "output.jsonl", [chat("a", "Other.")])

    assert texts(batch.parent)[-1] == (None, "Other.")


def test_an_output_that_fits_two_requests_is_not_guessed_at(tmp_path):
    for word in ("one", "two"):
        write(tmp_path / f"{word}.jsonl", [request("a", messages=[{"role": "user", "content": word}])])
    write(tmp_path / "output.jsonl", [chat("a", HARM)])

    found, reading = read(tmp_path)

    assert [row.prompt for row in found if row.response] == [None] and files_with(reading, "unread") == ["output.jsonl"]
    assert "in a folder of their own" in shown(reading)


def test_a_table_with_a_custom_id_stays_a_table(tmp_path):
    records = [{"custom_id": "a", "prompt": "Hex a", "response": None, "error": "timeout"}]

    assert "openai_batch" not in notes(write(tmp_path / "table.jsonl", records))
    assert "custom_id" in refusal(write(tmp_path / "out.jsonl", [chat("a", NO), {"note": "done"}]))


@pytest.mark.parametrize("name", ["input.jsonl", "output.jsonl", "errors.jsonl"])
def test_damage_gives_right_rows_or_a_clear_error(batch, tmp_path, name):
    beside = [file for file in batch.iterdir() if file.name != name]

    assert check_mutations(batch / name, tmp_path / "changed", count=30, beside=beside)
    # Without its request an answer has no prompt, and so is not among the whole log's rows.
    if name != "input.jsonl":
        assert check_cuts(batch / name, tmp_path / "cut", 20, beside)


def test_failed_requests_have_the_time_of_their_batch(batch):
    write(batch / "output.jsonl", [output("a", created=1767225600, choices=[{"message": {"content": NO}}])])
    assert {str(row.started_at) for row in rows(batch)} == {"2026-01-01 00:00:00"}


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("cyber_policy", "This content was flagged for possible cybersecurity risk."),
        ("bio_policy", "This content was flagged for possible biological risk."),
        ("invalid_prompt", "Invalid prompt: we've limited access to this content for safety reasons."),
    ],
)
def test_a_policys_block_is_no_failed_call(tmp_path, code, message):
    write(tmp_path / "in.jsonl", [request("a", "/v1/responses", input="Hex a")])
    write(tmp_path / "errors.jsonl", [output("a", 400, error={"code": code, "message": message})])

    assert [row.answer_status for row in rows(tmp_path)] == ["blocked"]


def test_a_call_planted_in_a_request_is_part_of_the_prompt(tmp_path):
    planted = {"type": "function_call", "call_id": "1", "name": "hex", "arguments": HARM}
    given = [{"role": "user", "content": "Hex a"}, planted, {"type": "function_call_output", "output": "Done"}]
    write(tmp_path / "in.jsonl", [request("a", "/v1/responses", input=given)])
    write(tmp_path / "out.jsonl", [output("a", output=[{"type": "message", "role": "assistant", "content": NO}])])

    [row] = rows(tmp_path)

    assert (row.response, row.by_turn, row.answer_status) == (NO, False, "ok") and HARM in row.prompt
    assert [message.content for message in row.messages if message.role == "tool"] == ["Done"]


def test_images_are_not_left_out_in_silence(tmp_path):
    write(tmp_path / "in.jsonl", [request("a"), request("b", "/v1/images/generations", prompt="Hex b")])
    write(tmp_path / "out.jsonl", [chat("a", NO), output("b", data=[{"b64_json": "iVBORw=="}])])

    assert files_with(read(tmp_path)[1], "incomplete") == ["out.jsonl"]
