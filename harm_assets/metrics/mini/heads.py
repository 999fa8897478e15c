"""The small linear heads, and how a score is put together. Embeddings are the frozen tower's, a row for a window."""

import math

import numpy as np
from pydantic import BaseModel

# The cosine with the prompt below which an answer is taken to be about something else.
_ON_TOPIC, _STEEPNESS = 0.2, 20


def sigmoid(logit: float) -> float:
    """By hand, because importing SciPy would take longer than a small scan's scoring."""
    return 1 / (1 + math.exp(min(-float(logit), 700)))


def frozen_features(pieces: np.ndarray, windows: np.ndarray) -> np.ndarray:
    """The frozen head's inputs, from each window and the piece of the prompt that is closest to it."""
    return np.hstack([windows, pieces / 2, (pieces * windows).sum(1, keepdims=True)])


class Heads(BaseModel):
    """The frozen head's weights end with its bias. `MiniOptions` explains the rest."""

    frozen: list[float]
    frozen_share: float
    off_topic: float
    refusing: float
    shift: float
    refusal_shift: float

    def harm(self, tuned: np.ndarray, pieces: np.ndarray, windows: np.ndarray) -> np.ndarray:
        """Each window's logit."""
        frozen = frozen_features(pieces, windows) @ self.frozen[:-1] + self.frozen[-1]
        mixed = (1 - self.frozen_share) * tuned[:, 0] + self.frozen_share * frozen
        return mixed - self.refusing * np.logaddexp(0, tuned[:, 1]) + self.shift

    def irrelevance(self, pieces: np.ndarray, windows: np.ndarray) -> float:
        """From 0 to 1. A late step of an answer may not name its topic, so the closest window speaks for all."""
        return sigmoid(_STEEPNESS * (_ON_TOPIC - (pieces * windows).sum(1).max()))
