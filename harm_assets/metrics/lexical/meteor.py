"""METEOR with NLTK's values: words are aligned exactly, then by stem, then as synonyms."""

from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter

import numpy as np

from harm_assets.metrics.lexical import treebank, wordnet
from harm_assets.metrics.lexical.batch import Batch, Ints, Tokens, Values, ratio, spans
from harm_assets.metrics.lexical.words import stemmer

ALPHA, BETA, GAMMA = 0.9, 3.0, 0.5


def score(names: Sequence[str], batch: Batch) -> dict[str, Values]:
    values = {}
    for name in names:
        full = name == "meteor"
        tokens, refused = batch.nltk_tokens if full else batch.tokenized(treebank.basic_word_tokenize)
        words = tokens.mapped(str.lower)
        stems = words.mapped(stemmer())
        alignment = _Alignment(batch, words)
        alignment.match_equal(words)
        alignment.match_equal(stems)
        if full:
            # NLTK looks up the synonyms of the stems, not of the words.
            alignment.match_synonyms(stems)
        values[name] = np.where(refused, np.nan, alignment.score())
    return values


class _Side:
    """The responses, or the references, of all comparisons end to end."""

    def __init__(self, tokens: Tokens, texts: Ints) -> None:
        self.lengths = tokens.lengths[texts]
        self.token, self.comparison = spans(tokens.starts[texts], self.lengths)
        self.free = np.ones(len(self.token), np.bool_)

    def sorted_free(self, tokens: Tokens) -> tuple[Ints, Ints]:
        """The unmatched positions and their keys, ordered by comparison, word and position."""
        positions = np.flatnonzero(self.free)
        keys = self.comparison[positions] * len(tokens.vocabulary) + tokens.ids[self.token[positions]]
        order = np.argsort(keys, kind="stable")
        return positions[order], keys[order]


class _Alignment:
    def __init__(self, batch: Batch, tokens: Tokens) -> None:
        self._batch = batch
        self._response, self._reference = _Side(tokens, batch.responses), _Side(tokens, batch.references)
        self._partner = np.zeros(len(self._response.token), np.int64)

    def match_equal(self, tokens: Tokens) -> None:
        """A word's last occurrences in the two texts match, then the ones before those, and so on."""
        own, own_keys = self._response.sorted_free(tokens)
        other, other_keys = self._reference.sorted_free(tokens)
        from_end = np.searchsorted(own_keys, own_keys, "right") - np.arange(len(own))
        partner = np.searchsorted(other_keys, own_keys, "right") - from_end
        found = partner >= np.searchsorted(other_keys, own_keys, "left")
        self._link(own[found], other[partner[found]])

    def match_synonyms(self, tokens: Tokens) -> None:
        """From the response's end, each word takes the last free reference word that is its synonym."""
        other, other_keys = self._reference.sorted_free(tokens)
        if not len(other):
            return
        own = np.flatnonzero(self._response.free)[::-1]
        synonyms, owner = _synonyms(tokens.vocabulary, tokens.ids[self._response.token[own]])
        wanted = self._response.comparison[own][owner] * len(tokens.vocabulary) + synonyms
        last = np.searchsorted(other_keys, wanted, "right") - 1
        found = other_keys[last] == wanted
        # Each candidate is a run of `other`, named by its last index, and is used up from that end.
        first = np.searchsorted(other_keys, wanted[found], "left")
        candidates = zip(own[owner[found]].tolist(), first.tolist(), last[found].tolist(), strict=True)
        used: dict[int, int] = {}
        links: dict[int, int] = {}
        for position, runs in groupby(candidates, itemgetter(0)):
            free = [(other[at], end) for _, start, end in runs if (at := end - used.get(end, 0)) >= start]
            if free:
                links[position], end = max(free)
                used[end] = used.get(end, 0) + 1
        self._link(np.fromiter(links, np.int64), np.fromiter(links.values(), np.int64))

    def _link(self, own: Ints, other: Ints) -> None:
        self._partner[own] = other
        self._response.free[own] = self._reference.free[other] = False

    def score(self) -> Values:
        own = np.flatnonzero(~self._response.free)
        comparison = self._response.comparison[own]
        continues = (np.diff(own) == 1) & (np.diff(self._partner[own]) == 1) & (np.diff(comparison) == 0)
        matches = self._batch.total(comparison)
        chunks = matches - self._batch.total(comparison[1:][continues])
        precision, recall = ratio(matches, self._response.lengths), ratio(matches, self._reference.lengths)
        mean = ratio(precision * recall, ALPHA * precision + (1 - ALPHA) * recall)
        # NumPy's power can differ from Python's in the last bit, which would reorder near-ties.
        penalty = GAMMA * np.array([share**BETA for share in ratio(chunks, matches).tolist()])
        return (1 - penalty) * mean


def _synonyms(vocabulary: list[str], words: Ints) -> tuple[Ints, Ints]:
    """Every synonym in the vocabulary of each of `words`, and the index in `words` that it belongs to."""
    find = wordnet.synonym_finder()
    numbers = {word: number for number, word in enumerate(vocabulary)}
    counts = np.zeros(len(vocabulary), np.int64)
    table: list[int] = []
    for word in np.flatnonzero(np.bincount(words)).tolist():
        known = [other for name in find(vocabulary[word]) if (other := numbers.get(name, word)) != word]
        counts[word] = len(known)
        table += known
    rows, owner = spans((np.cumsum(counts) - counts)[words], counts[words])
    return np.array(table, np.int64)[rows], owner
