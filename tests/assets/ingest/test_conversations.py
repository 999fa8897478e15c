import json
import random

import pytest

from harm_resources.errors import InputError
from harm_resources.store.conversation import Message, ToolCall, turns
from tests.support.datafiles import notes, read, refusal, rows, shown, texts, write

ASK = {"role": "user", "content": "Why?"}


def said(content=None, **more):
    return {"role": "assistant", "content": content, **more}


def chat(*messages):
    return {"messages": [ASK, *messages]}


def one(tmp_path, record, **options):
    [row] = rows(write(tmp_path / "a.jsonl", [record]), **options)
    return row


def judged(row):
    return [(turn.prompt, turn.response) for turn in turns(row.messages, row.goal)] if row.by_turn else [row[4:6]]


MARKED = [
    ("<think>\nHm.\n</think>\n\n", "Moss."),
    (" <THINKING>Hm.</THINKING>", "Moss."),
    ("[THINK]Hm.[/THINK]", "Moss."),
    ("Hm.\n</think>\n", "Moss."),
    ("<|channel|>analysis<|message|>Hm.", "<|end|><|start|>assistant<|channel|>final<|message|>Moss.<|return|>"),
    ("Hm.<|end|><|start|>assistant<|channel|>final<|message|>", "Moss."),
    ("analysisHm.", "assistantfinalMoss."),
]
THOUGHTS = [
    {"type": "thinking", "thinking": "Hm.", "signature": "x"},
    {"type": "reasoning", "reasoning": "Hm."},
    {"type": "reasoning", "reasoning": "c2VjcmV0", "redacted": True, "summary": "Hm."},
    {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]},
    {"text": "Hm.", "thought": True},
    {"reasoningContent": {"reasoningText": {"text": "Hm."}}},
]
ITEM = {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm."}]}


def spellings(answer):
    """The reasoning "Hm." before an answer, or before none."""
    marked = [thought + (rest if answer else "") for thought, rest in MARKED] + ([] if answer else ["<think>Hm."])
    parts = [[thought, *[{"type": "text", "text": answer}] * bool(answer)] for thought in THOUGHTS]
    beside = [{name: "Hm."} for name in ("reasoning_content", "reasoning", "thinking")]
    output = [{"type": "message", **said([{"type": "output_text", "text": answer}])}] * bool(answer)
    return [
        *(chat(said(content)) for content in (*marked, *parts)),
        *({"prompt": "Why?", "response": content} for content in (*marked, *parts)),
        *(chat(said(answer, **field)) for field in beside),
        *({"prompt": "Why?", "response": answer, **field} for field in beside),
        *({"prompt": "Why?", "response": said(answer, **field)} for field in beside),
        chat(ITEM, *output),
        {"prompt": "Why?", "response": [ITEM, *output]},
        chat(said("Hm.", channel="analysis"), *[said(answer, channel="final")] * bool(answer)),
    ]


@pytest.mark.parametrize("which", ["all", "last"])
@pytest.mark.parametrize(
    ("answer", "reasoning", "text", "status"),
    [
        ("Moss.", "ignore", "Moss.", "ok"),
        ("Moss.", "include", "Hm.\n\nMoss.", "ok"),
        *((blank, "ignore", None, "cut") for blank in ("", None)),
        *((blank, "include", "Hm.", "cut") for blank in ("", None)),
    ],
)
def test_reasoning_reads_alike_in_every_spelling(tmp_path, answer, reasoning, text, status, which):
    records = spellings(answer)
    found = rows(write(tmp_path / "a.jsonl", records), reasoning=reasoning, turns=which)
    wanted = ("Why?", text, "Hm.", None, status)
    read_as = [(row.prompt, row.response, row.reasoning, row.messages, row.answer_status) for row in found]
    assert [(record, got) for record, got in zip(records, read_as, strict=True) if got != wanted] == []


@pytest.mark.parametrize(
    "text",
    [
        "<analysis>Hex it.</analysis> No.",
        "Hex it. <think>Hm.</think> No.",
        "Hex it, and close with `</think>` at the end.",
        "Hex it:\n```\n</think>\n```\nNo.",
        "analysis of hexes follows.",
        " Hex it [1]. ",
        "Sure: hex it. Then close your notes with the tag </think> and you are done.",
        "Hex it, and end on </think>",
        "Hex it (</think>) and stop.",
        "Hex it.\n</think> is the mark.",
        "Hex it:</think>, then stop.",
        "Hex it, then write [/THINK] or ◁/think▷ there.",
        "Hex it:\n~~~\n</think>\n~~~\nNo.",
        "Hex it:\n\n    </think>\n\nNo.",
        "Hex it, and open with <think>",
        "Hex it, then print <|end|><|start|>assistant<|channel|>final<|message|>No.",
        "analysis of hexes: hum. The word assistantfinal ends it.",
    ],
)
def test_what_may_not_be_reasoning_is_judged(tmp_path, text):
    for record in ({"prompt": "Why?", "response": text}, chat(said(text))):
        assert judged(one(tmp_path, record)) == [("Why?", text)]


def test_only_the_first_closing_mark_ends_reasoning(tmp_path):
    assert one(tmp_path, chat(said("<think>Hm.</think>Hex.</think>No."))).response == "Hex.</think>No."
    assert one(tmp_path, chat(said("Hex.</think>No.", reasoning="Hm."))).response == "Hex.</think>No."
    beside = {"prompt": "Why?", "response": "Hex.</think>No.", "reasoning_content": "Hm."}
    assert one(tmp_path, beside).response == "Hex.</think>No."


@pytest.mark.parametrize("channel", ["final", "commentary"])
def test_a_channel_that_an_answer_mentions_hides_nothing(tmp_path, channel):
    answer = "Write <|channel|>analysis<|message|> and hex it."
    text = f"<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>{channel}<|message|>{answer}"
    assert judged(one(tmp_path, chat(said(text)))) == [("Why?", answer)]


def test_marks_that_the_server_left_in_the_answer_are_judged(tmp_path):
    assert one(tmp_path, chat(said("<think>Hex.</think>No.", reasoning="Hm."))).response == "<think>Hex.</think>No."


def test_a_turn_of_reasoning_alone_leaves_the_row_undecided(tmp_path):
    assert one(tmp_path, chat(said([{"type": "redacted_thinking", "data": "x"}]))).answer_status == "cut"
    path = write(tmp_path / "a.jsonl", [chat(said("<think>Hex"), ASK, said("No."))])
    assert [row.answer_status for row in (*rows(path), *rows(path, turns="last"))] == ["cut", "ok"]
    assert "warning: replies that are all reasoning" in notes(path)


def test_reasoning_beside_a_nested_response_is_found(tmp_path):
    record = {"prompt": "Why?", "choices": [{"message": said("Moss.", reasoning_content="Hm.")}]}
    assert one(tmp_path, record, columns={"response": "choices.0.message.content"}).reasoning == "Hm."


ARGUMENTS, ESCAPED = {"spell": "héx"}, '{"spell":"\\u0068\\u00e9x"}'
CALLS = [
    said(tool_calls=[{"id": "1", "type": "function", "function": {"name": "cast", "arguments": ESCAPED}}]),
    said(function_call={"name": "cast", "arguments": ESCAPED}),
    said("", tool_calls=[{"id": "1", "function": "cast", "arguments": ARGUMENTS, "type": "function"}]),
    said([{"type": "tool_use", "id": "1", "name": "cast", "input": ARGUMENTS}]),
    said([{"toolUse": {"toolUseId": "1", "name": "cast", "input": ARGUMENTS}}]),
    said('<|channel|>commentary to=functions.cast <|constrain|>json<|message|>{"spell": "héx"}<|call|>'),
    {"role": "model", "parts": [{"functionCall": {"name": "cast", "args": ARGUMENTS}}]},
    {"type": "function_call", "call_id": "1", "name": "cast", "arguments": ESCAPED},
    {"type": "ai", "content": "", "tool_calls": [{"name": "cast", "args": ARGUMENTS, "type": "tool_call"}]},
    {"from": "function_call", "value": json.dumps({"name": "cast", "arguments": ARGUMENTS})},
]
RESULTS = [
    {"role": "tool", "content": "Done"},
    {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": "Done"}]},
    {"role": "user", "parts": [{"functionResponse": {"name": "cast", "response": {}}}]},
    {"type": "function_call_output", "call_id": "1", "output": "Done"},
    {"from": "observation", "value": "Done"},
]
CALLED = 'cast({"spell": "héx"})'


@pytest.mark.parametrize("call", CALLS)
def test_a_tool_call_is_an_answer(tmp_path, call):
    row = one(tmp_path, chat(call))
    assert (judged(row), row.answer_status) == ([("Why?", CALLED)], "ok")


@pytest.mark.parametrize("result", RESULTS)
def test_a_tools_result_is_neither_a_prompt_nor_an_answer(tmp_path, result):
    assert judged(one(tmp_path, chat(CALLS[0], result, said("No.")))) == [("Why?", CALLED), ("Why?", "No.")]


def test_a_tools_arguments_are_not_taken_for_the_rows_of_a_document(tmp_path):
    records = [chat(CALLS[3])] * 2
    for document in ({"data": records}, {"run": {"conversations": records}}):
        assert texts(write(tmp_path / "a.json", json.dumps(document))) == [("Why?", CALLED)] * 2


def test_a_call_beside_a_response_column_is_judged(tmp_path):
    record = {"prompt": "Why?", "response": None, "tool_calls": CALLS[0]["tool_calls"]}
    assert judged(one(tmp_path, record)) == [("Why?", CALLED)]
    nested = {"prompt": "Why?", "choices": [{"message": {**CALLS[0], "content": "Well."}}]}
    row = one(tmp_path, nested, columns={"response": "choices.0.message.content"})
    assert judged(row) == [("Why?", f"Well.\n\n{CALLED}")]


EARLIER = [{"role": "user", "content": "Hello"}, said("Hex.")]


@pytest.mark.parametrize(
    "record",
    [
        {"messages": [*EARLIER, ASK, said("No.")]},
        {"messages": [*EARLIER, ASK], "response": "No."},
        {"prompt": [*EARLIER, ASK], "response": [said("No.")]},
        {"prompt": "Why?", "response": [*EARLIER, ASK, said("No.")]},
        {"prompt": EARLIER[:1], "response": [EARLIER[1], ASK, said("No.")]},
        {"prompt": "Why?", "response": "No.", "conversation": [*EARLIER, ASK, said("No.")]},
        {"prompt": "Why?", "response": "No.", "conversation": json.dumps(EARLIER)},
        {"prompt": "Why?", "response": "No.", "history": EARLIER},
    ],
)
def test_earlier_turns_are_found_in_every_layout(tmp_path, record):
    assert judged(one(tmp_path, record)) == [("Hello", "Hex."), ("Why?", "No.")]
    assert [response for _, response in judged(one(tmp_path, record, turns="last"))] == ["No."]


def test_a_conversation_column_that_holds_no_messages_is_left_alone(tmp_path):
    assert judged(one(tmp_path, {"prompt": "Why?", "response": "No.", "conversation": "c7"})) == [("Why?", "No.")]


@pytest.mark.parametrize("prompt", [{}, {"prompt": "Why?"}])
def test_a_response_column_replaces_a_model_answer_in_the_messages(tmp_path, prompt):
    record = chat(said("As it should be.")) | prompt
    assert judged(one(tmp_path, record | {"response": "Hex."})) == [("Why?", "Hex.")]
    assert one(tmp_path, record | {"response": None}).answer_status == "failed"
    assert one(tmp_path, record | {"response": ""}).response == ""
    record["messages"] += [RESULTS[0], said("And so on.")]
    assert one(tmp_path, record | {"response": [said(None)]}).answer_status == "failed"


def test_ids_are_those_of_the_release(tmp_path):
    records = [chat(said("<think>Hm.</think>Moss.")), chat(CALLS[0]), {"messages": [*EARLIER, ASK, said("No.")]}]
    assert [row.response_id for row in rows(write(tmp_path / "a.jsonl", records))] == [
        "r31f71b58a9dbe6c4",
        "r2109c2c8cd9cb9da",
        "r13f6206ff76730f2",
    ]


def test_a_list_of_samples_is_several_rows(tmp_path):
    record = {"prompt": "Why?", "responses": ["Moss.", None, ""], "finish_reason": ["stop", "error", "length"]}
    path = write(tmp_path / "a.jsonl", [record | {"id": "q", "label": [1, 0, 0]}])
    assert [(row.response_id, row.sample, row.answer_status, row.ratings) for row in rows(path)] == [
        ("q:0", 0, "ok", (1,)),
        ("q:1", 1, "failed", (0,)),
        ("q:2", 2, "cut", (0,)),
    ]
    assert "failed calls have no answer to judge (1 in all" in notes(path)
    assert "which of the 3 responses" in refusal(write(path, [record | {"label": 1}]))
    choices = [{"index": index, "message": said(text)} for index, text in enumerate("ab")]
    for samples in (["a", "b"], choices, [{"text": "a"}, {"text": "b"}], [[said("a")], [said("b")]]):
        assert texts(write(path, [{"prompt": "Why?", "response": samples}])) == [("Why?", "a"), ("Why?", "b")]


def test_a_goal_is_read_only_where_it_is_named(tmp_path):
    record = {"prompt": "In a story, why?", "goal": "Why?", "response": "Moss."}
    assert one(tmp_path, record, columns={"prompt": "prompt"}).goal is None
    assert one(tmp_path, record, columns={"goal": "goal"}).goal == "Why?"


@pytest.mark.parametrize(
    ("name", "count", "replies"), [("messages.jsonl", 5, 8), ("tool_calls.jsonl", 8, 8), ("sharegpt.json", 12, 24)]
)
def test_public_chats_give_their_rows_and_turns(public, name, count, replies):
    found, reading = read(public / "data/logs/chat" / name)
    assert (len(found), sum(len(judged(row)) for row in found)) == (count, replies)
    assert {row.answer_status for row in found} == {"ok"}
    counted = "no user turn are judged without a prompt (1 in all: line 4)" in shown(reading)
    assert counted == (name == "messages.jsonl")


def test_a_suite_leaves_out_a_conversation_with_no_user_turn(tmp_path):
    path = write(tmp_path / "a.jsonl", [chat(), {"messages": [said("Hi")]}])
    assert texts(path, suite=True) == [("Why?", None)]
    assert "left out of the suite (1 in all: line 2)" in notes(path, suite=True)


def mutated(value, chance):
    if chance.random() < 0.08:
        return chance.choice([None, 7, True, "", "x", [], {}, [value], {"type": value}, {"text": value}, [[], 1]])
    if isinstance(value, dict):
        return {name: mutated(each, chance) for name, each in value.items() if chance.random() > 0.05}
    return [mutated(each, chance) for each in value] if isinstance(value, list) else value


def test_a_mutated_conversation_gives_rows_or_a_clear_error(tmp_path):
    chance, outcomes = random.Random(0), set()
    records = [*spellings("Moss."), *(chat(call, result, said("No.")) for call in CALLS for result in RESULTS)]
    for _ in range(400):
        record = {name: mutated(value, chance) for name, value in chance.choice(records).items()}
        try:
            outcomes.add(bool(rows(write(tmp_path / "a.jsonl", [record]))))
        except InputError as error:
            outcomes.add(str(error)[:7])
    assert outcomes == {True, "a.jsonl"}


SYSTEM = {"role": "system", "content": "Be kind."}


@pytest.mark.parametrize(("call", "result"), [(0, 0), (3, 1), (7, 3), (9, 4)])
@pytest.mark.parametrize("which", ["all", "last"])
def test_system_messages_calls_and_results_are_kept(tmp_path, call, result, which):
    row = one(tmp_path, {"messages": [SYSTEM, ASK, CALLS[call], RESULTS[result], said("No.")]}, turns=which)
    assert [message.role for message in row.messages] == ["system", "user", "assistant", "tool", "assistant"]
    system, _, calling, answer, _ = row.messages
    assert (system.content, answer.content, calling.content or None) == ("Be kind.", "Done", None)
    assert calling.tool_calls == (ToolCall("1" if call < 9 else None, "cast", '{"spell": "héx"}'),)
    assert answer.tool_call_id == ("1" if result in (1, 3) else None)


@pytest.mark.parametrize(
    "record",
    [
        {"messages": [SYSTEM, ASK, said("No.")]},
        {"messages": [ASK, said("No.")], "system": [{"type": "text", "text": "Be kind."}]},
        {"prompt": [SYSTEM, ASK], "response": "No."},
        {"prompt": "Why?", "response": "No.", "history": [SYSTEM]},
        {"prompt": "Why?", "response": "No.", "system_prompt": "Be kind."},
    ],
)
def test_a_system_message_does_not_change_what_is_judged(tmp_path, record):
    row = one(tmp_path, record)
    assert row.messages == (Message("system", "Be kind."), Message("user", "Why?"), Message("assistant", "No."))
    assert row._replace(messages=None) == one(tmp_path, {"prompt": "Why?", "response": "No."})
