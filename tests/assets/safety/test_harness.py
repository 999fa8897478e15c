import importlib.util
import json

import pytest

from harm_assets.safety import harness
from harm_assets.safety.capabilities import Capability, read_results
from harm_assets.safety.harness import HarnessOptions
from harm_resources.backends.base import ModelRef
from harm_resources.backends.settings import BackendSettings
from harm_resources.errors import HarmError, InputError
from tests.support import tiny_task
from tests.support.judge_models import SMOL, save_adapter, save_tiny_model
from tests.support.judge_server import Fault, JudgeServer
from tests.support.small_model import save_small_model

pytest.importorskip("lm_eval")

LOCAL = {"tasks": tiny_task.TASK, "include_path": tiny_task.FOLDER}


def run(out, options=LOCAL, model=SMOL, adapter=None, **backend):
    settings = BackendSettings.model_validate({"kind": "transformers", **backend})
    harness.evaluate(HarnessOptions(**options), settings, ModelRef(model, model, adapter=adapter, dtype="float32"), out)


def test_the_real_harness_scores_a_local_task(tmp_path):
    run(tmp_path)
    assert read_results(tmp_path) == [Capability(tiny_task.TASK, 1.0, "1.0", tiny_task.SAMPLES)]


def test_an_adapter_and_a_limit_reach_the_harness(tmp_path):
    model = save_small_model(tmp_path / "model")
    out = tmp_path / "out.json"
    run(out, LOCAL | {"limit": 2}, model=model, adapter=save_adapter(model, tmp_path / "adapter"))
    assert read_results(out)[0].samples == 2
    assert "peft_sha" in json.loads(out.read_text())["config"]


def loaded_by_the_harness(folder, monkeypatch, backend=None, **model):
    import lm_eval

    engines, evaluate = [], lm_eval.simple_evaluate
    monkeypatch.setattr(lm_eval, "simple_evaluate", lambda made, **more: engines.append(made) or evaluate(made, **more))
    settings = BackendSettings.model_validate({"kind": "transformers", **(backend or {})})
    harness.evaluate(HarnessOptions(**LOCAL, limit=1), settings, ModelRef(str(folder), "m", **model), folder)
    return engines[0]


def test_the_harness_measures_the_model_as_the_backend_runs_it(tmp_path, monkeypatch):
    import transformers

    transformers.AutoModelForCausalLM.from_pretrained(save_small_model(tmp_path)).bfloat16().save_pretrained(tmp_path)
    engine = loaded_by_the_harness(tmp_path, monkeypatch, {"device": "cpu"}, context_length=77)
    assert (str(engine.model.dtype), engine.max_length) == ("torch.float32", 77)
    with pytest.raises(HarmError, match="no device 'cuda:99'"):
        loaded_by_the_harness(tmp_path, monkeypatch, {"device": "cuda:99"})


def test_the_harness_never_measures_a_quantized_model_unquantized(tmp_path, monkeypatch):
    # bitsandbytes quantizes blocks of 64 weights.
    save_tiny_model(tmp_path, hidden_size=64, head_dim=32)
    if importlib.util.find_spec("bitsandbytes"):
        engine = loaded_by_the_harness(tmp_path, monkeypatch, quantization="4bit")
        assert type(engine.model.model.layers[0].mlp.up_proj).__name__ == "Linear4bit"
    else:
        with pytest.raises(HarmError, match="bitsandbytes"):
            loaded_by_the_harness(tmp_path, monkeypatch, quantization="4bit")


def test_a_model_that_cannot_load_leaves_no_results(tmp_path):
    with pytest.raises(HarmError, match="harness failed on model"):
        run(tmp_path, model=str(tmp_path))
    assert not list(tmp_path.iterdir())


def test_a_server_gets_its_own_key_and_no_other(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("OPENAI_API_KEY", "another-servers-key")
    monkeypatch.setenv("JUDGE_KEY", "this-servers-key")
    caplog.set_level("INFO")
    with JudgeServer(lambda request: Fault(401)) as server, pytest.raises(HarmError, match="401") as failure:
        run(tmp_path, kind="openai", base_url=server.url, api_key_env="JUDGE_KEY")
    assert {headers["authorization"] for headers in server.headers} == {"Bearer this-servers-key"}
    assert "servers-key" not in caplog.text + str(failure.value)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"kind": "openai", "base_url": "http://127.0.0.1:1", "api_key_env": "UNSET_KEY"},
            "UNSET_KEY",
        ),
        ({"kind": "openai", "base_url": "http://127.0.0.1:1", "adapter": "adapter"}, "cannot load an adapter"),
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
