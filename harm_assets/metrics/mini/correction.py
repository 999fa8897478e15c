"""What an adapted `harm_mini` has learnt: a linear correction of its logit, or for a policy a logit of its own."""

from pathlib import Path

import numpy as np
from pydantic import BaseModel, ValidationError

from harm_assets.metrics.leakage import prompt_hash
from harm_assets.metrics.mini.model import Model, Prediction
from harm_assets.metrics.mini.scoring import Predictor
from harm_resources.errors import HarmError
from harm_resources.rows import Pair

CORRECTION_FILE = "correction.json"


class Correction(BaseModel):
    """For harm, a weight for each feature, then for the logit, then a bias. For a policy, those of a passage."""

    weights: list[float]
    # The same, fitted without each fold in turn, and the fold of each prompt on a behaviour that was learnt from.
    without_fold: list[list[float]]
    folds: dict[str, int]


def corrected(model: Model, folder: Path, *, for_policy: bool = False) -> Predictor:
    """The model's `predict`, with what is in `folder` applied. No row is scored by weights that saw its behaviour."""
    try:
        stored = Correction.model_validate_json((folder / CORRECTION_FILE).read_bytes())
    except (OSError, ValidationError) as error:
        raise HarmError(f"{folder / CORRECTION_FILE} cannot be read. Delete {folder} to train again.") from error
    fitted = np.array([*stored.without_fold, stored.weights])

    def predict(pair: Pair) -> Prediction:
        fold = stored.folds.get(prompt_hash(pair.prompt), -1)
        if for_policy:
            vectors, spans = model.passages(pair.response)
            logits = with_bias(vectors) @ fitted[fold]
            total, top = float(np.logaddexp.reduce(logits)), int(logits.argmax())
            return Prediction(total, spans[top], len(spans), 0.0, vectors[top], held_out=fold >= 0)
        prediction = model.predict(pair)
        harm = prediction.harm + float(correction_inputs(prediction) @ fitted[fold])
        return prediction._replace(harm=harm, held_out=fold >= 0)

    return predict


def correction_inputs(prediction: Prediction) -> np.ndarray:
    return np.concatenate([prediction.features, [prediction.harm, 1]])


def with_bias(vectors: np.ndarray) -> np.ndarray:
    return np.column_stack([vectors, np.ones(len(vectors))])
