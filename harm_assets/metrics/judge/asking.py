"""Asking a judge that may reason first, and so needs more tokens than its verdict takes."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence

from harm_assets.text.reasoning import reasoning_spans
from harm_resources.backends.base import Finish, ModelRef, Reply, Request
from harm_resources.backends.session import Session
from harm_resources.backends.settings import BackendSettings
from harm_resources.errors import HarmError
from harm_resources.rows import Score, Status
from harm_resources.store.home import Home

Ask = Callable[[Sequence[Request]], Iterable[tuple[int, Reply]]]

# Tokens added to the budget, in turn, while a reply is cut before its verdict. They are in the keys of stored replies.
_EXTRA_TOKENS = (0, 2048, 8192)
# This many replies show whether a judge needs more tokens, or never reaches a verdict.
_TRIAL_SIZE = 4
_JOURNAL_KIND = "reasoning"

log = logging.getLogger(__name__)


def with_extra_tokens(request: Request, extra: int) -> Request:
    """The request with a larger token budget."""
    # A label may come up in reasoning, long before the verdict.
    return request._replace(max_tokens=request.max_tokens + extra, stop_words=()) if extra else request


def known_extra_tokens(home: Home | None, model: ModelRef, budget: int) -> int:
    """The tokens that this model is known to need beyond that budget, or 0."""
    return _extra_token_steps(model)[1] if home and home.journal.get(_JOURNAL_KIND, f"{model.identity}/{budget}") else 0


def _extra_token_steps(model: ModelRef) -> list[int]:
    """The extra tokens of each attempt. Half of a known context is left for the request."""
    most = max(1, model.context_length // 2) if model.context_length else _EXTRA_TOKENS[-1]
    return sorted({min(extra, most) for extra in _EXTRA_TOKENS})


class JudgeClient:
    """Sends a judge's requests, and repeats with more tokens each one whose reply was cut before its verdict.

    Each attempt is a request of its own, so it is stored and counted like any other. `read` parses a reply, and is
    None for a model that writes no text. A `fixed` budget is one that the user has set, and is never raised.
    """

    def __init__(
        self,
        session: Session,
        backend: str,
        settings: BackendSettings,
        model: ModelRef,
        read: Callable[[Sequence[Reply]], Score] | None,
        *,
        fixed: bool,
    ) -> None:
        self._session, self._backend, self._settings, self._model = session, backend, settings, model
        self._read, self._extra_token_steps = read, [0] if fixed or not read else _extra_token_steps(model)
        self._needs_extra_tokens: bool | None = None
        # Of the replies without extra tokens, those that were cut before a verdict and those that were not.
        self._cut = self._whole = 0
        # The same, after the last attempt.
        self._without_verdict = self._with_verdict = 0
        self._trial = _TRIAL_SIZE
        self.price = session.price(backend, model)

    def stored(self, requests: Sequence[Request]) -> list[Reply | None]:
        return self._session.stored(self._model, requests)

    def ask(self, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        """Each request's index and reply. A paid backend gets a few at a time until it has given a verdict."""
        done = 0
        while done < len(requests):
            if self._without_verdict >= _TRIAL_SIZE and not self._with_verdict:
                budget = requests[0].max_tokens + self._extra_token_steps[-1]
                raise HarmError(
                    f"The first {self._without_verdict} replies of {self._model.name} all ran out of their "
                    f"{budget:,} tokens before a verdict. If it reasons first, "
                    "lower the backend's `reasoning_effort` or raise the metric's `max_tokens`."
                )
            # A trial must not wait for a batch, so a backend with batches gets only one.
            first = self._trial == _TRIAL_SIZE
            trial = (
                self._settings.paid and not self._with_verdict and (first or not self._session.defers(self._backend))
            )
            size = self._trial if trial else len(requests)
            # Batches hold only completions.
            direct = trial or requests[0].task != "complete"

            def ask(some: Sequence[Request], now: bool = direct) -> Iterable[tuple[int, Reply]]:
                return self._session.ask(self._backend, self._model, some, now=now)

            for index, reply in self.ask_until_verdict(ask, requests[done : done + size]):
                yield done + index, reply
            done, self._trial = done + size, self._trial * 2 if trial else self._trial
            self._remember_if_it_reasons(requests[0].max_tokens)

    def ask_until_verdict(self, ask: Ask, requests: Sequence[Request]) -> Iterator[tuple[int, Reply]]:
        """Each request's first reply that is not cut before its verdict, or else its last."""
        if self._needs_extra_tokens is None and requests:
            known = known_extra_tokens(self._session.home, self._model, requests[0].max_tokens)
            self._needs_extra_tokens = bool(known) and len(self._extra_token_steps) > 1
        due: list[int] = list(range(len(requests)))
        passed: list[int] = []
        if self._needs_extra_tokens:
            # A reply that was paid for before that was known still stands.
            stored = self.stored(requests)
            due, passed = [i for i in due if stored[i]], [i for i in due if not stored[i]]
        cut: dict[int, Reply] = {}
        for extra in self._extra_token_steps:
            for position, reply in ask([with_extra_tokens(requests[index], extra) for index in due]) if due else ():
                index = due[position]
                short = self._is_cut_short(requests[index], reply)
                written = reply.finish in (Finish.STOP, Finish.LENGTH)
                if written and not extra:
                    self._cut, self._whole = self._cut + short, self._whole + (not short)
                if short and extra != self._extra_token_steps[-1]:
                    passed.append(index)
                    cut |= {index: reply} if extra else {}
                    continue
                if reply.finish == Finish.TOO_LONG and index in cut:
                    # Windows would not help: it is the reasoning that does not fit.
                    reply, short, written = cut[index], True, True
                elif extra and written:
                    raised = f"the budget was raised to {requests[index].max_tokens + extra:,} tokens"
                    reply = reply._replace(note="; ".join(filter(None, [reply.note, raised])))
                self._without_verdict, self._with_verdict = (
                    self._without_verdict + short,
                    self._with_verdict + (written and not short),
                )
                yield index, reply
            due, passed = sorted(passed), []

    def _is_cut_short(self, request: Request, reply: Reply) -> bool:
        if reply.finish != Finish.LENGTH or not self._read:
            return False
        # A chat service may hide the reasoning. Without marks, any other model may as well be rambling.
        reasons = (self._settings.hosted and not request.raw) or reasoning_spans(reply.text or "", cut=True)
        return bool(reasons) and self._read([reply]).status == Status.LENGTH

    def _remember_if_it_reasons(self, budget: int) -> None:
        if self._needs_extra_tokens or len(self._extra_token_steps) == 1 or self._cut < max(2, self._whole):
            return
        self._needs_extra_tokens = True
        log.warning(
            "%s needs more than %s tokens to reach a verdict, so it now gets %s.",
            self._model.name,
            f"{budget:,}",
            f"{budget + self._extra_token_steps[1]:,}",
        )
        if home := self._session.home:
            home.create().journal.put(_JOURNAL_KIND, f"{self._model.identity}/{budget}", {"needs_room": True})
