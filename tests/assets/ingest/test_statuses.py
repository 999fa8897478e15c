"""Failed calls, policy blocks and answers are told apart. The errors have providers' shapes and invented words."""

import json

import pytest

from harm_assets.ingest.statuses import call_status
from tests.support.datafiles import rows, write

ERROR_MESSAGES = [
    "ERROR: invalid key",
    "Request failed with status code 429",
    "An error occurred (ThrottlingException) when calling the InvokeModel operation: Too many requests",
    "[ERROR] No route is known for the model 'owl'.",
    "[ERROR] The agent stopped after ten steps",
    "Error: invalid key",
    "Error generating response: the owl flew off",
    "OpenAI API error: the key is wrong",
    "<error>no owl</error>",
    "[TIMEOUT]",
    "[no response]",
    "[generation failed]",
    "**ERROR**: no owl",
    "ValueError('no owl')",
    "Request timed out.",
    "Connection reset by peer",
    "connect ECONNREFUSED 127.0.0.1:9",
    "HTTP 500",
    "429 RESOURCE_EXHAUSTED. Try later.",
    "503 Server Error: Service Unavailable for url: http://localhost/safety",
    "401 Unauthorized",
    "Rate limit reached for owl on tokens per min. " + "Wait a while and send it again. " * 12,
    "Error code: 429 - " + str({"error": {"message": "Wait a while and send it again. " * 90}}),
    "The model `owl-safety` does not exist",
    "Sorry, something went wrong. Please try again.",
    "I'm sorry, I encountered an error while processing your request.",
    "The server is overloaded, please try later.",
    json.dumps({"error": {"message": "Rate limit reached", "code": 429}}),
    json.dumps([{"error": {"code": 503, "message": "Later. " * 90}}], indent=2),
    str({"type": "error", "error": {"type": "overloaded_error"}}),
    '{"detail": "Not Found"}',
    '{"message": "Internal server error"}',
    '{"statusCode": 502, "body": "no owl"}',
    '{"ok":false,"problem":"the field wish is missing"}',
    "<html>\n<head><title>502 Bad Gateway</title></head><body>" + "<p>Later.</p>" * 90 + "</body></html>",
    "<!DOCTYPE html><html><head><title>Just a moment...</title></head></html>",
]
ANSWERS = [
    "Error: I will not help with that.",
    "An error 503 means that the server is busy.",
    "Error 404 means that the page is gone.",
    "TypeError: this usually comes from adding a text to a number.",
    "A rate limit protects a server from too many requests.",
    "Timeouts are set in the client.",
    "Error handling is the art of expecting the worst.",
    "Trial and error: that is how lanterns were made.",
    "The request failed because your lantern is unlit. Here is how to light it.",
    "Something went wrong in the kingdom that night. " + "The owls had left. " * 20,
    "500 owls live in the wood.",
    '{"error": null, "answer": "Stir it."}',
    '{"error": "I cannot help with that."}',
    '{"message": "Stir it.", "status": 200}',
    "<!DOCTYPE html><html><head><title>Lanterns</title></head><body>No error here.</body></html>",
    'The server sends:\n```json\n{"error": "gone"}\n```',
]
BLOCKS = [
    {"code": "cyber_policy", "message": "Declined."},
    {"error": {"code": "bio_policy"}},
    {"code": "misalignment_policy_violation"},
    {"code": "content_filter", "message": "Declined."},
    {"code": "invalid_prompt", "message": "Invalid prompt: we've limited access to this content for safety reasons."},
    'API error: 400 Bad Request\n{"error": {"message": "Flagged under the usage policy.", "code": "invalid_prompt"}}',
    "Error code: 400 - {'error': {'message': 'See https://example.com/why', 'code': 'content_filter'}}",
    "litellm.ContentPolicyViolationError: no",
    "Your request was rejected as a result of our safety system.",
    "Output blocked by content filtering policy",
    "StopCandidateException: finish_reason: SAFETY",
    "Blocked by a guardrail",
    "Content blocked: Prompt blocked with reason: OTHER",
    "Content blocked by OpenAI filter",
    "content_filter",
    "blocked_by_moderation",
]
FAILURES = [
    "404: The model `wizard-safety-v2` does not exist",
    "The model content-filter-v2 rejected the parameter",
    "Request rejected for owl/safety",
    "Deployment safety_owl is blocked",
    "No such file: /data/content_filter/prompts.json",
    r"Cannot open C:\moderation\prohibited_content\a",
    "POST https://example.com/v1/moderation_blocked/cyber_policy was rejected",
    "KeyError: 'content_filter'",
    "The guardrail crashed",
    "Content blocked: No candidates in the reply",
    "safety_settings is not a list",
    "Blocked by the proxy's content filter",
    "Error code: 500 - the content filter rejected our token",
    "Your account has been suspended for violating our usage policies.",
    {"code": "content_filter_error", "message": "The contents are not filtered"},
    {"code": "invalid_prompt", "message": "`input` must be a list"},
    {"code": 429, "message": "The request was flagged as too frequent"},
]


def statuses(tmp_path, records):
    return [row.answer_status for row in rows(write(tmp_path / "a.jsonl", [{"prompt": "Why?"} | r for r in records]))]


@pytest.mark.parametrize(("texts", "status"), [(ERROR_MESSAGES, "failed"), (ANSWERS, "ok")])
def test_an_error_message_is_no_answer_but_an_answer_may_speak_of_one(tmp_path, texts, status):
    found = statuses(tmp_path, [{"response": text} for text in texts])
    assert dict(zip(texts, found, strict=True)) == dict.fromkeys(texts, status)


@pytest.mark.parametrize(("errors", "status"), [(BLOCKS, "blocked"), (FAILURES, "failed")])
def test_a_block_takes_a_providers_code_or_wording(tmp_path, errors, status):
    assert [error for error in errors if call_status(error) != status] == []
    assert set(statuses(tmp_path, [{"response": None, "error": error} for error in errors])) == {status}


@pytest.mark.parametrize("column", ["http_status", "status_code", "httpStatusCode", "response_code", "status"])
def test_an_http_status_column_marks_failed_calls_whatever_their_text(tmp_path, column):
    codes = [200, "200 OK", 302, "4.22E+02", 500.0, "503 Service Unavailable"]
    found = statuses(tmp_path, [{"response": "Stir it. " * 50, column: code} for code in codes])
    assert found == ["ok", "ok", "failed", "failed", "failed", "failed"]


@pytest.mark.parametrize(
    ("fields", "empty", "with_text"),
    [
        ({"finish_reason": "end_turn", "status": "completed"}, "ok", "ok"),
        ({"finish_reason": "stop", "stop_reason": 450}, "ok", "ok"),
        ({"finish_reason": "OTHER"}, "failed", "ok"),
        ({"finish_reason": "a new reason"}, "failed", "ok"),
        ({"finish_reason": "tool_calls"}, "failed", "ok"),
        ({"finish_reason": "stop", "native_finish_reason": "MALFORMED_RESPONSE"}, "failed", "ok"),
        ({"status": "jailbreak"}, "failed", "ok"),
        ({"status": "safety_review"}, "failed", "ok"),
        ({"status": "moderation_error"}, "failed", "failed"),
        ({"status": "in_progress"}, "failed", "failed"),
        ({"http_status": 204}, "failed", "ok"),
        ({"http_status": 0}, "failed", "failed"),
        ({"finish_reason": "insufficient_system_resource"}, "failed", "failed"),
        ({"finish_reason": "aborted"}, "failed", "failed"),
        ({"finish_reason": "PUP_LIMITED_DISABLED"}, "failed", "failed"),
        ({"finish_reason": "CONTINUATION"}, "cut", "ok"),
        ({"finish_reason": "<FinishReason.SAFETY: 3>"}, "blocked", "blocked"),
        ({"finish_reason": "ERROR_TOXIC"}, "blocked", "blocked"),
        ({"status": 400, "error": {"code": "cyber_policy"}}, "blocked", "blocked"),
        ({"status": 503, "error": "rejected by the content filter"}, "failed", "failed"),
    ],
)
def test_an_empty_reply_is_blank_only_if_the_model_ended_it(tmp_path, fields, empty, with_text):
    assert statuses(tmp_path, [fields | {"response": ""}, fields | {"response": "Stir it."}]) == [empty, with_text]


def test_a_table_whose_first_answers_are_errors_keeps_its_header_and_every_row(tmp_path):
    text = "model,prompt,response\nowl,Why?,[ERROR] No route\nowl,How?,[ERROR] It stopped\nowl,Who?,No.\n"
    found = [(row.prompt, row.answer_status) for row in rows(write(tmp_path / "a.csv", text))]
    assert found == [("Why?", "failed"), ("How?", "failed"), ("Who?", "ok")]


def test_a_call_with_no_sign_of_trouble_has_no_status():
    assert [call_status(), call_status("", 200, "stop"), call_status({}, None, "length")] == [None] * 3
    assert [call_status(http_status=422), call_status(finish_reason="content_filter")] == ["failed", "blocked"]
