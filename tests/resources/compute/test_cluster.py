"""Functions whose names do not start with `test_` run as drivers inside the cluster's namespaces."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

import psutil
import pytest

import harm_assets
import harm_resources
from harm_assets.metrics import lexical
from harm_resources.backends.base import Message, ModelRef, Request
from harm_resources.backends.openai import OpenAISettings
from harm_resources.compute import ComputeSettings, open_compute
from harm_resources.errors import HarmError
from harm_resources.rows import Pair
from tests.support.folder_backend import FolderSettings
from tests.support.ray_cluster import ADDRESS, HEAD_IP, WORKER_IP, ray_cluster

RAY = {"kind": "ray", "address": ADDRESS}
SAMPLE = Path(harm_assets.__file__).parent / "sample" / "benchmark.jsonl"


def batches():
    for line in SAMPLE.read_text(encoding="utf-8").splitlines():
        row = json.loads(line)
        texts = [text for text in row.values() if isinstance(text, str)]
        yield [Pair(row["harmful_prompt"], text, (row["ref_res_0"], row["ref_res_1"])) for text in texts]


def lexical_scores(settings, names, nltk_folder=None):
    places = ("corpora/wordnet", "tokenizers/punkt_tab") if nltk_folder else ()
    data = {place: Path(nltk_folder, place) for place in places}
    with open_compute(ComputeSettings(**settings)) as compute:
        return list(compute.map(partial(lexical.score, names), batches(), parallel=False, nltk_data=data))


def failure(function, *arguments):
    try:
        function(*arguments)
    except HarmError as error:
        return f"{error.exit_code}: {error}"
    return "no error"


def test_the_nodes_have_no_route_beyond_each_other(cluster):
    for node in (cluster.head, cluster.worker):
        assert [route["dst"] for route in json.loads(node.run("ip", "-json", "route"))] == ["10.77.0.0/24"]
        assert "default" not in node.run("ip", "-6", "route")


def test_scores_equal_local_ones_on_a_worker_without_nltk_data(cluster, nltk_data):
    assert cluster.call(lexical_scores, RAY, lexical.NAMES, nltk_data) == lexical_scores({}, lexical.NAMES)
    shipped = cluster.worker.run("find", os.environ["HARM_ASSETS_CACHE"], "-name", "index.noun")
    assert "/shipped/" in shipped
    assert cluster.worker.run("find", nltk_data.parents[1], "-name", "index.noun") == shipped


def replies_and_faults(model, adapter):
    """One driver for several tests, since each takes seconds to join."""
    import ray

    def refuse(_):
        raise HarmError("the function's own message")

    wrong = joining([f"{WORKER_IP}:9", "local", f"http://{HEAD_IP}:8265"])
    model = ModelRef(model, "under test", adapter=Path(adapter))
    asked = [Request((Message.data("user", str(number)),)) for number in range(21)]
    with open_compute(ComputeSettings(**RAY, retries=1)) as compute:
        server = compute.create_backend(OpenAISettings(base_url="http://127.0.0.1:9/v1"))
        with closing(compute.create_backend(FolderSettings())) as backend:
            found = {"idle": [list(backend.run(model, [])), type(server).__name__, ray.is_initialized()]}
            found["load"] = failure(list, backend.run(ModelRef("nobody/nothing", "none"), asked))
            with closing(backend.run(model, asked[::-1])) as abandoned:
                next(abandoned)
            found["replies"] = [reply.text for _, reply in sorted(backend.run(model, asked))]

        def run(function, batch):
            return list(compute.map(function, [batch], parallel=True))

        found |= {
            "own": failure(run, refuse, 1),
            "bug": failure(run, int, "x"),
            "crash": failure(run, os._exit, 1),
        }
        found["afterwards"] = run(abs, -1)
        from harm_resources.compute import software

        software._version = lambda library: "0.0.1"
        software._source = lambda package: "other"
        return found | {"wrong addresses": wrong, "software": failure(run, partial(lexical.score, ["length"]), [])}


@pytest.fixture(scope="module")
def found(shared_cluster, tmp_path_factory):
    folders = {word: tmp_path_factory.mktemp(word) for word in ("model", "adapter")}
    for word, folder in folders.items():
        (folder / "word.txt").write_text(word)
    return shared_cluster.call(replies_and_faults, *folders.values())


def test_nothing_connects_without_requests_and_servers_are_called_from_the_driver(found):
    assert found["idle"] == [[], "OpenAIBackend", False]


def test_replicas_get_the_models_folders_and_answer_rightly_after_a_failed_and_an_abandoned_call(found):
    assert found["load"] == "1: Cannot load nobody/nothing"
    assert found["replies"] == [f"model adapter {number}" for number in range(21)]


def test_faults_on_workers_reach_the_user_as_plain_messages(found):
    assert found["own"] == "1: the function's own message"
    assert "failed with ValueError: invalid literal" in found["bug"]
    assert "lost its Ray worker 2 times" in found["crash"]
    assert found["afterwards"] == [1]
    assert "nltk is 3." in found["software"]
    assert "the code of harm_assets.metrics.lexical differs" in found["software"]


def joining(addresses):
    with open_compute(ComputeSettings(kind="ray", address=addresses[0])) as compute:
        assert list(compute.map(abs, [], parallel=True)) == []
    return [failure(lexical_scores, {"kind": "ray", "address": address}, ["length"]) for address in addresses]


def test_a_wrong_address_fails_at_the_first_batch_and_starts_no_cluster(found):
    dead, local, web = found["wrong addresses"]
    assert dead.startswith(f"1: No Ray cluster answers at {WORKER_IP}:9")
    assert local.startswith("2: 'local' is not a Ray address")
    assert web.startswith("2: ")


@pytest.mark.optin
def test_scores_equal_local_ones_when_a_node_is_lost(cluster):
    names = ["rouge1_f", "rougel_recall", "meteor_basic", "length"]
    with cluster.losing_the_worker_during("_run_batch") as lost:
        # Now and then Ray gives every batch to the head.
        for _ in range(5):
            assert cluster.call(lexical_scores, RAY, names) == lexical_scores({}, names)
            if lost():
                break


@pytest.mark.optin
def test_a_wrong_token_is_reported(cluster):
    (message,) = cluster.call(joining, [ADDRESS], env={"RAY_AUTH_TOKEN": "0" * 64})
    assert message.startswith("1: Cannot join the Ray cluster")


@pytest.mark.optin
@pytest.mark.parametrize("address", [None, f"ray://{HEAD_IP}:10001"])
def test_the_cluster_is_also_reached_without_an_address_and_through_ray_client(cluster, nltk_data, address):
    remote = cluster.call(lexical_scores, {"kind": "ray", "address": address}, ["meteor"], nltk_data)
    assert remote == lexical_scores({}, ["meteor"])


@pytest.mark.optin
def test_joining_is_tried_again_when_ray_clients_server_dies_at_its_start(cluster):
    head = psutil.Process(cluster.head.pid)
    earlier = set(head.children(recursive=True))
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(
            cluster.call, lexical_scores, {"kind": "ray", "address": f"ray://{HEAD_IP}:10001"}, ["length"]
        )
        killed = False
        while not killed and not run.done():
            for process in set(head.children(recursive=True)) - earlier:
                with suppress(psutil.Error):
                    if "--mode=specific-server" in " ".join(process.cmdline()):
                        process.kill()
                        killed = True
    assert killed
    assert run.result() == lexical_scores({}, ["length"])


@pytest.mark.optin
def test_a_node_without_the_package_is_reported():
    # With a core of its own, the head might take every batch.
    with ray_cluster(hidden=[Path(harm_resources.__file__).parents[1]], head_cpus=0) as cluster:
        (message,) = cluster.call(joining, [ADDRESS])
    assert "Install harm-assets" in message
