import pickle
import shutil

import pytest

from harm_resources.backends import model_identity
from harm_resources.backends.model_identity import ModelOptions, refresh_revisions, resolve_model
from harm_resources.backends.openai import OpenAISettings
from harm_resources.backends.transformers import TransformersSettings
from harm_resources.backends.vllm import VllmSettings
from harm_resources.errors import HarmError
from harm_resources.store.home import Home

LOCAL = TransformersSettings()


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """Each model's commit. A model that is missing from it cannot be reached."""
    commits = {}

    def ask(name, ref):
        if name not in commits:
            raise HarmError("unreachable")
        return commits[name]

    monkeypatch.setattr(model_identity, "_ask_hub", ask)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    return commits


def test_a_folder_is_known_by_its_content_not_its_path(tmp_path):
    (tmp_path / "a").mkdir()
    for name in ("config.json", "model.safetensors", "adapter_config.json"):
        (tmp_path / "a" / name).write_text("1")
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    (tmp_path / "b" / "README.md").write_text("notes")

    def identity(model, settings=LOCAL, **options):
        ref = resolve_model(ModelOptions(model=model, **options).with_base(tmp_path), settings, Home(tmp_path / "h"))
        assert pickle.loads(pickle.dumps(ref)) == ref
        assert str(tmp_path) not in ref.identity
        return ref.identity

    assert identity("a") == identity("./b")
    (tmp_path / "b" / "model.safetensors").write_text("2")
    others = [{"adapter": "a"}, {"adapter": "b"}, {"dtype": "float16"}, {"quantization": "4bit"}, {}]
    assert len({identity("b"), identity("a", VllmSettings()), *(identity("a", **other) for other in others)}) == 7


def test_a_hub_model_stays_pinned_until_it_is_refreshed(hub, tmp_path):
    home = Home(tmp_path)

    def revision():
        return resolve_model(ModelOptions(model="org/a"), LOCAL, home).revision

    hub["org/a"] = "1" * 40
    assert revision() == "1" * 40
    assert refresh_revisions(home, "org/a") == []
    hub.clear()
    with pytest.raises(HarmError):
        refresh_revisions(home, "org/a")
    hub["org/a"] = "2" * 40
    assert revision() == "1" * 40
    assert refresh_revisions(home, "org/other") == []
    assert refresh_revisions(home, "org/a") == [f"org/a (main) moved from revision {'1' * 12} to {'2' * 12}."]
    assert revision() == "2" * 40


def test_without_the_hub_its_local_cache_answers(hub, tmp_path):
    with pytest.raises(HarmError, match="unreachable"):
        resolve_model(ModelOptions(model="org/a"), LOCAL, None)
    cache = tmp_path / "hub" / "models--org--a"
    for path, text in {"refs/main": "3" * 40, f"snapshots/{'3' * 40}/config.json": "{}"}.items():
        (cache / path).parent.mkdir(parents=True)
        (cache / path).write_text(text)
    assert resolve_model(ModelOptions(model="org/a"), LOCAL, None).revision == "3" * 40


def test_same_named_models_on_different_servers_are_kept_apart():
    def identity(url, backend="api", **settings):
        options = ModelOptions(model="m", backend=backend)
        return resolve_model(options, OpenAISettings(base_url=url, **settings), None).identity

    assert identity("http://127.0.0.1:1/v1") == identity("http://127.0.0.1:1/v1", backend="renamed")
    assert identity("http://127.0.0.1:1/v1") != identity("http://127.0.0.1:2/v1")
    remote = [
        "http://a.invalid/v1",
        "http://b.invalid/v1",
        "http://a.invalid:81/v1",
        "http://a.invalid/account/v1",
    ]
    assert len(set(map(identity, remote))) == 4
    assert "account" not in identity(remote[3])
    assert identity(remote[0], server_name="lab") == identity(remote[1], server_name="lab")
