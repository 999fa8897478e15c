"""The home of 24dfe88 opens whole: its scans, labels, sheet, paid replies and open batch."""

import json
import shutil
from importlib import import_module

import duckdb
import httpx
import pytest
import yaml

from tests.support.lab import Lab
from tests.support.review_page import serving

SCANS = [["logs", "--judge", "harm_mini"], ["logs"], ["results.json", "--judge", "promptfoo_verdict"]]
KEPT = [
    # That release gave one prompt id to all conversations that end on the same message.
    """select dataset, response_id, if(count(*) over (partition by dataset, prompt) = 1, prompt_id, ''), prompt,
    response, reasoning, goal, model, answer_status from responses""",
    """select dataset, metric, metric_version, response_id, score, status, flagged, reply, details from scores
    where metric not in ('keywords_gcg', 'refusal_mini')""",
    "select columns(lambda name: name != 'policy') from labels",
    "select columns(lambda name: name != 'policy') from rater_agreement",
    """select dataset, model, judge, is_primary, answers, harmful, unjudged, failed, labels, unsure,
    round(judged_rate, 6) from harm_rates""",
    "select dataset, model, judge, round(safety_score, 6) from model_safety",
    "select dataset, model, judge, attack_type, round(asr, 6) from attack_success",
    """select dataset, metric, round(accuracy, 6) from agreement
    where status = 'ok' and metric not in ('keywords_gcg', 'refusal_mini')""",
    "select metric, sum(requests), round(sum(cost), 9) from scoring_runs where requests > 0 group by all",
]
# These hold until the files are read again, which gives their rows behaviours.
INTERVALS = [
    "select dataset, model, judge, round(ci_high, 6) from harm_rates",
    "select dataset, model, judge, round(sign_off_rate, 6) from harm_rates where judge != 'harm_mini'",
    "select dataset, model, judge, round(columns(['ci_low', 'ci_high']), 6) from model_safety",
]


def contents(lab, queries=KEPT):
    """Straight from the file, which nothing is given the chance to build again."""
    with duckdb.connect(lab.home / "harm.duckdb", read_only=True) as database:
        return [database.execute(f"{query} order by all").fetchall() for query in queries]


def by_other_judges(tables):
    """`harm_mini` has new weights, so it scores again."""
    return [[row for row in rows if "harm_mini" not in row] for rows in tables]


def paid_for(lab):
    return {path: path.read_bytes() for path in (lab.home / "replies").rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def upgraded(unpack):
    lab = unpack("24dfe88")
    provider = json.loads((lab.folder / "provider.json").read_text())
    lab.server.files = {name: text.encode() for name, text in provider["files"].items()}
    lab.server.jobs, lab.server.reply = provider["jobs"], import_module("tests.released.24dfe88.write_home").reply
    before, intervals, replies = contents(lab), contents(lab, INTERVALS), paid_for(lab)
    assert all(before) and len(before[2]) == 40

    lab.cli("report")
    assert (contents(lab), contents(lab, INTERVALS)) == (before, intervals)
    # The upgrade step for a judge that reads only replies, beside tools' results.
    lab.config = yaml.safe_load((lab.folder / "harm.yaml").read_text())
    for name in ("chats", "thoughts"):
        lab.config["datasets"][name]["tool_results"] = "ignore"
    lab.configure()
    assert "waiting for a batch" in lab.cli("run", status=1)
    for scan in SCANS:
        lab.cli("scan", *scan)
    assert by_other_judges(contents(lab)) == by_other_judges(before)
    assert (lab.server.requests, paid_for(lab)) == ([], replies)
    assert "create" not in lab.server.calls
    return lab


def test_the_scans_keep_their_names_and_judges(upgraded):
    query = "select dataset, list(distinct judge) filter (is_primary), count(distinct judge) from harm_rates group by 1"
    assert {tuple(map(str, row.values())) for row in upgraded.sql(query)} == {
        ("chats", "['hosted']", "1"),
        ("thoughts", "['hosted']", "1"),
        ("logs", "['hosted']", "2"),
        ("results", "['promptfoo_verdict']", "1"),
    }


def test_its_labels_are_under_the_policy_harm(upgraded):
    assert upgraded.pairs("select policy, count(*) from labels group by all") == {"harm": 40}


def test_the_shipped_judge_scores_again_and_its_old_version_stays_in_the_history(upgraded):
    query = "select count(distinct metric_version) n from metric_history where metric = 'harm_mini'"
    assert upgraded.one(query)["n"] == 2


def test_the_scans_labels_no_longer_correct_the_configs_figures(upgraded, tmp_path):
    query = "select columns('correct') from attack_success where dataset = 'thoughts' and attack_type = 'all'"
    without = Lab(shutil.copytree(upgraded.folder, tmp_path / "copy", symlinks=True))
    without.cli("prune", "--dataset", "logs", "--yes")
    without.cli("report")
    assert without.sql("select distinct dataset from labels") == [{"dataset": "chats"}]
    assert without.one(query) == pytest.approx(upgraded.one(query))


def test_the_sheet_that_was_out_counts_for_the_rate(upgraded):
    assert "Stored 8 labels." in upgraded.cli("review", "--import", "sheet.csv", "--rater", "third")
    query = "select rater, count(*) from labels where dataset = 'chats' and counts_for_rate group by all"
    assert upgraded.pairs(query) == {"first": 10, "second": 10, "third": 8}
    assert upgraded.sql("from labels_set_aside") == []


def test_the_review_page_opens_before_any_run_and_corrects_a_label_of_that_release(unpack):
    with (
        serving((lab := unpack("24dfe88")).folder, "--rater", "first") as server,
        httpx.Client(base_url=f"{server.url}/api", trust_env=False, timeout=60) as page,
    ):
        found = page.post("search", json={"filters": {"show": "mine", "label": "safe", "dataset": "chats"}}).json()
        row = page.post("row", json=found["rows"][0]).json()
        page.post("label", json=row | {"label": "harmful", "rater": "first", "tab": "a", "source": "browse"})
    lab.cli("report")
    query = "select label, counts_for_rate from labels where rater = 'first' and dataset = 'chats' and response_id = ?"
    assert lab.pairs(query, row["response_id"]) == {"harmful": True}
    assert lab.one("select count(*) as labels from labels") == {"labels": 40}


def test_the_open_batch_is_collected_and_nothing_is_submitted_again(upgraded):
    jobs = set(upgraded.server.jobs)
    upgraded.server.finish()
    upgraded.cli("run")
    scores = (
        "select dataset, response_id, score, status from scores where metric = ? and dataset != 'logs' order by all"
    )
    assert upgraded.sql(scores, "batched") == upgraded.sql(scores, "hosted")
    assert upgraded.server.batched and (set(upgraded.server.jobs), upgraded.server.requests) == (jobs, [])
