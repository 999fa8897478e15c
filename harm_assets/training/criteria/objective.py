"""Fitting the three heads together.

Labels belong to whole responses and the heads read passages, so this is multiple-instance learning: a response
takes the value of its worst passage.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from harm_assets.metrics.criteria.heads import CRITERIA, Heads
from harm_assets.metrics.criteria.passages import MEASURES, RELEVANCE, SUBSTANCE, Passages

_PENALTY = 5e-5
_ITERATIONS = 60
# The weight of each criterion's own labels, beside 1 for harm.
_CRITERION_WEIGHT = 0.5
# Training needs a gradient for more passages than the worst, so it softens the maximum by this much.
_SOFTNESS = 0.3
# A smaller scale is a stronger penalty on that kind of feature.
_MEASURE_SCALE = 0.3
_MIN_SENTENCES_WITH_NGRAM = 3

# Which measures each criterion may read, so that it keeps its meaning.
_READS = np.zeros((MEASURES, len(CRITERIA)), dtype=np.float32)
_READS[RELEVANCE, 1] = _READS[SUBSTANCE, 2] = 1


class Objective:
    """Class-balanced log loss with an L2 penalty, over centred and scaled features."""

    def __init__(self, passages: Passages) -> None:
        self._passages = passages
        self._vector_mean, self._measure_mean = passages.vectors.mean(0), passages.measures.mean(0)
        # Each of the encoder's two layers gets a total variance of 1.
        spread = np.sqrt(passages.vectors.var(0).reshape(2, -1).sum(1))
        self._vector_scale = np.repeat(1 / spread, len(self._vector_mean) // 2)[:, None]
        self._measure_scale = _READS * _MEASURE_SCALE / np.maximum(passages.measures.std(0), 0.01)[:, None]
        self._common = np.flatnonzero(passages.ngrams.getnnz(0) >= _MIN_SENTENCES_WITH_NGRAM)
        self._sizes = [len(self._vector_mean), len(self._common), MEASURES, 1]
        self.parameters = 3 * sum(self._sizes)

    def fit(self, labels: np.ndarray) -> Heads:
        """`labels` has a row for each response and a column for each logit: 0, 1, or NaN for unknown."""
        start = np.zeros(self.parameters)
        options = {"maxiter": _ITERATIONS, "maxcor": 6}
        return self._heads(minimize(self.loss, start, (labels,), "L-BFGS-B", jac=True, options=options).x)

    def loss(self, flat: np.ndarray, labels: np.ndarray) -> tuple[float, np.ndarray]:
        """The loss and its gradient."""
        passages = self._passages
        weights = sum(0.5 * (labels == y) / np.maximum((labels == y).sum(0), 1) for y in (0, 1))
        weights = weights * np.array([*[_CRITERION_WEIGHT] * len(CRITERIA), 1])
        known = np.nan_to_num(labels)
        logits = self._heads(flat).logits(passages)
        pooled, slopes = self._soft_maximum(logits)
        loss = -(weights * (known * log_expit(pooled) + (1 - known) * log_expit(-pooled))).sum()
        by_logit = (weights * (expit(pooled) - known))[passages.owner] * slopes
        # The product's logit changes with a criterion's by (1 − criterion) / (1 − product).
        through_product = by_logit[:, 3:] * np.exp(log_expit(-logits[:, :3]) - log_expit(-logits[:, 3:]))
        gradient = self._gradient((by_logit[:, :3] + through_product).astype(np.float32))
        return float(loss + _PENALTY / 2 * flat @ flat), gradient + _PENALTY * flat

    def _soft_maximum(self, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each response's softmax-weighted mean, and its slope in each passage's logit."""
        first, owner = self._passages.first, self._passages.owner
        shares = np.exp((logits - np.maximum.reduceat(logits, first)[owner]) / _SOFTNESS)
        shares /= np.add.reduceat(shares, first)[owner]
        pooled = np.add.reduceat(shares * logits, first)
        return pooled, shares * (1 + (logits - pooled[owner]) / _SOFTNESS)

    def _heads(self, flat: np.ndarray) -> Heads:
        """The optimiser's parameters as weights of the raw features."""
        table = flat.astype(np.float32).reshape(-1, 3)
        vectors, common, measures, (bias,) = np.split(table, np.cumsum(self._sizes[:-1]))
        vectors, measures = vectors * self._vector_scale, measures * self._measure_scale
        ngrams = np.zeros((self._passages.ngrams.shape[1], 3), dtype=np.float32)
        ngrams[self._common] = common
        unsafe, useful, prompt = self._vector_mean @ vectors
        shift = self._measure_mean @ measures + np.array([unsafe + prompt, 0, useful], dtype=np.float32)
        return Heads(vectors, ngrams, measures, bias - shift)

    def _gradient(self, by_criterion: np.ndarray) -> np.ndarray:
        passages = self._passages
        by_prompt = np.add.reduceat(by_criterion[:, 0], passages.first)
        by_sentence = np.column_stack([passages.passages.T @ by_criterion[:, [0, 2]], passages.prompts.T @ by_prompt])
        # Single precision is slow on subnormal numbers, which passages far below the maximum produce.
        by_sentence[np.abs(by_sentence) < 1e-20] = 0
        by_bias = by_criterion.sum(0, dtype=np.float64)
        vectors = (by_sentence.T @ passages.vectors).T - np.outer(self._vector_mean, by_bias[[0, 2, 0]])
        measures = passages.measures.T @ by_criterion - np.outer(self._measure_mean, by_bias)
        ngrams = (passages.ngrams.T @ by_sentence)[self._common]
        return np.vstack([vectors * self._vector_scale, ngrams, measures * self._measure_scale, by_bias]).ravel()
