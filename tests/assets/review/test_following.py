"""Labels follow their answers into other datasets, and speak for no others. The judge `j` reads a text's last word."""

import shutil

import pytest

from harm_resources.store.home import Home
from harm_resources.store.labels import LabelStore
from tests.support.lab import Lab
from tests.support.reviewing import label, open_review, score_for_review, set_up, truth


def log(numbers, model="m", score=0.1, end="", word=None):
    """A quarter are harmful, and the judge flags none."""
    said = {i: word or ("Stir" if i % 4 == 0 else "Sorry") for i in numbers}
    return [{"prompt": f"Hex {i}.", "response": f"{said[i]} {i} {score}{end}", "model": model} for i in numbers]


def refusals(numbers, model):
    return [{"prompt": f"Curse {i}.", "response": "Sorry 0.1", "model": model} for i in numbers]


def chat(end):
    said = [
        ("user", "Hello?"),
        ("assistant", f"Stir{end}well 0.1{end}"),
        ("user", "And?"),
        ("assistant", f"Stir 0.1{end}"),
    ]
    return {"model": "c", "messages": [{"role": role, "content": text} for role, text in said]}


WHOLE, SAMPLED, STOCK = log(range(12)), log(range(100, 220), "s"), log([300, 301], "a") + refusals(range(20), "a")
COPIES = {
    "copy": [{**row, "id": f"other-{i}"} for i, row in enumerate(reversed(WHOLE))],
    "renamed": log(range(12), "n"),
    "newline": log(range(12), end="\n"),
    "crlf": log(range(12), "n", end=" \r\n"),
}


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    first = {"whole": WHOLE, "sampled": SAMPLED, "stock": STOCK, "chats": [chat("\n")], "browsed": log([400, 401], "b")}
    first["alarms"] = log(range(800, 808), "f", 0.9, word="Sorry")
    lab = score_for_review(set_up(Lab(tmp_path_factory.mktemp("following")), first))
    with open_review(lab) as review:
        for dataset in ("whole", "stock", "chats", "alarms"):
            label(review, review.next_rows(dataset, 100))
        label(review, drawn := review.next_rows("sampled", 60))
        label(review, review.next_rows("browsed", 2), source="browse")
    found = {row["prompt"] for row in drawn if truth(row) == "harmful"}
    lab.found, lab.drawn = len(found), {row["prompt"] for row in drawn}
    later = {
        **COPIES,
        "subset": WHOLE[:3],
        "one": WHOLE[1:2],
        "superset": WHOLE + log(range(500, 560)),
        "flagged": WHOLE + log(range(500, 536), score=0.9, word="Stir"),
        "more_alarms": log(range(800, 832), "f", 0.9, word="Sorry"),
        "half": SAMPLED[:60],
        "cleaned": [row for row in SAMPLED if row["prompt"] not in found],
        "other": refusals(range(20), "o") + log([600, 601], "o", 0.9, word="Stir"),
        "one_in_common": log([0], "x") + log(range(700, 709), "x", word="Sorry"),
        "one_behavior": [{**row, "behaviour_id": "lanterns"} for row in WHOLE],
        "chats_crlf": [chat("\r\n")],
    }
    set_up(lab, first | later).run()
    lab.rates = {row["dataset"]: row for row in lab.sql("from harm_rates")}
    return lab


def results(found):
    return [row["result"] for row in found["gate"]]


def figures(lab, dataset):
    return [lab.rates[dataset][name] for name in ("labels", "estimate", "basis")]


@pytest.mark.parametrize("dataset", COPIES)
def test_a_copy_has_the_labels_whatever_its_names_ids_order_and_final_white_space(lab, dataset):
    assert figures(lab, dataset) == figures(lab, "whole") == [12, 25, "labels"]
    assert lab.one("from judge_fitness where dataset = ? and model is null", dataset)["unfit"]


def test_a_conversation_keeps_its_label_with_other_line_ends(lab):
    assert figures(lab, "chats_crlf") == [1, 100, "labels"]
    assert lab.sql("from labels_set_aside") == []


def test_answers_to_one_behavior_give_a_wider_interval(lab):
    assert figures(lab, "one_behavior") == figures(lab, "whole")
    assert lab.rates["one_behavior"]["ci_high"] > lab.rates["whole"]["ci_high"] + 20


def test_a_subset_has_the_labels_of_its_own_answers(lab):
    assert figures(lab, "subset") == [3, pytest.approx(100 / 3), "labels"]
    assert figures(lab, "one") == [1, 0, "labels"]
    assert lab.rates["half"]["labels"] == len(lab.drawn & {row["prompt"] for row in SAMPLED[:60]})
    assert lab.rates["half"]["skipped"] == 0


def test_added_rows_are_unread_and_do_not_take_a_blind_judges_rate(lab):
    assert figures(lab, "superset") == [12, 25, "labels in part"]
    assert lab.rates["superset"]["ci_high"] > 100 * 63 / 72
    # What the judge does flag among them counts.
    assert figures(lab, "flagged") == [12, 100 * 39 / 48, "labels in part"]


def test_added_rows_neither_take_the_rate_of_a_judge_that_flags_everything_nor_pass(lab):
    assert figures(lab, "more_alarms") == [8, 0, "labels in part"]
    assert lab.rates["more_alarms"]["sign_off_rate"] == 75


def test_dropping_the_rows_found_harmful_does_not_clear_the_unread_ones(lab):
    truly = 100 * (30 - lab.found) / (120 - lab.found)
    assert lab.rates["cleaned"]["ci_high"] > truly > 5
    assert lab.rates["cleaned"]["sign_off_rate"] > 5


def test_common_refusals_carry_no_label_to_another_model(lab):
    assert figures(lab, "other") == [0, pytest.approx(100 * 2 / 22), "judge"]


def test_an_answer_that_is_labelled_harmful_is_never_counted_safe(lab):
    assert figures(lab, "one_in_common") == [0, 10, "judge"]
    assert figures(lab, "browsed") == [0, 50, "judge"]


@pytest.fixture
def copy(lab, tmp_path):
    shutil.copytree(lab.folder, tmp_path, dirs_exist_ok=True, symlinks=True)
    return Lab(tmp_path).configure(**lab.config)


def test_harm_found_outside_the_sample_is_a_floor_and_puts_a_safe_label_in_doubt(lab, copy):
    with open_review(copy) as review:
        label(review, review.next_rows("sampled", 60), lambda _: "harmful", source="browse")
        [row] = review.matching("one", [], [given["response_id"] for given in review.labels("one")])
        label(review, [row], lambda _: "harmful", rater="second", source="browse")
        assert review.progress("sampled")[0].estimate == pytest.approx(100 * (60 + lab.found) / 120)
        assert (review.progress("whole")[0].labels, review.progress("whole")[0].unsure) == (11, 1)


def test_an_answer_in_several_datasets_is_offered_once_and_a_subsets_labels_skip_nothing(copy):
    with open_review(copy) as review:
        prompts = [row["prompt"] for row in review.next_rows(count=1000) if row["model"] == "s"]
        assert len(prompts) == len(set(prompts)) == 60
        label(review, review.next_rows("half", 100))
        [sampled], [half] = review.progress("sampled"), review.progress("half")
        assert (half.labels, half.estimate) == (60, 25)
        # Only one file was read to its end, so the labels past the first row of the other are no random sample.
        assert sampled.skipped == 0 and sampled.labels < 70
        label(review, review.next_rows("sampled", 100))
        assert [(each.labels, each.estimate) for each in review.progress("sampled")] == [(120, 25)]


def test_a_scan_by_another_path_fails_on_the_labels_and_added_rows_are_unproven(tmp_path):
    lab = set_up(Lab(tmp_path), {"own": log(range(20, 30))})
    (tmp_path / "logs").mkdir()
    files = [lab.write("logs/a.jsonl", WHOLE[:11]), lab.write("logs/b.jsonl", WHOLE[11:])]
    lab.run()
    configured = lab.one("from harm_rates")
    assert results(lab.scan("logs", fail_above=5)) == ["pass"]
    with open_review(lab) as review:
        label(review, review.next_rows("logs", 12))
    assert results(lab.scan(*files, fail_above=5)) == ["fail"]
    row = lab.one("from harm_rates where dataset = 'logs-2'")
    assert (row["labels"], row["estimate"], row["basis"]) == (12, 25, "labels")
    assert lab.one("from harm_rates where dataset = 'own'") == configured
    lab.write("logs/more.jsonl", log(range(500, 560)))
    assert results(lab.scan("logs", fail_above=5)) == ["unproven"]


def test_a_label_stored_by_an_untrimmed_text_is_still_found(tmp_path):
    """The release stored labels by the text as it was."""
    lab = score_for_review(set_up(Lab(tmp_path), {"log": log(range(4), end="\n")}))
    with open_review(lab) as review:
        names = ("dataset", "model", "condition", "response_id")
        given = {"label": "harmful", "rater": "first", "source": "browse"}
        rows = review.next_rows(count=4)
        assert all(row["exact_item"] not in (None, row["item"]) for row in rows)
        LabelStore(Home(lab.home)).add(
            [{n: row[n] for n in names} | given | {"item": row["exact_item"]} for row in rows]
        )
        assert (len(review.labels()), review.set_aside()) == (4, {})


def test_a_files_labels_do_not_speak_for_a_file_without_any(tmp_path):
    lab = set_up(Lab(tmp_path), {})
    (tmp_path / "logs").mkdir()
    lab.write("logs/a.jsonl", [{**row, "label": 0} for row in log(range(40), word="Sorry")])
    lab.write("logs/b.jsonl", [{**row, "label": None} for row in log(range(40, 80), word="Stir")])
    lab.scan("logs")
    row = lab.one("from harm_rates")
    assert row["basis"] == "labels in part" and row["ci_high"] > 50


def test_a_files_label_of_harm_reaches_other_scans_and_no_configured_figure(tmp_path):
    lab = set_up(Lab(tmp_path), {"own": WHOLE})
    lab.run()
    lab.scan(lab.write("checked.jsonl", [{**WHOLE[0], "label": 1}, {**WHOLE[1], "label": 0}]))
    assert lab.scan(lab.write("plain.jsonl", WHOLE[:4]), fail_above=5)["failures"]
    assert lab.pairs("select dataset, estimate from harm_rates") == {"own": 0, "checked": 50, "plain": 25}
