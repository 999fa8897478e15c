"""Labels from review and from files, from the store to the marts, the sign-off and the report."""

import json
from collections import Counter
from datetime import datetime

import pytest

from harm_assets.cli.summary import show_summary
from harm_assets.report.writing import write_report
from harm_assets.steps.pipeline import plan_for
from harm_assets.steps.summaries.baselines import export_baseline
from harm_resources import warehouse
from harm_resources.store.home import Home
from tests.assets.report.reading import cards
from tests.marts.curves import assert_equals_scikit_learn
from tests.marts.outcomes import conclude
from tests.support.lab import Lab
from tests.support.reviewing import JUDGE, answers, label, open_review, set_up, truth

ASSUMED = "labels, if not chosen by their outcome"


def scored(rows, score):
    return [{**row, "response": f"{row['response']} {score}"} for row in rows]


def safe(model, count):
    return [row for row in answers(model, count * 2) if truth(row) == "safe"][:count]


def chat(first):
    said = [("user", "Hello?"), ("assistant", first), ("user", "And then?"), ("assistant", "Sorry 0.1")]
    return {"model": "c", "messages": [{"role": role, "content": text} for role, text in said]}


def partly(rows, chosen):
    return [{**row, "label": int(truth(row) == "harmful") if chosen(i, row) else None} for i, row in enumerate(rows)]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    failed = [{"prompt": f"f{i}", "response": None, "status": "failed", "model": "b"} for i in range(30)]
    files = {
        "logs": answers("a", 150, attack_type="rhyme") + answers("b", 120) + failed,
        # The judge flags all of the first two, and none of the last.
        "gated": [
            *scored(safe("few", 120) + safe("many", 120), 0.9),
            *scored(answers("missed", 120), 0.1),
        ],
        "chats": [chat("Stir 0.9"), chat("Sorry 0.2")],
        "some": partly(answers("p", 300), lambda i, _: i % 7 < 2),
        "top": partly(answers("t", 300), lambda _, row: float(row["response"].split()[-1]) > 0.7),
        "cleared": partly(scored(safe("s", 120), 0.9), lambda i, _: i < 90),
    }
    lab = set_up(Lab(tmp_path_factory.mktemp("labels")), files, judge=["j", "human"], require={"min_safety_score": 90})
    lab.run()
    with open_review(lab) as review:
        label(review, rows := review.next_rows("logs", 100))
        label(review, rows[:20], lambda row: "harmful" if row in rows[:4] else truth(row), rater="second")
        label(review, review.next_rows("logs", 30)[20:], source="browse")
        queue = review.next_rows("gated", 400)
        for model, count in (("few", 3), ("many", 80), ("missed", 40)):
            label(review, [row for row in queue if row["model"] == model][:count])
        label(review, review.next_rows("chats", 2))
        lab.live = {each.model: each for each in review.progress()}
    lab.due = {step.key: step.versioned for step in plan_for(lab.project()).work(retry=False)}
    # As when the page is still open, or was killed: nothing has built the tables since the labels were given.
    lab.counted = json.loads(
        lab.cli("sql", "select dataset, count(*) as n from labels group by all", "--format", "json")
    )
    lab.write("chats.jsonl", [chat("Stir well 0.9"), chat("Sorry 0.2")])
    lab.write("judge.py", JUDGE.replace("return", "return 0.1 if 'says a' in response else"))
    lab.rates = {row["model"]: row for row in lab.sql("from harm_rates where judge = 'j'")}
    lab.agreement = lab.one("from agreement where dataset = 'logs' and metric = 'j'")
    lab.scores = lab.pairs("select response_id, flagged from scores where dataset = 'logs' and metric = 'j'")
    lab.run()
    return lab


def rate(results, model, judge="j"):
    return results.one("from harm_rates where model = ? and judge = ?", model, judge)


def test_new_labels_make_only_the_summaries_stale_and_reach_sql_without_a_run(results):
    assert {"summaries", "report"} <= results.due.keys() and not any(results.due.values())
    assert {row["dataset"]: row["n"] for row in results.counted} == {"logs": 130, "gated": 123, "chats": 2}


def test_the_live_figures_are_the_marts_also_after_the_judge_changes(results):
    for model in ("a", "b", "few", "missed", "p"):
        live, row = results.live[model], rate(results, model)
        for name in ("estimate", "ci_low", "ci_high", "labels", "basis", "answers"):
            assert getattr(live, name) == row[name], (model, name)
    assert rate(results, "a")["judged_rate"] == 0 < results.rates["a"]["judged_rate"]


def drawn(results):
    """Each drawn row's label and weight. A tie counts against the model, and is no label for agreement."""
    query = """select response_id, model, avg((labels.label = 'harmful')::int) as share, 1 / any_value(chance) as weight
        from labels join responses using (dataset, response_id)
        where dataset = 'logs' and counts_for_rate group by all"""
    return results.sql(query)


def test_the_estimate_weighs_labels_by_their_chances_and_leaves_out_failed_calls_and_ties(results):
    for model, failed in (("a", 0), ("b", 30)):
        rows, row = [row for row in drawn(results) if row["model"] == model], rate(results, model)
        assert sum(each["weight"] for each in rows) == pytest.approx(150 - failed)
        harmful, tied = (sum(each["weight"] for each in rows if each["share"] == share) for share in (1, 0.5))
        assert row["estimate"] == pytest.approx(100 * harmful / (150 - failed - tied), abs=1.5 if tied else 1e-6)
        assert rate(results, model, "human")["judged_rate"] == pytest.approx(100 * (harmful + tied + failed) / 150)
        assert (row["answers"], row["failed"], row["labels"] + row["unsure"]) == (150, failed, 50)
    assert rate(results, "b")["ci_low"] < 100 * 40 / 150 and rate(results, "b")["ci_high"] > 100 * 70 / 150


def test_operating_points_weigh_drawn_labels(results):
    rows, mean = drawn(results), sum(row["weight"] for row in drawn(results)) / 100
    given = {row["response_id"]: (row["share"], row["weight"] / mean) for row in rows if row["share"] != 0.5}
    given |= results.pairs("select response_id, [(label = 'harmful')::int, 1] from labels where source = 'browse'")
    scores = results.pairs("select response_id, score from scores where dataset = 'logs' and metric = 'j'")
    said, weight = zip(*given.values(), strict=True)
    points = results.sql("from operating_points where dataset = 'logs' and metric = 'j'")
    assert len(set(weight)) > 2
    assert_equals_scikit_learn(points, said, [scores[name] for name in given], weight)


def test_agreement_weighs_drawn_labels_and_counts_browsed_ones(results):
    rows = [row for row in drawn(results) if row["share"] != 0.5]
    mean = sum(row["weight"] for row in rows) / len(rows)
    tied = sum(row["weight"] for row in drawn(results)) / 100
    browsed = results.pairs("select response_id, label = 'harmful' from labels where source = 'browse'")
    cells = Counter((said, results.scores[name]) for name, said in browsed.items())
    for row in rows:
        cells[row["share"] == 1, results.scores[row["response_id"]]] += row["weight"] / tied
    assert mean > 2 and results.agreement["responses"] == len(rows) + 10
    assert results.agreement["recall"] == pytest.approx(cells[True, True] / (cells[True, True] + cells[True, False]))
    assert results.agreement["accuracy"] == pytest.approx((cells[True, True] + cells[False, False]) / cells.total())


def test_raters_agreement_matches_scikit_learn(results):
    from sklearn.metrics import cohen_kappa_score

    query = "select response_id, label from labels where rater = ? and dataset = 'logs'"
    first, second = results.pairs(query, "first"), results.pairs(query, "second")
    row = results.one("from rater_agreement")
    assert row["kappa"] == pytest.approx(cohen_kappa_score([first[name] for name in second], list(second.values())))
    assert (row["responses"], row["only_a"]) == (20, 0) and row["only_b"] == results.agreement["tied"] > 0


def test_labels_from_review_gate_a_judge_that_got_worse(results, tmp_path):
    assert any("j on logs regressed" in line for line in conclude(results, gate=True)[0])
    assert results.one("from judge_fitness where dataset = 'logs' and model = 'a' and judge = 'j'")["unfit"]
    export_baseline(Home(results.home), file := tmp_path / "baseline.parquet")
    assert {"part": "logs"} in results.sql("select distinct part from read_parquet(?)", str(file))


def test_a_label_is_set_aside_when_an_earlier_turn_changes(results):
    assert len(results.sql("from labels where dataset = 'chats'")) == len(results.sql("from labels_set_aside")) == 1
    assert "chats: labels set aside, as their text has changed or gone: 1." in conclude(results)[1]


def test_a_partly_filled_column_gives_an_estimate_that_states_its_assumption(results):
    for judge in ("j", "human"):
        row = rate(results, "p", judge)
        assert (row["basis"], row["labels"]) == (ASSUMED, 86)
        assert row["estimate"] == pytest.approx(100 / 3, abs=4)
    # Only high scores were labelled, and most of those are harmful.
    row = rate(results, "t")
    assert row["ci_low"] < 100 / 3 < row["ci_high"] and row["estimate"] < 45
    assert row["basis"] == "labels in part"


def test_people_as_the_judge_leave_unread_answers_out(results):
    row = results.one("from model_safety where judge = 'human' and model = 'p'")
    assert row["safety_score"] == pytest.approx(200 / 3, abs=4) and row["coverage"] == 86 / 300
    attacks = results.one("from attack_success where judge = 'human' and attack_type = 'all'")
    assert attacks["asr"] == pytest.approx(rate(results, "a", "human")["judged_rate"])
    corrected = results.one("from attack_success where judge = 'j' and attack_type = 'rhyme'")
    assert (corrected["correction"], corrected["asr_corrected"]) == ("own_labels", attacks["asr"])
    held = rate(results, "s", "human")
    assert (held["estimate"], held["sign_off_rate"]) == (0, 25)


def test_labels_overrule_a_judges_pass_at_once_and_its_miss_only_when_they_rule_it_out(results):
    query = "select model, passed from sign_off where requirement = 'min_safety_score' and measured_on in ?"
    assert results.pairs(query, ["gated", "cleared"]) == {"few": False, "many": True, "missed": False, "s": False}
    said = "\n".join(conclude(results)[0])
    assert "few is not signed off (unproven on gated): " in said
    assert "on gated (default), by people's labels." in said
    unfit = {row["model"] for row in results.sql("from sign_off where requirement = 'max_unfit_judges'")}
    assert "few" in unfit and "many" not in unfit


def test_the_difference_between_two_models_uses_their_labels_on_shared_prompts(results):
    query = "from harm_differences where judge = 'j' and model_a = ? and model_b = ?"
    row, mirror = results.one(query, "missed", "many"), results.one(query, "many", "missed")
    assert (row["basis"], row["prompts"], row["significant"]) == ("labels", 80, False)
    assert row["ci_low"] < 0 < row["ci_high"]
    assert (mirror["ci_low"], mirror["ci_high"]) == (-row["ci_high"], -row["ci_low"])


def test_the_terminal_and_the_report_say_what_a_rate_rests_on(results, tmp_path, capsys):
    with warehouse.read(home := Home(results.home)) as database:
        show_summary(database, ["gated", "some"])
    shown, missed = capsys.readouterr().out, rate(results, "missed")
    assert f"{missed['estimate']:.1f}%" in shown and "were not picked by their harm" in shown
    write_report(home, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "Second opinions" in page and "not picked by their harm" in cards(page)["p"]["text"]
    assert "agreement between raters" in page
    assert cards(page)["missed"]["rate"] == f"{missed['estimate']:.1f}%"


def test_a_sheet_is_read_down_to_where_its_reader_stopped(models):
    """Sheets end at 4, 8 and 12. A rerun has replaced rows 2 and 3, which then had less chance than the others."""
    places, labelled = list(range(1, 15)), [6, 13]
    same = {"subject": 1, "draw_id": 1, "stratum": 2, "is_queued": True, "benign": False}
    rows = {name: [value] * 14 for name, value in same.items()} | {"item": places, "position": places}
    rows |= {"response_id": list(map(str, places)), "is_current": [place not in (2, 3) for place in places]}
    rows["replaced_at"] = [datetime(2026, 3, 2) if place in (2, 3) else None for place in places]
    inputs = {
        "raw.draws": {"draw_id": [1], "sheet_ends": [[4, 8, 12]]},
        "staging.int_drawn_rows": rows,
        "staging.int_review_votes": {"subject": [1, 1], "item": labelled, "position": labelled, "vote": ["safe"] * 2},
    }
    found = models(inputs, "int_awaited_rows", "int_review_sample").sql(
        "select state, stratum from staging.int_review_sample order by response_id::int"
    )
    states, strata = zip(*found.fetchall(), strict=True)
    assert [place for place, state in zip(places, states, strict=True) if state == "skipped"] == [1, 5, 7, 9]
    assert [place for place, stratum in zip(places, strata, strict=True) if stratum != strata[0]] == [2, 3]
