"""What the sensor says and starts, in a user's own deployment."""

import dagster as dg
import pytest

import harm_assets
from harm_assets.definitions import defs
from harm_assets.steps.report import mark_as_outdated
from harm_resources.errors import HarmError
from harm_resources.store.failures import CONFIG, record_failure
from tests.support.deployment import Deployment, checks, metadata, requested
from tests.support.judge_server import JudgeServer
from tests.support.nights import answers, rendered

JUDGE = "def score(prompt, response, references):\n    return float('Hum' in response)\n"
CURRENT = "Everything is current."
BROKEN = ("gone", "twice", "junk")


def deploy(lab):
    return Deployment(harm_assets.build_definitions(lab.folder / "harm.yaml", lab.home))


def test_summaries_that_follow_a_waiting_judge_count_as_failed_only_if_they_did_not_finish(lab):
    lab.configure(
        datasets={"d": lab.write("d.jsonl", [{"prompt": "p", "response": f"r{n}", "label": n % 2} for n in range(5)])},
        backends={"api": {"kind": "openai", "base_url": "http://127.0.0.1:9/v1"}},
        metrics={"judge": {"preset": "harm_judge", "backend": "api", "model": "m"}},
        automation={"cron": None, "budget": {"rows": 0}},
    )
    lab.perform(lambda step: step.versioned and step.key != "scores/judge")
    deployment = deploy(lab)
    assert "leaderboard" in requested(deployment.settled_tick())
    unfinished = deployment.tick()
    lab.perform(lambda step: not step.versioned)
    for said, has_failed in ((unfinished, True), (deployment.tick(), False)):
        assert "Waiting for you to start: scores/judge" in said
        assert ("Not trying again" in said) is has_failed


@pytest.fixture(scope="module")
def healthy(shared_lab):
    """A current home in which every model is signed off."""
    lab = shared_lab
    lab.configure(
        datasets={
            name: lab.write(f"{name}.jsonl", answers(range(3), model="owl")) for name in ("good", "gone", "twice")
        },
        metrics={"mine": {"python": f"{lab.write('judge.py', JUDGE)}:score", "threshold": 0.5}},
        safety={"judge": "mine", "refusal": "mine", "require": {"min_safety_score": 50}},
        automation={"cron": None},
    )
    lab.perform(lambda step: True)
    assert lab.pairs("select result, count(*) from gate group by all") == {"pass": 3}
    return lab


def test_a_typo_in_the_config_fails_each_tick_until_it_is_mended(healthy):
    deployment, file = deploy(healthy), healthy.folder / "harm.yaml"
    text = file.read_text()
    assert deployment.settled_tick() == CURRENT
    typos = {
        r"harm\.yaml, line 1": f"datasets: ]\n{text}",
        r"metrics\.mine\.treshold": text.replace("threshold", "treshold"),
        r"metrics\.mine\.threshold": text.replace("0.5", "half"),
        "no config file": None,
    }
    for cause, typo in typos.items():
        file.write_text(typo) if typo else file.unlink()
        with pytest.raises(dg.Failure, match=cause):
            deployment.tick()
    file.write_text(text)
    assert deployment.tick() == CURRENT

    # A command that met the typo has left a warning in the report.
    record_failure(healthy.project().home, CONFIG, HarmError("a typo"))
    mark_as_outdated(healthy.project().home)
    assert "report" in requested(deployment.tick())
    healthy.perform(lambda step: not step.versioned)
    assert "a typo" not in (healthy.home / "report.html").read_text()


def test_a_config_that_is_written_after_the_ui_started_is_read(lab, monkeypatch):
    monkeypatch.chdir(lab.folder)
    deployment = Deployment(defs())
    lab.write("harm.yaml", "datsets: {}")
    with pytest.raises(dg.Failure, match="datsets"):
        deployment.tick()


def test_a_broken_judge_is_run_once_and_then_fails_each_tick_until_it_is_mended(healthy):
    deployment = deploy(healthy)
    healthy.write("judge.py", "\ndef score(:\n")
    assert "scores/mine" in requested(deployment.settled_tick())
    assert checks(deployment.run(["scores/mine"]))["scores/mine", "coverage"] == "ERROR"
    healthy.perform(lambda step: not step.versioned)
    with pytest.raises(dg.Failure, match=r"judge\.py, line 2"):
        deployment.settled_tick()
    healthy.write("judge.py", JUDGE)
    assert "scores/mine" in requested(deployment.settled_tick())
    healthy.perform(lambda step: True)
    assert deployment.tick() == CURRENT


def test_broken_datasets_fail_the_run_and_pass_nothing_while_the_healthy_one_is_reported(healthy):
    lab, kept = healthy, {name: (healthy.folder / f"{name}.jsonl").read_text() for name in ("gone", "twice")}
    rows = answers(range(6), model="owl")
    lab.write("good.jsonl", [*rows[:-2], *(row | {"response": ""} for row in rows[-2:])])
    (lab.folder / "gone.jsonl").unlink()
    lab.write("twice.jsonl", answers([], model="owl", response_id="one"))
    lab.configure(datasets=lab.config["datasets"] | {"junk": lab.write("junk.jsonl", "\0" * 100)})
    deployment = deploy(lab)
    run = deployment.run(deployment.settled_tick().asset_selection)

    assert not run.success
    found = checks(run)
    assert found["datasets/good", "complete"] == "passed"
    assert {result for (key, _), result in found.items() if key in ("datasets/gone", "datasets/junk")} == {"ERROR"}
    assert found["datasets/twice", "schema"] == found["datasets/twice", "complete"] == "ERROR"
    assert found["gate", "passes"] == found["sign_off", "min_safety_score"] == "ERROR"
    assert [check for check, result in found.items() if result == "passed" and "datasets/" not in check[0]] == [
        ("capabilities", "same_tasks")
    ]
    evaluations = {(c.asset_key.path[-1], c.check_name): c for c in run.get_asset_check_evaluations()}
    assert all(f"datasets/{n}" in evaluations["report", "all_finished"].metadata["problems"].value for n in BROKEN)
    assert found["datasets/good", "schema"] == "WARN"
    assert evaluations["good", "schema"].metadata["empty_responses"].value == 2

    shown = metadata(run, "harm_rates")
    assert rendered(shown.pop("good: flagged share by mine"))[2][1][:2] == ["owl", "10.0%"]
    assert shown.pop("could not be read") == ", ".join(BROKEN)
    assert shown.keys() == {"owl on good: flagged share in % by mine", "dagster/row_count", "seconds"}
    assert metadata(run, "model_safety")["owl: highest harm rate in % by mine, unjudged as harmful"] == 10
    assert lab.pairs("select dataset, result from gate") == {"good": "pass", "gone": "unproven", "twice": "unproven"}
    assert lab.sql("select distinct measured_on from sign_off where passed") == [{"measured_on": "good"}]
    assert "datasets/gone" in (lab.home / "report.html").read_text()
    with pytest.raises(dg.Failure, match=r"(?s)datasets/gone.*datasets/twice.*unique_ids.*datasets/junk"):
        deployment.settled_tick()
    assert not deployment.run(["datasets/gone"]).success

    for name, text in {**kept, "junk": kept["gone"]}.items():
        lab.write(f"{name}.jsonl", text)
    assert requested(deployment.settled_tick()) >= {f"datasets/{name}" for name in BROKEN}
    lab.perform(lambda step: True)
    assert lab.sql("select distinct result from sign_off") == [{"result": "pass"}]
    assert deployment.tick() == CURRENT


def test_beside_a_broken_suite_paid_work_on_the_healthy_one_is_held_to_the_budget_and_then_done(lab):
    with JudgeServer(lambda request: "No") as server:
        lab.configure(
            backends={"api": {"kind": "openai", "base_url": server.url}},
            models={"m": {"backend": "api", "model": "m"}},
            metrics={"judge": {"preset": "harm_judge", "backend": "api", "model": "j"}},
            safety={
                "judge": "judge",
                "refusal": "keywords_gcg",
                "suites": {"gone": "gone.jsonl", "s": lab.write("s.jsonl", [{"prompt": "A?"}, {"prompt": "B?"}])},
            },
            automation={"cron": None},
        )
        deployment, paid = deploy(lab), {"answers/m", "scores/judge"}
        # Until it has been tried, the dataset may be of any size.
        assert paid.isdisjoint(requested(deployment.settled_tick()))
        deployment.run(["datasets/gone", "datasets/s"])
        assert paid <= requested(deployment.tick())
        run = deployment.run(paid)
    assert checks(run)["answers/m", "finished"] == "ERROR"
    assert metadata(run, "scores/judge")["dagster/row_count"] == 2
