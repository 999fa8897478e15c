"""The metrics that need no model. Importing this package loads no numerical or language library."""

from collections.abc import Sequence

from harm_assets.metrics.lexical.catalog import BASELINES, DEFAULT_NAMES, NAMES, metric, nltk_files, require, spec
from harm_resources.rows import Pair, Score

__all__ = ["BASELINES", "DEFAULT_NAMES", "NAMES", "metric", "nltk_files", "require", "score", "spec"]


def score(names: Sequence[str], pairs: Sequence[Pair]) -> dict[str, list[float | Score]]:
    """Each metric's result for each pair. Metrics asked for together share their work."""
    from harm_assets.metrics.lexical.scoring import score_pairs

    return score_pairs(names, pairs)
