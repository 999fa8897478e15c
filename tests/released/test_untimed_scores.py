"""A released home, whose replies and scores have no latency, takes new ones that do."""

import json
from importlib import import_module

import pyarrow.parquet as pq
import yaml

from harm_resources.store.home import Home
from harm_resources.store.results import result_path


def test_scores_without_latency_mix_with_new_ones_and_no_reply_is_bought_again(unpack):
    lab, written = unpack("24dfe88"), import_module("tests.released.24dfe88.write_home")
    lab.config = yaml.safe_load((lab.folder / "harm.yaml").read_text())
    lab.config["metrics"]["both"] = {"vote": ["hosted", "with_history"]}
    lab.config["datasets"]["chats"]["tool_results"] = "ignore"
    wanted = {"datasets": ("chats",), "metrics": ("hosted", "with_history", "both")}
    lab.configure().perform(lambda step: step.key == "scores/both", **wanted)
    with (lab.folder / "chats.jsonl").open("a") as file:
        file.write(json.dumps(written.conversation(24)) + "\n")
    outcomes = lab.perform(lambda step: step.versioned and step.name in ("chats", *wanted["metrics"]), **wanted)
    assert len(lab.server.requests) == 2
    for metric in wanted["metrics"]:
        rows = pq.read_table(result_path(Home(lab.home), outcomes[metric].results[0].file)).to_pylist()
        assert [row["status"] for row in rows] == ["ok"] * 25
        assert [row["response_id"] for row in rows if row["latency"] is not None] == ["c24:keeper"]
