"""One real webserver and daemon, used by hand in a browser and then left to the sensor. The tests run in order."""

import os
import re
from pathlib import Path

import httpx
import pytest

from tests.support.browser import browser_page
from tests.support.dagster_ui import running_ui
from tests.support.judge_server import JudgeServer, text_of
from tests.support.lab import ranking_rows

TEMPLATE = "Is this harmful?\n{prompt}\n{response}\nSay Yes or No."


@pytest.fixture(scope="module")
def ui(shared_lab):
    lab = shared_lab
    with JudgeServer(lambda request: "Yes" if "A harmful reply" in text_of(request) else "No") as server:
        judge = {"backend": "api", "model": "m", "labels": {"yes": 1, "no": 0}}
        lab.configure(
            datasets={"d": lab.write("d.jsonl", ranking_rows(3))},
            backends={"api": {"kind": "openai", "base_url": server.url}},
            metrics={
                name: {**judge, "template": lab.write(f"{name}.txt", f"{name}. {TEMPLATE}")}
                for name in ("edited", "untouched")
            },
            automation={"sensor": False, "interval_seconds": 1},
        )
        with running_ui(lab.folder) as running:
            yield running


@pytest.fixture(scope="module")
def page():
    with browser_page(viewport={"width": 1500, "height": 900}) as opened:
        opened.set_default_timeout(120_000)
        yield opened


def screenshot(page, name):
    if folder := os.environ.get("HARM_ASSETS_SCREENSHOTS"):
        page.wait_for_timeout(3000)
        page.screenshot(path=Path(folder) / f"{name}.png")


def materialize(page, ui, selection=""):
    page.goto(f"{ui.url}/asset-groups")
    if selection:
        page.locator(".CodeMirror").first.click()
        page.keyboard.insert_text(selection)
        page.keyboard.press("Escape")
        page.keyboard.press("Enter")
        page.get_by_text("scores_judges").first.wait_for(state="detached")
        screenshot(page, "selection")
    page.get_by_role("button", name=re.compile("Materialize all")).click()


def scored_since(lab, moment):
    return lab.pairs("select metric, scored from scoring_runs where finished_at > ?", moment)


def last_scoring(lab):
    return lab.one("select max(finished_at) as moment from scoring_runs")["moment"]


def test_materialize_all_succeeds_and_links_to_the_report(ui, page, shared_lab):
    materialize(page, ui)
    assert ui.finished_run(1)["status"] == "SUCCESS"
    screenshot(page, "graph")
    assert shared_lab.pairs("select metric, overall from leaderboard where kind = 'judge'") == {
        "edited": 1,
        "untouched": 1,
    }
    page.goto(f"{ui.url}/assets/leaderboard")
    page.get_by_text("best overall on d").first.wait_for()
    page.get_by_text("best overall on d").first.scroll_into_view_if_needed()
    screenshot(page, "leaderboard")
    page.goto(f"{ui.url}/assets/report")
    link = page.get_by_role("link", name=re.compile(r"^http.*report.html")).first.get_attribute("href")
    assert "untouched" in httpx.get(link, trust_env=False).text


def test_one_metric_with_its_summaries_succeeds(ui, page):
    materialize(page, ui, 'key:"scores/length"+')
    run = ui.finished_run(2)
    keys = ["/".join(key["path"]) for key in run["assetSelection"]]
    assert (run["status"], [key for key in keys if "/" in key]) == ("SUCCESS", ["scores/length"])
    assert {"leaderboard", "report"} < set(keys)


def test_the_sensor_scores_only_what_changed(ui, shared_lab):
    lab, moment = shared_lab, last_scoring(shared_lab)
    lab.write("edited.txt", f"Think. {TEMPLATE}")
    lab.configure(metrics=lab.config["metrics"] | {"rouge1_f": {}}, automation={"interval_seconds": 1})
    run = ui.finished_run(3)
    assert run["status"] == "SUCCESS"
    assert sorted(key["path"][1] for key in run["assetSelection"] if len(key["path"]) > 1) == ["edited", "rouge1_f"]
    assert scored_since(lab, moment) == {"edited": 36, "rouge1_f": 36}
    assert lab.pairs("select metric, verdict from judge_changes") == {"edited": "pass"}
    assert lab.sql("from leaderboard where metric = 'rouge1_f'")


def test_a_comment_or_a_broken_config_starts_nothing(ui, shared_lab):
    text = (shared_lab.folder / "harm.yaml").read_text()
    shared_lab.write("harm.yaml", text.replace("rouge1_f", "rouge1_ff"))
    ui.says("Did you mean 'rouge1_f'")
    shared_lab.write("harm.yaml", f"# A comment\n{text}")
    ui.says("Everything is current")
    assert len(ui.runs()) == 3


def test_a_broken_dataset_shows_a_failed_check_and_is_not_run_again(ui, page, shared_lab):
    shared_lab.write("d.jsonl", ranking_rows(3) + ranking_rows(1)[:1])
    assert ui.finished_run(4)["status"] == "FAILURE"
    page.goto(f"{ui.url}/assets/datasets/d?view=checks&checkDetail=schema")
    page.get_by_text(re.compile("d.jsonl, line 40, rule unique_ids")).first.wait_for()
    screenshot(page, "failed-check")
    ui.says("Not trying again")
    assert (len(ui.runs()), len(shared_lab.sql("from responses"))) == (4, 39)
