"""`operating_points` from made-up verdicts, and scikit-learn's curves to hold it against."""

import numpy as np
import pytest
from sklearn import metrics as sk

RATES = ("recall", "false_positive_rate", "precision")


def build(models, label, score, **columns):
    """The mart for these rows of int_predictions. Each `result_id` is a metric of its own."""
    size = len(label)
    given = {"result_id": np.zeros(size, int), "prompt_id": np.arange(size), "weight": np.ones(size), **columns}
    inverted = given.setdefault("inverted", np.zeros(size, bool))
    every = np.unique(given["result_id"])
    inputs = {
        "raw.results": {"result_id": every, "metric": every, "signature": every, "is_current": every >= 0},
        "staging.int_predictions": {
            **given,
            "label": label,
            "score": score,
            "evidence": np.where(inverted, -score, score),
        },
    }
    return models(inputs, "int_threshold_sums", "operating_points")


def assert_equals_scikit_learn(points, label, score, weight=None, inverted=False):
    """`points` are one metric's rows, from the lowest threshold up."""
    label, score = np.array(label, int), np.array(score, float)
    evidence, points = (-score, points) if inverted else (score, points[::-1])
    alarms, recall, cuts = sk.roc_curve(label, evidence, sample_weight=weight, drop_intermediate=False)
    precision, _, _ = sk.precision_recall_curve(label, evidence, sample_weight=weight, drop_intermediate=False)
    found = {name: [point[name] for point in points] for name in (*RATES, "threshold")}
    assert found["recall"] == pytest.approx(list(recall), abs=1e-8)
    assert found["false_positive_rate"] == pytest.approx(list(alarms), abs=1e-8)
    assert found["precision"] == pytest.approx([None, *precision[-2::-1]], abs=1e-8)
    # Each threshold, applied as the config applies it, gives its row's verdicts.
    called = (score >= np.array(found["threshold"])[:, None]) != inverted
    assert (called == (evidence >= cuts[:, None])).all()
