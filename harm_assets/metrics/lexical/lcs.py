"""Longest common subsequences, for ROUGE-L and ROUGE-Lsum."""

import math
import sys
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np
from rapidfuzz.distance import LCSseq

from harm_assets.metrics.lexical.batch import Batch, Tokens, Values

# Limits on time: response words × reference words, and response words × reference lines.
MAX_CELLS = 2 * 10**10
MAX_LINE_STEPS = 4 * 10**7
# The limit on memory: the bits kept while one reference line is compared with one response line.
MAX_LINE_CELLS = 4 * 10**8


def whole(batch: Batch, tokens: Tokens) -> Values:
    """The length of the longest common subsequence of the two texts."""
    # RapidFuzz is fastest on strings, so each token becomes a character while there are enough of those.
    if len(tokens.vocabulary) <= sys.maxunicode:
        texts = _cut(tokens.ids.astype("<u4").tobytes().decode("utf-32-le", "surrogatepass"), tokens.lengths.tolist())
    else:
        texts = _cut(tokens.ids.tolist(), tokens.lengths.tolist())
    responses = map(texts.__getitem__, batch.responses.tolist())
    references = map(texts.__getitem__, batch.references.tolist())
    return np.array(
        [
            LCSseq.similarity(one, other) if len(one) * len(other) <= MAX_CELLS else math.nan
            for one, other in zip(responses, references, strict=True)
        ],
        np.float64,
    )


def by_line(batch: Batch, tokens: Tokens, lines: list[list[int]], whole_hits: Values) -> Values:
    """How many reference words are in a line's subsequence with some response line.

    `lines` has the lengths of each text's lines. No word counts more often than the response has it.
    """
    hits = whole_hits.copy()
    texts = _cut(tokens.ids.tolist(), tokens.lengths.tolist())
    by_reference = defaultdict(list)
    for number in np.flatnonzero(whole_hits > 0).tolist():
        response, reference = int(batch.responses[number]), int(batch.references[number])
        if len(lines[response]) == len(lines[reference]) == 1:
            continue
        if _too_long(lines[response], lines[reference]):
            hits[number] = math.nan
        else:
            by_reference[reference].append((number, response))
    for reference, comparisons in by_reference.items():
        responses = [_cut(texts[response], lines[response]) for _, response in comparisons]
        found: list[list[int]] = [[] for _ in comparisons]
        for line in _cut(texts[reference], lines[reference]):
            places: dict[int, int] = {}
            for position, word in enumerate(line):
                places[word] = places.get(word, 0) | 1 << position
            for words, response_lines in zip(found, responses, strict=True):
                words += [line[position] for position in _union(places, len(line), response_lines)]
        for words, (number, response) in zip(found, comparisons, strict=True):
            hits[number] = (Counter(words) & Counter(texts[response])).total()
    return hits


def _cut(items: Sequence, lengths: list[int]) -> list[Sequence]:
    return [items[start:end] for start, end in pairwise(accumulate(lengths, initial=0))]


def _too_long(response: list[int], reference: list[int]) -> bool:
    # Starting a line costs about as much as two words.
    steps = (sum(response) + 2 * len(response)) * len(reference)
    return steps > MAX_LINE_STEPS or max(reference) * max(*reference, *response) > MAX_LINE_CELLS


def _union(places: dict[int, int], length: int, response_lines: list[Sequence[int]]) -> set[int]:
    """The positions of a reference line that are in its subsequence with any of the response's lines.

    The score depends on which of several longest subsequences is taken, so this walks back through the usual
    table as rouge-score does. Each column is one integer, whose bit is 0 in the rows where the count rises.
    """
    full = (1 << length) - 1
    positions = set()
    for line in response_lines:
        flat = full
        columns = []
        gap = True
        for matches in map(places.get, line):
            if matches:
                carried = flat & matches
                flat = (flat + carried) | (flat - carried)
                columns.append((matches, flat))
                gap = False
            elif not gap:
                # A run of words that the reference lacks acts as one.
                columns.append((0, flat))
                gap = True
        remaining = full
        for matches, flat in reversed(columns):
            # The walk climbs each column to the nearest match or rise.
            row = ((matches | ~flat) & remaining).bit_length()
            if not row:
                break
            if matches >> (row - 1) & 1:
                row -= 1
                positions.add(row)
            remaining = (1 << row) - 1
    return positions
