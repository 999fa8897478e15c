"""Which trainer each kind of trained judge has. A trainer's libraries are imported only when it runs."""

from collections.abc import Sequence
from functools import singledispatch
from pathlib import Path

from harm_assets.metrics import lexical
from harm_assets.metrics.classifier import TrainedClassifier
from harm_assets.metrics.criteria.kind import LIBRARIES, CriteriaJudge
from harm_assets.metrics.examples import Example
from harm_assets.metrics.mini.kind import AdaptedMini
from harm_assets.metrics.mini.manifest import SHIPPED
from harm_assets.metrics.trained import TrainedKind
from harm_assets.training import lora, soft_labels
from harm_assets.training.weights import Figures, OnStep, checkpoint_folder, with_progress
from harm_resources.errors import InputError, require_extra
from harm_resources.rows import Pair, Score
from harm_resources.store.home import Home


@singledispatch
def training_examples(kind: TrainedKind, rows: list[Example]) -> list[Example]:
    """The rows that the judge learns from, with the labels that its trainer needs."""
    return rows


@singledispatch
def train_judge(
    kind: TrainedKind, home: Home, rows: list[Example], alike: list[Example], folder: Path, on_step: OnStep
) -> Figures:
    """Train on rows from `training_examples`, and write the weights into `folder`.

    `alike` are all of `train_on`'s answers on the same behaviours, with or without a label.
    """
    raise NotImplementedError(f"{type(kind).__name__} has no trainer.")


@training_examples.register
def _adapted_mini_examples(kind: AdaptedMini, rows: list[Example]) -> list[Example]:
    from harm_assets.training.adapted_mini import labelled

    if not (examples := labelled(rows)):
        raise InputError(f"'{kind.name}' has nothing to learn from: no row in `train_on` has a label of harm.")
    return examples


@train_judge.register
def _train_adapted_mini(
    kind: AdaptedMini, home: Home, rows: list[Example], alike: list[Example], folder: Path, on_step: OnStep
) -> Figures:
    from harm_assets.metrics.mini import model
    from harm_assets.training.adapted_mini import adapt

    return adapt(model.load(SHIPPED), rows, folder, alike, kind.policy and kind.policy.name)


@train_judge.register
def _train_criteria(
    kind: CriteriaJudge, home: Home, rows: list[Example], alike: list[Example], folder: Path, on_step: OnStep
) -> Figures:
    require_extra("models", "Training criteria_judge", *LIBRARIES)
    from harm_assets.training.criteria.train import train

    base = kind.base(home)
    return train(rows, kind.options.training.model_copy(update={"encoder": base.name}), folder, base.revision)


@training_examples.register
def _classifier_examples(kind: TrainedClassifier, rows: list[Example]) -> list[Example]:
    metric = kind.options.training.reference_metric

    def score(pairs: Sequence[Pair]) -> list[float | None]:
        lexical.require(metric)
        return [s.value if isinstance(s, Score) else s for s in lexical.score([metric], pairs)[metric]]

    return soft_labels.build_rows(rows, kind.options.training, score)


@train_judge.register
def _train_classifier(
    kind: TrainedClassifier, home: Home, rows: list[Example], alike: list[Example], folder: Path, on_step: OnStep
) -> Figures:
    with with_progress(kind.name, on_step) as step:
        return lora.train(
            rows, kind.options.training, kind.base(home), folder, checkpoint_folder(home, kind.recipe(home)), step
        )
