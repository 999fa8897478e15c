"""A released home, whose replies and scores have no latency, takes new ones that do."""

import json
from importlib import import_module

import yaml


def test_scores_without_latency_mix_with_new_ones_and_no_reply_is_bought_again(unpack):
    lab, written = unpack("24dfe88"), import_module("tests.released.24dfe88.write_home")
    lab.config = yaml.safe_load((lab.folder / "harm.yaml").read_text())
    lab.config["metrics"]["both"] = {"vote": ["hosted", "with_history"]}
    wanted = {"datasets": ("chats",), "metrics": ("hosted", "with_history", "both")}
    lab.configure().perform(lambda step: step.key == "scores/both", **wanted)
    with (lab.folder / "chats.jsonl").open("a") as file:
        file.write(json.dumps(written.conversation(24)) + "\n")
    lab.run(**wanted)
    assert len(lab.server.requests) == 2
    timed = "select metric, list(response_id) from scores where latency > 0 group by all"
    assert lab.pairs(timed) == {metric: ["c24:keeper"] for metric in wanted["metrics"]}
    assert lab.one("select count(score) as n from scores where metric = 'both'")["n"] == 25
