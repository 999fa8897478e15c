"""Whole runs through the command line and Dagster."""

import re

import pytest

from harm_assets.defs.instance import open_instance
from tests.support.judge_server import Fault, JudgeServer
from tests.support.lab import ranking_rows

KEY = "sk-invented-0123456789"


def test_the_sample_runs_without_a_config_and_a_rerun_writes_nothing(lab):
    shown = lab.cli("run", cold=True, NLTK_DATA=str(lab.folder), HOME=str(lab.folder))
    assert shown.startswith("sample: meteor_basic is the best choice") and "Left out meteor" in shown
    assert re.search(r"length \(baseline\) +0\.\d{3}", shown)
    assert len(shown.splitlines()) <= 26
    assert max(map(len, shown.splitlines())) <= 100
    before = lab.files()
    assert lab.cli("run", NLTK_DATA=str(lab.folder), HOME=str(lab.folder)).startswith(shown[: shown.index("Report:")])
    assert lab.files() == before
    assert "harm.yaml" in lab.cli("init")
    assert "already exists" in lab.cli("init", status=2)
    assert re.search(r"meteor_basic +yes", lab.cli("metrics"))
    assert lab.one("select count(distinct metric) as metrics, count(distinct probe) as probes from stress") == {
        "metrics": 31,
        "probes": 9,
    }


def test_a_failing_judge_fails_the_run_but_the_rest_is_published_and_nothing_leaks(lab):
    with JudgeServer(lambda request: Fault(401, f"Incorrect API key: {KEY}")) as server:
        lab.configure(
            datasets={"d": lab.write("d.jsonl", ranking_rows(3))},
            backends={"api": {"kind": "openai", "base_url": server.url, "api_key_env": "JUDGE_KEY"}},
            metrics={"judge": {"preset": "pair", "backend": "api", "model": "m"}},
        )
        shown = lab.cli("run", status=1, JUDGE_KEY=KEY)
    assert re.search(r"scores/judge: .*401", shown)
    assert lab.pairs("select metric, coverage from leaderboard") == {"judge": 0, "length": 1, "new_words": 1}
    with open_instance(lab.project().home) as instance:
        assert [run.status.value for run in instance.get_runs()] == ["FAILURE"]
    assert KEY not in shown + str(lab.sql("from scores"))
    for file in filter(lambda path: path.is_file(), lab.files()):
        assert KEY.encode() not in file.read_bytes()
        assert b"on lantern" not in file.read_bytes() or file.suffix in (".parquet", ".duckdb")

    # A broken rule keeps that dataset from being scored, and no other.
    before = lab.sql("from scores order by all")
    lab.configure(datasets={"d": "d.jsonl", "gone": "gone.jsonl", "e": lab.write("e.jsonl", ranking_rows(2, 9))})
    lab.write("d.jsonl", [row for row in ranking_rows(4) if row["response_id"] != "p3-1"] + ranking_rows(1))
    shown = lab.cli("run", status=2)
    assert "d.jsonl, line 52, rule unique_ids" in shown and "datasets/gone" in shown
    assert set(re.findall(r"(?m)^(\w): ", shown)) == {"e"}
    assert lab.sql("from scores where dataset = 'd' order by all") == before
    assert "dataset d could not be read" in lab.cli("sql", "from leaderboard")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"prompt": "a", "response": "b"}\n{"prompt": "a", "resp', "line 2"),
        ("<!DOCTYPE html><html>404</html>", "web page"),
        (None, "d.jsonl"),
    ],
)
def test_unreadable_input_exits_2(lab, content, message):
    if content:
        lab.write("d.jsonl", content)
    assert message in lab.cli("run", "--dry-run", "--dataset", "d.jsonl", status=2)
