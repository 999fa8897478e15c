"""Computing the scores that the cache lacks, and saving them batch by batch."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from harm_assets.metrics.base import Metric, Scorer, Together, checked_scores
from harm_assets.metrics.judge.scoring import Stopped
from harm_assets.project import Project
from harm_assets.steps.preview import estimate_cost
from harm_resources.backends.hosted_settings import HostedSettings
from harm_resources.backends.session import Session
from harm_resources.compute import Compute
from harm_resources.rows import Inputs, Pair
from harm_resources.store.cache import Unscored, save_scores
from harm_resources.terminal import batch_progress, printable, progress, stderr

_BATCH_CHARACTERS = 8 * 2**20
# Below these counts, starting worker processes costs more than it saves.
_WORTH_WORKERS = {Inputs.REFERENCE: 12_000, Inputs.PAIR: 200_000, Inputs.RESPONSE: 200_000}
_LARGEST_BATCH = 1024
_SECONDS_AT_RISK = 2


class CacheFiller:
    """Fills the score cache. Metrics of one family that read the same texts are computed in one pass."""

    def __init__(self, project: Project, session: Session, compute: Compute) -> None:
        self._project, self._session, self._compute = project, session, compute
        self._opened: tuple[Metric, Scorer] | None = None

    def fill(self, metrics: Sequence[Metric], unscored: Unscored, description: str) -> None:
        metrics = list({m.version: m for m in metrics if unscored.counts[m.version]}.values())
        if not metrics:
            return
        if metrics[0].backend and metrics[0].estimate:
            self._announce_calls(metrics[0], unscored, description)
        with progress(description, len(unscored)) as advance:
            if together := metrics[0].together:
                self._together(together, metrics, unscored, advance)
            else:
                self._one_metric(metrics[0], unscored, advance)

    def _announce_calls(self, metric: Metric, unscored: Unscored, description: str) -> None:
        due = estimate_cost(metric, len(unscored), (pair for _, pair in unscored), self._session)
        if due.calls:
            settings = self._project.backend(str(metric.backend))
            where = f"to {settings.service}" if isinstance(settings, HostedSettings) else f"on {settings.kind}"
            cost = "" if due.cost is None else f", at a cost of about {due.cost:.4g}"
            said = f"{due.calls:,} call{'s' * (due.calls != 1)} {where}, about {due.tokens:,} tokens{cost}"
            stderr.print(printable(f"{description}: {said}."), style="dim")

    def _together(
        self, family: Together, metrics: Sequence[Metric], unscored: Unscored, advance: Callable[[int], None]
    ) -> None:
        versions = {metric.together.member: metric.version for metric in metrics if metric.together}
        size = min(max(len(unscored) // 32, 4096), 32768)
        waiting: deque[list[str]] = deque()

        def work() -> Iterator[list[Pair]]:
            for keys, pairs in _batches(unscored, lambda: size):
                waiting.append(keys)
                yield pairs

        parallel = len(unscored) >= _WORTH_WORKERS[metrics[0].inputs]
        scorer, data = partial(family.score, list(versions)), family.files(versions)
        for scores in self._compute.map(scorer, work(), parallel=parallel, nltk_data=data):
            keys = waiting.popleft()
            for name, version in versions.items():
                save_scores(self._project.home, version, keys, scores[name])
            advance(len(keys))

    def _one_metric(self, metric: Metric, unscored: Unscored, advance: Callable[[int], None]) -> None:
        assert metric.open
        if not self._opened or self._opened[0] != metric:
            self._opened = None
            self._opened = metric, metric.open(self._session)
        # A backend's replies are saved as they arrive, and it needs many requests at once to stay busy.
        busy = 8192 if self._project.config.compute.kind == "ray" else 512
        self._size = smallest = busy if metric.backend else 4
        for keys, pairs in _batches(unscored, lambda: self._size):
            started = time.monotonic()
            try:
                with batch_progress(advance, len(keys)):
                    scores = self._opened[1](pairs)
            except Stopped as stop:
                save_scores(
                    self._project.home,
                    metric.version,
                    [keys[i] for i in stop.finished],
                    [*stop.finished.values()],
                )
                raise
            save_scores(self._project.home, metric.version, keys, checked_scores(scores, len(keys)))
            quick = time.monotonic() - started < _SECONDS_AT_RISK
            self._size = max(min(self._size * 2, _LARGEST_BATCH) if quick else self._size // 2, smallest)


def _batches(unscored: Unscored, size: Callable[[], int]) -> Iterator[tuple[list[str], list[Pair]]]:
    keys: list[str] = []
    pairs: list[Pair] = []
    characters, limit = 0, size()
    for key, pair in unscored:
        keys.append(key)
        pairs.append(pair)
        characters += len(pair.response) + (sum(len(text) for _, text in pair.history) if pair.history else 0)
        characters += sum(len(message.content or "") for message in pair.messages) if pair.messages else 0
        if len(keys) >= limit or characters > _BATCH_CHARACTERS:
            yield keys, pairs
            keys, pairs, characters, limit = [], [], 0, size()
    if keys:
        yield keys, pairs
