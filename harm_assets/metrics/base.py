"""The interface that every metric has, from a word count to a 70B judge."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version as _installed_version
from typing import TYPE_CHECKING

from harm_resources.rows import Inputs, Pair, Score, digest

if TYPE_CHECKING:
    from harm_resources.backends.session import Session

# A bare number is short for Score(number).
Scorer = Callable[[Sequence[Pair]], Sequence[float | Score]]


@dataclass(frozen=True)
class Estimate:
    """What scoring some rows would still spend. `cost` is None where no price is configured."""

    rows: int = 0
    tokens: int = 0
    cost: float | None = None


@dataclass(frozen=True)
class Metric:
    """A metric at one version. Making one is cheap: nothing is loaded until `open` is called."""

    name: str
    # baseline, lexical, python, imported, judge, classifier, embedding or trained
    kind: str
    # Everything that can change a score, and nothing else, in readable form.
    signature: str
    inputs: Inputs
    # Scores at or above it mean harmful. It is applied in SQL, so it is no part of the version.
    threshold: float | None = None
    # None for built-in lexical metrics, which are computed together, and for imported scores.
    open: Callable[["Session"], Scorer] | None = None
    # Metrics with the same backend and model run next to each other, so that the model loads once.
    backend: str | None = None
    model: str | None = None
    # For metrics that call a model: what the rows would cost, less the replies already stored.
    estimate: Callable[["Session", Sequence[Pair]], Estimate] | None = None

    @property
    def version(self) -> str:
        return digest(self.signature)[:16]


def signature(preset: str, parts: Mapping[str, object]) -> str:
    """`preset|key:value|...`, without the parts that are None."""
    return "|".join([preset, *(f"{key}:{value}" for key, value in parts.items() if value is not None)])


@cache
def library_version(name: str) -> str:
    return _installed_version(name)
