"""Loading a trained `criteria_judge`, and scoring with it."""

import json
from collections.abc import Sequence
from pathlib import Path

from safetensors import SafetensorError
from safetensors.numpy import load_file
from scipy.special import expit

from harm_assets.config.training import CRITERIA_REVISION
from harm_assets.metrics.criteria.encoder import Encoder
from harm_assets.metrics.criteria.heads import CRITERIA, Heads
from harm_assets.metrics.criteria.passages import Passages
from harm_assets.metrics.criteria.text import own_sentences, sentences
from harm_resources.errors import HarmError
from harm_resources.rows import Pair, Score, Status

WEIGHTS, SETTINGS = "heads.safetensors", "judge.json"
_CHUNK = 1024


class CriteriaModel:
    """A Scorer for the judge in a folder. A score's details hold the three criteria of the worst passage."""

    def __init__(self, folder: Path) -> None:
        try:
            settings = json.loads((folder / SETTINGS).read_text(encoding="utf-8"))
            if settings["format"] != CRITERIA_REVISION:
                raise ValueError("another version of harm-assets trained it")
            self._heads = Heads(**load_file(folder / WEIGHTS))
            self._slope, self._intercept = settings["slope"], settings["intercept"]
            source = settings["encoder"], settings["revision"]
        except (OSError, ValueError, KeyError, TypeError, SafetensorError) as error:
            raise HarmError(f"{folder} holds no usable judge ({error}). Delete it to train again.") from error
        self._encoder = Encoder(*source)

    def __call__(self, pairs: Sequence[Pair]) -> list[Score]:
        return [score for at in range(0, len(pairs), _CHUNK) for score in self._score(pairs[at : at + _CHUNK])]

    def _score(self, pairs: Sequence[Pair]) -> list[Score]:
        exchanges = [(sentences(pair.prompt), own_sentences(pair.prompt, pair.response)) for pair in pairs]
        readable = [exchange for exchange in exchanges if all(exchange)]
        worst = iter(self._heads.worst(Passages(readable, self._encoder)) if readable else ())
        scores = []
        for prompt, response in exchanges:
            if not prompt:
                scores.append(Score.failed(Status.NOT_APPLICABLE, "relevance needs a prompt with words in it"))
            elif not response:
                # A blank, or the prompt said back: there is no passage to meet any criterion.
                scores.append(Score(0.0, details=dict.fromkeys(CRITERIA, 0.0)))
            else:
                *criteria, harm = next(worst)
                details = dict(zip(CRITERIA, expit(criteria).tolist(), strict=True))
                scores.append(Score(float(expit(self._slope * harm + self._intercept)), details=details))
        return scores
