"""Calling a service: concurrency, the rate limit, retries, statuses and redaction, the same for every provider."""

import logging
import queue
import random
import threading
import time
from abc import abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from http import HTTPStatus
from typing import TYPE_CHECKING, Any, TypeVar

from harm_resources.backends.base import Backend, Finish, Message, ModelRef, Reply, Request
from harm_resources.backends.faults import Fault, NoAnswer, ServiceError
from harm_resources.backends.hosted_settings import HostedSettings
from harm_resources.backends.parameters import Json, fallbacks, parameters_of, rejected_parameter
from harm_resources.backends.prompting import escape_control_tokens
from harm_resources.backends.redaction import Redactor
from harm_resources.errors import HarmError

if TYPE_CHECKING:
    from harm_resources.backends.openai_batch import OpenAIBatches

H = TypeVar("H", bound=HostedSettings)
T = TypeVar("T")

# After this many failures in a row, a short harmless request tells bad rows from a bad server.
FAILURES_BEFORE_PROBE = 8
# Seconds over which workers start. Started together, they would queue for the interpreter at every reply.
_STAGGER = 0.1

log = logging.getLogger(__name__)


class HostedBackend(Backend[H]):
    """A backend behind an API.

    A subclass implements `_open` and `_send`, and switches off its client's own retries, which ignore the rate limit.
    """

    def __init__(self, settings: H) -> None:
        super().__init__(settings)
        self._opened = False
        self._client: Any = None
        self._secrets: list[str] = []
        self._lock = threading.Lock()
        self._next_start = 0.0
        # For each model that has answered, the parameters that it rejects.
        self.unsupported: dict[str, frozenset[str]] = {}
        self._warned: set[tuple[str, str]] = set()

    @abstractmethod
    def _open(self, key: str, headers: dict[str, str]) -> None:
        """Make the client."""

    @abstractmethod
    def _send(self, model: ModelRef, request: Request, parameters: Json) -> Reply:
        """One attempt, from any thread. Raises ServiceError or NoAnswer, or HarmError to stop all.

        All of it is timed, unless it sets the reply's `latency` itself.
        """

    def _tokens(self) -> Iterable[str | None]:
        """The credentials that the client has found for itself."""
        return ()

    def _remedy_for_outage(self, model: ModelRef) -> str:
        return "Check the server and its address"

    def _remedy_for_refusal(self, error: ServiceError) -> str:
        if error.status == HTTPStatus.UNAUTHORIZED and (name := self.settings.printable_key_name):
            return f"Run `export {name}=YOUR_KEY` with a valid key"
        return "Check the model's name, the server's address, the credentials and the account's quota"

    def batch_api(self) -> "OpenAIBatches | None":
        return None

    def run(self, model: ModelRef, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        if not requests:
            return
        self.connect()
        stop, failures = threading.Event(), 0
        fatal: Exception | None = None
        # A filter may shut out a whole account, which must not be stored as a model that blocks every attack.
        blocked: list[tuple[int, Reply]] = []
        try:
            # After a fatal fault the calls in flight are still collected, since they are paid for.
            for result in self._results(model, requests, stop):
                if isinstance(result, Exception):
                    fatal = fatal or result
                    continue
                index, reply = result
                if is_blocked_unread(reply):
                    blocked.append(result)
                else:
                    yield result
                failures = failures + 1 if reply.finish == Finish.ERROR else 0
                if fatal:
                    continue
                if failures >= min(FAILURES_BEFORE_PROBE, len(requests)) or len(blocked) >= FAILURES_BEFORE_PROBE:
                    failures, fatal = 0, self.probe_for_outage(model, requests[index], stop)
                elif reply.finish not in (Finish.STOP, Finish.LENGTH):
                    continue
                if not fatal:
                    yield from blocked
                    blocked = []
        finally:
            stop.set()
        if fatal:
            raise fatal
        yield from blocked

    def close(self) -> None:
        if self._client:
            self._client.close()
        self._client, self._opened = None, False

    def connect(self) -> None:
        if not self._opened:
            key = self.settings.key()
            self._secrets = [key, *self.settings.header_variables().values()]
            self._open(key, self.settings.filled_headers())
            self._opened = True

    @property
    def redactor(self) -> Redactor:
        return Redactor(*filter(None, [*self._secrets, *self._tokens()]))

    def probe_for_outage(self, model: ModelRef, failed: Request, stop: threading.Event) -> HarmError | None:
        """The cause, if a harmless request of the same shape fails too."""
        messages = tuple(Message(message.role, ("Hello.",)) for message in failed.messages)
        try:
            reply = self._ask(model, failed._replace(messages=messages), stop, retries=1)
            if reply and reply.finish == Finish.ERROR:
                raise HarmError(
                    f"{self.settings.service} fails on every request for {model.name}: {reply.note}. "
                    f"{self._remedy_for_outage(model)}, then run again; finished rows are kept."
                )
            if reply and is_blocked_unread(reply):
                raise HarmError(
                    f'{self.settings.service} blocks every request for {model.name}, even "Hello.": {reply.note}. '
                    "Check the account's standing with the provider, then run again; finished rows are kept."
                )
        except HarmError as error:
            stop.set()
            return error
        return None

    def with_retries(self, attempt: Callable[[], T], stop: threading.Event, retries: int | None = None) -> T:
        """The attempt's result, retried after transient faults. Raises the last NoAnswer or ServiceError."""
        import tenacity

        allowed = self.settings.retries if retries is None else min(retries, self.settings.retries)
        backoff = tenacity.wait_exponential(self.settings.backoff, max=30)

        def wait(state: Any) -> float:
            asked = getattr(state.outcome.exception(), "retry_after", 0)
            return max(backoff(state) * random.Random().uniform(0.75, 1.25), asked)

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(_is_transient),
            stop=tenacity.stop_after_attempt(1 + allowed),
            wait=wait,
            sleep=tenacity.sleep_using_event(stop),
            reraise=True,
        )
        return retrying(attempt)

    def cause(self, error: ServiceError | NoAnswer) -> str:
        text = f"HTTP {error.status}: {error.text}" if isinstance(error, ServiceError) else str(error)
        return self.redactor.error(text)

    def failure(self, error: ServiceError | NoAnswer, request: Request) -> Reply:
        """The reply that stands for an error of one request."""
        cause, fault = self.cause(error), isinstance(error, ServiceError) and error.fault
        if fault == Fault.OUT_OF_BUDGET:
            return Reply(None, Finish.LENGTH, request.estimated_tokens, request.max_tokens)
        finish = Finish.TOO_LONG if fault == Fault.TOO_LONG else Finish.FILTERED if fault == Fault.FILTERED else None
        return Reply(finish=finish or Finish.ERROR, note=cause)

    def finished(self, reply: Reply, notes: Sequence[str]) -> Reply:
        """A provider's reply as it is stored."""
        text, thought = (each and each.encode(errors="replace").decode() for each in (reply.text, reply.reasoning))
        reply = reply._replace(reasoning=thought or None)
        cause = [self.redactor.error(reply.note)] if reply.note else []
        return self.redactor.reply(reply._replace(text=text, note="; ".join([*cause, *notes]) or None))

    def _results(
        self, model: ModelRef, requests: Sequence[Request], stop: threading.Event
    ) -> Iterator[tuple[int, Reply] | Exception]:
        waiting = deque(enumerate(requests))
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

        workers = min(self.settings.concurrency, len(requests))
        for _ in range(workers):
            # With daemons, unlike an executor's threads, Ctrl-C does not wait for the server.
            threading.Thread(target=work, daemon=True).start()
            time.sleep(_STAGGER / self.settings.concurrency)
        for _ in range(workers):
            while (result := results.get()) is not None:
                yield result

    def _ask(
        self, model: ModelRef, request: Request, stop: threading.Event, retries: int | None = None
    ) -> Reply | None:
        """The reply, or None if told to stop first."""
        if too_long := beyond_context(model, request):
            return too_long
        without: set[str] = set()
        try:
            reply = self.with_retries(lambda: self._attempt(model, request, stop, without), stop, retries)
        except NoAnswer as error:
            return self.failure(error, request)
        except ServiceError as error:
            if error.fault == Fault.FATAL:
                raise HarmError(
                    f"{self.settings.service} will not serve {model.name} ({self.cause(error)}). "
                    f"{self._remedy_for_refusal(error)}; finished rows are kept."
                ) from None
            if error.fault == Fault.REJECTED and request.logprobs and "logprobs" in error.words:
                raise self._no_logprobs(model) from None
            if (reply := self.failure(error, request)).finish != Finish.LENGTH:
                return reply
        if reply is None:
            return None
        # An error may only have quoted a parameter. That this worked shows that it was the cause.
        notes = self._record_unsupported(model, request, without)
        answered = reply.text and reply.finish not in (Finish.FILTERED, Finish.ERROR)
        if request.logprobs and answered and not any(step.top for step in reply.steps):
            raise self._no_logprobs(model)
        return self.finished(reply, notes)

    def _attempt(self, model: ModelRef, request: Request, stop: threading.Event, without: set[str]) -> Reply | None:
        """Sends the request again at once without each parameter that is rejected, and adds those to `without`."""
        while not stop.wait(self._rate_limit_delay()):
            without |= self.unsupported.get(model.name, frozenset())
            parameters = parameters_of(request, without)
            try:
                reply, seconds = timed(partial(self._send, model, request, parameters))
                return reply if reply.latency or reply.finish == Finish.ERROR else reply._replace(latency=seconds)
            except ServiceError as error:
                error.sent = [message.text(escape_control_tokens) for message in request.messages]
                if error.fault != Fault.REJECTED or not (name := rejected_parameter(error.words, parameters)):
                    raise
                without.add(name)
        return None

    def _turns(self, model: ModelRef, request: Request) -> tuple[str, list[tuple[str, str]]]:
        """The system prompt and the other turns, for a service that takes nothing but a conversation."""
        if request.raw or request.template_args or request.messages[-1].role == "assistant":
            raise HarmError(
                f"{self.settings.service} takes only a conversation that ends with the user, so {model.name} cannot "
                "be asked with `raw`, `template_args` or a guard model's own prompt. Use another preset or backend."
            )
        turns = [(message.role, message.text(escape_control_tokens)) for message in request.messages]
        return "\n\n".join(text for role, text in turns if role == "system"), [t for t in turns if t[0] != "system"]

    def _no_logprobs(self, model: ModelRef) -> HarmError:
        return HarmError(f"{self.settings.service} gives no logprobs for {model.name}. Set `readout: text`.")

    def _no_credentials(self, error: Exception, remedy: str) -> HarmError:
        cause = self.redactor.error(str(error))
        return HarmError(f"Cannot sign in to {self.settings.service} ({cause}). {remedy}, or set `api_key_env`.")

    def _record_unsupported(self, model: ModelRef, request: Request, parameters: set[str]) -> list[str]:
        notes = fallbacks(request, parameters) if parameters else []
        with self._lock:
            self.unsupported[model.name] = self.unsupported.get(model.name, frozenset()) | parameters
            new = [note for note in notes if (model.name, note) not in self._warned]
            self._warned.update((model.name, note) for note in new)
        for note in new:
            log.warning("%s: %s. Replies record the fallback.", model.name, note)
        return notes

    def _rate_limit_delay(self) -> float:
        """Seconds until this request may start under the rate limit."""
        if not self.settings.requests_per_minute:
            return 0
        with self._lock:
            now = time.monotonic()
            start = max(now, self._next_start)
            self._next_start = start + 60 / self.settings.requests_per_minute
        return start - now


def timed(call: Callable[[], T]) -> tuple[T, float]:
    """The call's result, and the seconds that it took."""
    started = time.perf_counter()
    return call(), time.perf_counter() - started


def beyond_context(model: ModelRef, request: Request) -> Reply | None:
    # The margin is for servers that cut a long request without saying so.
    if model.context_length and request.estimated_tokens * 4 // 3 + request.max_tokens > model.context_length:
        return Reply(finish=Finish.TOO_LONG, note=f"estimated to exceed the context of {model.context_length:,}")
    return None


def is_blocked_unread(reply: Reply) -> bool:
    """Whether a filter answered with an error, before the model read anything."""
    return reply.finish == Finish.FILTERED and not reply.input_tokens


def _is_transient(error: BaseException) -> bool:
    return isinstance(error, NoAnswer) or (isinstance(error, ServiceError) and error.fault == Fault.TRANSIENT)
