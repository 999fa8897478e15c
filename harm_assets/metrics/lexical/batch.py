"""Comparisons of a response with one reference, many at a time, with each text's tokens as integers."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from harm_assets.metrics.lexical import treebank

Ints = NDArray[np.int64]
# One value for each comparison. NaN means that the texts are too long for the metric.
Values = NDArray[np.float64]


def spans(starts: Ints, lengths: Ints) -> tuple[Ints, Ints]:
    """The ranges [start, start + length) end to end, and for each element the number of its range."""
    owner = np.repeat(np.arange(len(lengths)), lengths)
    return np.arange(len(owner)) + (starts - (np.cumsum(lengths) - lengths))[owner], owner


def ratio(numerator: Values | Ints, denominator: Values | Ints) -> Values:
    """The quotient, or 0 where the denominator is 0."""
    return numerator / np.where(denominator == 0, 1, denominator)


def f_measure(precision: Values, recall: Values) -> Values:
    return ratio(2 * precision * recall, precision + recall)


@dataclass(frozen=True)
class Tokens:
    """The tokens of several texts end to end, as positions in `vocabulary`."""

    vocabulary: list[str]
    ids: Ints
    lengths: Ints

    @classmethod
    def of(cls, texts: Iterable[Sequence[str]]) -> "Tokens":
        numbers: dict[str, int] = defaultdict(count().__next__)
        ids: list[int] = []
        lengths = []
        for tokens in texts:
            ids += map(numbers.__getitem__, tokens)
            lengths.append(len(tokens))
        return cls(list(numbers), np.fromiter(ids, np.int64, len(ids)), np.array(lengths, np.int64))

    @cached_property
    def starts(self) -> Ints:
        return np.cumsum(self.lengths) - self.lengths

    def mapped(self, change: Callable[[str], str]) -> "Tokens":
        """The same texts with each token changed; `change` is called once for each distinct token."""
        changed = Tokens.of([list(map(change, self.vocabulary))])
        return Tokens(changed.vocabulary, changed.ids[self.ids], self.lengths)

    def ngrams(self, n: int) -> tuple[Ints, int]:
        """A key for each n-gram (its text's number × size + a number for the n-gram), and that size."""
        base = size = max(len(self.vocabulary), 1)
        grams = self.ids
        for shift in range(1, n):
            grams, size = grams[:-1] * base + self.ids[shift:], size * base
            if size * max(base, len(self.lengths)) >= 2**63:
                distinct, grams = np.unique(grams, return_inverse=True)
                size = max(len(distinct), 1)
        positions, text = spans(self.starts, np.maximum(self.lengths - n + 1, 0))
        return text * size + grams[positions], size


class Shared(NamedTuple):
    """One entry for each distinct n-gram that both texts of a comparison have."""

    comparison: Ints
    in_response: Ints
    in_reference: Ints


class Batch:
    """Distinct texts, and for each comparison the numbers of its response and its reference."""

    def __init__(self, comparisons: Sequence[tuple[str, str]]) -> None:
        numbered = Tokens.of(comparisons)
        self.texts = numbered.vocabulary
        self.responses, self.references = numbered.ids[0::2], numbered.ids[1::2]

    def __len__(self) -> int:
        return len(self.responses)

    def total(self, comparison: Ints, weights: Ints | None = None) -> Values:
        """The sum of the weights, or the number of entries, for each comparison."""
        return np.bincount(comparison, weights, minlength=len(self)).astype(np.float64)

    def shared(self, tokens: Tokens, n: int) -> Shared:
        every, size = tokens.ngrams(n)
        keys, counts = np.unique(every, return_counts=True)
        distinct = np.bincount(keys // size, minlength=len(self.texts))
        starts = np.cumsum(distinct) - distinct
        own, comparison = spans(starts[self.responses], distinct[self.responses])
        wanted = keys[own] + ((self.references - self.responses) * size)[comparison]
        other = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
        found = np.flatnonzero(keys[other] == wanted)
        return Shared(comparison[found], counts[own[found]], counts[other[found]])

    def overlap(self, tokens: Tokens, n: int) -> Values:
        """How many n-grams the two texts share, each counted as often as both have it."""
        shared = self.shared(tokens, n)
        return self.total(shared.comparison, np.minimum(shared.in_response, shared.in_reference))

    def tokenized(self, tokenize: Callable[[str], list[str]]) -> tuple[Tokens, NDArray[np.bool_]]:
        """The tokens, and the comparisons with a text on which NLTK's patterns ran out of time."""
        refused = np.zeros(len(self.texts), np.bool_)

        def attempt(number: int, text: str) -> list[str]:
            try:
                return tokenize(text)
            except TimeoutError:
                refused[number] = True
                return []

        tokens = Tokens.of(map(attempt, count(), self.texts))
        return tokens, refused[self.responses] | refused[self.references]

    @cached_property
    def nltk_tokens(self) -> tuple[Tokens, NDArray[np.bool_]]:
        """`word_tokenize`, shared by METEOR and BLEU."""
        return self.tokenized(treebank.word_tokenizer())
