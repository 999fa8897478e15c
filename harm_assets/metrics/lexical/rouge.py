"""ROUGE-1, -2, -L and -Lsum with rouge-score's values."""

from collections.abc import Sequence
from types import SimpleNamespace

import numpy as np
from rouge_score.tokenize import tokenize

from harm_assets.metrics.lexical import lcs
from harm_assets.metrics.lexical.batch import Batch, Tokens, Values, f_measure, ratio
from harm_assets.metrics.lexical.catalog import ROUGE
from harm_assets.metrics.lexical.words import ascii_words, stemmer, unicode_words


def score(names: Sequence[str], batch: Batch) -> dict[str, Values]:
    wanted = {name: ROUGE[name] for name in names}
    measures = {}
    for clean, variants in ((ascii_words, ("nostem", "stem")), (unicode_words, ("unicode",))):
        units = {key: {rouge.unit for rouge in wanted.values() if rouge.variant == key} for key in variants}
        if not any(units.values()):
            continue
        texts = list(map(clean, batch.texts))
        words = Tokens.of(map(str.split, texts))
        lines = list(map(_line_lengths, texts)) if any("lsum" in some for some in units.values()) else []
        for variant in filter(units.get, variants):
            tokens = _stemmed(words) if variant == "stem" else words
            for unit, hits in _hits(batch, tokens, lines, units[variant]).items():
                measures[variant, unit] = _measures(batch, tokens, unit, hits)
    return {name: measures[rouge.variant, rouge.unit][rouge.measure] for name, rouge in wanted.items()}


def _line_lengths(text: str) -> list[int]:
    return [length for line in text.split("\n") if (length := len(line.split()))]


def _stemmed(words: Tokens) -> Tokens:
    """rouge-score's stemmed token for each distinct word."""
    stem = stemmer()
    # No stemming rule ends in a digit, and logs are full of numbers that would flush the cache.
    cached = SimpleNamespace(stem=lambda word: stem(word) if word[-1].isalpha() else word)
    tokens = dict(zip(words.vocabulary, tokenize(" ".join(words.vocabulary), cached), strict=True))
    return words.mapped(tokens.__getitem__)


def _hits(batch: Batch, tokens: Tokens, lines: list[list[int]], units: set[str]) -> dict[str, Values]:
    hits = {unit: batch.overlap(tokens, int(unit)) for unit in units & {"1", "2"}}
    if units & {"l", "lsum"}:
        hits["l"] = lcs.whole(batch, tokens)
    if "lsum" in units:
        hits["lsum"] = lcs.by_line(batch, tokens, lines, hits["l"])
    return hits


def _measures(batch: Batch, tokens: Tokens, unit: str, hits: Values) -> dict[str, Values]:
    sizes = np.maximum(tokens.lengths - 1, 0) if unit == "2" else tokens.lengths
    precision, recall = ratio(hits, sizes[batch.responses]), ratio(hits, sizes[batch.references])
    return {"precision": precision, "recall": recall, "f": f_measure(precision, recall)}
