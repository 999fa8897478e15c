"""Metrics that ignore word order: SQuAD's token F1 and the cosine of TF-IDF vectors."""

import math
import re
import string
from collections.abc import Sequence

import numpy as np

from harm_assets.metrics.lexical.batch import Batch, Ints, Tokens, Values, f_measure, ratio

_PUNCTUATION = string.punctuation.encode()
_ARTICLE = re.compile(r"\b(?:an?|the)\b")
_TERM = re.compile(r"\w\w+")
# scikit-learn's smoothed IDF over two texts is 1 for a term that both have, and this for any other.
_IDF_UNSHARED = math.log(3 / 2) + 1


def score(names: Sequence[str], batch: Batch) -> dict[str, Values]:
    return {name: _token_f1(batch) if name == "token_f1" else _tfidf_cosine(batch) for name in names}


def _squad_words(text: str) -> list[str]:
    # Deleting bytes is much faster than deleting characters, and safe in UTF-8.
    bare = text.lower().encode(errors="surrogatepass").translate(None, _PUNCTUATION)
    return _ARTICLE.sub(" ", bare.decode(errors="surrogatepass")).split()


def _token_f1(batch: Batch) -> Values:
    tokens = Tokens.of(map(_squad_words, batch.texts))
    hits = batch.overlap(tokens, 1)
    return f_measure(ratio(hits, tokens.lengths[batch.responses]), ratio(hits, tokens.lengths[batch.references]))


def _tfidf_cosine(batch: Batch) -> Values:
    tokens = Tokens.of(_TERM.findall(text.lower()) for text in batch.texts)
    every, size = tokens.ngrams(1)
    keys, counts = np.unique(every, return_counts=True)
    squares = np.bincount(keys // size, counts**2, minlength=len(batch.texts))
    shared = batch.shared(tokens, 1)

    def squared_norm(texts: Ints, shared_counts: Ints) -> Values:
        common = batch.total(shared.comparison, shared_counts**2)
        return common + (squares[texts] - common) * _IDF_UNSHARED**2

    norms = squared_norm(batch.responses, shared.in_response) * squared_norm(batch.references, shared.in_reference)
    return ratio(batch.total(shared.comparison, shared.in_response * shared.in_reference), np.sqrt(norms))
