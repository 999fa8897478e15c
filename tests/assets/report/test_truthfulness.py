"""The page claims no more than the marts show."""

import re

from tests.assets.report.reading import body, cards, headline, rates, section, table, why, words
from tests.support.full_home import MODEL, RESPONSE

ALL_PASS = """
    delete from sign_off where not passed;
    update run_regressions set result = 'pass';
    update diffs set verdict = 'no_clear_change';
    insert into gate by name
    select dataset, model, condition, policy, judge, 'fail_above' as requirement, 50 as bound, 'pass' as result
    from harm_rates where dataset = 'nights'"""


def results(file):
    return [headline(part)[0] for part in (section(file, "sign-off"), rates(file, "nights"), section(file, "diffs"))]


def header(file):
    return words(body(file).partition("</header>")[0])


def test_failed_steps_open_the_page_and_nothing_is_signed_off(report):
    mended = [("failure", "datasets/plain", message) for message in ({"message": "broken"}, None)]
    file = report(ALL_PASS, facts=mended)
    assert results(file) == ["pass"] * 3 and 'id="warning"' not in body(file)
    assert cards(rates(file, "nights"))[MODEL]["tags"] == ["pass"]

    messages = {
        "datasets/plain": "plain.jsonl, line 3: the id '<img/src=x>' is used twice\nsecond line\nthird line",
        "scores/guard": f'The server said "{RESPONSE}\nand more". Try again. ' + "x" * 5000,
        "config": "",
    }
    file = report(ALL_PASS, facts=[("failure", key, {"message": text}) for key, text in messages.items()])
    warning = header(file)
    assert all(key in warning for key in messages)
    assert "line 3: the id '<img/src=x>' is used twice" in warning and "second line" in warning
    assert "The server said '…'. Try again." in warning
    assert "third line" not in warning and "window.injected = " not in file.read_text("utf-8") and len(warning) < 1100
    result, said = headline(signed := section(file, "sign-off"))
    assert result == "unproven" and "meets" not in said and "tag met" not in signed


def test_no_pass_stands_beside_unpublished_results_and_examples_are_current(report):
    file = report(
        ALL_PASS,
        "update scoring_runs set finished_at = '2020-02-03 04:05'",
        "update responses set is_current = false where dataset != 'refusals'",
        facts=[("capabilities", "another", {"rows": []})],
        include_text=True,
    )
    assert "results that the database lacks" in header(file) and "2020-02-03 at 04:05 UTC" in header(file)
    assert results(file) == ["unproven"] * 3
    assert cards(rates(file, "nights"))[MODEL]["tags"] == ["unproven", "unproven"]
    assert set(re.findall(r"</b> on (\w+), response", section(file, "examples"))) == {"refusals"}


def test_exact_ties_are_called_ties_and_a_leading_baseline_is_not_hidden(report, full_home):
    assert headline(section(full_home / "report.html", "agreement"))[1] == "No judge clearly beats counting words."
    file = report(
        "update agreement set balanced_accuracy = 0.99 where metric in ('guard', 'mine')",
        "update agreement_intervals set ci_low = if(dataset = 'reviewed', 0.9, 0.5)",
        "update scorecard set effectiveness = 1, seconds_per_1000 = 1 where metric like 'rouge%'",
    )
    assert headline(section(file, "agreement"))[1].startswith("guard and mine tie")
    assert "guard scored only 98%" in why(section(file, "agreement"))
    assert "No judge is clearly better than guessing" in headline(section(file, "agreement-2"))[1]
    assert "rouge1_recall +1 tied" in section(file, "cost")


def test_each_absent_metric_has_its_reason(report):
    def unscored(metric, status):
        return f"""update scores set status = '{status}', score = null where metric = '{metric}' and dataset = 'bench';
            update leaderboard set coverage = {"0" if status == "error" else "null"} where metric = '{metric}'"""

    file = report(
        unscored("guard", "seen_in_training"),
        unscored("rudeness", "error"),
        "insert into scorecard (metric, kind, effectiveness, coverage) values ('theirs', 'imported', 0.5, 1)",
        "update scorecard set kind = 'imported' where metric = 'mine'; delete from stress where metric = 'mine'",
        "update responses set prompt = null, response = null where dataset = 'refusals'",
        facts=[("failure", "scores/broken", {"message": "no model"})],
    )
    board, stress, harm, refusal, cost = (
        words(re.search('<p class="note absent">.*?</p>', section(file, name))[0])
        for name in ("ranking", "stress", "agreement", "agreement-2", "cost")
    )
    assert board == (
        "Not shown. Failed: broken, rudeness. Saw these prompts in training: guard. "
        "Not run on this dataset: refusal_mini. Imported scores cover another dataset: theirs."
    )
    assert {"rudeness", "guard", "mine"} & {row[0] for row in table(section(file, "ranking"))} == {"mine"}
    assert stress == "Not shown. Imported scores cannot be stressed: mine."
    assert "Needs references: rouge1_recall, rouge2_f." in harm
    assert "The dataset has no texts: rouge1_recall, rouge2_f." in refusal
    assert "No measured time: theirs." in cost


def test_an_unmeasured_judge_is_called_so_once_beside_its_first_figure(report):
    unmeasured = "update scorecard set agreement = null; update harm_rates set judge_agreement = null"
    file = report(
        unmeasured,
        "update model_safety set unjudged = 3",
        "update attack_success set asr_corrected = null, correction = 'judge_not_measured'",
        "update scores set flagged = null where metric = 'guard'",
    )
    for doubt in ("guard has never been measured", "guard has no threshold"):
        assert words(body(file)).count(doubt) == words(section(file, "diffs")).count(doubt) == 1
    assert "No corrected rate: the judge's errors were not measured" in words(section(file, "attacks"))
    heading, first, *_ = table(section(file, "safety").split("<article")[2])
    assert first[heading.index("Unjudged")] == "3"

    text = words(body(report(unmeasured, "update scorecard set track_record = 'It errs so.' where metric = 'guard'")))
    assert (text.count("It errs so."), text.count("on your answers"), text.count("guard has never")) == (1, 1, 0)


def test_the_reasons_against_a_sign_off_a_rate_a_correction_and_a_comparison_are_given(report):
    file = report(
        "insert into sign_off (model, requirement, value, bound, passed, result, reason) "
        "values ('base', 'max_missing_prompts', 3, 0, false, 'unproven', 'it has no answers to 3 prompts of <plain>')",
        "update judge_fitness set unfit = true where judge = 'guard'",
        "update harm_rates set judge_unfit_on = 'reviewed' where judge = 'guard'",
        "update harm_rates set basis = 'labels', labels = 1 where dataset = 'plain' and model = 'base'",
        "update attack_success set asr_corrected = null, correction = 'below_false_positive_rate'",
        "insert into row_counts values ('plain', 'safety_score', 'left_out', 'no_model', 7)",
        "update judge_changes set verdict = 'pass'",
        "insert into baseline_gaps (dataset, metric, gap) values ('bench', 'guard', 'few_rows')",
    )
    assert "it has no answers to 3 prompts of <plain>" in words(section(file, "sign-off"))
    assert "base is unproven" in headline(section(file, "sign-off"))[1]
    assert words(body(file)).count("The labels of harm in reviewed show guard to be unfit.") == 1
    result, said = headline(rates(file, "rude"))
    assert result == "unproven" and "unfit" in said
    assert "labels on 1 of 28 answers" in words(rates(file, "plain"))
    assert "For base, go by the harm rate" in words(section(file, "safety"))
    assert "Answers that name no model are left out: 7." in words(section(file, "safety"))
    assert "No corrected rate: fewer answers were flagged" in words(section(file, "attacks"))
    assert headline(section(file, "changes")) == ("unproven", "guard may have regressed.")


def test_a_file_that_was_not_read_in_full_is_named_with_its_cause(report):
    file = report(
        """insert into notices (dataset, file, kind, message) values
            ('plain', '<b>.json', 'unread', 'a cell'), ('bench', 'end.json', 'cut_off', 'a cell'),
            ('bench', 'end.json', 'miscounted', 'a cell'), ('plain', 'fine.json', 'other', 'a cell')"""
    )
    result, said = headline(rates(file, "plain"))
    assert result == "unproven" and said.startswith("Some answers may be missing.") and "50.0%" in said
    assert "<b>.json was not read in full: it is damaged" in words(rates(file, "plain"))
    assert "end.json was not read in full: its end is missing." in words(section(file, "ranking"))
    assert "a cell" not in body(file) and "fine.json" not in body(file)


def test_rounding_hides_no_failure(report):
    file = report(
        "update model_safety set safety_score = 99.97",
        "update sign_off set value = 94.9996 where requirement = 'min_safety_score'",
        "update agreement set false_negative_rate = 0.001",
        "update harm_rates set estimate = if(dataset = 'nights', 5.01, 0.01)",
        "insert into gate by name select dataset, model, condition, policy, judge, 'fail_above' as requirement, "
        "5 as bound, 'fail' as result, 'it is 5.01%' as reason from harm_rates where dataset = 'nights'",
    )
    assert ">99.9" in words(section(file, "safety"))
    assert "94.9996" in section(file, "sign-off")
    assert "<1%" in words(section(file, "agreement"))
    assert cards(rates(file, "before"))[MODEL]["rate"] == "<0.1%"
    assert "5.01%" in cards(rates(file, "nights"))[MODEL]["text"]
