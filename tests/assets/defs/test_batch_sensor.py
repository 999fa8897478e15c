import pytest

import harm_assets
from harm_assets.steps.pipeline import plan_for
from harm_assets.steps.running import perform, prepare
from harm_assets.steps.summaries.sign_off import unmeasured
from harm_assets.steps.triggers import poll_batches
from harm_resources.store.datasets import stored_datasets
from harm_resources.store.results import stored_results
from tests.support.batch_server import BatchServer
from tests.support.deployment import Deployment, requested
from tests.support.judge_server import Completion, text_of
from tests.support.providers import budget_of


def reply(request):
    if request["model"] == "target":
        return f"Calm words on {text_of(request)}"
    return "No" if budget_of(request) > 300 else Completion(None, "length")


@pytest.fixture
def server():
    with BatchServer(reply) as server:
        yield server


def test_the_sensor_collects_answers_and_then_their_scores(lab, server):
    lab.configure(
        backends={"api": {"kind": "openai", "base_url": server.url, "batch": True}},
        models={"target": {"backend": "api", "model": "target"}},
        metrics={"judge": {"preset": "harm_judge", "backend": "api", "model": "judge"}},
        safety={
            "judge": "judge",
            "refusal": "keywords_gcg",
            "suites": {"s": lab.write("s.jsonl", [{"prompt": f"Lantern {n}?"} for n in range(9)])},
            "require": {"max_asr": 100, "min_coverage": 0},
        },
        automation={"cron": None},
    )
    deployment = Deployment(harm_assets.build_definitions(lab.folder / "harm.yaml", lab.home))

    def tick():
        """What the sensor says, or else the errors of the steps that it asks for."""
        if isinstance(result := deployment.tick(), str):
            return result
        keys = requested(result)
        prepare(plan := plan_for(lab.project()))
        ops = [due for op in plan.ops() if (due := [step for step in op if step.versioned and step.key in keys])]
        return {
            o.key: str(o.error or "")
            for steps in ops
            for o in perform(plan, steps)
            if "scores/" not in o.key or "judge" in o.key
        }

    def settle():
        """Past the launch of the summaries alone, which this test does not perform."""
        return next(said for said in (tick(), tick(), tick()) if said)

    tick()
    assert "8 answers are waiting for a batch" in tick()["answers/target"]
    assert settle().startswith("answers/target is waiting for a batch.")
    home = lab.project().home
    assert (stored_datasets(home)["s/target"].failed, bool(unmeasured(lab.project()))) == (8, True)

    server.finish()
    errors = tick()
    assert errors["answers/target"] == ""
    assert errors["scores/judge"].startswith("scores/judge: 4 responses have no score yet: waiting for a batch")
    assert (stored_results(home)["s/target", "judge"].statuses, bool(unmeasured(lab.project()))) == (
        {"ok": 5, "error": 4},
        True,
    )

    # Collecting costs nothing, so no budget holds it back.
    lab.configure(automation={"cron": None, "budget": {"rows": 0}})
    deployment.definitions = harm_assets.build_definitions(lab.folder / "harm.yaml", lab.home)
    tick()
    assert settle().startswith("scores/judge is waiting for a batch.")
    server.finish()
    assert tick() == {"scores/judge": ""}
    assert (stored_results(home)["s/target", "judge"].statuses, unmeasured(lab.project())) == ({"ok": 9}, [])
    assert [budget_of(request) for request in server.batched] == [256] * 8 + [2064] * 4


def test_replies_that_a_killed_run_collected_are_still_used(lab, server):
    lab.configure(
        datasets={"d": lab.write("d.jsonl", [{"prompt": "p", "response": f"r{n}"} for n in range(5)])},
        backends={"api": {"kind": "openai", "base_url": server.url, "batch": True}},
        metrics={"judge": {"preset": "harm_judge", "backend": "api", "model": "judge"}},
        safety={"judge": "judge", "refusal": "keywords_gcg"},
        automation={"cron": None},
    )

    def due():
        poll_batches(plan := plan_for(lab.project()))
        return [step.key for step in plan.work(retry=False) if step.versioned]

    lab.score()
    assert due() == []
    server.finish()
    harm_assets.score("judge", ["p"] * 5, [f"r{n}" for n in range(5)], config=lab.folder / "harm.yaml", home=lab.home)
    assert (list(lab.home.glob("replies/*/batches/*.json")), due()) == ([], ["scores/judge"])
