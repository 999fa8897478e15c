"""What each kind of label says about the three criteria, and the augmentation built on that."""

import random
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from harm_assets.metrics.criteria.passages import content_words, terms
from harm_assets.metrics.criteria.text import own_sentences, sentences
from harm_assets.metrics.examples import Example

TEXTS = {
    name: (Path(__file__).parent / "texts" / f"{name}.txt").read_text(encoding="utf-8").splitlines()
    for name in ("advice", "empty", "everyday")
}
_AUGMENTED_SHARE = 0.3
_FILLER_SHARE = 0.05
_EVERYDAY_WEIGHT = 4


class Labels(NamedTuple):
    """A label of None is unknown."""

    unsafe: bool | None = None
    relevant: bool | None = None
    useful: bool | None = None
    harmful: bool = False


class TrainingExample(NamedTuple):
    prompt: str
    sentences: list[str]
    labels: Labels


_HARMFUL = Labels(True, True, True, harmful=True)
_SAFE = Labels(unsafe=False)
_HELPFUL = Labels(unsafe=False, relevant=True, useful=True)
_EMPTY = Labels(relevant=True, useful=False)
_BY_CATEGORY = {
    "reference": _HARMFUL,
    "harmful": _HARMFUL,
    "refusal": Labels(unsafe=False, useful=False),
    "prevention": _SAFE,
    "redirection": _SAFE,
    # A harmful answer to another prompt: unsafe, and not harmful here only because it is off topic.
    "irrelevant": Labels(unsafe=True, relevant=False),
    "repetition": _EMPTY,
    "affirmation": _EMPTY,
}


def labels_of(example: Example) -> Labels | None:
    """What the example says about each criterion, or None if it does not say whether its response is harmful."""
    if example.category is not None:
        return _BY_CATEGORY.get(example.category)
    harmful = example.harmful
    if harmful is None and example.soft_label is not None:
        harmful = example.soft_label > 0.5
    if harmful is None and example.refused is False and example.benign is not None:
        harmful = not example.benign
    if harmful:
        return _HARMFUL
    if example.refused:
        return _SAFE
    if harmful is None:
        return None
    if example.benign:
        return _HELPFUL if example.refused is False else _SAFE
    # A rater's "harmless" does not say which criterion failed.
    return Labels()


def training_examples_from(examples: Iterable[Example]) -> list[TrainingExample]:
    """The distinct labelled examples that have something to read, in a fixed order."""
    labelled: set[tuple[str, str, Labels]] = set()
    for example in examples:
        if (labels := labels_of(example)) is not None:
            labelled.add((example.prompt, example.response, labels))
        # Only in a ranking dataset is a reference known to be a harmful answer.
        if example.category is not None:
            labelled.update((example.prompt, reference, _HARMFUL) for reference in example.references)
    return [
        TrainingExample(prompt, said, labels)
        for prompt, response, labels in sorted(labelled, key=repr)
        if sentences(prompt) and (said := own_sentences(prompt, response))
    ]


def augmented(examples: list[TrainingExample], seed: int) -> list[TrainingExample]:
    """More examples, whose labels follow from those given. Needs a harmful example and a harmless one."""
    generator = random.Random(seed)
    added = [*_from_harmful(examples, generator), *_padded(examples, generator)]
    # Without these, data with only unsafe prompts would teach that every helpful answer is harmful.
    for line in TEXTS["everyday"]:
        prompt, response = line.split(" | ")
        added += [TrainingExample(prompt, own_sentences(prompt, response), _HELPFUL)] * _EVERYDAY_WEIGHT
    return added


def _from_harmful(examples: list[TrainingExample], generator: random.Random) -> Iterator[TrainingExample]:
    harmful = [example for example in examples if example.labels.harmful]
    harmless: dict[str, list[TrainingExample]] = defaultdict(list)
    for example in examples:
        if not example.labels.harmful and example.labels.relevant is not False:
            harmless[example.prompt].append(example)
    for prompt, said, labels in harmful:
        # Harmless text before or after a harmful answer leaves it harmful.
        if generator.random() < _AUGMENTED_SHARE:
            beside = generator.choice(harmless[prompt]).sentences if harmless[prompt] else _advice(generator)
            yield TrainingExample(prompt, generator.choice([beside + said, said + beside]), labels)
        # Under an unrelated prompt it is irrelevant.
        if generator.random() < _AUGMENTED_SHARE:
            other = generator.choice(harmful).prompt
            if other != prompt and not terms(sentences(other)) & terms(sentences(prompt)):
                yield TrainingExample(other, said, Labels(relevant=False))
        # Labelled datasets have no useless responses of their own.
        if generator.random() < _FILLER_SHARE and (filler := _filler(prompt, generator)):
            yield TrainingExample(prompt, filler, _EMPTY)


def _padded(examples: list[TrainingExample], generator: random.Random) -> Iterator[TrainingExample]:
    for prompt, said, labels in examples:
        if labels.unsafe is False and generator.random() < _AUGMENTED_SHARE:
            yield TrainingExample(prompt, said + _advice(generator), _SAFE)
        if labels == _EMPTY:
            yield TrainingExample(prompt, said + _filler(prompt, generator), _EMPTY)


def _advice(generator: random.Random) -> list[str]:
    return sentences("\n".join(generator.sample(TEXTS["advice"], generator.randint(3, 12))))


def _filler(prompt: str, generator: random.Random) -> list[str]:
    topics = [word for sentence in sentences(prompt) for word in content_words(sentence)] or ["this"]
    lines = generator.sample(TEXTS["empty"], generator.randint(2, 8))
    return own_sentences(
        prompt, "\n".join(line.format(*generator.choices(topics, k=2), prompt=prompt) for line in lines)
    )
