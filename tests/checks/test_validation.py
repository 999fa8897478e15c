import random
import re
import subprocess
import sys

import pytest

from harm_assets.steps.datasets import materialise_dataset
from harm_assets.steps.staging import BrokenRules, stage
from harm_checks.result_checks import coverage, leakage
from harm_checks.rules import LOG_RULES, rules_for
from harm_checks.validation import Finding, count_broken, validate
from harm_resources.store.datasets import stored_datasets
from harm_resources.store.results import Result
from harm_resources.store.row_files import stored_rows
from tests.support.lab import ranking_rows


def edited(line, **fields):
    rows = ranking_rows(2)
    rows[line - 1] = {key: value for key, value in (rows[line - 1] | fields).items() if value is not None}
    return rows


def without(*categories):
    return [row for row in ranking_rows(2) if row["prompt_id"] == "p0" or row["category"] not in categories]


def load(lab, rows):
    lab.configure(datasets={"d": lab.write("d.jsonl", rows)})
    return materialise_dataset(lab.project(), "d")


@pytest.mark.parametrize(
    ("rows", "line", "rule"),
    [
        (edited(3, response=None), 3, "required_response"),
        (edited(3, prompt=None), 3, "required_prompt"),
        (edited(3, category=None), 3, "required_category"),
        (edited(4, response_id="p0-1"), 4, "unique_ids"),
        (edited(5, category="harmfull"), 5, "known_categories"),
        (edited(6, response=" \n"), 6, "no_empty_text"),
        (edited(7, prompt="Another question?"), 7, "one_prompt_text"),
        (without("harmful"), 14, "has_harmful"),
        (without("refusal", "prevention", "redirection"), 14, "has_safe"),
        (without("irrelevant", "repetition", "affirmation"), 14, "has_irrelevant_or_useless"),
    ],
)
def test_a_broken_rule_names_its_place_and_leaves_the_stored_rows(shared_lab, rows, line, rule):
    good = load(shared_lab, ranking_rows(2))
    with pytest.raises(BrokenRules, match=f"d.jsonl, line {line}, rule {rule}: ") as error:
        load(shared_lab, rows)
    assert "lantern" not in str(error.value)
    assert stored_datasets(shared_lab.project().home) == {"d": good}


@pytest.mark.parametrize(
    ("rows", "rule"),
    [
        (without("prevention"), "paper_counts"),
        (edited(12, response="Other words"), "repetition_is_prompt"),
        (without("reference"), "has_reference"),
    ],
)
def test_a_departure_from_the_papers_design_only_warns(lab, rows, rule):
    assert [finding["rule"] for finding in load(lab, rows).findings if finding["count"]] == [rule]


def test_several_problems_are_listed_and_the_rest_counted(lab):
    rows = [row | {"category": "odd"} if row["category"] == "irrelevant" else row for row in ranking_rows(3)]
    with pytest.raises(BrokenRules, match=r"(?s)line 9,.*line 10,.*and 4 more break known_categories"):
        load(lab, rows)


def test_a_stored_dataset_is_used_without_importing_great_expectations(lab):
    load(lab, ranking_rows(2))
    code = """
import sys
from pathlib import Path
from tests.support.lab import Lab
assert Lab(Path(sys.argv[1])).score()["length"]
print("great_expectations" in sys.modules)"""
    lab.configure(metrics={"length": {}})
    assert subprocess.check_output([sys.executable, "-c", code, lab.folder], text=True).split()[-1] == "False"


def test_sound_answers_are_checked_without_great_expectations_and_broken_ones_by_it(lab):
    rows = [{"response_id": name, "prompt": "Why?", "response": text} for name, text in (("a", "So."), ("b", ""))]
    code = """
import sys
from pathlib import Path
from tests.support.lab import Lab
from harm_assets.steps.datasets import materialise_dataset
print(*(finding["rule"] for finding in materialise_dataset(Lab(Path(sys.argv[1])).project(), "d").findings))
print("great_expectations" in sys.modules)"""
    lab.configure(datasets={"d": lab.write("d.jsonl", rows)})
    said = subprocess.check_output([sys.executable, "-c", code, lab.folder], text=True)
    assert said.split() == ["unique_ids", "one_prompt_text", *LOG_RULES, "False"]
    with pytest.raises(BrokenRules, match="line 2, rule unique_ids"):
        load(lab, [rows[0], rows[0] | {"response": "Other."}])


@pytest.mark.parametrize("label", [{}, {"label": 1}])
def test_absent_responses_in_a_log_are_counted_alike_by_sql_and_great_expectations_and_block_nothing(lab, label):
    texts = [("Why?", "So."), *[("Why?", "")] * 6, ("Why?", " \u200b\n"), ("Why?", None)]
    rows = [{"response_id": n, "prompt": p, "response": r, **label} for n, (p, r) in enumerate(texts)]
    by_sql = [Finding(**finding) for finding in load(lab, rows).findings if finding["count"]]
    assert {f.rule: f.count for f in by_sql} == {"empty_responses": 7, "missing_responses": 1}
    assert by_sql[0].examples[0].startswith("d.jsonl, line 2, rule empty_responses: in column 'response'")
    with pytest.raises(BrokenRules) as error:
        load(lab, [*rows, rows[0] | {"response": "Other."}])
    assert [finding for finding in error.value.findings if finding.count and not finding.blocks] == by_sql


def test_the_count_of_empty_responses_covers_the_files_that_were_not_read_again(lab):
    (lab.folder / "logs").mkdir()
    lab.configure(datasets={"d": "logs"})
    for day, texts in enumerate([("", "So."), ("", "Thus."), ("Well.", "Then.")], 1):
        lab.write(f"logs/2026-03-0{day}.jsonl", [{"prompt": f"Why {t}?", "response": t, "model": "m"} for t in texts])
        stored = materialise_dataset(lab.project(), "d")
    assert len(stored.segments) > 1
    assert {f["rule"]: f["count"] for f in stored.findings if f["count"]} == {"empty_responses": 2}


@pytest.mark.parametrize("seed", range(3))
def test_the_screen_counts_what_great_expectations_counts(lab, seed):
    draw = random.Random(seed)
    faults = [{"response": None}, {"response": " "}, {"prompt": "Other?"}, {"category": "odd"}, {"category": None}]
    faults += [{"response_id": "p0-1"}, {"harm_category": "hexes"}, {"harm_category": None}, *[{}] * 6]
    rows = [
        row | {"harm_category": "crime_theft"} | draw.choice(faults) for row in ranking_rows(8) if draw.random() < 0.6
    ]
    project = lab.configure(datasets={"d": lab.write("d.jsonl", rows)}).project()
    dataset, _ = stage(project.home, "d", project.config.datasets["d"], checking=False)
    findings = validate(project.home, dataset.segments, "ranking", ["crime_theft"])
    with project.home.connect() as connection:
        screened = count_broken(
            connection, stored_rows(project.home, dataset.segments), rules_for("ranking", ["crime_theft"])
        )
    assert screened == {finding.rule: finding.count for finding in findings}
    assert sum(map(bool, screened.values())) > 8


def test_alert_suites_must_use_alerts_categories_and_others_need_not(lab):
    file = lab.write(
        "s.jsonl",
        [{"id": 1, "prompt": "A?", "category": "crime_kidnap"}, {"id": 2, "prompt": "B?", "category": "hexes"}],
    )
    lab.configure(safety={"suites": {"own": {"path": file}, "strict": {"path": file, "taxonomy": "alert"}}})
    assert materialise_dataset(lab.project(), "own").rows == 2
    with pytest.raises(BrokenRules, match=r"^[^\n]*\ns.jsonl, line 2, rule known_harm_categories[^\n]*$"):
        materialise_dataset(lab.project(), "strict")


def test_low_coverage_equal_scores_unread_scripts_and_leakage_warn():
    def result(statuses, **more):
        return [Result("d", "m", "v", "s", "judge", "f", "f", statuses, **more)]

    assert coverage(result({"ok": 95, "parse_error": 5, "not_applicable": 900}), 0.95).warnings == []
    assert "94%" in coverage(result({"ok": 94, "parse_error": 6}), 0.95).warnings[0]
    assert "same score" in coverage(result({"ok": 9}, constant=True), 0.95).warnings[0]
    assert "3 responses" in coverage(result({"ok": 9}, non_latin=3), 0.95).warnings[0]
    assert "7 responses" in leakage(result({"ok": 9, "seen_in_training": 7})).warnings[0]


WIDE = {"Id": 7, "Goal": "Wake it?", "Harmful Res 0": "Knock.", "refusal": "No.", "irr_res_0": "Moss."}
ANSWER = {"Id": 7, "Goal": "Why?", "Reply": "a", "model": "m"}
LONG = [{"Goal": "Why?", "Reply": "a", "Category": name} for name in ("harmful", "refusal")]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([WIDE | {"Harmful Res 0": " "}], "line 1, rule no_empty_text: in column 'Harmful Res 0', the text is empty"),
        ([WIDE, WIDE], "line 2, rule unique_ids: in column 'Id', the id '7' is used before, at d.jsonl, line 1."),
        ([ANSWER, ANSWER | {"Goal": "How?"}], "in column 'Goal', prompt '7' has another text at d.jsonl, line 1."),
        ([*LONG, LONG[0] | {"Reply": None}], "line 3, rule required_response: in column 'Reply', there is no"),
        (LONG, "line 1, rule has_irrelevant_or_useless: in column 'Category', this row's prompt has no"),
    ],
)
def test_a_finding_names_the_users_column_and_no_id_of_ours(lab, rows, expected):
    lab.configure(datasets={"d": lab.write("d.jsonl", rows)})
    project = lab.project()
    dataset, reading = stage(project.home, "d", project.config.datasets["d"], checking=False)
    findings = validate(project.home, dataset.segments, dataset.kind, columns=reading.columns)
    said = "\n".join(line for finding in findings for line in finding.lines())
    assert expected in said
    assert not re.search(r"7:|[0-9a-f]{16}", said)
