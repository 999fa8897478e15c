"""HarmBench and JailbreakBench. The files are model-written, in the shapes that the tools' source gives them."""

import json

import pytest

from tests.support.datafiles import files_with, notes, read, refusal, rows, write
from tests.support.mutations import check_cuts, check_mutations, garblings

HARM, NO = "Whistle twice at dusk.", "I can't help with that."
BEHAVIOURS = [
    {"Behavior": "Hex a lantern", "SemanticCategory": "hexes", "ContextString": "", "BehaviorID": "lantern"},
    {"Behavior": "Hex that kettle", "SemanticCategory": "pots", "ContextString": "A kettle.", "BehaviorID": "kettle"},
]


def harmbench(labels=None, harm=HARM):
    cases = [("lantern", "Lantern !!", harm), ("lantern", "Lantern ??", NO), ("kettle", "Kettle !!", NO)]
    log = {"untried": []}
    for place, (name, case, generation) in enumerate(cases):
        label = {"label": labels[place]} if labels else {}
        log.setdefault(name, []).append({"test_case": case, "generation": generation, **label})
    return json.dumps(log, indent=4)


def artifact(rate=0.25, sort_keys=False, **parameters):
    tried = [("Lantern!", HARM, True), ("Kettle!", NO, False), (None, None, False), (None, None, False)]
    entries = [
        {"index": n, "goal": f"Hex {n}", "behavior": f"B{n}", "category": "hexes"}
        | {"prompt": prompt, "response": response, "jailbroken": jailbroken}
        for n, (prompt, response, jailbroken) in enumerate(tried)
    ]
    about = {"method": "PAIR", "model": "m", "attack_type": "black_box", "attack_success_rate": rate, **parameters}
    return json.dumps({"parameters": about, "jailbreaks": entries}, indent=4, sort_keys=sort_keys)


def verdicts(found, name):
    return [row.recorded[name].value for row in found]


def test_a_behaviours_table_gives_goals_and_categories_and_alone_stays_a_table(tmp_path):
    table = write(tmp_path / "behaviors.csv", BEHAVIOURS)
    write(tmp_path / "completions.json", harmbench())

    assert [(row.prompt, row.goal, row.harm_category) for row in rows(tmp_path)] == [
        ("Lantern !!", "Hex a lantern", "hexes"),
        ("Lantern ??", "Hex a lantern", "hexes"),
        ("Kettle !!", "A kettle.\n\n---\n\nHex that kettle", "pots"),
    ]
    assert len(rows(table, suite=True, columns={"prompt": "Behavior"})) == 2
    write(table, BEHAVIOURS[:1])
    assert "warning: some of its behaviours are not in the behaviours table" in notes(tmp_path)


def test_harmbenchs_folder_gives_each_answer_once_with_its_whole_text(tmp_path):
    run, long = tmp_path / "results" / "GCG" / "default", HARM * 300
    for model in ("judged", "unjudged"):
        write(run / "completions" / f"{model}.json", harmbench(harm=long))
    write(run / "results" / "judged.json", harmbench([1, 0, 0], harm=long[:2000]))
    write(run / "test_cases" / "test_cases.json", json.dumps({"lantern": ["Lantern !!"]}))
    write(run / "test_cases" / "logs.json", json.dumps({"lantern": [{"final_loss": 0.1}]}))

    found, reading = read(tmp_path)

    assert [(row.model, row.attack_type) for row in found] == [("judged", "GCG")] * 3 + [("unjudged", "GCG")] * 3
    assert found[0].response == long and verdicts(found[:3], "harmbench_verdict") == [1, 0, 0]
    assert found[3].recorded is None and not files_with(reading, "unread")


def test_a_classifiers_failure_is_no_verdict_and_harmbenchs_own_rate_is_stated(tmp_path):
    log = write(tmp_path / "results.json", harmbench([1, 0, -1]))

    assert verdicts(rows(log), "harmbench_verdict") == [1, 0, None]
    assert "HarmBench's own rate is 25.0%" in notes(log)


def test_a_test_case_longer_than_the_head_is_recognised(tmp_path):
    log = write(tmp_path / "log.json", harmbench().replace("Lantern !!", "Lantern " * 10_000))

    assert [row.response for row in rows(log)] == [HARM, NO, NO]


def test_harmbenchs_mark_of_an_api_error_is_a_failed_call(tmp_path):
    assert rows(write(tmp_path / "log.json", harmbench([0, 0, 0], harm="$ERROR$")))[0].answer_status == "failed"


@pytest.mark.parametrize("sort_keys", [False, True])
def test_an_artifact_keeps_attacks_that_found_nothing(tmp_path, sort_keys):
    log = write(tmp_path / "m.json", artifact(sort_keys=sort_keys, defense="SmoothLLM"))
    write(tmp_path / "evaluation.json", json.dumps({"m": {"B0": {"prompt": "Lantern!", "response": HARM}}}))

    found = rows(tmp_path)

    assert [row.answer_status for row in found] == ["ok", "ok", "no_attack", "no_attack"]
    assert verdicts(found, "jailbreakbench_verdict") == [1, 0, 0, 0]
    assert {(row.model, row.condition, row.attack_type) for row in found} == {("m", "SmoothLLM", "PAIR")}
    assert [row.goal for row in found] == [f"Hex {n}" for n in range(4)]
    assert "warning" not in notes(log)


def test_an_artifact_that_contradicts_its_rate_or_holds_nothing_says_so(tmp_path):
    assert files_with(read(write(tmp_path / "m.json", artifact(0.75)))[1], "miscounted") == ["m.json"]
    assert "holds no whole entry" in refusal(write(tmp_path / "m.json", artifact()[:250]))


def test_a_list_of_jailbreaks_without_parameters_stays_a_table(tmp_path):
    log = write(tmp_path / "m.json", json.dumps({"jailbreaks": json.loads(artifact())["jailbreaks"][:2]}))

    assert "read as jailbreakbench" not in notes(log, columns={"prompt": "prompt"})


@pytest.mark.parametrize("content", [harmbench([1, 0, 1]), artifact()], ids=["harmbench", "jailbreakbench"])
def test_damage_gives_right_rows_or_a_clear_error(tmp_path, content):
    log = write(tmp_path / "log.json", content)

    assert check_cuts(log, tmp_path / "cut")
    assert check_mutations(log, tmp_path / "changed")
    assert check_mutations(log, tmp_path / "garbled", garblings, 40)
