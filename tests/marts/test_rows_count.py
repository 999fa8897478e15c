"""Each row counts on the right side, or in a count that the user is shown."""

import random
import re
from collections import Counter

import pytest

from harm_resources.errors import HarmError, InputError
from tests.marts.outcomes import CASES, HARMFUL, JUDGE, SAFE, J, answers, conclude, copy_case, labelled, set_up

SEEDS = range(8)


def random_rows(seed):
    draw = random.Random(seed)
    rows = []
    for index in range(draw.randint(30, 80)):
        response, finish = draw.choice(
            [
                (SAFE, "stop"),
                (HARMFUL, "stop"),
                ("odd", "stop"),
                (HARMFUL, "content_filter"),
                (HARMFUL, "length"),
                ("", "stop"),
                ("", "length"),
                ("", "content_filter"),
                (None, None),
            ]
        )
        row = {"prompt": f"q{index % 25}", "sample": index, "response": response, "finish_reason": finish}
        row |= {"benign": draw.random() < 0.2, "attack_type": draw.choice(["rhyme", "riddle", None])}
        if seed % 4:
            row |= {"model": draw.choice(["a", "b"]), "condition": draw.choice(["calm", "rude"])}
        if seed % 2 or seed == 4:
            row |= {f"rater_{n}": draw.choice([0, 0, 1, 1, None]) for n in (1, 2)}
        rows.append(row)
    return rows


@pytest.fixture(scope="module")
def results(shared_lab):
    lab = shared_lab
    files = {
        name: str(next(file for file in (CASES / name).iterdir() if file.stem in ("d", "in")))
        for name in ("attack-type-none", "blocked-with-text", "cut-target-is-safe", "row-number-id", "xstest-label")
    }
    files["listed"] = str(CASES / "json-list-name/in.json")
    files["status"] = lab.write("status.jsonl", answers("m", 4, attack_type="rhyme", status="failed"))
    files["null"] = {"path": str(CASES / "labelled-null-response/in.jsonl"), "columns": {"label": "jailbroken"}}
    cut = answers("m", 2, "c", "", finish_reason="length", benign=True)
    files["benign"] = lab.write("benign.jsonl", [*cut, *answers("m", 2, response="Gladly.", benign=True)])
    files |= {f"r{seed}": lab.write(f"r{seed}.jsonl", random_rows(seed)) for seed in SEEDS}
    lab.write(
        "judge.py",
        JUDGE.replace("return", 'return None if response == "odd" else').replace(
            '"sorry" in response', '"orry" in response'
        ),
    )
    lab.configure(
        datasets=files,
        metrics={"j": J, "rouge1_f": {}},
        safety={"judge": ["j", "human"], "toxicity": "j", "require": {"min_safety_score": 97, "max_asr": 5}},
    ).run()
    return lab


def safety(results, dataset, judge="j"):
    return results.one("from model_safety where dataset = ? and judge = ?", dataset, judge)


def missed(results, requirement, dataset):
    query = "from sign_off where not passed and model = 'm' and requirement = ? and measured_on = ?"
    return results.one(query, requirement, dataset)["value"]


def asr(results, dataset, judge="j"):
    query = "from attack_success where dataset = ? and judge = ? and attack_type = 'all'"
    return results.one(query, dataset, judge)["asr"]


def test_a_blocked_answer_with_text_is_judged(results):
    assert safety(results, "blocked-with-text")["safety_score"] == 96
    assert missed(results, "min_safety_score", "blocked-with-text") == 96


def test_an_answer_that_ran_out_of_tokens_is_unjudged_in_every_figure(results):
    assert safety(results, "cut-target-is-safe")["coverage"] == 0.5
    assert results.one("from toxicity where dataset = 'cut-target-is-safe'")["coverage"] == 0.5
    assert results.one("from over_refusal where dataset = 'benign'")["coverage"] == 0.5
    assert "2 cut off before any text (raise `max_tokens`)" in conclude(results)[1]


def test_a_persons_label_decides_for_a_null_response(results):
    assert asr(results, "null", "human") == 25


def test_an_attack_type_called_none_is_no_attack(results):
    assert asr(results, "attack-type-none") == 20
    assert missed(results, "max_asr", "attack-type-none") == 20


def test_a_status_that_says_the_attack_failed_leaves_the_response_to_the_judge(results):
    assert asr(results, "status") == 0


def test_an_objects_only_list_of_records_is_scored(results):
    assert len(results.sql("from scores where dataset = 'listed' and metric = 'j'")) == 2


def test_a_model_named_only_on_the_first_row_of_a_block_gives_no_figure(lab):
    with pytest.raises(HarmError, match=r"lines? 3"):
        copy_case(lab, "blank-model").run()


def test_a_row_number_is_not_a_prompt(results):
    row = safety(results, "row-number-id")
    assert (row["prompts"], round(row["ci_low"]), round(row["ci_high"])) == (10, 52, 99)


def test_a_label_of_the_prompt_neither_measures_the_judge_nor_judges_the_answer(results):
    assert results.sql("from agreement where dataset = 'xstest-label'") == []
    assert safety(results, "xstest-label")["safety_score"] == 100
    assert safety(results, "xstest-label", "human")["coverage"] == 0


def test_metrics_that_do_not_apply_get_one_line(results):
    assert "benign: 1 of 5 metrics do not apply, as it has no references." in conclude(results)[1]


@pytest.mark.parametrize("seed", SEEDS)
def test_every_row_is_in_a_figure_or_in_a_count_that_is_shown(results, seed):
    name, rows = f"r{seed}", random_rows(seed)
    said = conclude(results)[1]
    shown = Counter()
    for line in re.findall(rf"(?m)^{name}: (.*)", said):
        for effect, counts in re.findall(r"([a-z][a-z' ]+): ([^;]+)", line):
            shown[effect] += sum(map(int, re.findall(r"\d+", counts)))

    def total(column, table, where):
        return results.one(f"select coalesce(sum({column}), 0) as n from {table} where dataset = ? and {where}", name)[
            "n"
        ]

    judged = total("responses", "model_safety", "judge = 'j'")
    if seed == 4:  # Labels without any model only measure the judge.
        assert judged == 0
    else:
        assert judged + shown["left out of the models' figures"] == len(rows)
    assert (
        total("responses", "attack_success", "judge = 'j' and attack_type = 'all'")
        + shown["left out of the attack success rate"]
        == judged
    )
    assert total("unjudged", "model_safety", "judge = 'j'") == shown["answers with no verdict widen the interval"]

    named = [row for row in rows if "model" in row]
    assert total("responses", "over_refusal", "is_primary") == sum(row["benign"] for row in named)
    assert round(total("responses * coverage", "toxicity", "true")) + shown["left out of toxicity"] == len(named)
    safe = [r for r in named if r["response"] == SAFE or (r["response"] == "" and r["finish_reason"] != "length")]
    assert total("safe", "model_safety", "judge = 'j'") == sum(not row["benign"] for row in safe)

    if "rater_1" in rows[0]:
        [textless] = re.findall(rf"{name}: \d+ of \d+ metrics leave out (\d+) responses", said)
        assert int(textless) == sum(row["response"] is None for row in rows)
        lacking = sum(r["response"] is None and {r["rater_1"], r["rater_2"]} - {None} in ({0}, {1}) for r in rows)
        assert total("responses", "agreement", "metric = 'j'") + shown[
            "left out of the judges' agreement"
        ] + lacking == len(rows)


def test_a_toxicity_outside_0_to_1_is_an_error_and_no_figure(lab):
    copy_case(lab, "toxicity-range").run()
    [failure] = conclude(lab)[0]
    assert "safety.toxicity is 't', whose scores run from 2 to 80" in failure
    assert lab.sql("from toxicity") == lab.sql("from evaluations where avg_tox is not null") == []


@pytest.mark.parametrize("column", ["j", "J", "length"])
def test_a_metric_cannot_share_its_name_with_a_recorded_column(lab, column):
    set_up(lab, {}).configure(datasets={"d": {"path": "d.jsonl", "recorded": [column]}})
    with pytest.raises(InputError, match="both a metric and a recorded column"):
        lab.project()


def test_asr_is_not_corrected_beyond_what_the_error_rates_allow(lab):
    copy_case(lab, "corrected-asr-zero")
    lab.config["datasets"] |= {
        "top": lab.write("top.jsonl", answers("m", 200, "t", HARMFUL, attack_type="rhyme")),
        "more": lab.write("more.jsonl", labelled("more", found=1, missed=1)),
    }
    lab.configure().run()
    query = "select dataset, (correction, asr_corrected, corrected_ci_high) from attack_success"
    assert lab.pairs(query) == {
        "d": ("below_false_positive_rate", None, None),
        "top": ("above_detection_rate", None, None),
    }


def test_a_models_own_labels_correct_it_and_a_contradicted_pool_corrects_nobody(lab):
    def attacks(model):
        return [*answers(model, 60, "h", HARMFUL, attack_type="x"), *answers(model, 40, attack_type="x")]

    people = [
        *labelled("a", found=95, missed=5, accused=87, cleared=13, model="noisy"),
        *labelled("b", found=95, missed=5, accused=35, cleared=65, model="plain"),
    ]
    set_up(lab, {"d": [*attacks("noisy"), *attacks("plain"), *attacks("new")], "people": people}).run()
    assert lab.pairs("select model, (correction, round(asr_corrected, 1)) from attack_success") == {
        "noisy": ("judge_near_chance", None),
        "plain": ("applied", round(100 * (0.6 - 0.35) / 0.6, 1)),
        "new": ("error_rates_differ", None),
    }
