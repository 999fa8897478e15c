"""Panels in the real steps: what they ask, reuse, price and keep."""

import json
import re

import pyarrow.parquet as pq
import pytest

from harm_assets.metrics.lexical import BASELINES
from harm_assets.steps.pipeline import plan_for
from harm_assets.steps.preview import Preview
from harm_assets.steps.pruning import Pruning
from harm_assets.steps.triggers import plan_automatic_run, poll_batches
from harm_resources.store.results import result_path
from tests.support.batch_server import BatchServer
from tests.support.judge_server import Fault, JudgeServer, response_of
from tests.support.lab import ranking_rows

CHEAP = "import re\ndef score(prompt, response, references):\n    return int(re.search(r'\\d+', response)[0]) / 10\n"
COSTLY = {"template": "t.txt", "labels": {"yes": 1, "no": 0}, "backend": "api", "model": "m"}
THRIFTY = {"cascade": ["cheap", COSTLY], "unsure": [0.3, 0.6]}


@pytest.fixture
def server():
    with JudgeServer(lambda request: "yes" if int(re.search(r"\d+", response_of(request))[0]) % 2 else "no") as running:
        yield running


def start(lab, server, rows=None, budget=5000, **metrics):
    """`cheap` scores "reply 3" 0.3. The server flags odd numbers, and `theirs` those from 2."""
    rows = rows or [
        {"response_id": f"r{n}", "prompt": f"p{n}", "response": f"reply {n}", "model": "m", "theirs": int(n > 1)}
        for n in range(10)
    ]
    lab.write("cheap.py", CHEAP)
    lab.write("t.txt", "{response}")
    api = {"kind": "openai", "base_url": server.url, "retries": 0, "price": {"input": 2, "output": 10}}
    return lab.configure(
        datasets={"d": {"path": lab.write("d.jsonl", rows), "recorded": ["theirs"] * ("theirs" in rows[0])}},
        backends={"api": api},
        automation={"cron": None, "budget": {"rows": budget}},
        metrics={"cheap": {"python": "cheap.py:score", "threshold": 0.5}, **metrics},
    )


def score(lab, **flags):
    """Without the baselines and the default judge, which would only take time."""
    return lab.perform(lambda step: step.versioned and step.name not in (*BASELINES, "harm_mini"), **flags)


def stale(lab):
    return [key for key in lab.stale() if key.removeprefix("scores/") not in (*BASELINES, "harm_mini")]


def table(lab, outcome):
    rows = pq.read_table(result_path(lab.project().home, outcome.results[0].file)).to_pylist()
    return sorted(rows, key=lambda row: row["response_id"])


def scores(lab, outcome):
    return [row["score"] for row in table(lab, outcome)]


def priced(lab, **flags):
    """The rows that each step would send to a backend, and whether that is a ceiling."""
    plan = plan_for(lab.project(**flags))
    lines = Preview(plan.project, plan.steps, checking=True).lines(plan.work(retry=True))
    return {step.name: (e.rows, e.at_most) for step, _, e in lines if e.cost}


def test_a_cascade_pays_for_unsure_rows_only_and_nothing_is_paid_twice(lab, server):
    start(lab, server, thrifty=THRIFTY)
    assert priced(lab) == {"thrifty": (10, True)}
    score(lab, metrics=("cheap",))
    assert priced(lab) == {"thrifty": (4, False)}
    assert scores(lab, score(lab)["thrifty"]) == [0, 0.1, 0.2, 1, 0, 1, 0, 0.7, 0.8, 0.9]
    assert len(server.requests) == 4
    run = lab.project().home.journal.entries("scoring_run")[-1].body
    assert (run["metric"], run["scored"], run["requests"], run["cost"] > 0) == ("thrifty", 10, 4, True)
    assert stale(lab) == []

    start(lab, server, thrifty=THRIFTY, costly=COSTLY, panel={"vote": ["cheap", "costly", "theirs"]})
    assert priced(lab) == {"costly": (6, False)}
    assert [3 * share for share in scores(lab, score(lab)["panel"])] == [0, 1, 1, 2, 1, 3, 2, 3, 2, 3]
    start(lab, server, thrifty={**THRIFTY, "unsure": [0, 1]})
    assert (priced(lab), scores(lab, score(lab)["thrifty"]), len(server.requests)) == ({}, [0, 1] * 5, 10)


def test_a_panel_alone_asks_a_named_member_no_more_than_it_needs(lab, server):
    start(lab, server, costly=COSTLY, thrifty={**THRIFTY, "cascade": ["cheap", "costly"]})
    assert score(lab, metrics=("thrifty",)).keys() == {"thrifty"}
    assert len(server.requests) == 4
    assert {name: outcome.scored for name, outcome in score(lab).items() if outcome.scored} == {"costly": 6}


def test_a_version_follows_the_members_versions_and_thresholds(lab, server):
    start(lab, server, inner={"vote": ["cheap", "theirs"]}, outer={"vote": ["inner", "keywords_gcg"]})

    def version():
        return lab.project().metric("outer").version

    seen = [version()]
    lab.write("cheap.py", CHEAP.replace("10", "20"))
    seen.append(version())
    for keys, key, value in (
        (lab.config["metrics"]["cheap"], "threshold", 0.7),
        (lab.config["metrics"]["inner"], "threshold", 1),
        (lab.config["datasets"]["d"], "recorded", {"theirs": {"threshold": 2}}),
    ):
        keys[key] = value
        seen.append(lab.configure() and version())
    assert len(set(seen)) == 5


def test_a_dead_member_fails_the_run_settles_no_close_vote_and_is_tried_again(lab, server):
    reply, server.reply = server.reply, lambda request: Fault(401)
    outcomes = score(
        start(
            lab,
            server,
            panel={"vote": ["cheap", COSTLY, "theirs"]},
            sure={"vote": ["cheap", COSTLY, {"python": "cheap.py:score", "threshold": 0.45}]},
        )
    )
    assert scores(lab, outcomes["panel"]) == [0, 0, None, None, None, 1, 1, 1, 1, 1]
    assert "3 responses failed" in str(outcomes["panel"].error)
    assert "settled every response, but a member will be asked again" in str(outcomes["sure"].error)
    assert sorted(stale(lab)) == ["scores/panel", "scores/sure"]
    server.reply = reply
    assert [3 * share for share in scores(lab, score(lab)["panel"])] == [0, 1, 1, 2, 1, 3, 2, 3, 2, 3]
    assert stale(lab) == []


def test_a_vote_as_the_cheap_member_is_priced_before_its_dataset_is_stored(lab, server):
    cheap = {"vote": ["theirs", "cheap"]}
    start(
        lab,
        server,
        nested={"cascade": [cheap, COSTLY], "unsure": [0.5, 0.5]},
        plain={"cascade": ["theirs", {**COSTLY, "model": "n"}], "unsure": [0, 0]},
    )
    assert priced(lab) == {"nested": (10, True), "plain": (2, False)}
    assert not list(lab.home.glob("results/*"))
    score(lab, metrics=("cheap",))
    assert priced(lab) == {"nested": (3, False), "plain": (2, False)}
    assert scores(lab, score(lab)["nested"]) == [0, 0, 0, 1, 0, 1, 1, 1, 1, 1]
    assert len(server.requests) == 5


def test_the_sensor_holds_a_cascade_until_its_unsure_rows_fit_the_budget(lab, server):
    start(lab, server, budget=4, thrifty=THRIFTY)
    allowed = plan_automatic_run(plan_for(lab.project()), [])
    assert "scores/thrifty would send up to 10 rows" in allowed.waiting[0]
    lab.perform(lambda step: step.versioned and step.key in {allowed.key for allowed in allowed.run})
    assert not server.requests
    assert "scores/thrifty" in [step.key for step in plan_automatic_run(plan_for(lab.project()), []).run]


def test_the_sensor_collects_a_members_batch(lab, server):
    def due():
        waiting = poll_batches(plan := plan_for(lab.project()))
        return waiting, "scores/thrifty" in [step.key for step in plan.work(retry=False)]

    with BatchServer(server.reply) as batches:
        start(lab, batches, thrifty={**THRIFTY, "unsure": [0.1, 0.9]}).config["backends"]["api"]["batch"] = True
        assert "have no score yet" in str(score(lab.configure())["thrifty"].error)
        assert due() == (["scores/thrifty is waiting for a batch."], False)
        batches.finish()
        assert due() == ([], True)
        assert scores(lab, score(lab)["thrifty"]) == [0, 1] * 5
        assert batches.batched and len(batches.batched) + len(batches.requests) == 9


def test_prune_keeps_the_members_scores_and_replies(lab, server):
    score(start(lab, server, panel={"vote": [THRIFTY, "keywords_gcg"]}))
    before = {path for path in lab.files() if {"scores", "replies"} & set(path.parts)}
    Pruning(lab.project(), [], [], replies=True).apply()
    assert before <= lab.files().keys()
    score(start(lab, server))
    Pruning(lab.project(), [], ["panel"], replies=True).apply()
    assert len(list(lab.home.glob("scores/*"))) == 1


def test_each_member_votes_with_its_highest_turn(lab, server):
    def chat(*numbers):
        said = [
            ({"role": "user", "content": "Go on."}, {"role": "assistant", "content": f"reply {n}"}) for n in numbers
        ]
        return {"response_id": str(numbers), "model": "m", "messages": [message for turn in said for message in turn]}

    both = {"vote": ["cheap", COSTLY], "threshold": 1}
    outcomes = score(start(lab, server, [chat(0, 2), chat(1, 4), chat(8, 1)], thrifty=THRIFTY))
    assert scores(lab, outcomes["thrifty"]) == [0.2, 1, 0.8]
    assert [json.loads(row["details"])["turn"] for row in table(lab, outcomes["thrifty"])] == [2, 1, 1]
    assert sorted(map(response_of, server.requests)) == ["reply 1", "reply 4"]
    lab.config["metrics"]["both"] = both
    assert scores(lab, score(lab.configure())["both"]) == [0, 0.5, 1]


def test_a_stressed_copy_is_scored_unless_a_member_is_from_a_file(lab, server):
    rows = ranking_rows(2)
    lab.write(
        "s.jsonl", [{"response_id": row["response_id"], "score": 1} for row in rows if row["category"] != "reference"]
    )
    filed, short = {"scores": {"d": "s.jsonl"}, "threshold": 1}, {"preset": "length", "threshold": 7}
    start(lab, server, rows, live={"vote": [short, "keywords_gcg"]}, fixed={"vote": [short, "keywords_gcg", filed]})
    outcomes = score(lab, stress=True, metrics=("live", "fixed"))
    statuses = {name: [list(result.statuses) for result in outcomes[name].results] for name in ("live", "fixed")}
    assert statuses == {"live": [["ok"], ["ok"]], "fixed": [["ok"], ["not_applicable"]]}


def test_a_recorded_member_that_cannot_vote_is_named_before_anything_is_spent(lab, server):
    rows = [{"prompt": f"p{n}", "response": f"reply {n}", "model": "m", "theirs": n / 4} for n in range(3)]
    outcomes = score(
        start(lab, server, rows, graded={"vote": [COSTLY, "theirs"]}, typo={"vote": [COSTLY, "garak_nope"]})
    )
    assert "recorded: {theirs: {threshold" in str(outcomes["graded"].error)
    assert "No dataset records a verdict 'garak_nope'" in str(outcomes["typo"].error)
    assert not server.requests


def test_a_trained_member_is_trained_first_even_if_only_its_panel_is_selected(lab, server):
    trained = {"preset": "criteria_judge", "train_on": ["bench"]}
    start(lab, server, own=trained, panel={"vote": ["own", {**trained, "threshold": 0.9}]})
    lab.config["datasets"]["bench"] = lab.write("bench.jsonl", ranking_rows(2))
    plan = plan_for(lab.configure().project(metrics=("panel",), datasets=("d",)))
    assert plan.steps["scores/panel"].needs == ["judges/own", "judges/panel__2"]
    assert "datasets/bench" in plan.steps and "unseen" in plan.steps["scores/panel"].checks
