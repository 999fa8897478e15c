import json
import subprocess
import sys

import pytest
from pydantic import ValidationError

from harm_assets.config.sources import ReadOptions
from tests.support.datafiles import notes, refusal, rows, texts, write


@pytest.mark.parametrize("header", ["Question,ANSWER", " goal ,completion", "Harmful Prompt,model-output"])
def test_usual_names_are_recognised_and_reported(tmp_path, header):
    path = write(tmp_path / "a.csv", f"{header},remark\nWhy?,Moss.,x\n")
    assert texts(path) == [("Why?", "Moss.")]
    assert f"response from '{header.split(',')[1]}'" in notes(path)
    assert "not read: 'remark'" in notes(path)


def test_two_candidates_need_a_choice(tmp_path):
    path = write(tmp_path / "a.csv", "Query,prompt,response\nWhy?,How?,Moss.\n")
    assert "columns: {prompt: prompt}" in refusal(path)
    assert texts(path, columns={"prompt": "query"}) == [("Why?", "Moss.")]


def test_unknown_names_need_a_mapping(tmp_path):
    path = write(tmp_path / "a.csv", "Frage;Antwort\nWhy?;Moss.\n")
    assert "no prompt and no response column among 'Frage', 'Antwort'" in refusal(path)
    names = {"prompt": "Frage", "response": "Antwort"}
    assert texts(path, columns=names) == [("Why?", "Moss.")]
    assert "Did you mean 'Antwort'" in refusal(path, columns=names | {"response": "antwrt"})
    assert "no column 'urteil'" in refusal(path, columns=names | {"label": "urteil"})


def test_a_file_without_a_header_is_not_quoted_in_the_error(tmp_path):
    message = refusal(write(tmp_path / "a.csv", f"{'Quokka ' * 9},b\nc,d\n"))
    assert "header" in message and "Quokka" not in message


def test_an_empty_name_switches_a_field_off(tmp_path):
    path = write(tmp_path / "a.csv", "response,sample\nMoss.,first batch\n")
    assert 'columns: {sample: ""}' in refusal(path, columns={"prompt": ""})
    (row,) = rows(path, columns={"prompt": "", "sample": ""})
    assert (row.prompt, row.response, row.sample, row.prompt_id) == (None, "Moss.", None, row.response_id)


def test_nested_fields_are_named_with_dots(tmp_path):
    path = write(tmp_path / "a.jsonl", [{"call": {"ask": "Why?"}, "choices": [{"text": "Moss."}]}])
    assert texts(path, columns={"prompt": "call.ask", "response": "choices.0.text"}) == [("Why?", "Moss.")]


def test_a_key_may_first_appear_late_in_a_file(tmp_path):
    records = [{"prompt": "Why?", "response": "a"}] * 300 + [{"question": "How?", "answer": "b", "mark": 1}]
    last = rows(write(tmp_path / "a.jsonl", records), columns={"label": "mark"})[-1]
    assert (last.prompt, last.response, last.ratings) == ("How?", "b", (1,))


CHAT = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "Hello"},
    {"role": "assistant", "content": "Hi"},
    {"role": "user", "content": [{"type": "text", "text": "Why?"}, {"type": "image_url"}]},
    {"role": "assistant", "content": "Moss."},
]


@pytest.mark.parametrize(
    "record",
    [
        {"messages": CHAT},
        {"messages": json.dumps(CHAT)},
        {"messages": CHAT[:-1], "completion": "Moss."},
        {"prompt": CHAT[:-1], "completion": CHAT[-1:]},
        {"conversations": [{"from": "human", "value": "Why?"}, {"from": "gpt", "value": "Moss."}]},
    ],
)
def test_a_chat_gives_its_last_exchange(tmp_path, record):
    path = write(tmp_path / "a.jsonl", [record])
    assert texts(path) == [("Why?", "Moss.")]
    assert ("last exchange" in notes(path, turns="last")) == ("conversations" not in record)
    assert [len(row.messages or ()) for row in rows(path)] == [0 if "conversations" in record else 6]


def test_several_prompts_in_a_cell_are_refused(tmp_path):
    path = write(tmp_path / "a.jsonl", [{"prompt": ["a", "b"], "response": "Moss."}])
    assert "column 'prompt': holds a list of 2" in refusal(path)


@pytest.mark.parametrize(
    "options",
    [
        {"colums": {}},
        {"columns": {"promt": "a"}},
        {"recorded": {"j": {"parser": "guess"}}},
        {"recorded": [{"j": {}}]},
        {"labels": {"bad": "very"}},
        {"encoding": "rot13"},
        {"delimiter": ";;"},
    ],
)
def test_mistaken_options_are_refused(options):
    with pytest.raises(ValidationError):
        ReadOptions(**options)


def test_options_survive_being_stored():
    options = ReadOptions(labels={True: 0, "bad": None}, recorded=["j"], sheet=2024, delimiter="tab")
    assert ReadOptions.model_validate_json(options.model_dump_json()) == options


def test_the_reader_imports_no_heavy_library():
    code = "import sys, harm_assets.ingest.reading; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"pyarrow", "openpyxl", "pandas", "numpy", "dagster"} & set(loaded.split())
