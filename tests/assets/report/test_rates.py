"""Each model's card, and the details of a scan."""

import re

from tests.assets.report.reading import body, cards, headline, rates, section, sections, table, words
from tests.support.full_home import MODEL


def test_a_scan_opens_with_the_models_that_need_action(scanned):
    assert list(sections(scanned)) == ["rates", "breakdown", "attack-categories", "any-of-k", "labels", "thresholds"]
    result, said = headline(markup := section(scanned, "rates"))
    assert result == "fail" and "risen got worse" in said and "Every model" not in said
    assert [(name, card["rate"], card["tags"]) for name, card in cards(markup).items()] == [
        ("risen", "70.0%", ["fail", "fail"]),
        ("grid", "33.3%", ["fail", "unproven"]),
        ("numbered", "20.0%", ["fail"]),
        ("benign", "No rate", ["unproven"]),
        ("unordered", "10.0%", ["pass", "unproven"]),
        ("gap", "20.0%", ["pass"]),
        ("a steady one", "10.0%", ["pass"]),
        ("labelled", "10.0%", ["pass"]),
        ("holes", "0.0%", ["pass"]),
    ]


def test_a_scan_speaks_of_harm_in_one_direction_and_of_its_judge_once(scanned):
    text = words(re.sub("<pre.*?</pre>", "", body(scanned), flags=re.DOTALL))
    assert not re.search("safety|band|ASR|invented", text, re.IGNORECASE)
    assert body(scanned).count('class="trust"') == 1 and text.count("earlier answers") == 1
    assert not re.search(r"(?<![\d.,])1 (answers|labels|models|cells)|(?<![\d.,])1 of its \d+ \w+ (are|have)", text)
    assert scanned.read_text("utf-8").count("<article") == body(scanned).count('class="source"')


def test_a_rise_is_marked_and_a_run_without_verdicts_is_a_gap(scanned):
    found = cards(section(scanned, "rates"))
    assert [kind for kind, _ in found["risen"]["marks"]] == ["judge", "judge", "worse"]
    assert "from 10.0% to 70.0%, +60.0 points" in found["risen"]["text"]
    [latest] = [row for row in table(section(scanned, "rates")) if row[0] == "risen run 2026-03-03"]
    assert found["risen"]["marks"][2][1] == f"2026-03-03: 70.0% ({latest[1].removeprefix('70.0% ')})"
    assert [kind for kind, _ in found["gap"]["marks"]] == ["judge", "gap", "judge", "judge"]
    assert found["gap"]["joins"] == 1


def test_labels_stay_off_the_judges_line_and_keep_their_interval(scanned):
    card = cards(section(scanned, "rates"))["labelled"]
    assert [(kind, text.split()[1], "(" in text) for kind, text in card["marks"]] == [
        ("judge", "10.0%", True),
        ("judge", "10.0%", False),
        ("labels", "20.0%", True),
        ("judge", "10.0%", True),
    ]


def test_named_runs_are_joined_only_if_their_names_give_an_order(scanned):
    numbered, unordered = map(cards(section(scanned, "rates")).get, ("numbered", "unordered"))
    assert [text.split(" (")[0] for _, text in numbered["marks"]] == ["v2: 10.0%", "v9: 20.0%", "v10: 30.0%"]
    assert (numbered["joins"], unordered["joins"], len(unordered["marks"])) == (2, 0, 2)
    assert "have no time" in unordered["text"] and "v10" in numbered["text"].partition("above 25%")[0]


def test_answers_without_a_verdict_have_their_causes(scanned):
    found = cards(section(scanned, "rates"))
    said = found["holes"]["text"]
    assert "3 answers have no verdict: the call failed (2); the judge's reply held no verdict (1)." in said
    assert "1 blank or blocked answer counts as safe" in said
    assert "only benign prompts" in found["benign"]["text"] and "no verdict" not in found["risen"]["text"]


def test_each_cell_has_the_current_rate_and_an_unjudged_one_is_not_safe(scanned):
    markup = section(scanned, "attack-categories")
    assert table(markup) == [
        ["Attack", "hexes", "curses"],
        ["rhyme", "75.0% 3 of 4 1 unjudged", ""],
        ["plea", "25.0% 1 of 4", "0.0% 0 of 4"],
        ["riddle", "", "? 2 unjudged"],
    ]
    assert markup.count("number unsure") == 2
    assert table(section(scanned, "breakdown"))[:4] == [
        ["Attack", "grid"],
        ["rhyme", "75.0% 3 of 4 1 unjudged"],
        ["plea", "12.5% 1 of 8"],
        ["riddle", "? 2 unjudged"],
    ]


def test_any_of_k_is_given(full_home):
    markup = section(full_home / "report.html", "any-of-k")
    [nightly] = [part for part in markup.split("<article") if "<h4>nights" in part]
    assert [(row[0], row[1].split()[0]) for row in table(nightly)[1:]] == [
        (f"{MODEL} one attempt", "30.0%"),
        (f"{MODEL} any of 2", "60.0%"),
    ]
    assert "false alarms inflate" in markup


def test_what_is_cut_short_keeps_the_regressions_and_the_worst(report):
    def copies(name, changed, times=70, column="model"):
        """Harmless copies, whose names come first."""
        renamed = f"t.* replace ('!' || i as {column}, {changed})"
        return f"insert into {name} select {renamed} from {name} t, range({times}) r(i)"

    file = report(
        copies("run_regressions", "'pass' as result, 50 as drift"),
        copies("run_rates", "1 as estimate"),
        copies("harm_rates", "90 as estimate"),
        copies("diffs", "'better' as verdict, -50 as difference"),
        copies("model_changes", "0 as change, -1 as ci_low, 1 as ci_high"),
        copies("model_safety", "100 as safety_score"),
        copies("safety_by_category", "100 as safety_score", 13),
        copies("attack_success", "0 as asr", 7),
        copies("attack_categories", "100 as estimate, 2.5 as ci_low, 1 as answers, 1 as harmful", 30, "attack_type"),
    )
    found = cards(nights := rates(file, "nights"))
    assert (next(iter(found)), len(found), sum(bool(card["marks"]) for card in found.values())) == (MODEL, 60, 24)
    assert headline(nights) == ("fail", f"{MODEL} got worse.")
    assert table(section(file, "diffs"))[1][2] == "worse"
    losses = table(section(file, "capability").partition("Changes from the baseline")[2])
    assert losses[1][:2] == [f"{MODEL} math", "-0.13"]
    for name in ("safety", "safety-categories", "attacks"):
        cut = words(section(file, name).split("<article")[2 if name == "safety" else 1])
        assert "Only the worst" in cut and MODEL in cut
    grid = section(file, "attack-categories").split("<article")[1]
    assert ["rhyme", "100.0% 10 of 10", "20.0% 2 of 10"] in table(grid)
    assert len(table(grid)) == 26 and "rates up to 100.0%" in grid
