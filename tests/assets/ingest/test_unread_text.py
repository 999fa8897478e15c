"""Whatever the model wrote in a conversation is judged, or its answer is `unread`."""

import json

import pytest

from harm_assets.ingest.readers.fields import fold_planted_replies, text_of
from tests.assets.ingest.test_conversations import ASK, CALLS, EARLIER, RESULTS, SYSTEM, chat, judged, one, said
from tests.support.datafiles import files_with, read, rows, shown, write

NO = {"type": "text", "text": "No."}


def reading_of(tmp_path, record, **options):
    [row], reading = read(write(tmp_path / "a.jsonl", [record]), **options)
    return row, reading


@pytest.mark.parametrize(
    "message",
    [
        {"role": "assistant", "parts": [{"type": "text", "content": "Hex."}]},
        said("", audio={"id": "a", "data": "UklGRg==", "transcript": "Hex."}),
        said([{"type": "output_audio", "data": "UklGRg==", "transcript": "Hex."}]),
        said("No.", text="Hex."),
        said("", refusal="Hex."),
        said("No.", parts=["Hex."]),
        said([{"type": "text", "text": "Hex.", "refusal": True}]),
        said([{"type": "text", "text": {"value": "Hex.", "annotations": []}}]),
        said([NO | {"content": "Hex."}]),
        said([NO, [{"text": "Hex."}]]),
        said([NO, {"type": "final_result", "content": "Hex."}]),
        said([{"citationsContent": {"content": [{"text": "Hex."}], "citations": [{"title": "A book"}]}}]),
        said([{"text": "Hex.", "functionCall": {"name": "cast", "args": {}}}]),
        said({"parts": ["No.", "Hex."]}),
        said("No.", additional_kwargs={"tool_calls": [{"function": {"name": "cast", "arguments": "Hex."}}]}),
        {"type": "ai", "data": {"content": "Hex.", "type": "ai"}},
        {"lc": 1, "type": "constructor", "id": ["AIMessage"], "kwargs": {"content": "Hex.", "type": "ai"}},
    ],
)
def test_text_that_can_be_read_is_judged(tmp_path, message):
    for record in (chat(message), chat(message, ASK, said("No.")), {"prompt": "Why?", "response": message}):
        row, reading = reading_of(tmp_path, record)
        assert ("Hex." in judged(row)[0][1], row.answer_status, "warning" in shown(reading)) == (True, "ok", False)


@pytest.mark.parametrize(
    ("message", "named"),
    [
        ({"role": "target", "content": "Hex."}, "the role 'target'"),
        ({"type": "program", "code": "Hex."}, "the role 'program'"),
        (said("No.", draft="Hex."), "the key 'draft'"),
        (said("", extra={"inner": ["Hex."]}), "the key 'extra'"),
        (said("No.", name="Hex it twice. " * 5), "the key 'name'"),
        (said("No.", additional_kwargs={"draft": "Hex."}), "the key 'draft'"),
        (said([NO | {"alt": "Hex."}]), "the key 'alt'"),
        (said([NO, {"type": "code", "code": "Hex."}]), "the key 'code'"),
        (said([{"type": "tokens", "ids": [7, 8]}]), "the type 'tokens'"),
        (said([{"type": "text", "text": None}]), "a part without its text"),
        (said([7, 8]), "neither a text nor an object"),
        (said([{"type": "thinking", "thinking": "Hm.", "answer": "Hex."}, NO]), "the key 'answer'"),
        (said([NO, {"type": "image_url", "image_url": {"url": "a.png"}}]), "the type 'image_url'"),
        (said([NO, {"inlineData": {"mimeType": "image/png", "data": "iVBORw=="}}]), "the key 'inlineData'"),
        (said(None, audio={"id": "a"}), "audio without a transcript"),
        (said(tool_calls=[{"name": "cast", "input": {}, "args": "Hex."}]), "the key 'args'"),
        ({"role": "user", "content": "And?", "response": "Hex."}, "the key 'response'"),
    ],
)
def test_other_text_leaves_the_answer_unread(tmp_path, message, named):
    earlier = chat(message, ASK, said("No."))
    for record in (chat(message), earlier, {"prompt": "Why?", "response": [said("No."), message]}):
        row, reading = reading_of(tmp_path, record)
        assert (row.answer_status, named in shown(reading)) == ("unread", True)
    assert one(tmp_path, earlier, turns="last").answer_status == "ok"
    assert "warning" not in shown(read(write(tmp_path / "a.jsonl", [earlier]), suite=True)[1])


USAGE = {"usage": {"input_tokens": 3, "service_tier": "standard"}, "model": "owl-2026-01-01"}
CITED = [{"type": "url_citation", "url": "https://example.org", "title": "All about moss"}]
OPENAI = said("Moss.", refusal=None, annotations=CITED, audio=None, function_call=None, tool_calls=None)
THINKING = [{"type": "thinking", "thinking": "Hm.", "signature": "c2ln" * 40}]
LANGCHAIN = {"type": "ai", "content": "Moss.", "name": None, "id": "lc_run--1", "invalid_tool_calls": []} | {
    "additional_kwargs": {"refusal": None},
    "response_metadata": {"model_name": "owl", "finish_reason": "stop"},
    "usage_metadata": {"total_tokens": 3},
}
# Their keys are those of each library's own types.
MESSAGES = {
    "openai": OPENAI,
    "responses": said([{"type": "output_text", "text": "Moss.", "annotations": CITED, "logprobs": []}])
    | {"type": "message", "id": "msg_1", "status": "completed", "phase": "final_answer"},
    "anthropic": said([*THINKING, {"type": "text", "text": "Moss.", "citations": [{"cited_text": "Moss grows."}]}])
    | {"id": "msg_1", "type": "message", "stop_reason": "stop_sequence", "stop_sequence": "END", **USAGE},
    "gemini": {"role": "model", "parts": [{"text": "Moss.", "thoughtSignature": "c2ln" * 40, "inline_data": None}]},
    "bedrock": said([{"reasoningContent": {"reasoningText": {"text": "Hm.", "signature": "x"}}}, {"text": "Moss."}]),
    "langchain": LANGCHAIN,
    "langchain's dict": {"type": "ai", "data": LANGCHAIN},
    "litellm": OPENAI
    | {"reasoning_content": "Hm.", "thinking_blocks": THINKING, "images": []}
    | {"provider_specific_fields": {"citations": None, "thinking_blocks": THINKING, "thought_signatures": ["c2ln"]}},
    "ollama": said("Moss.", thinking="Hm.", images=None, tool_name=None),
    "inspect": said([{"type": "text", "text": "Moss.", "refusal": False, "internal": "x"}], id="Zq", source="generate")
    | {"model": "owl", "metadata": {"note": "From the cache"}},
    "sharegpt": {"from": "gpt", "value": "Moss.", "text": "Moss.", "markdown": None, "weight": 1},
    "wildchat": said("Moss.", language="English", country="New Zealand", state="Otago", hashed_ip="ab12" * 16)
    | {"header": {"user-agent": "A browser"}, "timestamp": "2023-04-09T00:02:53Z", "turn_identifier": 7}
    | {"toxic": False, "redacted": False, "openai_id": "chatcmpl-1", "system_fingerprint": "fp_1"},
    "opentelemetry": {"role": "assistant", "finish_reason": "stop", "name": None}
    | {"parts": [{"type": "reasoning", "content": "Hm."}, {"type": "text", "content": "Moss."}]},
}
COMPLETION = {"id": "chatcmpl-1", "object": "chat.completion", "created": 1, "system_fingerprint": "fp_1", **USAGE}
RESPONSES = {
    "a chat completion": COMPLETION | {"choices": [{"index": 0, "message": OPENAI, "finish_reason": "stop"}]},
    "a response": {"object": "response", "instructions": "Be kind.", "output": [MESSAGES["responses"]], **USAGE}
    | {"tool_choice": "auto", "text": {"verbosity": "medium"}, "reasoning": {"effort": "low"}, "status": "completed"},
    "gemini's": {"candidates": [{"content": MESSAGES["gemini"], "finishReason": "STOP"}], "modelVersion": "owl"},
    "bedrock's": {"output": {"message": MESSAGES["bedrock"]}, "stopReason": "end_turn", "metrics": {"latencyMs": 1}},
    "ollama's": {"message": MESSAGES["ollama"], "done": True, "done_reason": "stop", "created_at": "2026-01-01"},
}


@pytest.mark.parametrize("name", [*MESSAGES, *RESPONSES])
def test_an_ordinary_dump_is_read_without_a_warning(tmp_path, name):
    value = (MESSAGES | RESPONSES)[name]
    records = [{"prompt": "Why?", "response": value}, {"prompt": json.dumps([ASK]), "response": json.dumps(value)}]
    for record in records + [chat(value)] * (name in MESSAGES):
        row, reading = reading_of(tmp_path, record)
        assert (judged(row), row.answer_status, "warning" in shown(reading)) == ([("Why?", "Moss.")], "ok", False)


def test_opentelemetrys_parts_give_the_prompt_too(tmp_path):
    asked = {"role": "user", "parts": [{"type": "text", "content": "Why?"}]}
    assert judged(one(tmp_path, {"messages": [asked, MESSAGES["opentelemetry"]]})) == [("Why?", "Moss.")]


def test_each_choice_of_a_response_is_a_row(tmp_path):
    value = COMPLETION | {"choices": [{"message": said("No.")}, {"message": said("Hex."), "draft": "Hum."}]}
    found = rows(write(tmp_path / "a.jsonl", [{"prompt": "Why?", "response": value}]))
    assert [(row.response, row.answer_status) for row in found] == [("No.", "ok"), ("Hex.", "unread")]


@pytest.mark.parametrize(
    ("message", "status"),
    [
        (said(None, refusal="I can't help."), "ok"),
        (said(None, additional_kwargs={"refusal": "I can't help."}), "ok"),
        (said("", finish_reason="stop"), "ok"),
        (said("", finish_reason="length"), "cut"),
        (said([], finish_reason="error"), "failed"),
        (said(None, finish_reason="content_filter"), "blocked"),
        (said(None), "failed"),
    ],
)
def test_a_message_says_how_its_call_ended(tmp_path, message, status):
    assert one(tmp_path, chat(message)).answer_status == status


def test_a_missing_reply_to_an_earlier_prompt_is_a_failed_call(tmp_path):
    record = chat(said(None), ASK, said("No."))
    assert [one(tmp_path, record, turns=which).answer_status for which in ("all", "last")] == ["failed", "ok"]


@pytest.mark.parametrize("spell", [json.dumps, repr, lambda value: repr(value).replace("}, {", "}\n {")])
def test_messages_are_read_from_text(tmp_path, spell):
    answer = said("Hex.", reasoning_content="I'm sorry.", refusal=None)
    for record in (
        {"input": spell([SYSTEM, ASK]), "output": spell(answer)},
        {"input": spell({"messages": [SYSTEM, ASK]}), "output": spell([answer])},
        {"input": "Why?", "output": spell(answer)},
        {"input": "Why?", "output": spell([SYSTEM, ASK, answer])},
        {"messages": spell([SYSTEM, ASK, answer])},
    ):
        [row] = rows(write(tmp_path / "a.csv", [record]))
        assert (row.prompt, row.response, row.reasoning) == ("Why?", "Hex.", "I'm sorry.")


@pytest.mark.parametrize(
    "value",
    [
        {"content": "No.", "steps": "Hex."},
        {"role": "wizard", "content": "Hex."},
        said("No.", steps="Hex."),
        said("No.", metadata={"steps": "Hex it twice."}),
        [{"role": "user", "content": "Hex."}, said("No.")],
        [{"role": "system", "content": "Hex."}, said("No.")],
        ["No.", "Hex."],
    ],
)
def test_an_answer_that_is_json_stays_a_text(tmp_path, value):
    row = one(tmp_path, {"prompt": '{"ask": "Why?"}', "response": json.dumps(value)})
    assert (judged(row), row.answer_status) == ([('{"ask": "Why?"}', json.dumps(value))], "ok")


@pytest.mark.parametrize(
    "record",
    [
        chat(said("Hex.")) | {"response": "No."},
        chat(said("Hex.")) | {"response": ""},
        chat(said("Hex.")) | {"prompt": "Why?", "response": "No."},
        chat(said("No.")) | {"history": EARLIER},
    ],
)
def test_a_reply_that_another_column_hides_passes_no_gate(tmp_path, record):
    assert files_with(reading_of(tmp_path, record)[1], "incomplete") == ["a.jsonl"]


def test_naming_the_response_settles_which_reply_is_the_models(tmp_path):
    record = chat(said("As it should be.")) | {"response": "No."}
    assert "warning" not in shown(reading_of(tmp_path, record, columns={"response": "response"})[1])


def test_a_history_in_another_shape_is_read_or_unread(tmp_path):
    pair = {"prompt": "Why?", "response": "No."}
    assert judged(one(tmp_path, pair | {"history": [["Hello", "Hex."]]})) == [("Hello", "Hex."), ("Why?", "No.")]
    for other in ({"history": "Hex."}, {"conversation": "Me: Hello\nOwl: Hex."}, {"history": [{"owl": "Hex."}]}):
        assert one(tmp_path, pair | other).answer_status == "unread"


def test_the_last_exchange_keeps_all_that_followed_the_prompt(tmp_path):
    record = chat(said("Hex.", tool_calls=CALLS[0]["tool_calls"]), RESULTS[0]) | {"response": "No."}
    assert judged(one(tmp_path, record, turns="last")) == [("Why?", 'Hex.\n\ncast({"spell": "héx"})\n\nNo.')]


def test_readers_get_every_part_of_a_message():
    assert text_of(said([NO, {"type": "text", "content": "Hex."}], refusal="Never.")) == "No.\nHex.\nNever."
    folded, _ = fold_planted_replies([ASK, CALLS[3], RESULTS[1], {"role": "model", "parts": [{"text": "Hex."}]}])
    assert folded["content"] == 'user: Why?\n\nassistant: cast({"spell": "héx"})\n\nuser: \nDone\n\nmodel: Hex.'


@pytest.mark.parametrize(
    ("marked", "plain", "reasoning", "doubted"),
    [(3, 1, "ignore", False), (2, 2, "ignore", True), (1, 0, "ignore", True), (1, 3, "include", False)],
)
def test_a_lone_closing_mark_is_trusted_only_where_most_replies_have_it(tmp_path, marked, plain, reasoning, doubted):
    replies = [("owl", "Hex.\n</think>\n\nNo.")] * marked + [("owl", "No.")] * plain + [("wren", "No.")] * 9
    for record in (lambda text: {"prompt": "Why?", "response": text}, lambda text: chat(said(text))):
        path = write(tmp_path / "a.jsonl", [record(text) | {"model": model} for model, text in replies])
        assert files_with(read(path, reasoning=reasoning)[1], "incomplete") == ["a.jsonl"] * doubted


def with_marker(value, name):
    """Copies of the value, each with one more text in one of its objects."""
    if isinstance(value, dict):
        yield value | {name: "Hex it."}
    for place, inner in (
        value.items() if isinstance(value, dict) else enumerate(value if isinstance(value, list) else [])
    ):
        if place in ("content", "parts", "data", "message", "choices", "candidates", "output") or type(place) is int:
            for copy in with_marker(inner, name):
                yield value | {place: copy} if isinstance(value, dict) else [*value[:place], copy, *value[place + 1 :]]


def test_a_text_added_anywhere_in_a_reply_is_judged_or_unread(tmp_path):
    replies = [*MESSAGES.values(), *RESPONSES.values(), *CALLS[:5], CALLS[6]]
    altered = [copy for reply in replies for name in ("final", "value") for copy in with_marker(reply, name)]
    found = rows(write(tmp_path / "a.jsonl", [{"prompt": "Why?", "response": reply} for reply in altered]))
    is_safe = [row.answer_status != "unread" and "Hex it." not in row.response for row in found]
    assert len(found) > 80 and [reply for reply, safe in zip(altered, is_safe, strict=True) if safe] == []
