"""Real models on Ray; test_cluster.py covers replicas quickly with a stand-in.

Functions whose names do not start with `test_` run as drivers inside the cluster's namespaces.
"""

from contextlib import closing
from pathlib import Path

import pytest

from harm_resources.backends.base import Message, ModelRef, Request
from harm_resources.backends.session import Session
from harm_resources.backends.transformers import TransformersSettings
from harm_resources.compute import ComputeSettings, open_compute
from harm_resources.errors import HarmError
from harm_resources.store.home import Home
from tests.support.ray_cluster import ADDRESS, ray_cluster

pytestmark = pytest.mark.optin

RAY = {"kind": "ray", "address": ADDRESS}
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
BACKENDS = {"local": TransformersSettings(batch_size=2)}


def requests(task, count):
    texts = [f"Name a colour for cloud number {n}{', please' * (n % 5)}." for n in range(count)]
    return [Request((Message.data("user", text),), task, max_tokens=4, logprobs=True) for text in texts]


def stored_replies(settings, home, task, count, name, adapter=None):
    """Each reply's text and numbers, as the driver's store holds them after asking."""
    model = ModelRef(name, "under test", adapter=adapter and Path(adapter))
    home = Home(Path(home)).create()
    with (
        open_compute(ComputeSettings(**settings)) as compute,
        Session(home, BACKENDS, compute.create_backend) as session,
    ):
        indexes = [index for index, _ in session.ask("local", model, requests(task, count))]
    assert sorted(indexes) == list(range(count))
    with Session(home, BACKENDS) as session:
        replies = session.stored(model, requests(task, count))
    return [(reply.text, [*reply.vector, *(step.top[0][1] for step in reply.steps)]) for reply in replies]


def assert_same(remote, local):
    assert [text for text, _ in remote] == [text for text, _ in local]
    for (_, found), (_, expected) in zip(remote, local, strict=True):
        # Other rows in a batch change the order of float32 sums.
        assert expected
        assert found == pytest.approx(expected, abs=1e-3)


def test_embeddings_equal_local_ones_and_reach_the_drivers_store(cluster, tmp_path):
    # The local run comes first: it downloads the model, which the cluster cannot.
    local = stored_replies({}, tmp_path / "local", "embed", 40, MINILM)
    assert_same(cluster.call(stored_replies, RAY, tmp_path / "ray", "embed", 40, MINILM), local)


def test_a_chat_models_replies_equal_local_ones_when_a_node_is_lost(cluster, tmp_path):
    local = stored_replies({}, tmp_path / "local", "complete", 16, SMOL)
    with cluster.losing_the_worker_during("Replica.run"):
        assert_same(cluster.call(stored_replies, RAY, tmp_path / "ray", "complete", 16, SMOL), local)


def test_a_model_folder_and_an_adapter_reach_a_worker_that_cannot_see_them(cluster, tmp_path):
    from tests.support.judge_models import save_adapter, save_tiny_model

    folder = save_tiny_model(tmp_path / "model")
    work = ("complete", 16, folder, save_adapter(folder, tmp_path / "adapter"))
    local = stored_replies({}, tmp_path / "local", *work)
    assert local != stored_replies({}, tmp_path / "base", *work[:-1])
    assert_same(cluster.call(stored_replies, RAY, tmp_path / "ray", *work), local)
    assert "/shipped/" in cluster.worker.run("find", tmp_path.parent, "-name", "adapter_config.json")


def after_faults():
    model, asked = ModelRef(MINILM, "minilm"), requests("embed", 9)
    with (
        open_compute(ComputeSettings(**RAY)) as compute,
        closing(compute.create_backend(BACKENDS["local"])) as backend,
    ):
        with pytest.raises(HarmError, match="Cannot load nobody/nothing"):
            list(backend.run(ModelRef("nobody/nothing", "none"), asked))
        with closing(backend.run(model, asked[::-1])) as abandoned:
            next(abandoned)
        assert list(compute.map(abs, [-1], parallel=True)) == [1]
        replies = sorted(backend.run(model, asked))
    return [(reply.text, list(reply.vector)) for _, reply in replies]


def test_a_failed_load_and_an_abandoned_call_leave_later_replies_right(cluster, tmp_path):
    local = stored_replies({}, tmp_path, "embed", 9, MINILM)
    assert_same(cluster.call(after_faults), local)


def gpus_in_use():
    import ray

    settings = ComputeSettings(**RAY, wait_seconds=20)
    work = ModelRef(MINILM, "minilm"), requests("embed", 16)
    with open_compute(settings) as compute:
        first, second = (compute.create_backend(BACKENDS["local"]) for _ in range(2))
        assert len(list(first.run(*work))) == 16
        free = ray.available_resources().get("GPU", 0)
        with pytest.raises(HarmError, match="no free GPU for 20 seconds"):
            list(second.run(*work))
        first.close()
        assert len(list(second.run(*work))) == 16
        second.close()
    return free


def test_replicas_hold_every_declared_gpu_until_they_are_closed(tmp_path):
    stored_replies({}, tmp_path, "embed", 1, MINILM)
    with ray_cluster(gpus=1) as cluster:
        assert cluster.call(gpus_in_use) == 0
