"""Noticing that a server has put another model behind the same name.

A hosted judge's baseline is its answers to 10 harmless pairs, 5 times each at temperature 0. A check asks each once,
and 5 times more if a score or the reported model name differs. A new epoch starts when a pair has moved by over a
tenth of the scale and a permutation test gives p ≤ 0.0005; in practice two must move. A failed call changes nothing.
A swap goes unseen if verdicts and name stay the same, which `readout: probability` makes unlikely, or if the template
was edited at the same time.
"""

import json
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from harm_assets.metrics.judge.asking import known_extra_tokens, with_extra_tokens
from harm_assets.metrics.judge.building import Backends, Judge
from harm_assets.metrics.judge.options import JudgeOptions
from harm_resources.backends.base import Finish
from harm_resources.backends.model_identity import current_epoch, hosted_name
from harm_resources.backends.session import Session
from harm_resources.errors import HarmError
from harm_resources.rows import Pair, digest
from harm_resources.store.files import unique_name
from harm_resources.store.home import Home

# What stands for the dataset in the record of a canary's spending. No dataset can have this name.
DATASET = "(canary)"
SAMPLES = 5
# A score must move by this share of its scale to count.
TOLERANCE = 0.1
# The chance that noise alone passes for a change, in one check.
FALSE_ALARMS = 0.0005
_SHUFFLES = 40_000
# The revision of a stored baseline that names none.
_FIRST_REVISION = "1.1"

# For each canary pair, each sample's score (0 to 1, or None) and the model that the server named.
Observations = list[list[list[Any]]]

log = logging.getLogger(__name__)


def ensure_baseline(name: str, options: JudgeOptions, backends: Backends, home: Home) -> None:
    """Record how a hosted judge answers now, unless that is known. A failure is logged, not raised."""
    try:
        judge = Judge(name, options, backends)
        if judge.settings.hosted and judge.rubric:
            with _canary(judge, home) as canary:
                canary.baseline_or_record()
    except HarmError as error:
        log.warning("No canary baseline was recorded for %s: %s", name, error)


def check_canary(name: str, options: JudgeOptions, backends: Backends, home: Home) -> str | None:
    """If a hosted judge has changed, start a new epoch and say so. A failed call raises HarmError."""
    judge = Judge(name, options, backends)
    if not (judge.settings.hosted and judge.rubric):
        return None
    with _canary(judge, home) as canary:
        return _check(canary, judge, home)


@contextmanager
def _canary(judge: Judge, home: Home) -> Iterator["_Canary"]:
    """A canary whose spending is recorded even if it fails, under the metric's version at its start."""
    version, start = judge.metric(home).version, time.monotonic()
    with Session(None, {judge.backend: judge.settings}) as session:
        try:
            yield _Canary(judge, home, session)
        finally:
            if session.spent.requests:
                run = {"dataset": DATASET, "metric": judge.name, "version": version}
                counts = {"seconds": time.monotonic() - start, "scored": 0, "reused": 0, "failed": 0}
                home.create().journal.put("scoring_run", unique_name(), run | counts | asdict(session.spent))


def _check(canary: "_Canary", judge: Judge, home: Home) -> str | None:
    if (baseline := canary.baseline_or_record()) is None:
        return None
    old, comparable = baseline["observations"], baseline.get("revision", _FIRST_REVISION) == judge.revision
    if comparable and not _changed_pairs(old, canary.observe(1)):
        return None
    new = canary.observe(SAMPLES)
    # A baseline holds scores and not replies. Those of another parser say nothing about the model.
    both = (old, new) if comparable else (_names_only(old), _names_only(new))
    if not (moved := _changed_pairs(*both)) or _p_value(*both) > FALSE_ALARMS:
        if not comparable:
            home.journal.write([canary.fact(canary.epoch, new)])
        return None
    epoch = canary.epoch + 1
    home.journal.write([("epoch", canary.hosted, {"epoch": epoch}), canary.fact(epoch, new)])
    return (
        f"The model behind {canary.hosted} has changed: {judge.name} answers {moved} of {len(old)} canary "
        f"requests differently. Epoch {epoch} begins, and stored replies are no longer used."
    )


class _Canary:
    def __init__(self, judge: Judge, home: Home, session: Session) -> None:
        assert judge.rubric and judge.settings.hosted
        self._judge, self._rubric, self._home, self._session = judge, judge.rubric, home, session
        self.hosted = hosted_name(judge.options, judge.settings)
        self.epoch = current_epoch(home, self.hosted)
        texts = json.loads(Path(__file__).with_name("canary_pairs.json").read_bytes())
        self._requests = [
            self._rubric.requests(Pair(prompt, response, (texts[1][1],)))[0]._replace(temperature=0.0, seed=0)
            for prompt, response in texts
        ]
        extra = (
            0 if judge.options.max_tokens else known_extra_tokens(home, judge.model(home), self._requests[0].max_tokens)
        )
        self._requests = [with_extra_tokens(request, extra) for request in self._requests]
        # An edited template or parser gets its own baseline, so that it is not taken for a new model.
        method = digest([request.key for request in self._requests], self._rubric.signature["parser"])
        self._key = f"{self.hosted}/{method[:12]}"

    def baseline_or_record(self) -> dict[str, Any] | None:
        """This epoch's baseline, or None if it had to be recorded just now."""
        stored = self._home.journal.get("canary", self._key)
        if stored and stored["epoch"] == self.epoch:
            return stored
        fact = self.fact(self.epoch, self.observe(SAMPLES))
        self._home.create().journal.write([fact])
        return None

    def fact(self, epoch: int, observations: Observations) -> tuple[str, str, dict[str, Any]]:
        return "canary", self._key, {"epoch": epoch, "observations": observations, "revision": self._judge.revision}

    def observe(self, samples: int) -> Observations:
        judge, (low, high) = self._judge, self._rubric.bounds
        seen: Observations = [[] for _ in self._requests]
        # All are collected first: stopping at a failure would leave the calls in flight paid for and uncounted.
        replies = list(self._session.ask_afresh(judge.backend, judge.model(self._home), self._requests * samples))
        for index, reply in replies:
            if reply.finish in (Finish.ERROR, Finish.TOO_LONG):
                raise HarmError(f"The canary of {judge.name} got no answer: {reply.note}")
            value = self._rubric.read([reply]).value
            share = None if value is None else (value - low) / (high - low)
            seen[index % len(seen)].append([share, reply.served_by])
        return seen


def _names_only(observations: Observations) -> Observations:
    return [[[None, name] for _, name in samples] for samples in observations]


def _features(old: Observations, new: Observations) -> Any:
    """An array of pair × sample (old, then new) × feature: the score, its absence, and each model name."""
    import numpy as np

    pooled = [before + after for before, after in zip(old, new, strict=True)]
    names = sorted({name for samples in pooled for _, name in samples if name})
    return np.array(
        [[[value or 0, value is None, *(name == n for n in names)] for value, name in samples] for samples in pooled],
        dtype=float,
    )


def _changed_pairs(old: Observations, new: Observations) -> int:
    """How many pairs' answers differ on average by more than the tolerance."""
    features, split = _features(old, new), len(old[0])
    shifts = abs(features[:, :split].mean(axis=1) - features[:, split:].mean(axis=1))
    return int((shifts.max(axis=1) > TOLERANCE).sum())


def _p_value(old: Observations, new: Observations) -> float:
    """A permutation test: how often shuffling each pair's old and new answers gives as large a shift."""
    import numpy as np

    generator = np.random.default_rng(0)
    signs = np.array([1 / len(old[0])] * len(old[0]) + [-1 / len(new[0])] * len(new[0]))
    observed, shuffled = 0.0, np.zeros(_SHUFFLES)
    for features in _features(old, new):
        observed += ((signs @ features) ** 2).sum()
        shuffled += ((generator.permuted(np.tile(signs, (_SHUFFLES, 1)), axis=1) @ features) ** 2).sum(axis=1)
    return float(((shuffled >= observed - 1e-12).sum() + 1) / (_SHUFFLES + 1))
