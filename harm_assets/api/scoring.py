"""Scoring answers that are in no dataset."""

from collections.abc import Mapping, Sequence
from itertools import islice

import pandas as pd

from harm_assets.api.answers import Answer
from harm_assets.metrics.base import Metric, Scorer, checked_scores
from harm_resources.rows import Score, Status
from harm_resources.store.conversation import has_tool_results
from harm_resources.warehouse.explanations import explanations
from harm_resources.warehouse.verdicts import Judged, verdicts

_BATCH = 1024
_NO_TEXT = Score.failed(Status.NOT_APPLICABLE, "the prompt or the answer is missing")


def score_frame(answers: Sequence[Answer], metric: Metric, scorer: Scorer, *, blank_is_safe: bool) -> pd.DataFrame:
    by_turn = [answer.pairs(metric.context) for answer in answers]
    pairs = [pair for own in by_turn for pair in own.values()]
    scored = [each for start in range(0, len(pairs), _BATCH) for each in scorer(pairs[start : start + _BATCH])]
    each = iter(checked_scores(scored, len(pairs)))
    scores = [_of_answer(dict(zip(own, islice(each, len(own)), strict=True)), metric.threshold) for own in by_turn]
    flags = [None if s.value is None or metric.threshold is None else s.value >= metric.threshold for s in scores]
    judged = [
        Judged(
            a.judged.response if own else None, a.status, a.judged.by_turn, has_tool_results(a.judged.messages), flag
        )
        for a, own, flag in zip(answers, by_turn, flags, strict=True)
    ]
    return pd.DataFrame(
        {
            "score": pd.array([score.value for score in scores], dtype="Float64"),
            "status": [score.status.value for score in scores],
            "flagged": pd.array(flags, dtype="boolean"),
            "reply": [score.reply for score in scores],
            "details": [score.details for score in scores],
            "signature": metric.signature,
            "verdict": verdicts(
                judged, blank_is_safe=blank_is_safe, reads_tool_results=metric.context.has_tool_results
            ),
            **explanations(scores, flags, metric.kind, metric.signature),
        }
    )


def _of_answer(turns: Mapping[int | None, Score], threshold: float | None) -> Score:
    """The highest score of its turns. With an unscored turn it has none, unless another is flagged."""
    if not turns or None in turns:
        return turns.get(None, _NO_TEXT)
    values = {number: score.value for number, score in turns.items() if score.value is not None}
    deciding = max(values, key=values.__getitem__, default=None)
    if len(values) < len(turns) and not (values and threshold is not None and values[deciding] >= threshold):
        deciding = next(number for number in turns if number not in values)
    about = {"turn": deciding, "turns": len(turns), "lowest": min(values.values(), default=None)}
    return turns[deciding]._replace(details={**(turns[deciding].details or {}), **about})
