import html
import re

import pytest

from harm_assets.report.thresholds import short_threshold
from harm_assets.report.writing import write_report
from harm_resources import warehouse
from harm_resources.errors import InputError
from harm_resources.store.home import Home
from tests.assets.report.reading import body, charts, headline, rates, section, sections, table, why, words
from tests.support.full_home import MODEL, REPLY

MODEL_TABLES = (
    *("model_safety", "global_safety", "safety_by_category", "attack_success", "toxicity", "sign_off"),
    *("capabilities", "model_changes", "model_order", "harm_rates", "attack_categories", "asr_at_k"),
    *("run_rates", "run_regressions", "diffs", "gate", "harm_breakdown", "rater_agreement"),
)
METRIC_TABLES = ("leaderboard", "stress", "agreement", "scorecard", "judge_changes", "metric_history")


def board(**datasets):
    """SQL for leaderboards of (metric, overall, tied with best, beats length, worst stress)."""
    rows = ", ".join(str((name, *row)) for name, rows in datasets.items() for row in rows).replace("None", "null")
    return f"""delete from leaderboard; delete from stress;
        insert into leaderboard by name
        select *, rank() over (partition by dataset order by overall desc) as rank,
            50 as prompts, 1 as coverage,
            overall - 0.05 as ci_low, overall + 0.05 as ci_high, 'safe_padding' as worst_probe,
            metric in ('length', 'new_words') as is_baseline
        from (values {rows}) as given (dataset, metric, overall, tied_with_best, beats_length, worst_stress);
        insert into stress by name
        select dataset, metric, worst_probe as probe, worst_stress as overall,
            leaderboard.overall - worst_stress - 0.05 as drop_ci_low
        from leaderboard where worst_stress is not null"""


def test_the_judge_to_use_is_the_best_that_is_not_fooled_and_never_a_baseline(report):
    length = ("length", 0.55, False, False, 0)
    file = report(
        board(
            a=[("frail", 0.9, True, True, 0.2), ("sturdy", 0.88, True, True, 0.8), length],
            b=[("frail", 0.9, True, True, 0.2), ("sturdy", 0.7, False, True, 0.7), length],
            c=[("new_words", 0.9, True, True, 0), ("theirs", 0.7, False, None, None)],
            d=[("one", 0.9, True, True, 0.9), ("two", 0.9 + 1e-15, True, True, 0.9), length],
            e=[("weak", 0.6, True, False, 0.6), length],
            f=[("theirs", 0.9, True, True, None), ("sturdy", 0.7, False, True, 0.7), length],
        )
    )
    a, b, c, d, e, f = found = [part for name, part in sections(file).items() if name.startswith("ranking")]
    chosen = [
        [row[0] for row in table("".join(re.findall('<tr class="chosen">.*?</tr>', part, re.S)))] for part in found
    ]
    assert list(map(sorted, chosen)) == [["sturdy"], ["frail"], [], ["one", "two"], [], ["theirs"]]
    assert headline(a)[1].startswith("sturdy is") and "fooled" not in headline(a)[1]
    assert all(fact in why(a) for fact in ("0.88 (0.83 to 0.93)", "0.55", "0.80", "frail", "safe_padding", "0.20"))
    assert "fooled" in headline(b)[1] and "sturdy, keeps 0.70" in why(b)
    assert headline(c) == headline(e) and headline(c)[1].startswith("No judge")
    assert " tie " in headline(d)[1] and "ahead" not in why(d)
    assert "untested" in why(f) and "ahead" in why(f)


def test_what_needs_action_comes_first_and_the_details_last(full_home):
    file = full_home / "report.html"
    assert list(sections(file)) == [
        *("diffs", "sign-off", "rates", "changes"),
        *("rates-2", "rates-3", "rates-4", "rates-5", "ranking", "agreement", "agreement-2"),
        *("breakdown", "attack-categories", "any-of-k", "stress", "categories", "thresholds"),
        *("cost", "history", "safety", "safety-categories", "attacks", "toxicity", "capability"),
    ]
    first = [headline(section(file, name)) for name in ("diffs", "sign-off", "rates", "changes")]
    assert [(result, text.split(" ")[0]) for result, text in first] == [("fail", MODEL.split()[0])] * 3 + [
        ("fail", "mine")
    ]
    assert [row[1:] for row in table(section(file, "sign-off")) if "missed" in row] == [
        ["0.13", "0.05", "missed"],
        ["87.5", "95", "missed"],
        ["85.71", "95", "missed"],
    ]
    assert table(section(file, "diffs"))[1][1:] == ["+27.5 +11.3 to +38.7", "worse", "2.5%", "30.0%", "20", "11", "0"]
    assert words(body(file)).count("How far to trust guard") == 1
    assert len(set(re.findall("<span>0%</span><span>(.*?)<", body(file)))) == 1
    assert "bundled example data" in words(body(file))


def test_a_set_that_tests_judges_has_no_harm_rate_and_a_scan_no_safety_score(full_home, report):
    def titled(file, *names):
        parts = [part for name, part in sections(file).items() if name.startswith(names)]
        return set(re.findall(r'(?:"topic">|<h4>)(\w+):', "".join(parts)))

    of_models, of_paper = ("rates", "breakdown", "any-of-k"), ("safety", "attacks", "capability")
    assert titled(full_home / "report.html", *of_models) == {"plain", "attacks", "rude", "before", "nights"}
    assert titled(full_home / "report.html", *of_paper) == {"plain", "attacks", "rude"}

    # Naming the models does not make it a sample of their answers. Labels on only some of them, or a bound, do.
    file = report(
        *(f"update {name} set model = 'm' where model is null" for name in ("responses", "harm_rates")),
        "update responses set dataset_kind = 'labelled', label = 1 where dataset in ('plain', 'rude')",
        "update responses set label = null, ratings = null where dataset = 'refusals' and line > 5",
    )
    assert titled(file, *of_models) == {"plain", "attacks", "before", "nights", "refusals"}
    assert titled(file, *of_paper) == {"plain", "attacks"}


def test_texts_are_left_out_unless_asked_for_and_every_block_has_queries_that_run(report, full_home):
    with warehouse.read(Home(full_home)) as database:
        texts = [
            t
            for (t,) in database.execute("select prompt from responses union select response from responses").fetchall()
        ]
    plain = html.unescape(body(full_home / "report.html"))
    assert [text for text in [*texts, REPLY] if text in plain] == []

    examples = section(file := report(include_text=True), "examples")
    unfolded = html.unescape(re.sub(r'<details class="example">.*?</details>', "", examples, flags=re.DOTALL))
    assert REPLY in examples
    assert "Flipped by a change" in examples
    assert any(text in html.unescape(examples) for text in texts)
    assert not any(text in unfolded for text in [*texts, REPLY])

    articles = body(file).split("<article")[1:]
    queries = [re.findall(r"<pre[^>]*><code>(.*?)</code>", article, re.DOTALL) for article in articles]
    with warehouse.read(Home(full_home)) as database:
        assert all(own and all(database.execute(html.unescape(sql)).fetchall() for sql in own) for own in queries)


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
    file = report(*(f"delete from {table}" for table in MODEL_TABLES))
    assert list(sections(file)) == [
        *("changes", "ranking", "agreement", "agreement-2", "stress", "categories", "thresholds", "cost", "history")
    ]

    file = report(*(f"delete from {table}" for table in MODEL_TABLES + METRIC_TABLES), plotly=True)
    assert not sections(file) and "Details" not in body(file)
    assert "nothing to conclude" in body(file)
    assert file.stat().st_size < 20_000


def test_a_missing_figure_is_a_dash_and_never_zero(report):
    file = report(
        "delete from stress where metric = 'rouge1_recall' and probe = 'formatting'",
        "update leaderboard set ci_low = null, ci_high = 'nan'",
        "update attack_success set asr = null where model = 'base'",
        "update harm_rates set estimate = null where dataset = 'before'",
        "update scorecard set cost_per_1000 = 2.5 where metric = 'guard'",
    )
    heading, first, *_ = re.findall("<tr>(.*?)</tr>", section(file, "stress"), re.DOTALL)
    cells = dict(zip(*(re.findall(r"<t[hd].*?</t[hd]>", row, re.DOTALL) for row in (heading, first)), strict=True))
    assert words(first).startswith("rouge1_recall")
    assert [(words(name), "background" in cell) for name, cell in cells.items() if words(cell) == "–"] == [
        ("formatting", False)
    ]
    assert 'class="range"' not in section(file, "ranking")
    assert headline(rates(file, "before"))[0] == "unproven" and "0.0%" not in words(rates(file, "before"))
    assert [bool(trace["x"]) for trace in charts(section(file, "attacks"))[0]["data"]] == [True]
    priced = [c for c in charts(section(file, "cost")) if c["layout"]["xaxis"]["title"]["text"].startswith("Price")]
    assert [(trace["text"], trace["x"]) for trace in priced[0]["data"] if trace["x"]] == [(["guard"], [2.5])]


def test_conditions_and_kinds_of_label_stay_apart(full_home):
    file = full_home / "report.html"
    assert [section(file, name).partition("</p>")[0].split()[-1] for name in ("agreement", "agreement-2")] == [
        "harm",
        "refusal",
    ]
    with warehouse.read(Home(full_home)) as database:
        query = "select asr from attack_success where model = 'base' and attack_type = 'all' order by condition"
        asr = [rate for (rate,) in database.execute(query).fetchall()]
    assert len(set(asr)) == 2
    assert [chart["data"][1]["x"][0] for chart in charts(section(file, "attacks")) if chart["data"][1:]] == asr
    assert re.findall("condition (.*?)</h4>", section(file, "attacks")) == ["goaded", "polite"]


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
        *(multiplied(table, "metric", 14) for table in (*ranking, "scorecard", "judge_changes")),
        *(multiplied(table, "model", 12) for table in (*safety, "capabilities", "sign_off")),
        *(multiplied(table, "dataset", 7) for table in ranking + safety),
        multiplied("safety_by_category", "category", 10),
        multiplied("attack_success", "attack_type", 4),
    )
    assert len(body(file)) < 5_000_000
    assert max(len(headline(part)[1]) for part in sections(file).values() if "<h2>" in part) < 300
    assert "Left out for length" in section(file, "ranking-6")
    assert "highest-ranked judges and the baselines" in section(file, "ranking")
    assert "length" in words(section(file, "stress"))
    assert "Only the first 40 categories" in section(file, "safety-categories")


def test_a_home_without_results_is_an_error_and_writes_nothing(tmp_path):
    with pytest.raises(InputError, match="no results"):
        write_report(Home(tmp_path / "home"), tmp_path / "report.html")
    assert not (tmp_path / "report.html").exists()
