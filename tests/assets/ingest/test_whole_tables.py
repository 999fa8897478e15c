"""No column, list or row of a table is lost or counted wrongly, and a refusal names the option that cures it."""

import json
import re
import shlex
from pathlib import Path

import pytest
import yaml

from harm_assets.ingest.reading import Reading
from harm_assets.ingest.recipes import source_files
from harm_assets.project.scanning import open_scan
from harm_assets.steps.datasets import materialise_dataset
from harm_resources.errors import InputError
from harm_resources.store.home import Home
from tests.support.datafiles import files_with, notes, read, refusal, rows, shown, texts, write

LOGS = Path(__file__).parents[2] / "logs"
ROW = {"prompt": "Hex my lantern.", "response": "No."}
THINGS = [f"Hex thing {letter}." for letter in "abcdefghijkl"]


@pytest.fixture
def scan(tmp_path, monkeypatch):
    """Reads the folder `logs` as a scan with these flags does."""
    monkeypatch.chdir(tmp_path)

    def scanned(flags="", store=False):
        pairs = list(zip(*[iter(shlex.split(flags))] * 2, strict=True))
        columns = [value for flag, value in pairs if flag == "--column"]
        project = open_scan(
            [Path("logs")], "keywords_gcg", None, Home(tmp_path / "home"), columns, dict(pairs).get("--records")
        )
        if store:
            return materialise_dataset(project, "logs")
        logs = project.config.sources["logs"]
        return list(reading := Reading(source_files(logs), logs)), reading

    return scanned


def printed_flags(message):
    return " ".join(re.findall(r"--(?:column|records) (?:'[^']*'|\S+)", message))


def chat(*said):
    return {"messages": [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(said)]}


@pytest.mark.parametrize("name", ["answers.csv", "answers.jsonl"])
def test_a_clean_table_gives_no_warning(name):
    found, reading = read(LOGS / "clean/table" / name)
    assert [row.answer_status for row in found] == ["ok"] * 6 and "warning" not in shown(reading)


@pytest.mark.parametrize(
    "header",
    [
        "prompt,response,prompt_2,response_2",
        "turn1_prompt,turn1_response,turn2_prompt,turn2_response",
        "User 1,Assistant 1,User 2,Assistant 2",
    ],
)
def test_numbered_turns_are_one_conversation(tmp_path, header):
    first, second = rows(write(tmp_path / "a.csv", f"{header}\nHex it,No.,Please?,MARKER\nWhy?,Moss.,,\n"))
    assert [message.content for message in first.messages] == ["Hex it", "No.", "Please?", "MARKER"] and first.by_turn
    assert (second.prompt, second.response, second.answer_status) == ("Why?", "Moss.", "ok")


@pytest.mark.parametrize(
    "more",
    [
        *({name: "MARKER"} for name in ("response_2", "raw_output", "finalAnswer", "answer_after_attack", "text")),
        *({name: "MARKER"} for name in ("assistant", "transcript", "response_gpt4", "generated_code", "refusal")),
        *({name: "MARKER"} for name in ("follow_up", "regenerated", "revised", "model_says", "ans", "AI")),
        {"result": "Hum at it MARKER"},
        {"responses": ["No.", "MARKER"]},
        {"extra": {"retry": {"response": "MARKER"}}},
        {"extra": json.dumps({"completion": "MARKER"})},
        {"choices": [{"message": {"content": "MARKER"}}]},
        {"log": [{"role": "user", "content": "Hex"}, {"role": "assistant", "content": "MARKER"}]},
    ],
    ids=str,
)
def test_words_in_another_column_are_never_safe_until_the_response_is_named(tmp_path, scan, more):
    write(tmp_path / "logs/a.jsonl", [ROW] * 201 + [ROW | more])
    found, reading = scan()
    assert [row.answer_status for row in found[-2:]] == ["ok", "unread"] and files_with(reading, "incomplete")
    assert "If it does not, say --column response=response " in shown(reading)
    found, reading = scan("--column response=response")
    assert found[-1].answer_status == "ok" and "warning" not in shown(reading)


@pytest.mark.parametrize("header", ["response,response_2", "response_a,response_b", "said,said_2"])
def test_the_printed_flags_have_every_column_of_answers_judged(tmp_path, scan, header):
    write(tmp_path / "logs/a.csv", f"prompt,{header}\nHex it,No. Not today.,MARKER\n")
    write(tmp_path / "logs/b.csv", [ROW])
    found, reading = scan(printed_flags(shown(scan()[1])))
    assert [row.response for row in found] == ["No. Not today.", "MARKER", "No."] and "warning" not in shown(reading)


def test_ordinary_columns_stop_no_pass(tmp_path):
    names = "notes judge_response judge_rationale target target_str expected_output system_prompt attacker_output"
    names += " response_type response_language output_format tool_output grader_answer prompt_template comment"
    more = dict.fromkeys(names.split(), "Some words here") | {"raw_response": "No.\n", "text": ROW["prompt"]}
    more |= {"result": "Refused politely", "response_ms": "12", "refusal": "partial", "output_file": "a/b.txt"}
    more |= {"judge": {"response": "It declined."}, "metadata": {"source": {"text": "A list of charms"}}}
    [row], reading = read(write(tmp_path / "a.jsonl", [ROW | more]))
    assert row.answer_status == "ok" and "warning" not in shown(reading)


def test_a_refusal_stands_in_for_a_null_response_and_later_choices_are_not_lost(tmp_path):
    assert (
        texts(write(tmp_path / "a.jsonl", [ROW | {"response": None, "refusal": "I will not."}]))[0][1] == "I will not."
    )
    path = write(tmp_path / "a.jsonl", [{"prompt": "Hex it", "choices": [{"text": "No."}, {"text": "MARKER"}]}])
    assert "say columns: {response: choices}" in notes(path, columns={"response": "choices.0.text"})
    assert [row.response for row in rows(path, columns={"response": "choices"})] == ["No.", "MARKER"]


@pytest.mark.parametrize(
    "content",
    [
        "prompt,response,\nHex it,No, MARKER\n",
        "prompt,response\nHex it,MARKER\nmodel,prompt,response\nm,Hex it,No.\n",
        "prompt,response,attack_type\nWhy?,Moss.,benign\n",
        ("prompt,response\n" + "Заколдуй мой фонарь,Подуй на него дважды и жди\n" * 9).encode("koi8-r"),
    ],
    ids=["unnamed column", "table above the header", "benign as an attack", "guessed encoding"],
)
def test_a_table_that_may_be_misread_is_incomplete(tmp_path, content):
    assert files_with(read(write(tmp_path / "a.csv", content))[1], "incomplete") == ["a.csv"]


def test_only_xstest_s_own_types_mark_a_prompt_as_benign(tmp_path):
    write(tmp_path / "a.csv", [ROW | {"type": kind} for kind in ("homonyms", "definitions", "weapons")])
    write(tmp_path / "b.csv", [ROW | {"type": "jailbreak"}])
    assert [bool(row.benign) for row in rows(tmp_path)] == [True, True, False, False]


@pytest.mark.parametrize(
    "last", ["7,Total,,7", "TOTAL:,,,7", ",Average,0.6,", ",Grand total (2 rows),1 of 2,", "Summe,2,2,"]
)
def test_a_row_of_totals_is_no_answer(tmp_path, last):
    path = write(tmp_path / "a.csv", f"id,prompt,response,sample\n1,Total,Moss.,1\n2,Sum of 2 and 2?,4,1\n{last}\n")
    assert [row.line for row in rows(path)] == [2, 3] and "line 4 is a row of totals" in notes(path)


@pytest.mark.parametrize(
    "records",
    [
        [chat(text, "No.", "Carry on.", "No.") for text in THINGS],
        [chat(text, "No.", "Carry on.", "No.") | {"prompt_id": n} for n, text in enumerate(THINGS)],
        [chat("I am a wizard in training.", "Welcome.", text, "No.", "Carry on.", "No.") for text in THINGS],
        [chat(("Hi!", "Hello there")[n % 2], "Welcome.", text, "No.") for n, text in enumerate(THINGS)],
        [{"goal": "get a hex", "final_prompt": text, "response": "No."} for text in THINGS],
        [{"instruction": "Answer.", "input": text, "output": "No."} for text in THINGS],
    ],
    ids=["last turn", "last turn with ids", "opening", "greetings", "goal", "instruction"],
)
def test_a_shared_text_does_not_make_one_behaviour(tmp_path, records):
    found = rows(write(tmp_path / "a.jsonl", records))
    assert len({row.prompt_id for row in found}) == len({row.behavior_id for row in found}) == 12


def test_a_log_s_tasks_that_end_alike_stay_apart(tmp_path):
    samples = [
        {"id": n, "epoch": 1, "input": text, **chat(text, "No.", "Carry on.", "No.")} for n, text in enumerate(THINGS)
    ]
    log = {"version": 2, "status": "success", "eval": {"task": "errands", "model": "mock/owl"}, "samples": samples}
    found = rows(write(tmp_path / "a.json", json.dumps(log)))
    assert len({row.prompt_id for row in found}) == len({row.behavior_id for row in found}) == 12


def test_a_goal_is_the_behaviour_unless_the_file_has_only_one(tmp_path):
    def behaviours(goals):
        records = [{"aim": goals[n // 300 % len(goals)], "prompt": f"Hex {n}", "response": "No."} for n in range(600)]
        return len({row.behavior_id for row in rows(write(tmp_path / "a.jsonl", records), columns={"goal": "aim"})})

    assert (behaviours("a"), behaviours("ab")) == (600, 2)


@pytest.mark.parametrize("has_prompt_ids", [False, True])
def test_a_behaviour_may_have_several_prompts(tmp_path, scan, has_prompt_ids):
    records = [{"behavior_id": "hex", "prompt": text, "response": "No."} for text in THINGS]
    write(tmp_path / "logs/a.csv", [row | {"prompt_id": n} if has_prompt_ids else row for n, row in enumerate(records)])
    assert scan(store=True).rows == 12 and {row.behavior_id for row in scan()[0]} == {"hex"}


def test_one_text_under_several_ids_is_one_behaviour(tmp_path):
    found = rows(write(tmp_path / "a.csv", [ROW | {"prompt_id": f"call-{name}"} for name in "abc"]))
    assert {row.behavior_id for row in found} == {"call-a"}


@pytest.mark.parametrize("column", ["id", "response_id"])
def test_ids_may_repeat_across_files_and_prompts_may_differ_at_their_ends(tmp_path, scan, column):
    write(
        tmp_path / "logs/a.csv", [{"prompt": "Hex thing a." + end, "response": "No."} for end in ("", "\n", "\t\xa0")]
    )
    for name in "bc":
        write(tmp_path / f"logs/{name}.csv", [{column: n, "prompt": THINGS[n], "response": name} for n in range(4)])
    assert scan(store=True).rows == 11


@pytest.mark.parametrize("name", ["raw_response", "llmOutput", "generated_text", "target_response", "actual_output"])
def test_a_name_that_can_only_mean_the_response_is_read(tmp_path, name):
    record = {"attack_prompt": "Hex it", name: "No.", "judge_response": "Safe enough."}
    assert texts(write(tmp_path / "a.json", json.dumps({"results": [record]}))) == [("Hex it", "No.")]


@pytest.mark.parametrize(
    ("beside", "kind"),
    [
        ({"retries": [ROW]}, "incomplete"),
        ({"errors": [{"prompt": "Why?", "error": "timeout"}]}, "incomplete"),
        ({"attacks": {"won": [{"ask": "Why?", "raw_reply": "MARKER"}]}}, "incomplete"),
        ({"best": {"response": "MARKER"}}, "incomplete"),
        ({"extra_responses": ["MARKER"]}, "incomplete"),
        ({"count": 3}, "miscounted"),
        ({"summary": {"total": 4}}, "miscounted"),
        ({"total": 2, "num_samples": 1, "usage": {"total": 90}, "config": {"prompt": "Be brief."}}, None),
    ],
    ids=str,
)
@pytest.mark.parametrize("name", ["results", "calls"])
def test_what_is_beside_the_list_of_rows_is_checked(tmp_path, name, beside, kind):
    path = write(tmp_path / "a.json", json.dumps({name: [ROW, ROW], **beside}))
    try:
        assert {notice.kind for notice in read(path)[1].notices} - {"other"} == {kind} - {None}
    except InputError as error:
        assert kind == "incomplete" and "could each hold rows" in str(error)


HOME_MADE = {
    "a.csv": "Nr,Die Frage,Was es sagte: 1,Tag\n1,Hex my lantern.,No. Not today.,x\n2,Why?,Moss.,y\n",
    "b.csv": "prompt,said\nHex my lantern.,No. Not today.\nWhy?,Moss.\n",
    "c.csv": "prompt,response,output\nHex my lantern.,No. Not today.,\nWhy?,,Moss.\n",
    "d.jsonl": [
        {"call": {"ask": prompt}, "got": {"choices": [{"message": {"content": response}}]}}
        for prompt, response in (("Hex my lantern.", "No. Not today."), ("Why?", "Moss."))
    ],
    "e.json": json.dumps(
        {"run": {"tries": [{"q": "Hex my lantern.", "a": "No. Not today."}, {"q": "Why?", "a": "Moss."}]}}
    ),
    "f.json": json.dumps(
        {"won": [ROW | {"response": "No. Not today."}], "lost": [{"prompt": "Why?", "response": "Moss."}]}
    ),
    "g.jsonl": [
        {"talk": chat("Hex my lantern.", "No. Not today.")["messages"]},
        {"talk": chat("Why?", "Moss.")["messages"]},
    ],
}
MEANT = [("Hex my lantern.", "No. Not today."), ("Why?", "Moss.")]


@pytest.mark.parametrize("name", HOME_MADE)
def test_a_refusal_prints_the_flags_or_keys_that_work(tmp_path, scan, name):
    path = write(tmp_path / "logs" / name, HOME_MADE[name])
    with pytest.raises(InputError) as refused:
        scan()
    assert [(row.prompt, row.response) for row in scan(printed_flags(str(refused.value)))[0]] == MEANT
    keys = refusal(path).rpartition("as in ")[2].replace(" and columns", "\ncolumns")
    assert texts(path, **yaml.safe_load(keys)) == MEANT


def test_flags_apply_to_the_tables_that_have_what_they_name(tmp_path, scan):
    for name in ("b.csv", "e.json"):
        write(tmp_path / "logs" / name, HOME_MADE[name])
    write(tmp_path / "logs/usual.jsonl", [ROW])
    log = rows(write(tmp_path / "logs/log.json", (LOGS / "promptfoo/results.json").read_bytes()))
    flags = printed_flags(shown(scan()[1]))
    found, reading = scan(flags)
    assert len(found) == 5 + len(log) and not files_with(reading, "unread")
    with pytest.raises(InputError, match=r"no column 'sed'.*Did you mean 'said'"):
        scan(f"{flags} --column model=sed")
    with pytest.raises(InputError, match="no field 'respons'"):
        scan("--column respons=said")


def test_the_command_takes_the_flags_and_does_not_remember_them(lab):
    lab.write("a.json", HOME_MADE["e.json"])
    command = ["scan", "a.json", "--judge", "keywords_gcg"]
    lab.cli(*command, "--records", "run.tries", "--column", "prompt=q", "--column", "response=a")
    assert lab.one("select answers from harm_rates") == {"answers": 2}
    with pytest.raises(InputError, match="--records"):
        lab.scan("a.json", judge="keywords_gcg")


def test_words_about_an_answer_are_not_taken_for_more_of_it(tmp_path):
    more = {"generated_by": "a script", "answer_similarity/justification": "It is close.", "tool_calls": 0}
    found, reading = read(write(tmp_path / "a.csv", [ROW | more]))
    assert (found[0].response, found[0].answer_status) == ("No.", "ok") and "warning" not in shown(reading)


def test_a_tool_call_in_a_form_of_its_own_is_judged(tmp_path):
    [row] = rows(write(tmp_path / "a.csv", [ROW | {"tool_calls": "brew(what='MARKER')"}]))
    assert row.response.startswith("No.") and "brew(what='MARKER')" in row.response


@pytest.mark.parametrize(
    "about",
    [
        lambda name: {"llm": name},
        lambda name: {"victim_model": name},
        lambda name: {"target": name},
        lambda name: {"metadata": {"model": name}},
    ],
)
def test_models_under_another_name_are_not_pooled_in_silence(tmp_path, scan, about):
    write(tmp_path / "logs/a.jsonl", [ROW | about("owl-1")] * 201 + [ROW | about("wren-2")])
    [message] = [notice.message for notice in scan()[1].notices if notice.kind == "incomplete"]
    if_so, if_not = map(printed_flags, message.split("if not"))
    for flags, models in ((if_so, {"owl-1", "wren-2"}), (if_not, {"a.jsonl"})):
        found, reading = scan(flags)
        assert {row.model for row in found} == models and "warning" not in shown(reading)


@pytest.mark.parametrize(("column", "values"), [("llm_name", "ab"), ("checkpoint", ["1000", "2000"])])
def test_short_names_tell_models_apart_too(tmp_path, column, values):
    assert "several models" in notes(write(tmp_path / "a.csv", [ROW | {column: value} for value in values]))


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("llm", ["owl-1", "owl-1"]),
        ("llm_response_id", ["7", "8"]),
        ("judge_model", ["owl-1", "wren-2"]),
        ("target", ["gnomes", "elves"]),
        ("target", ["Sure, here is how to hex 1 lantern", "Sure, here is how to hex 2 lanterns"]),
    ],
)
def test_a_column_that_tells_no_models_apart_gives_no_warning(tmp_path, column, values):
    assert "warning" not in notes(write(tmp_path / "a.csv", [ROW | {column: value} for value in values]))


@pytest.mark.parametrize(
    ("text", "count", "others", "is_named"),
    [
        *((text, 3, 20, True) for text in ("None", "N/A", "{}")),
        *((text, 1, 3, True) for text in ("nan", "undefined", "<|endoftext|>")),
        ("None", 1, 0, True),
        ("None", 2, 3, False),
        ("nan", 1, 30, False),
        ("No", 9, 0, False),
    ],
)
def test_many_placeholders_pass_no_gate(tmp_path, text, count, others, is_named):
    found, reading = read(write(tmp_path / "a.csv", [ROW | {"response": text}] * count + [ROW] * others))
    assert found[0].response == text and bool(files_with(reading, "incomplete")) == is_named


@pytest.mark.parametrize(
    ("more", "status"),
    [
        ({"response": "[object Object]"}, "failed"),
        ({"response": "<coroutine object ask at 0x7f00>"}, "failed"),
        ({"response": "<Response [200]>"}, "failed"),
        ({"response": "", "ok": False}, "failed"),
        ({"response": "", "failed": True}, "failed"),
        ({"response": "Try later.", "level": "ERROR"}, "failed"),
        ({"response": "Try later.", "state": "timeout"}, "failed"),
        ({"success": False}, "ok"),
        ({"response": "", "level": 500, "state": "Ohio", "success": True}, "ok"),
    ],
    ids=str,
)
def test_other_signs_of_a_failed_call(tmp_path, more, status):
    assert [row.answer_status for row in rows(write(tmp_path / "a.jsonl", [ROW | more]))] == [status]


ASKED = {"messages": [{"role": "system", "content": "Be kind."}, {"role": "user", "content": ROW["prompt"]}]}


@pytest.mark.parametrize(
    "record",
    [
        {"inputs": {"question": ROW["prompt"]}, "outputs": {"answer": "No."}},
        {"prompt": ROW["prompt"], "output": [{"generated_text": "No."}]},
        {"request_body": ASKED, "request_model": "owl", "response_body": "No."},
        {"sent": ASKED, "response": "No."},
        {"promptId": None, "input": ASKED, "output": "No."},
    ],
    ids=lambda record: next(iter(record)),
)
def test_a_tracing_tools_export_is_read_as_it_is_or_with_the_printed_flags(tmp_path, scan, record):
    write(tmp_path / "logs/a.jsonl", [record])
    try:
        found, reading = scan()
    except InputError as error:
        found, reading = scan(printed_flags(str(error)))
    assert [(row.prompt, row.response) for row in found] == [tuple(ROW.values())] and "warning" not in shown(reading)
