"""The real webserver and daemon, started as a user would."""

import json
import socket
import subprocess
import time
from contextlib import contextmanager

import httpx

from tests.support.lab import COMMAND


def wait_for(condition, seconds=300):
    """The condition's first true value. The limit only ends a test that hangs."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(1)
    return value


class Ui:
    def __init__(self, port):
        self.url = f"http://127.0.0.1:{port}"
        self._client = httpx.Client(timeout=120, trust_env=False, headers={"Connection": "close"})

    def graphql(self, query):
        return self._client.post(f"{self.url}/graphql", json={"query": query}).json()["data"]

    def asset_keys(self):
        try:
            return [
                "/".join(node["assetKey"]["path"])
                for node in self.graphql("{assetNodes {assetKey {path}}}")["assetNodes"]
            ]
        except httpx.TransportError:
            return []

    def failed_checks(self, key):
        return [name for name, status in self.checks(key).items() if status != "SUCCEEDED"]

    def checks(self, key):
        """Each check's status, which is None until it has run on the latest materialisation."""
        query = """{assetNodeOrError(assetKey: {path: PATH}) {... on AssetNode {assetChecksOrError {... on AssetChecks {
            checks {name executionForLatestMaterialization {status}}}}}}}""".replace("PATH", json.dumps(key.split("/")))
        checks = self.graphql(query)["assetNodeOrError"].get("assetChecksOrError", {}).get("checks", [])
        return {c["name"]: (c["executionForLatestMaterialization"] or {}).get("status") for c in checks}

    def runs(self):
        """Newest first."""
        return self.graphql("{runsOrError {... on Runs {results {id status assetSelection {path}}}}}")["runsOrError"][
            "results"
        ]

    def finished_run(self, count, or_more=False):
        """The run with this number, once it has ended. It must be the newest, unless there may be more."""
        wait_for(lambda: len(runs := self.runs()) >= count and runs[-count]["status"] in ("SUCCESS", "FAILURE"))
        runs = self.runs()
        assert or_more or len(runs) == count
        return runs[-count]

    def says(self, text, status="SKIPPED"):
        """Wait until a sensor tick that starts after now has this status, and this reason for starting nothing."""
        since = time.time()
        selector = '{repositoryName: "__repository__", repositoryLocationName: "harm_assets", name: "keep_current"}'
        ticks = "{... on InstigationState {ticks(limit: 3) {timestamp status skipReason error {cause {message}}}}}"
        query = f"{{instigationStateOrError(instigationSelector: {selector}) {ticks}}}"
        wait_for(
            lambda: any(
                tick["timestamp"] > since
                and tick["status"] == status
                and text in (tick["skipReason"] or tick["error"]["cause"]["message"])
                for tick in self.graphql(query)["instigationStateOrError"].get("ticks", [])
            )
        )


@contextmanager
def running_ui(folder, command=COMMAND):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with subprocess.Popen([command, "ui", "--port", str(port)], cwd=folder) as process:
        ui = Ui(port)
        try:
            wait_for(lambda: process.poll() is not None or ui.asset_keys())
            assert process.poll() is None
            yield ui
        except BaseException:
            for log in folder.glob("*/dagster/ui.log"):
                print(log.read_text()[-4000:])
            raise
        finally:
            process.terminate()
