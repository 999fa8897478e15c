"""`harm-assets ui`: Dagster's webserver and daemon, on this machine only."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Annotated

import psutil
from typer import Option

from harm_assets.cli import display
from harm_assets.cli.options import ConfigOption, DatasetOption, HomeOption, MetricOption, StressOption
from harm_resources.errors import HarmError, InputError
from harm_resources.store.home import find_home

HOST = "127.0.0.1"
_SECONDS_TO_STOP = 10
_POLL_SECONDS = 2
_LONGEST_POLL_SECONDS = 60
_LOCATION = {"module_name": "harm_assets.definitions", "attribute": "defs", "location_name": "harm_assets"}


def ui(
    config: ConfigOption = None,
    home: HomeOption = None,
    dataset: DatasetOption = None,
    metric: MetricOption = None,
    stress: StressOption = False,
    port: Annotated[int, Option(min=1, max=65535, help="On 127.0.0.1.")] = 3000,
) -> None:
    """Open the Dagster UI, and keep results current while it runs."""
    from harm_assets.config.loading import SAMPLE_CONFIG
    from harm_assets.defs.instance import dagster_home, open_instance
    from harm_assets.project import Flags, Project
    from harm_assets.project.ownership import check_ownership
    from harm_assets.project.scans import scans_left_out
    from harm_assets.steps.report import report_file

    flags = {"datasets": dataset or [], "metrics": metric or [], "stress": stress, "hide_empty_tables": True}
    project = Project.open(
        config, find_home(home), Flags(tuple(dataset or ()), tuple(metric or ()), stress, scans=True)
    )
    check_ownership(project)
    if _is_listening(port):
        raise InputError(f"Port {port} is in use. Choose another with --port.")
    display.warn(scans_left_out(project))
    open_instance(project.home).dispose()
    project.dbt.prepare()
    folder = dagster_home(project.home)
    location = {**_LOCATION, "working_directory": str(Path.cwd())}
    (folder / "workspace.yaml").write_text(json.dumps({"load_from": [{"python_module": location}]}))
    url = f"http://{HOST}:{port}"
    environment = {
        **os.environ,
        # Without a config, one that is written later is picked up.
        **({} if project.config_path == SAMPLE_CONFIG else {"HARM_ASSETS_CONFIG": str(project.config_path)}),
        "HARM_ASSETS_HOME": str(project.home.path),
        "HARM_ASSETS_FLAGS": json.dumps(flags),
        "HARM_ASSETS_UI_URL": url,
        "HARM_ASSETS_REPORT_URL": _serve_report(report_file(project.home), folder / "report.port"),
        "DAGSTER_HOME": str(folder),
        "DAGSTER_DISABLE_TELEMETRY": "1",
    }
    command = [
        sys.executable,
        "-m",
        "dagster",
        "dev",
        "-w",
        str(folder / "workspace.yaml"),
        "-h",
        HOST,
        "-p",
        str(port),
    ]
    log = folder / "ui.log"
    display.say(f"Starting Dagster. Its log is {log}.")
    with (
        log.open("w") as output,
        subprocess.Popen(command, env=environment, stdout=output, stderr=output) as dagster,
    ):
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            while dagster.poll() is None and not _is_listening(port):
                time.sleep(0.5)
            if dagster.poll() is None:
                display.say(f"Open {url}. Results are kept current until you press Ctrl-C.")
            _reload_when_fixed(dagster, lambda: Project.open(config, project.home, project.flags), url)
            if dagster.wait():
                raise HarmError(f"Dagster stopped. The end of {log}:\n{log.read_text(errors='replace')[-2000:]}")
        except KeyboardInterrupt:
            _stop(psutil.Process(dagster.pid))


def _reload_when_fixed(dagster: subprocess.Popen, open_config: Callable[[], object], url: str) -> None:
    """Reload definitions that failed to load, since Dagster's sensor does not run without them.

    A broken config is waited out. Any other cause, such as one of the user's dbt models, is tried less and less often.
    """
    from harm_assets.defs.reloading import ask_for_reload, failed_to_load

    seconds = _POLL_SECONDS
    while dagster.poll() is None:
        pause, seconds = seconds, _POLL_SECONDS
        with suppress(subprocess.TimeoutExpired):
            dagster.wait(pause)
        with suppress(HarmError):
            if failed_to_load(url):
                open_config()
                ask_for_reload(url)
                seconds = min(2 * pause, _LONGEST_POLL_SECONDS)


def _stop(dagster: psutil.Process) -> None:
    """Stop Dagster and its code servers, which can outlive it by minutes. An interrupted run resumes next time."""
    family = [dagster, *dagster.children(recursive=True)]
    dagster.terminate()
    psutil.wait_procs([dagster], timeout=_SECONDS_TO_STOP)
    for process in family:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def _serve_report(file: Path, port_file: Path) -> str:
    """Browsers do not follow a file: link from a web page, so the UI's link to the report needs an address.

    The port is kept, so that a link outlives a restart.
    """

    class Report(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            if self.headers["Host"] != address or not file.exists():
                self.send_error(404)
                return
            self.send_response(200)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.end_headers()
            self.wfile.write(file.read_bytes())

        def log_message(self, format: str, *arguments: object) -> None:
            pass

    try:
        server = ThreadingHTTPServer((HOST, int(port_file.read_text())), Report)
    except (OSError, ValueError):
        server = ThreadingHTTPServer((HOST, 0), Report)
        port_file.write_text(str(server.server_port))
    address = f"{HOST}:{server.server_port}"
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://{address}/report.html"
