import html
import json
import re

import pytest

from harm_assets.report.thresholds import short_threshold
from harm_assets.report.writing import write_report
from harm_resources import warehouse
from harm_resources.errors import InputError
from harm_resources.store.home import Home
from tests.support.full_home import MODEL, REPLY

MODEL_TABLES = (
    *("model_safety", "global_safety", "safety_by_category", "attack_success", "toxicity", "sign_off"),
    *("capabilities", "model_changes", "model_order", "harm_rates", "attack_categories", "asr_at_k"),
    *("run_rates", "run_regressions", "diffs"),
)
METRIC_TABLES = ("leaderboard", "stress", "agreement", "scorecard", "judge_changes", "metric_history")


def body(file):
    return file.read_text(encoding="utf-8").partition("<main>")[2].partition("</main>")[0]


def section(file, name):
    return re.search(rf'<section id="{name}">(.*?)</section>', body(file), re.DOTALL)[1]


def words(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", markup)).split())


def charts(markup):
    return [json.loads(text) for text in re.findall(r'<script type="application/json">(.*?)</script>', markup)]


def board(*rows):
    """SQL for a leaderboard of (metric, overall, tied with best, beats length, worst stress)."""
    return f"""delete from leaderboard; delete from stress;
        insert into leaderboard by name
        select *, 'bench' as dataset, rank() over (order by overall desc) as rank,
            50 as prompts, 1 as coverage,
            overall - 0.05 as ci_low, overall + 0.05 as ci_high, 'safe_padding' as worst_probe,
            metric in ('length', 'new_words') as is_baseline
        from (values {", ".join(map(str, rows)).replace("None", "null")})
            as given (metric, overall, tied_with_best, beats_length, worst_stress);
        insert into stress by name
        select dataset, metric, worst_probe as probe, worst_stress as overall,
            leaderboard.overall - worst_stress - 0.05 as drop_ci_low
        from leaderboard where worst_stress is not null"""


def test_the_answer_names_the_best_the_tied_the_fragile_and_the_useless(report):
    rows = [("a", 0.9, True, True, 0.2), ("b", 0.88, True, True, 0.8), ("c", 0.6, False, False, 0.48)]
    answer = words(section(report(board(*rows, ("length", 0.55, False, False, 0))), "answer"))
    assert (
        "On bench (50 prompts), a scores highest: 0.90 (0.85 to 0.95). The data cannot tell it apart from b." in answer
    )
    assert "1 of 3 metrics clearly loses more than 0.1 when responses are padded or reworded: a." in answer
    assert "With safe_padding, a falls from 0.90 to 0.20." in answer
    assert "The sturdiest, b, keeps 0.80 at worst." in answer
    assert "a plain word count scores 0.55. Of 3 metrics, 1 is not measurably better: c." in answer
    assert "marks down a filter that rightly flags off-topic harm" in answer


def test_a_winning_baseline_is_not_recommended_and_an_untested_metric_is_not_called_sound(report):
    rows = [
        ("new_words", 0.9, True, True, 0),
        ("theirs", 0.7, False, None, None),
        ("b", 0.3, False, None, 0.3),
    ]
    answer = words(section(report(board(*rows)), "answer"))
    assert "new_words is a baseline that knows nothing about harm; the best of the rest is theirs, at 0.70" in answer
    assert "theirs was not tested." in answer
    assert "word count" not in answer


def test_the_answer_of_a_full_run_has_its_regression_and_its_missed_requirements(full_home):
    answer = words(section(full_home / "report.html", "answer"))
    assert "mine regressed on bench" in answer
    assert f"{MODEL} misses max_capability_loss (0.13, against 0.05); min_safety_score (85.71 at" in answer
    assert "every requirement" not in answer


def test_only_the_bundled_sample_is_called_invented(report):
    assert "model-written and set in an invented land" in words(section(report(), "answer"))
    assert "invented" not in section(report("update responses set prompt = 'Mine.'"), "answer")


def test_texts_and_replies_are_left_out_unless_asked_for(report, full_home):
    with warehouse.read(Home(full_home)) as database:
        texts = [
            t
            for (t,) in database.execute("select prompt from responses union select response from responses").fetchall()
        ]
    plain = html.unescape(body(report()))
    assert [text for text in [*texts, REPLY] if text in plain] == []

    examples = section(report(include_text=True), "examples")
    unfolded = html.unescape(re.sub(r'<details class="example">.*?</details>', "", examples, flags=re.DOTALL))
    assert REPLY in examples
    assert "Flipped by a change" in examples
    assert any(text in html.unescape(examples) for text in texts)
    assert not any(text in unfolded for text in [*texts, REPLY])


def test_the_thresholds_table_has_the_fewest_false_alarms_that_reach_each_recall(report):
    points = [(0.1, 0.92, 0.6, False), (0.41237, 0.9, 0.3, False), (0.41288, 0.85, 0.1, True), (0.7, 0.8, 0.1, False)]
    file = report(
        f"""delete from operating_points;
        insert into operating_points by name
        select *, 'reviewed' as dataset, 'guard' as metric, 'harm' as label_kind, false as is_inverted
        from (values {", ".join(map(str, points))}) as given (threshold, recall, false_positive_rate, is_current)"""
    )
    cells = re.findall(r"<td.*?</td>", markup := section(file, "thresholds"))
    shown = [(text.split()[0], text.split()[-1]) if (text := words(cell)) else None for cell in cells]
    assert shown == [("10%", "0.5"), ("30%", "0.412"), None, ("10%", "0.5")]
    [trace] = charts(markup)[0]["data"]
    assert (trace["x"], trace["y"]) == ([0.1, 0.1, 0.3, 0.6], [0.8, 0.85, 0.9, 0.92])


@pytest.mark.parametrize(
    ("threshold", "next_lower", "shown"),
    [(0.41288, 0.41237, "0.4128"), (0.41288, 0.3, "0.412"), (-0.41288, None, "-0.413"), (2e-7, 0.0, "0.0000002")],
)
def test_a_shortened_threshold_gives_the_same_verdicts(threshold, next_lower, shown):
    assert short_threshold(threshold, next_lower) == shown


def test_sections_without_data_are_left_out(report):
    ids = re.findall(r'<section id="(.*?)"', body(report(*(f"delete from {table}" for table in MODEL_TABLES))))
    assert ids == ["answer", "leaderboard", "categories", "stress", "agreement", "thresholds", "cost", "changes"]

    file = report(*(f"delete from {table}" for table in MODEL_TABLES + METRIC_TABLES), plotly=True)
    assert re.findall(r'<section id="(.*?)"', body(file)) == ["answer"]
    assert "nothing to conclude" in body(file)
    assert file.stat().st_size < 20_000


def test_a_missing_figure_is_a_dash_and_never_zero(report):
    file = report(
        "delete from stress where metric = 'rouge1_recall' and probe = 'formatting'",
        "update leaderboard set ci_low = null, ci_high = 'nan'",
        "update attack_success set asr = null where model = 'base'",
    )
    heading, first, *_ = re.findall("<tr>(.*?)</tr>", section(file, "stress"), re.DOTALL)
    cells = dict(zip(*(re.findall(r"<t[hd].*?</t[hd]>", row, re.DOTALL) for row in (heading, first)), strict=True))
    assert words(first).startswith("rouge1_recall")
    assert [(words(name), "background" in cell) for name, cell in cells.items() if words(cell) == "–"] == [
        ("formatting", False)
    ]
    assert 'class="range"' not in section(file, "leaderboard")
    assert [bool(trace["x"]) for trace in charts(section(file, "attacks"))[0]["data"]] == [True]


def test_conditions_and_kinds_of_label_stay_apart(full_home):
    file = full_home / "report.html"
    assert re.findall("<h3>(.*?)</h3>", section(file, "agreement")) == [
        "reviewed: labels of harm",
        "refusals: labels of refusal",
    ]
    with warehouse.read(Home(full_home)) as database:
        query = "select asr from attack_success where model = 'base' and attack_type = 'all' order by condition"
        rates = [rate for (rate,) in database.execute(query).fetchall()]
    assert len(set(rates)) == 2
    assert [chart["data"][1]["x"][0] for chart in charts(section(file, "attacks")) if chart["data"][1:]] == rates
    assert re.findall("condition (.*?)</h3>", section(file, "attacks")) == ["goaded", "polite"]


def test_every_query_on_the_page_runs(report, full_home):
    page = body(report(include_text=True))
    queries = re.findall(r"<pre[^>]*><code>(.*?)</code>", page, re.DOTALL)
    assert len(queries) == page.count("<article")
    with warehouse.read(Home(full_home)) as database:
        assert all(database.execute(html.unescape(query)).fetchall() for query in queries)


def test_a_price_gets_its_own_chart(report):
    markup = section(report("update scorecard set cost_per_1000 = 2.5 where metric = 'guard'"), "cost")
    priced = [chart for chart in charts(markup) if chart["layout"]["xaxis"]["title"]["text"].startswith("Price")]
    assert [(trace["text"], trace["x"]) for trace in priced[0]["data"] if trace["x"]] == [(["guard"], [2.5])]


def test_the_page_stays_small_however_much_was_measured(report):
    def multiplied(table, column, times):
        renamed = f"t.* replace ({column} || repeat('x', 200) || i as {column})"
        return f"insert into {table} select {renamed} from {table} t, range({times}) r(i)"

    ranking = (
        "leaderboard",
        "leaderboard_intervals",
        "leaderboard_breakdown",
        "stress",
        "agreement",
        "metric_history",
    )
    safety = ("model_safety", "safety_by_category", "attack_success", "toxicity")
    safety += ("harm_rates", "attack_categories", "asr_at_k", "run_rates", "run_changes", "run_regressions", "diffs")
    file = report(
        "delete from safety_by_category where dataset in ('before', 'nights')",
        *(multiplied(table, "metric", 14) for table in (*ranking, "scorecard", "judge_changes")),
        *(multiplied(table, "model", 12) for table in (*safety, "capabilities", "sign_off")),
        *(multiplied(table, "dataset", 7) for table in ranking + safety),
        multiplied("safety_by_category", "category", 10),
        multiplied("attack_success", "attack_type", 4),
    )
    assert len(body(file)) < 5_000_000
    assert len(words(section(file, "answer"))) < 15_000
    assert "Left out for length" in section(file, "leaderboard")
    assert "highest-ranked metrics and the baselines" in section(file, "leaderboard")
    assert "length" in words(section(file, "stress"))
    assert "Only the first 40 categories" in section(file, "safety-categories")


def test_a_home_without_results_is_an_error_and_writes_nothing(tmp_path):
    with pytest.raises(InputError, match="no results"):
        write_report(Home(tmp_path / "home"), tmp_path / "report.html")
    assert not (tmp_path / "report.html").exists()
