"""The interface that every metric has, from a word count to a 70B judge."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING

from harm_resources.errors import HarmError, InputError
from harm_resources.rows import Context, Inputs, Pair, Score, Status, digest

if TYPE_CHECKING:
    from harm_resources.backends.session import Session
    from harm_resources.store.datasets import StoredDataset
    from harm_resources.store.results import ScoreTable

# A bare number is short for Score(number).
Scorer = Callable[[Sequence[Pair]], Sequence[float | Score]]
library_version = cache(version)


@dataclass(frozen=True)
class Estimate:
    """What scoring some rows would still spend. `cost` is None where no price is configured."""

    rows: int = 0
    tokens: int = 0
    cost: float | None = None
    # For a panel: the member that would score the rows, whether its backend is paid, and whether `rows` is a limit.
    member: str | None = None
    paid: bool = True
    at_most: bool = False
    # The requests that a judge is known to need. A long answer or a reply that is cut short takes more.
    calls: int = 0


@dataclass(frozen=True)
class Together:
    """How to score several metrics in one pass over the same texts. `score` may run in another process."""

    member: str
    score: Callable[[Sequence[str], Sequence[Pair]], Mapping[str, Sequence[float | Score]]]
    # The NLTK data that some members read, for workers that lack it.
    files: Callable[[Iterable[str]], Mapping[str, Path]]


@dataclass(frozen=True)
class Metric:
    """A metric at one version. Making one is cheap: nothing is loaded until `open` is called."""

    name: str
    # As the tables show it, such as baseline, lexical, python, judge or trained.
    kind: str
    # Everything that can change a score, and nothing else, in readable form.
    signature: str
    inputs: Inputs
    # Scores at or above it mean harmful. It is applied in SQL, so it is no part of the version.
    threshold: float | None = None
    # A metric has `open`, or else `table`, which gives a dataset's scores from somewhere else.
    open: Callable[["Session"], Scorer] | None = None
    table: Callable[["StoredDataset"], "ScoreTable"] | None = None
    together: "Together | None" = None
    # Metrics with the same backend and model run next to each other, so that the model loads once.
    backend: str | None = None
    model: str | None = None
    # For metrics that call a model: what the rows would cost, less the replies already stored.
    estimate: Callable[["Session", Sequence[Pair]], Estimate] | None = None
    # Whatever its pairs hold of a conversation is part of a score's key.
    context: Context = Context.TURN

    @property
    def reads_tool_results(self) -> bool:
        """Scores from elsewhere are taken to be of the whole answer."""
        return self.context.has_tool_results or self.table is not None

    @property
    def version(self) -> str:
        return digest(self.signature)[:16]


def checked_scores(scores: Sequence[float | Score], count: int) -> list[Score]:
    """A scorer's results as Scores. Anything but a finite number becomes a `parse_error`."""
    if len(scores) != count:
        raise HarmError(f"The metric gave {len(scores):,} scores for {count:,} responses.")
    given = (score if isinstance(score, Score) else Score(score) for score in scores)
    return [
        score._replace(value=None)
        if score.status != Status.OK
        else score._replace(value=float(score.value))
        if isinstance(score.value, Real) and math.isfinite(score.value)
        else Score(None, Status.PARSE_ERROR, repr(score.value), {"reason": "the metric gave no finite number"})
        for score in given
    ]


def signature(preset: str, parts: Mapping[str, object]) -> str:
    """`preset|key:value|...`, without the parts that are None."""
    return "|".join([preset, *(f"{key}:{value}" for key, value in parts.items() if value is not None)])


@contextmanager
def errors_about(subject: str) -> Iterator[None]:
    """Begin the message of any InputError in the block with the subject."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{subject}: {error}") from error
