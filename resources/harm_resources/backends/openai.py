"""Any OpenAI-compatible server, through the official client."""

import logging
import os
import queue
import random
import ssl
import threading
import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime

import httpx
import openai

from harm_resources.backends.base import Finish, Message, ModelRef, Reply, Request
from harm_resources.backends.openai_wire import (
    Fault,
    classify_error,
    read_reply,
    request_body,
    unsupported_parameter,
)
from harm_resources.backends.settings import OpenAISettings
from harm_resources.errors import HarmError

_LONGEST_WAIT = 120.0
# After this many failures in a row, a short harmless request tells bad rows from a bad server.
_SUSPICIOUS = 8
# Seconds over which workers start. Started together, they would queue for the interpreter at every reply.
_STAGGER = 0.1

log = logging.getLogger(__name__)


class OpenAIBackend:
    def __init__(self, settings: OpenAISettings) -> None:
        self._settings = settings
        self._idle: deque[openai.OpenAI] = deque()
        self._tls: ssl.SSLContext | None = None
        self._key = ""
        self._lock = threading.Lock()
        self._next_start = 0.0
        self._unsupported: dict[str, frozenset[str]] = {}

    def run(self, model: ModelRef, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        if not requests:
            return
        if requests[0].task != "complete":
            raise HarmError("Classifiers and embedding models need a transformers backend.")
        self._connect()
        waiting, stop = deque(enumerate(requests)), threading.Event()
        results: queue.SimpleQueue[tuple[int, Reply] | Exception | None] = queue.SimpleQueue()

        def work() -> None:
            try:
                while not stop.is_set():
                    try:
                        index, request = waiting.popleft()
                    except IndexError:
                        return
                    if reply := self._ask(model, request, stop):
                        results.put((index, reply))
            except Exception as error:
                stop.set()
                results.put(error)
            finally:
                results.put(None)

        workers, failures = min(self._settings.concurrency, len(requests)), 0
        fatal: Exception | None = None
        try:
            for _ in range(workers):
                # With daemons, unlike an executor's threads, Ctrl-C does not wait for the server.
                threading.Thread(target=work, daemon=True).start()
                time.sleep(_STAGGER / self._settings.concurrency)
            # After a fatal fault the calls in flight are still collected, since they are paid for.
            while workers:
                result = results.get()
                if result is None:
                    workers -= 1
                elif isinstance(result, Exception):
                    fatal = fatal or result
                else:
                    yield result
                    failures = failures + 1 if result[1].finish == Finish.ERROR else 0
                    if not fatal and failures >= min(_SUSPICIOUS, len(requests)):
                        failures, fatal = 0, self._outage(model, requests[result[0]], stop)
        finally:
            stop.set()
        if fatal:
            raise fatal

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def _connect(self) -> None:
        settings = self._settings
        if self._tls:
            return
        if settings.api_key_env:
            self._key = os.environ.get(settings.api_key_env, "").strip()
            if not (self._key and self._key.isascii() and self._key.isprintable()):
                raise HarmError(
                    f"The variable that `api_key_env` names for {settings.base_url} holds no key. Export it."
                )
        self._tls = httpx.create_ssl_context()

    @contextmanager
    def _client(self) -> Iterator[openai.OpenAI]:
        """A client for one call at a time: a shared pool polls all its connections on every request."""
        try:
            client = self._idle.pop()
        except IndexError:
            client = openai.OpenAI(
                base_url=self._settings.base_url,
                # A placeholder keeps OPENAI_API_KEY from a server that it was not meant for.
                api_key=self._key or "none",
                timeout=self._settings.timeout,
                max_retries=0,
                http_client=openai.DefaultHttpxClient(verify=self._tls or True),
            )
        try:
            yield client
        finally:
            self._idle.append(client)

    def _outage(self, model: ModelRef, failed: Request, stop: threading.Event) -> HarmError | None:
        messages = tuple(Message(message.role, ("Hello.",)) for message in failed.messages)
        try:
            reply = self._ask(model, failed._replace(messages=messages), stop, retries=1)
            if reply and reply.finish == Finish.ERROR:
                raise HarmError(
                    f"{self._settings.base_url} fails on every request for {model.name}: {reply.note}. "
                    "Check the server and `base_url`, then run again; finished rows are kept."
                )
        except HarmError as error:
            stop.set()
            return error
        return None

    def _ask(
        self, model: ModelRef, request: Request, stop: threading.Event, retries: int | None = None
    ) -> Reply | None:
        """The reply, or None if told to stop first. The client's own retries would ignore the rate limit."""
        settings, attempt = self._settings, 0
        # The margin is for servers that cut a long request without saying so.
        if model.context_length and request.estimated_tokens * 4 // 3 + request.max_tokens > model.context_length:
            return Reply(finish=Finish.TOO_LONG, note=f"estimated to exceed the context of {model.context_length:,}")
        without: frozenset[str] = frozenset()
        while not stop.wait(self._turn()):
            without |= self._unsupported.get(model.name, frozenset())
            path, body, fallback = request_body(model, request, without)
            wait = min(settings.backoff * 2**attempt, 30) * random.Random().uniform(0.75, 1.25)
            try:
                with self._client() as client:
                    reply = read_reply(client.post(path, body=body, cast_to=object), request)
            except openai.APIStatusError as error:
                text = error.response.text
                cause = self._redact(f"HTTP {error.status_code}: {text}")
                fault = classify_error(error.status_code, text)
                if fault == Fault.REJECTED and (name := unsupported_parameter(text, body)):
                    without |= {name}
                    continue
                if fault != Fault.TRANSIENT:
                    return self._refused(model, request, fault, cause)
                wait = max(wait, _retry_after(error.response.headers))
            except (openai.APIError, ValueError) as error:
                cause = self._redact(f"{error} {error.__cause__ or ''}")
            else:
                # An error may only have quoted a parameter. That this worked shows that it was the cause.
                self._do_without(model, without)
                answered = reply.text and reply.finish != Finish.FILTERED
                if request.logprobs and answered and not any(step.top for step in reply.steps):
                    raise self._no_logprobs(model)
                # A short key, such as a local server's "token", is also an ordinary word.
                if reply.text and len(self._key) >= 16:
                    reply = reply._replace(text=reply.text.replace(self._key, "[key]"))
                return reply._replace(note=fallback)
            attempt += 1
            if attempt > min(settings.retries, settings.retries if retries is None else retries):
                return Reply(finish=Finish.ERROR, note=cause)
            stop.wait(wait)
        return None

    def _refused(self, model: ModelRef, request: Request, fault: Fault, cause: str) -> Reply:
        if fault == Fault.FATAL:
            raise HarmError(
                f"{self._settings.base_url} will not serve {model.name} ({cause}). Check `model`, "
                "`base_url`, the key in `api_key_env` and the account's quota; finished rows are kept."
            )
        if fault == Fault.REJECTED and request.logprobs and "logprobs" in cause:
            raise self._no_logprobs(model)
        finish = {Fault.TOO_LONG: Finish.TOO_LONG, Fault.FILTERED: Finish.FILTERED}.get(fault, Finish.ERROR)
        return Reply(finish=finish, note=cause)

    def _no_logprobs(self, model: ModelRef) -> HarmError:
        return HarmError(f"{self._settings.base_url} gives no logprobs for {model.name}. Set `readout: text`.")

    def _do_without(self, model: ModelRef, parameters: frozenset[str]) -> None:
        with self._lock:
            known = self._unsupported.get(model.name, frozenset())
            self._unsupported[model.name] = known | parameters
        for name in parameters - known - {"max_tokens"}:
            log.warning("The server rejects `%s` for %s; replies record the fallback.", name, model.name)

    def _turn(self) -> float:
        """Seconds until this request may start under the rate limit."""
        if not self._settings.requests_per_minute:
            return 0
        with self._lock:
            now = time.monotonic()
            start = max(now, self._next_start)
            self._next_start = start + 60 / self._settings.requests_per_minute
        return start - now

    def _redact(self, text: str) -> str:
        """Servers quote the key in their errors, whole or by its two ends."""
        if len(self._key) > 3:
            text = text.replace(self._key, "[key]")
        words = text.split()
        return " ".join("[key]" if "***" in word else word for word in words)[:400]


def _retry_after(headers: Mapping[str, str]) -> float:
    for seconds in (
        lambda: float(headers["retry-after-ms"]) / 1000,
        lambda: float(headers["retry-after"]),
        lambda: parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time(),
    ):
        with suppress(KeyError, ValueError):
            return min(_LONGEST_WAIT, seconds())
    return 0
