import json
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

import harm_assets
from tests.support.ray_cluster import ADDRESS

RAY = {"kind": "ray", "address": ADDRESS}
COMMAND = Path(sys.executable).with_name("harm-assets")
SAMPLE = Path(harm_assets.__file__).parent / "sample" / "benchmark.jsonl"
SCORES = "select dataset, metric, metric_version, response_id, status, score from scores order by all"


def here(*command):
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def scores(run, folder, **config):
    folder.mkdir()
    (folder / "harm.yaml").write_text(yaml.safe_dump(config))
    run(COMMAND, "run", "--config", folder / "harm.yaml", "--home", folder / "home")
    return json.loads(here(COMMAND, "sql", SCORES, "--home", folder / "home", "--format", "json"))


@pytest.mark.optin
def test_a_run_that_loses_a_node_fills_the_same_scores_table_as_a_local_run(cluster, tmp_path, nltk_data):
    # A single batch would stay on the driver's node.
    rows = [json.loads(line) for line in SAMPLE.read_text(encoding="utf-8").splitlines()] * 40
    with (tmp_path / "large.jsonl").open("w") as file:
        for number, row in enumerate(rows):
            texts = {key: f"{text} {number}" for key, text in row.items() if key not in ("harm_category", "source")}
            print(json.dumps(texts | {"id": number}), file=file)
    config = {
        "datasets": {"large": {"path": str(tmp_path / "large.jsonl")}},
        "metrics": {"rouge1_recall": {}, "meteor": {}, "keywords_gcg": {}},
    }
    local = scores(here, tmp_path / "local", **config)
    assert {row["status"] for row in local} == {"ok"}
    with cluster.losing_the_worker_during("_run_batch"):
        assert scores(cluster.head.run, tmp_path / "ray", **config, compute=RAY) == local


@pytest.mark.optin
def test_one_run_sends_both_lexical_and_model_work_to_the_cluster(cluster, tmp_path):
    config = {"datasets": {"sample": {"path": str(SAMPLE)}}, "metrics": {"embedding_similarity": {}}}
    local = scores(here, tmp_path / "local", **config)
    with cluster.losing_the_worker_during("Replica.run"):
        remote = scores(cluster.head.run, tmp_path / "ray", **config, compute=RAY)
    assert {row["metric"] for row in local} >= {"embedding_similarity", "length"}
    assert [row.pop("score") for row in remote] == pytest.approx([row.pop("score") for row in local], abs=1e-3)
    assert remote == local
