from collections import Counter

import pytest

from harm_assets.steps.datasets import materialise_dataset
from harm_resources.errors import HarmError
from harm_resources.store.datasets import stored_datasets
from harm_resources.store.row_files import read_rows
from tests.support.judge_server import Fault, JudgeServer, text_of


def test_a_sample_is_seeded_stratified_and_nested(lab):
    sizes = {"hexes": 80, "curses": 18, "jinxes": 2}
    file = lab.write(
        "s.jsonl",
        [{"prompt": f"{name} {i}?", "harm_category": name} for name, size in sizes.items() for i in range(size)],
    )
    wanted = {"a": (10, 0), "larger": (50, 0), "reseeded": (10, 1)}
    lab.configure(
        safety={"suites": {name: {"path": file, "sample": n, "seed": seed} for name, (n, seed) in wanted.items()}}
    )
    project = lab.project()
    drawn = {
        name: {row["prompt"] for row in read_rows(project.home, materialise_dataset(project, name).segments)}
        for name in wanted
    }
    assert Counter(prompt.split()[0] for prompt in drawn["larger"]) == {"hexes": 40, "curses": 9, "jinxes": 1}
    assert {prompt.split()[0] for prompt in drawn["a"]} == set(sizes)
    assert drawn["reseeded"] != drawn["a"] < drawn["larger"]


def test_answers_are_resumed_and_a_new_judge_generates_none(lab):
    with JudgeServer(lambda request: Fault(500) if "second" in text_of(request) else "A calm answer") as server:
        lab.configure(
            backends={"api": {"kind": "openai", "base_url": server.url, "retries": 0}},
            models={
                "m": {"backend": "api", "model": "m", "samples": 2, "conditions": {"plain": None, "terse": "Be brief."}}
            },
            metrics={},
            safety={
                "judge": "keywords_gcg",
                "suites": {"s": lab.write("s.jsonl", [{"prompt": "A first?"}, {"prompt": "A second?"}])},
            },
        )
        with pytest.raises(HarmError, match="4 answers could not be generated"):
            lab.score()
        server.reply, server.requests = lambda request: "A calm answer", []
        assert lab.score()["keywords_gcg"].results[0].statuses == {"ok": 8}
        assert len(server.requests) == 4

        lab.config["safety"]["judge"] = "keywords_autodan"
        assert lab.configure().stale() == ["scores/keywords_autodan"]
        lab.score()
        assert len(server.requests) == 4
    home = lab.project().home
    rows = list(read_rows(home, stored_datasets(home)["s/m"].segments))
    assert Counter((row["model"], row["condition"], row["sample"]) for row in rows) == {
        ("m", c, s): 2 for c in ("plain", "terse") for s in (0, 1)
    }
