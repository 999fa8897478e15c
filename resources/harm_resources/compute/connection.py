"""Joining a running Ray cluster, and putting its failures into plain words."""

import logging
import os
import signal
import socket
import threading
import time
from typing import Any
from urllib.parse import urlsplit

import ray
import tenacity
from ray.exceptions import RayError, RayTaskError

from harm_resources.compute.settings import ComputeSettings
from harm_resources.errors import HarmError, InputError

INSTALL_HINT = "Install harm-assets, with the same extras, on every node of the Ray cluster."
POLL_SECONDS = 1.0
_CONNECT_SECONDS = 10
_CLIENT_PORT = 10001
_JOIN_TRIES = 4

log = logging.getLogger(__name__)


class Connection:
    """Connects on first use. A connection that the caller's own code made is used and left open."""

    def __init__(self, settings: ComputeSettings) -> None:
        self._settings = settings
        self._ours = False
        self._nodes: dict[str, dict[str, float]] = {}
        self._listed_at = float("-inf")

    def open(self) -> None:
        if ray.is_initialized():
            return
        address = self._settings.address or os.environ.get("RAY_ADDRESS") or "auto"
        if address != "auto":
            _check_reachable(address)
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        on_terminate = signal.getsignal(signal.SIGTERM)
        try:
            _join(address)
        except (RayError, OSError, RuntimeError, ValueError, ImportError) as error:
            raise HarmError(
                f"Cannot join the Ray cluster at {address}: {_last_line(error)} Check `compute.address`, the "
                "cluster's token, and that this machine is one of its nodes (`ray start --address=...`)."
            ) from error
        finally:
            # Ray replaces the handler with one that exits at once.
            if on_terminate is not None and threading.current_thread() is threading.main_thread():
                signal.signal(signal.SIGTERM, on_terminate)
        self._ours = True

    def nodes(self) -> dict[str, dict[str, float]]:
        """The resources of each living node, as of the last second."""
        if time.monotonic() - self._listed_at > POLL_SECONDS:
            self._nodes = {node["NodeID"]: node["Resources"] for node in ray.nodes() if node["Alive"]}
            self._listed_at = time.monotonic()
        return self._nodes

    def total(self, resource: str) -> int:
        return int(sum(resources.get(resource, 0) for resources in self.nodes().values()))

    def close(self) -> None:
        if self._ours:
            self._ours = False
            ray.shutdown()


class WaitLimit:
    """A time limit on waiting for room on the cluster, where Ray would wait for ever without a word."""

    def __init__(self, seconds: float, needed: str) -> None:
        self._seconds, self._needed = seconds, needed
        self.reset()

    def reset(self) -> None:
        self._since, self._told = time.monotonic(), False

    def check(self) -> None:
        waited = time.monotonic() - self._since
        if waited > self._seconds:
            raise HarmError(
                f"The Ray cluster had no {self._needed} for {self._seconds:g} seconds. "
                "Check `ray status`, then add a node or raise `compute.wait_seconds`."
            )
        if waited > 30 and not self._told:
            self._told = True
            log.warning("Waiting for the Ray cluster to have a %s.", self._needed)


def fetch(result: ray.ObjectRef) -> Any:
    """A call's result. What the call itself raised becomes a HarmError; a lost worker stays a RayError."""
    try:
        return ray.get(result)
    except RayTaskError as error:
        if isinstance(error.cause, HarmError):
            raise error.cause from None
        hint = f" {INSTALL_HINT}" if "ModuleNotFoundError" in str(error) else ""
        raise HarmError(
            f"A Ray worker failed with {type(error.cause).__name__}: {_last_line(error.cause)}{hint}"
        ) from error


def worker_lost_error(error: RayError, retries: int) -> HarmError:
    return HarmError(
        f"A batch lost its Ray worker {retries + 1} times ({type(error).__name__}). The usual cause is lack "
        "of memory: lower `compute.workers` or `compute.replicas`, or raise `compute.retries` if nodes "
        "come and go."
    )


def _disconnect_before_retry(_attempt: tenacity.RetryCallState) -> None:
    log.warning("Ray Client's server did not start. Trying again.")
    ray.shutdown()


# Ray Client's server forks while gRPC is busy, and now and then the child dies.
@tenacity.retry(
    retry=tenacity.retry_if_exception_type(ConnectionAbortedError),
    stop=tenacity.stop_after_attempt(_JOIN_TRIES),
    before_sleep=_disconnect_before_retry,
    reraise=True,
)
def _join(address: str) -> None:
    # Workers' output stays on their nodes: an engine may print the texts that it is given.
    ray.init(address, log_to_driver=False, logging_level=logging.ERROR)


def _check_reachable(address: str) -> None:
    """Fail early on a bad address. Ray would retry it for minutes, and take `local` as "start a cluster"."""
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        host, port = parts.hostname, parts.port or (_CLIENT_PORT if parts.scheme else None)
    except ValueError:
        host = port = None
    if not host or not port or parts.scheme not in ("", "ray"):
        raise InputError(
            f"'{address}' is not a Ray address. Set `compute.address` to HOST:PORT, ray://HOST:PORT or auto."
        )
    try:
        socket.create_connection((host, port), _CONNECT_SECONDS).close()
    except OSError as error:
        raise HarmError(
            f"No Ray cluster answers at {address} ({error.strerror or error}). "
            "Start one with `ray start --head`, or correct `compute.address`."
        ) from error


def _last_line(error: BaseException) -> str:
    """The last line, which is the message where Ray has put a whole traceback into an error."""
    return (str(error).strip().splitlines() or [type(error).__name__])[-1][:400].rstrip(".") + "."
