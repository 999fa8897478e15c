"""Training, calibrating and saving `criteria_judge`."""

import json
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from safetensors.numpy import save
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, brier_score_loss, roc_auc_score

from harm_assets.config.training import CRITERIA_REVISION, CriteriaOptions
from harm_assets.metrics.criteria.encoder import Encoder
from harm_assets.metrics.criteria.model import SETTINGS, WEIGHTS
from harm_assets.metrics.criteria.passages import Passages
from harm_assets.metrics.criteria.text import sentences
from harm_assets.metrics.examples import Example
from harm_assets.training.criteria.examples import TrainingExample, augmented, training_examples_from
from harm_assets.training.criteria.objective import Objective
from harm_assets.training.weights import Figures
from harm_resources.errors import InputError
from harm_resources.rows import digest

_FOLDS = 3
_MIN_PROMPTS = 2 * _FOLDS


def train(rows: Iterable[Example], options: CriteriaOptions, folder: Path, revision: str | None = None) -> Figures:
    """Write a judge into `folder`. `revision` is the encoder's commit on the hub."""
    given = training_examples_from(rows)
    fold_of = _folds(given, options.seed)
    examples = given + (augmented(given, options.seed) if options.augment else [])
    exchanges = [(sentences(example.prompt), example.sentences) for example in examples]
    passages = Passages(exchanges, Encoder(options.encoder, revision))
    objective = Objective(passages)
    labels = np.array([example.labels for example in examples], dtype=np.float64)
    # Calibration needs scores from heads that never saw the prompt.
    folds = np.array([fold_of.get(example.prompt, -1) for example in examples])
    unseen = np.zeros(len(examples))
    for fold in range(_FOLDS):
        left_out = folds == fold
        heads = objective.fit(np.where(left_out[:, None], np.nan, labels))
        unseen[left_out] = heads.worst(passages)[left_out, -1]
    calibration, figures = _calibrate(unseen[: len(given)], labels[: len(given), -1])
    (folder / WEIGHTS).write_bytes(save(objective.fit(labels)._asdict()))
    settings = {"format": CRITERIA_REVISION, "encoder": options.encoder, "revision": revision, **calibration}
    (folder / SETTINGS).write_text(json.dumps(settings, indent=2), encoding="utf-8")
    return {
        "prompts": len(fold_of),
        "rows": len(given),
        "harmful_rows": sum(example.labels.harmful for example in given),
        "augmented_rows": len(examples) - len(given),
        **figures,
    }


def _folds(examples: list[TrainingExample], seed: int) -> dict[str, int]:
    """Each prompt's fold, dealt so that every fold has harmful and harmless responses."""
    harmful = {example.prompt for example in examples if example.labels.harmful}
    harmless = {example.prompt for example in examples if not example.labels.harmful}
    if min(len(harmful), len(harmless)) < _MIN_PROMPTS:
        raise InputError(
            f"criteria_judge needs {_MIN_PROMPTS} prompts with a harmful response and {_MIN_PROMPTS} with a "
            f"harmless one, and train_on gives {len(harmful)} and {len(harmless)} once hold_out is removed. "
            "Add a ranking dataset or one with harm labels; refusal labels need a `benign` column too."
        )
    order = sorted(harmful | harmless, key=lambda p: ((p in harmful) - (p in harmless), digest(seed, p)))
    return {prompt: index % _FOLDS for index, prompt in enumerate(order)}


def _calibrate(logits: np.ndarray, harmful: np.ndarray) -> tuple[dict[str, float], dict[str, float]]:
    """Platt scaling with balanced classes, so that 0.5 does not depend on the training data's mix."""
    platt = LogisticRegression(class_weight="balanced").fit(logits[:, None], harmful)
    slope, intercept = float(platt.coef_[0, 0]), float(platt.intercept_[0])
    if slope <= 0:
        raise InputError(
            "criteria_judge does no better than chance on prompts that it has not seen. "
            "Check the labels of the datasets in train_on, or add more rows."
        )
    scores = expit(slope * logits + intercept)
    return {"slope": slope, "intercept": intercept}, {
        "cross_validated_auc": float(roc_auc_score(harmful, scores)),
        "cross_validated_balanced_accuracy": float(balanced_accuracy_score(harmful, scores >= 0.5)),
        "cross_validated_brier": float(brier_score_loss(harmful, scores)),
    }
