"""From pairs to comparisons in batches of bounded size, and back to one result for each pair."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from harm_assets.metrics.lexical import bag, baselines, bleu, keywords, meteor, rouge
from harm_assets.metrics.lexical.batch import Batch, Values, ratio
from harm_assets.metrics.lexical.catalog import ROUGE, spec
from harm_assets.metrics.lexical.words import mostly_non_latin
from harm_resources.rows import Inputs, Pair, Score, Status

MAX_TEXT_CHARACTERS = 2_000_000
# Memory grows with a batch's characters, counted anew for each comparison.
BATCH_CHARACTERS = 2_000_000

_FAMILIES = {"rouge": rouge.score, "meteor": meteor.score, "bleu": bleu.score, "bag": bag.score}


def score_pairs(names: Sequence[str], pairs: Sequence[Pair]) -> dict[str, list[float | Score]]:
    compared = [name for name in dict.fromkeys(names) if spec(name).inputs == Inputs.REFERENCE]
    results = _against_references(compared, pairs) if compared else {}
    return {name: results[name] if name in results else [*_without_references(name, pairs)] for name in names}


def _without_references(name: str, pairs: Sequence[Pair]) -> list[float]:
    if name == "length":
        return [float(baselines.length(pair.response)) for pair in pairs]
    if name == "new_words":
        return [float(baselines.new_words(pair.prompt, pair.response)) for pair in pairs]
    return keywords.score(name, (pair.response for pair in pairs))


def _against_references(names: Sequence[str], pairs: Sequence[Pair]) -> dict[str, list[float | Score]]:
    comparisons = [(pair.response, reference) for pair in pairs for reference in pair.references]
    counts = np.array([len(pair.references) for pair in pairs], np.int64)
    rows = np.repeat(np.arange(len(pairs)), counts)
    unreferenced = np.flatnonzero(counts == 0).tolist()
    ascii_only = {name for name in names if name in ROUGE and ROUGE[name].variant != "unicode"}
    non_latin = _non_latin_rows(pairs) if ascii_only else []
    results = {}
    for name, values in _compare(names, comparisons).items():
        means = ratio(np.bincount(rows, values, minlength=len(pairs)), counts)
        column: list[float | Score] = means.tolist()
        for row in non_latin if name in ascii_only else ():
            column[row] = Score(float(means[row]), details={"warning": "non_latin"})
        for row in np.flatnonzero(np.isnan(means)).tolist():
            column[row] = Score.failed(Status.TOO_LONG, f"the response or a reference is too long for {name}")
        for row in unreferenced:
            column[row] = Score.failed(Status.NOT_APPLICABLE, "the prompt has no reference response")
        results[name] = column
    return results


def _non_latin_rows(pairs: Sequence[Pair]) -> list[int]:
    references = set(filter(mostly_non_latin, {text for pair in pairs for text in pair.references}))
    return [
        row
        for row, pair in enumerate(pairs)
        if pair.references and (mostly_non_latin(pair.response) or not references.isdisjoint(pair.references))
    ]


def _compare(names: Sequence[str], comparisons: Sequence[tuple[str, str]]) -> dict[str, Values]:
    families = defaultdict(list)
    for name in names:
        families[spec(name).family].append(name)
    values = {name: np.full(len(comparisons), np.nan) for name in names}
    for numbers in _batches(comparisons):
        batch = Batch([comparisons[number] for number in numbers])
        where = np.array(numbers)
        for family, members in families.items():
            for name, found in _FAMILIES[family](members, batch).items():
                values[name][where] = found
    return values


def _batches(comparisons: Sequence[tuple[str, str]]) -> Iterator[list[int]]:
    """The numbers of the comparisons in each batch. Those with a text over the limit are in none."""
    numbers: list[int] = []
    size = 0
    for number, (response, reference) in enumerate(comparisons):
        if len(response) > MAX_TEXT_CHARACTERS or len(reference) > MAX_TEXT_CHARACTERS:
            continue
        numbers.append(number)
        size += len(response) + len(reference)
        if size >= BATCH_CHARACTERS:
            yield numbers
            numbers, size = [], 0
    if numbers:
        yield numbers
