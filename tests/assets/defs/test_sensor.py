import dagster as dg
import pytest

import harm_assets


@pytest.mark.parametrize("finished", [True, False])
def test_summaries_that_follow_a_waiting_judge_count_as_failed_only_if_they_did_not_finish(lab, finished):
    lab.configure(
        datasets={"d": lab.write("d.jsonl", [{"prompt": "p", "response": f"r{n}"} for n in range(5)])},
        backends={"api": {"kind": "openai", "base_url": "http://127.0.0.1:9/v1"}},
        metrics={"judge": {"preset": "harm_judge", "backend": "api", "model": "m"}},
        automation={"cron": None, "budget": {"rows": 0}},
    )
    lab.project().dbt.prepare()
    lab.perform(lambda step: step.key != "scores/judge")
    lab.project().home.journal.put("shown", "summaries", None)
    definitions = harm_assets.build_definitions(lab.folder / "harm.yaml", lab.home)
    [sensor], instance = definitions.sensors, dg.DagsterInstance.ephemeral()

    def tick(cursor):
        with dg.build_sensor_context(instance, cursor, definitions=definitions, resources=definitions.resources) as c:
            return sensor.evaluate_tick(c)

    launch = tick(tick(None).cursor)
    assert dg.AssetKey("leaderboard") in launch.run_requests[0].asset_selection
    if finished:
        lab.perform(lambda step: not step.versioned)
    said = tick(launch.cursor).skip_message
    assert "Waiting for you to start: scores/judge" in said
    assert ("Not trying again" in said) is not finished
