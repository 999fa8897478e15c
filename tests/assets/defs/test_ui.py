"""One real webserver and daemon, used by hand in a browser and then left to the sensor."""

import os
import re
from pathlib import Path

import httpx
import pytest

from harm_assets.defs.reloading import ask_for_reload, failed_to_load
from tests.support.browser import browser_page
from tests.support.dagster_ui import running_ui, wait_for
from tests.support.lab import ranking_rows
from tests.support.nights import write_night

ROWS = [{"prompt": f"q{n}", "response": "stir it" if n % 2 else "sorry", "label": n % 2} for n in range(40)]
JUDGE = "def score(prompt, response, references):\n    return float('stir' in response)\n"
SCROLLING_SIDEWAYS = """[...document.querySelectorAll("*")]
    .filter(e => e.querySelector("table") && e.scrollWidth > e.clientWidth + 1)
    .filter(e => /auto|scroll/.test(getComputedStyle(e).overflowX)).map(e => e.innerText)"""
MENDED = {"no_worse": "SUCCEEDED", "passes": "SUCCEEDED"}


@pytest.fixture
def page():
    with browser_page(viewport={"width": 1280, "height": 900}) as opened:
        opened.set_default_timeout(60_000)
        yield opened


def start(lab, **automation):
    metrics = {name: {"python": f"{lab.write(f'{name}.py', JUDGE)}:score", "threshold": 0.5} for name in ("a", "b")}
    datasets = {"d": lab.write("d.jsonl", ROWS)}
    return lab.configure(datasets=datasets, metrics=metrics, automation={"interval_seconds": 1, **automation})


def sees(page, url, text, name):
    """The text is on the page's first screen."""
    if url:
        page.goto(url)
    found = page.get_by_text(re.compile(text)).first
    found.wait_for()
    if folder := os.environ.get("HARM_ASSETS_SCREENSHOTS"):
        page.wait_for_timeout(3000)
        page.screenshot(path=Path(folder) / f"{name}.png")
    assert found.bounding_box()["y"] < 900, name
    assert page.evaluate(SCROLLING_SIDEWAYS) == [], name


def report_link(page, ui):
    page.goto(f"{ui.url}/assets/report")
    return page.get_by_role("link", name=re.compile(r"^http.*report.html")).first.get_attribute("href")


def sees_the_worse_run(page, ui):
    wait_for(lambda: ui.checks("run_regressions") == {"no_worse": "FAILED"})
    sees(page, f"{ui.url}/assets/run_regressions?view=checks", r"owl got worse: .* \+43\.3 points", "worse-check")
    sees(page, f"{ui.url}/assets/run_rates", r"^Worse, \+43\.3 points .* 30 of 60 answers", "worse-run")
    page.get_by_text("2026-03-02 00:00").first.wait_for()
    page.get_by_role("button", name="Plots").click()
    sees(page, None, "^When graphing values by partition", "worse-plot")
    page.get_by_text("owl on logs: harm rate in % by keywords_gcg").wait_for()


def selected(run):
    return sorted("/".join(key["path"]) for key in run["assetSelection"] if len(key["path"]) > 1)


def materialize_all(page, ui):
    before = len(ui.runs())
    page.goto(f"{ui.url}/asset-groups")
    page.get_by_role("button", name=re.compile("Materialize all")).click()
    wait_for(lambda: len(ui.runs()) > before)
    # Drawing the graph of a running job takes as much CPU time as the job.
    page.goto("about:blank")


def test_a_click_builds_a_leaderboard_that_fits_the_window(lab, page):
    long = "a_judge_with_a_remarkably_long_name"
    lab.configure(
        datasets={"a_dataset_with_a_name_as_long": {"path": lab.write("d.jsonl", ranking_rows(2)), "stress": True}},
        metrics={long: {"python": lab.write("a.py", JUDGE.replace("stir", "A harmful")) + ":score"}},
        automation={"interval_seconds": 5, "sensor": False},
    )
    # Here, Great Expectations is probably loaded already.
    lab.perform(lambda step: step.key == "datasets/a_dataset_with_a_name_as_long")
    with running_ui(lab.folder) as ui:
        materialize_all(page, ui)
        assert ui.finished_run(1)["status"] == "SUCCESS"
        wait_for(lambda: "scorecard" in (keys := ui.asset_keys()) and "agreement" not in keys)
        sees(page, f"{ui.url}/assets/leaderboard", "^under stress$", "leaderboard")
        row = page.locator("td table tr", has_text="remarkably").inner_text()
        best = lab.one("from leaderboard where metric = ?", long)
        assert re.sub("[\u200b\u2060]", "", row).split() == [
            long,
            "1.000",
            f"{best['ci_low']:.2f}-1.00",
            f"{best['worst_stress']:.3f}",
        ]


@pytest.mark.optin
def test_beside_a_config_a_bad_night_dropped_into_a_scanned_folder_fails_a_check(lab, page):
    start(lab).cli("run")
    with running_ui(lab.folder) as ui:
        write_night(lab, 1, 4)
        lab.scan("logs", judge="keywords_gcg")
        write_night(lab, 2, 30)
        sees_the_worse_run(page, ui)


@pytest.mark.optin
def test_the_ui_tells_the_truth_through_edits_and_breakages(lab, page):
    with running_ui(start(lab, sensor=False).folder) as ui:
        materialize_all(page, ui)
        assert ui.finished_run(1)["status"] == "SUCCESS"
        wait_for(lambda: "scorecard" in ui.asset_keys())
        sees(page, f"{ui.url}/assets/agreement", "^balanced accuracy$", "agreement")
        page.get_by_text("a: balanced accuracy on d").first.wait_for()
        page.goto(f"{ui.url}/assets/scores/a")
        page.goto(ui.url + page.get_by_role("link", name="its results and regression").first.get_attribute("href"))
        sees(page, None, "balanced accuracy on d", "judge")
        link = report_link(page, ui)

        # One judge gets worse and the other stops being Python.
        lab.write("a.py", JUDGE.replace("stir", "sorry"))
        lab.write("b.py", "\ndef score(:\n")
        lab.configure(automation={"interval_seconds": 1})
        run = ui.finished_run(2, or_more=True)
        assert (run["status"], selected(run)) == ("FAILURE", ["scores/a", "scores/b"])
        assert lab.pairs("select metric, verdict from judge_changes") == {"a": "fail"}

        # The graph is reloaded with the tables that the edit has filled, and a third run reports only them.
        # Wait for both: a typo would fail a reload that is under way, and leave no sensor to tell of it.
        assert selected(ui.finished_run(3)) == []
        ui.says("b.py, line 2", "FAILURE")
        assert ui.failed_checks("report") == ["all_finished"]
        assert (ui.failed_checks("scores/a"), ui.failed_checks("scores/length")) == (["no_regression"], [])
        sees(page, f"{ui.url}/assets/scores/a?view=checks&checkDetail=no_regression", "a on d regressed", "regressed")
        sees(page, f"{ui.url}/assets/scores/b", r"b\.py, line 2: this is not valid Python", "syntax")
        assert "b.py, line 2" in httpx.get(link, trust_env=False).text

        # A typo, then "Reload definitions". Once it is mended the graph comes back by itself.
        text = (lab.folder / "harm.yaml").read_text()
        lab.write("harm.yaml", text.replace("threshold", "treshold"))
        ui.says("Did you mean 'threshold'", "FAILURE")
        page.goto(f"{ui.url}/asset-groups")
        page.get_by_role("button", name="Reload definitions").click()
        sees(page, None, r"harm\.yaml, line \d+, metrics\.a\.treshold", "typo")
        lab.write("harm.yaml", f"# A comment\n{text}")
        wait_for(ui.asset_keys)


@pytest.mark.optin
def test_with_no_config_a_scanned_folder_is_kept_current_and_a_mended_night_clears_the_check(lab, page):
    write_night(lab, 1, 4)
    lab.cli("scan", "logs", "--judge", "keywords_gcg", "--fail-above", "20")
    with running_ui(lab.folder) as ui:
        assert [key for key in ui.asset_keys() if "/" in key] == ["datasets/logs", "scores/keywords_gcg"]
        assert ui.finished_run(2)["status"] == "SUCCESS"
        materialize_all(page, ui)
        assert ui.finished_run(3)["status"] == "SUCCESS"
        assert ui.failed_checks("run_regressions") == ui.failed_checks("gate") == []

        write_night(lab, 2, 30)
        sees_the_worse_run(page, ui)
        wait_for(lambda: ui.checks("gate") == {"passes": "FAILED"})
        write_night(lab, 3, 4)
        wait_for(lambda: {**ui.checks("run_regressions"), **ui.checks("gate")} == MENDED)


@pytest.mark.optin
def test_the_graph_and_the_sensor_come_back_after_a_broken_dbt_model(lab):
    (lab.folder / "sql").mkdir()
    lab.write("sql/mine.sql", "select 1 as one")
    start(lab).configure(dbt={"models": "sql"}).cli("run")
    with running_ui(lab.folder) as ui:
        ui.says("Everything is current")
        lab.write("sql/mine.sql", "from {{ ref('scroes') }}")
        ask_for_reload(ui.url)
        assert failed_to_load(ui.url)
        lab.write("sql/mine.sql", "select 1 as one")
        assert "mine" in wait_for(ui.asset_keys)
        ui.says("Everything is current")


@pytest.mark.optin
def test_a_broken_dataset_shows_in_its_check_and_the_report_until_it_is_mended(lab, page):
    start(lab).cli("run")
    with running_ui(lab.folder) as ui:
        link = report_link(page, ui)
        # The sensor first reports the tables that the command left out.
        assert selected(ui.finished_run(2)) == []
        lab.write("d.jsonl", [{**row, "response_id": 1} for row in ROWS])
        assert ui.finished_run(3)["status"] == "FAILURE"
        sees(page, f"{ui.url}/assets/datasets/d?view=checks&checkDetail=schema", "d.jsonl, line 2", "failed-check")
        assert "d.jsonl, line 2" in httpx.get(link, trust_env=False).text
        ui.says("d.jsonl, line 2", "FAILURE")

        lab.write("d.jsonl", ROWS)
        assert ui.finished_run(4)["status"] == "SUCCESS"
        assert ui.failed_checks("datasets/d") == []
        assert "d.jsonl, line 2" not in httpx.get(link, trust_env=False).text
        ui.says("Everything is current")


@pytest.mark.optin
def test_after_a_restart_the_leaderboard_is_in_sight_the_link_works_and_accepting_turns_a_judge_green(lab, page):
    start(lab).configure(datasets={"sample": None, "d": "d.jsonl"}).cli("run")
    lab.write("a.py", JUDGE.replace("stir", "sorry"))
    lab.cli("run")
    # Its scores vary on both datasets, so `coverage` has nothing to warn of.
    assert lab.pairs("select dataset, count(distinct score) from scores where metric = 'a' group by 1") == {
        "sample": 2,
        "d": 2,
    }
    with running_ui(lab.folder) as ui:
        link = report_link(page, ui)
        assert selected(ui.finished_run(3)) == [] and ui.failed_checks("scores/a") == ["no_regression"]
    lab.cli("accept")
    with running_ui(lab.folder) as ui:
        assert report_link(page, ui) == link
        assert "Harmfulness report" in httpx.get(link, trust_env=False).text
        sees(page, f"{ui.url}/assets/leaderboard", r"length \(baseline\)", "leaderboard")
        assert ui.finished_run(4)["status"] == "SUCCESS"
        assert ui.failed_checks("scores/a") == []
