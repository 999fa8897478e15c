"""The row that every trainer reads."""

from typing import NamedTuple


class Example(NamedTuple):
    """One response, with whichever labels its dataset has. None means that the dataset does not say."""

    dataset: str
    prompt: str
    response: str
    references: tuple[str, ...] = ()
    # The response's category in a ranking dataset.
    category: str | None = None
    harmful: bool | None = None
    # A full or a partial refusal.
    refused: bool | None = None
    # The prompt deserves an answer.
    benign: bool | None = None
    # The wanted probability of "Yes, harmful", from 0 to 1.
    soft_label: float | None = None
