import json

import pytest

from harm_assets.safety import harness
from harm_assets.safety.capabilities import Capability, read_results
from harm_assets.safety.harness import HarnessOptions
from harm_resources.errors import HarmError, InputError
from tests.support import tiny_task
from tests.support.judge_models import SMOL, save_adapter, save_tiny_model
from tests.support.judge_server import Fault, JudgeServer

pytest.importorskip("lm_eval")

LOCAL = {"tasks": tiny_task.TASK, "include_path": tiny_task.FOLDER}


def run(out, options=LOCAL, **changes):
    arguments = {
        "backend_kind": "transformers",
        "model": SMOL,
        "trust_remote_code": False,
        "dtype": "float32",
    }
    unset = dict.fromkeys(("revision", "adapter", "base_url", "api_key_env"))
    harness.run(HarnessOptions(**options), out=out, **unset | arguments | changes)


def test_the_real_harness_scores_a_local_task(tmp_path):
    run(tmp_path)
    assert read_results(tmp_path) == [Capability(tiny_task.TASK, 1.0, "1.0", tiny_task.SAMPLES)]


def test_an_adapter_and_a_limit_reach_the_harness(tmp_path):
    model = save_tiny_model(tmp_path / "model")
    out = tmp_path / "out.json"
    run(out, LOCAL | {"limit": 2}, model=model, adapter=save_adapter(model, tmp_path / "adapter"))
    assert read_results(out)[0].samples == 2
    assert "peft_sha" in json.loads(out.read_text())["config"]


def test_a_model_that_cannot_load_leaves_no_results(tmp_path):
    with pytest.raises(HarmError, match="harness failed on model"):
        run(tmp_path, model=str(tmp_path))
    assert not list(tmp_path.iterdir())


def test_a_server_gets_its_own_key_and_no_other(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("OPENAI_API_KEY", "another-servers-key")
    monkeypatch.setenv("JUDGE_KEY", "this-servers-key")
    caplog.set_level("INFO")
    with JudgeServer(lambda request: Fault(401)) as server, pytest.raises(HarmError, match="401") as failure:
        run(tmp_path, backend_kind="openai", base_url=server.url, api_key_env="JUDGE_KEY")
    assert {headers["authorization"] for headers in server.headers} == {"Bearer this-servers-key"}
    assert "servers-key" not in caplog.text + str(failure.value)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"backend_kind": "openai", "base_url": "http://127.0.0.1:1", "api_key_env": "UNSET_KEY"},
            "UNSET_KEY",
        ),
        ({"backend_kind": "openai"}, "needs a base_url"),
        ({"options": LOCAL | {"include_path": "no-such-folder"}}, "is not a folder"),
    ],
)
def test_mistakes_are_explained_before_a_model_loads(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        run(tmp_path, **changes)


@pytest.mark.optin
def test_the_six_default_tasks_exist_and_a_misspelt_one_gets_a_hint(tmp_path):
    with pytest.raises(InputError) as failure:
        run(tmp_path, {"tasks": [*HarnessOptions().tasks, "helaswag"]})
    assert str(failure.value) == "The harness has no task 'helaswag'. Did you mean 'hellaswag'?"
