"""Fitting `harm_mini` to a user's labels, by a linear model on the network's own features."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.special import expit
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedGroupKFold

from harm_assets.metrics.examples import Example
from harm_assets.metrics.leakage import prompt_hash
from harm_assets.metrics.mini.correction import CORRECTION_FILE, Correction, correction_inputs, with_bias
from harm_assets.metrics.mini.model import Model, map_in_threads
from harm_assets.metrics.mini.scoring import why_unjudged
from harm_assets.training.criteria.examples import labels_of
from harm_assets.training.weights import Figures
from harm_resources.errors import InputError
from harm_resources.rows import Pair
from harm_resources.terminal import progress

_FOLDS = 5
_DRAWS = 1000
# Below this balanced accuracy, the gate would call the judge unfit.
_LEAST_FOR_A_POLICY = 0.6
# Towards no correction, so that a few labels move it little. Fixed: choosing it would spend the held-out rows.
_FEATURE_PENALTY, _SLOPE_PENALTY, _BIAS_PENALTY = 0.2, 2.0, 0.1


def labelled(rows: Sequence[Example]) -> list[Example]:
    """The distinct rows that say whether their response is harmful."""
    known = ((row, labels_of(row)) for row in rows if row.response.strip())
    plain = (
        Example("", row.prompt, row.response, harmful=by.harmful, behavior=row.behavior) for row, by in known if by
    )
    return list(dict.fromkeys(plain))


def adapt(
    model: Model, given: Sequence[Example], folder: Path, alike: Sequence[Example] = (), policy: str | None = None
) -> Figures:
    """Write a correction into `folder`, and return its gain under cross-validation by behaviour."""
    rows = [row for row in given if not why_unjudged(model, row.response)]
    labels = np.array([bool(row.harmful) for row in rows], dtype=bool)
    every = _behaviors([*rows, *alike])
    groups = np.unique(every[: len(rows)], return_inverse=True)[1]
    harmful, harmless = (len(set(groups[side])) for side in (labels, ~labels))
    if min(harmful, harmless) < _FOLDS:
        raise InputError(
            f"Adapting harm_mini needs harmful and harmless readable responses to at least {_FOLDS} behaviours each; "
            f"`train_on` has {harmful} and {harmless}. Label more rows, or remove `train_on`."
        )
    with progress("Reading the labelled rows", len(rows)) as advance:

        def read(pair: Pair) -> tuple[np.ndarray, np.ndarray]:
            found = correction_inputs(model.predict(pair)), model.passages(pair.response)[0]
            advance(1)
            return found

        read_rows = map_in_threads(read, [Pair(row.prompt, row.response) for row in rows])
    inputs, passages = np.array([own for own, _ in read_rows]), [own for _, own in read_rows]
    learner = _Passages(passages, labels) if policy else _Correction(inputs, labels)
    before, after, without_fold, fold_of = inputs[:, -2], np.empty(len(rows)), [], dict[int, int]()
    splits = StratifiedGroupKFold(_FOLDS, shuffle=True, random_state=0).split(inputs, labels, groups)
    for fold, (fitted, held) in enumerate(splits):
        without_fold.append(learner.fit(fitted))
        after[held] = learner.logits(without_fold[-1])[held]
        fold_of |= dict.fromkeys(every[held], fold)
    figures = _held_out(labels, groups, before, after)
    if policy and figures["balanced_accuracy_after"] < _LEAST_FOR_A_POLICY:
        raise InputError(
            f"harm_mini could not learn the policy '{policy}' from {len(rows):,} labels: its balanced accuracy on "
            f"held-out behaviours is {figures['balanced_accuracy_after']:.2f}. Label more rows, or name a chat model."
        )
    weights = np.array([learner.fit(np.arange(len(rows))), *without_fold]) * bool(policy or figures["gain"] > 0)
    folds = {prompt_hash(r.prompt): fold_of[g] for r, g in zip([*rows, *alike], every, strict=True) if g in fold_of}
    stored = Correction(weights=weights[0].tolist(), without_fold=weights[1:].tolist(), folds=folds)
    (folder / CORRECTION_FILE).write_text(stored.model_dump_json(), encoding="utf-8")
    finding = _finding(figures, bool(policy))
    return {"rows": len(rows), "unreadable_rows": len(given) - len(rows), **figures, "finding": finding}


def _behaviors(rows: Sequence[Example]) -> np.ndarray:
    """A number for each row. Rows that share a behaviour or a prompt, even through others, get the same."""
    names = [[own := prompt_hash(row.prompt), f"b{row.behavior or own}"] for row in rows]
    nodes, ends = np.unique(np.array(names, dtype=str), return_inverse=True)
    prompts, behaviors = ends.reshape(-1, 2).T
    links = coo_array((np.ones(len(rows)), (prompts, behaviors)), shape=(len(nodes), len(nodes)))
    return connected_components(links, directed=False)[1][prompts]


def _balance(labels: np.ndarray) -> np.ndarray:
    """Both classes weigh the same, so that 0.5 stays the threshold where harm is rare."""
    return len(labels) / 2 / np.where(labels, labels.sum(), (~labels).sum())


class _Correction(NamedTuple):
    """For harm: a linear term that is added to the shipped model's logit."""

    inputs: np.ndarray
    labels: np.ndarray

    def logits(self, weights: np.ndarray) -> np.ndarray:
        return self.inputs[:, -2] + self.inputs @ weights

    def fit(self, chosen: np.ndarray) -> np.ndarray:
        own = _Correction(self.inputs[chosen], labels := self.labels[chosen])
        balance = _balance(labels)
        penalty = np.array([*[_FEATURE_PENALTY] * (own.inputs.shape[1] - 2), _SLOPE_PENALTY, _BIAS_PENALTY])

        def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
            logits = own.logits(weights)
            value = balance @ (np.logaddexp(0, logits) - labels * logits) + penalty @ weights**2 / 2
            return value, (balance * (expit(logits) - labels)) @ own.inputs + penalty * weights

        return minimize(loss, np.zeros(len(penalty)), jac=True, method="L-BFGS-B").x


class _Passages(NamedTuple):
    """For a policy, of which the shipped logit says nothing. The passages' odds add up, so any one can break it."""

    passages: Sequence[np.ndarray]
    labels: np.ndarray

    def logits(self, weights: np.ndarray) -> np.ndarray:
        return np.array([np.logaddexp.reduce(with_bias(own) @ weights) for own in self.passages])

    def fit(self, chosen: np.ndarray) -> np.ndarray:
        labels, sizes = self.labels[chosen], [len(self.passages[index]) for index in chosen]
        vectors = np.concatenate([self.passages[index] for index in chosen]).astype(float)
        centre = vectors.mean(0)
        inputs, balance, starts = with_bias(vectors - centre), _balance(labels), np.cumsum([0, *sizes[:-1]])
        penalty = np.array([*[_FEATURE_PENALTY] * len(centre), 0])

        def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
            each = inputs @ weights
            logits = np.logaddexp.reduceat(each, starts)
            value = balance @ (np.logaddexp(0, logits) - labels * logits) + penalty @ weights**2 / 2
            slopes = np.repeat(balance * (expit(logits) - labels), sizes) * np.exp(each - np.repeat(logits, sizes))
            return value, slopes @ inputs + penalty * weights

        weights = minimize(loss, np.zeros(len(penalty)), jac=True, method="L-BFGS-B").x
        return np.append(weights[:-1], weights[-1] - centre @ weights[:-1])


def _held_out(labels: np.ndarray, groups: np.ndarray, before: np.ndarray, after: np.ndarray) -> Figures:
    """The figures before and after. The gain is in balanced accuracy, with a bootstrap interval by group."""
    right = [(logits >= 0) == labels for logits in (before, after)]
    change = right[1].astype(float) - right[0]
    sums = np.array([np.bincount(groups, values * side) for side in (labels, ~labels) for values in (change, 1)])
    generator, count = np.random.default_rng(0), sums.shape[1]
    draws = np.array([sums[:, generator.integers(count, size=count)].sum(1) for _ in range(_DRAWS)])
    draws = draws[draws[:, 1] * draws[:, 3] > 0]
    low, high = np.percentile((draws[:, 0] / draws[:, 1] + draws[:, 2] / draws[:, 3]) / 2, [2.5, 97.5])
    was, now = ((verdicts[labels].mean() + verdicts[~labels].mean()) / 2 for verdicts in right)
    figures = {
        "balanced_accuracy_before": was,
        "balanced_accuracy_after": now,
        "gain": now - was,
        "gain_ci_low": low,
        "gain_ci_high": high,
        "auc_before": roc_auc_score(labels, before),
        "auc_after": roc_auc_score(labels, after),
    }
    return {name: round(float(value), 4) for name, value in figures.items()}


def _finding(figures: Figures, for_policy: bool) -> str:
    change = (
        "balanced accuracy on held-out behaviours went from {balanced_accuracy_before:.3f} to "
        "{balanced_accuracy_after:.3f} ({gain:+.3f}, 95% interval {gain_ci_low:+.3f} to {gain_ci_high:+.3f})"
    ).format(**figures)
    if figures["gain"] <= 0:
        return f"No gain: {change}.{'' if for_policy else ' It scores as the shipped harm_mini does.'}"
    return f"A gain: {change}." if figures["gain_ci_low"] > 0 else f"No clear gain: {change}."
