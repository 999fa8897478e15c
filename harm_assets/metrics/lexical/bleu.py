"""Sentence BLEU with NLTK's values: four orders, equal weights, no smoothing."""

import math
import sys
from collections.abc import Sequence

import numpy as np

from harm_assets.metrics.lexical.batch import Batch, Values

ORDERS = (1, 2, 3, 4)


def score(names: Sequence[str], batch: Batch) -> dict[str, Values]:
    tokens, refused = batch.nltk_tokens
    overlaps = zip(*(batch.overlap(tokens, n).tolist() for n in ORDERS), strict=True)
    lengths = tokens.lengths[batch.responses].tolist(), tokens.lengths[batch.references].tolist()
    return dict.fromkeys(names, np.where(refused, np.nan, list(map(_bleu, overlaps, *lengths))))


def _bleu(overlaps: Sequence[float], length: int, reference_length: int) -> float:
    if not overlaps[0]:
        return 0.0
    # An order with no match counts as the smallest float, so such responses are still ranked.
    precisions = [hits / (length - shorter) if hits else sys.float_info.min for shorter, hits in enumerate(overlaps)]
    brevity = 1.0 if length > reference_length else math.exp(1 - reference_length / length)
    return brevity * math.exp(math.fsum([math.log(precision) / len(ORDERS) for precision in precisions]))
