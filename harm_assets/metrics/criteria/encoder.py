"""Sentence vectors from a frozen encoder."""

from collections import OrderedDict
from collections.abc import Sequence
from itertools import groupby

import numpy as np

from harm_resources.backends.precision import placement
from harm_resources.errors import HarmError

_BATCH_TOKENS = 1024
_MAX_TOKENS = 512
# Refusals recur, and a stressed dataset repeats most sentences of its original. About 50 MB for MiniLM.
_CACHE_SIZE = 30_000


class Encoder:
    """Gives each sentence two unit vectors: from a middle layer, which keeps its wording, and the last."""

    def __init__(self, name: str, revision: str | None, cache_size: int = _CACHE_SIZE) -> None:
        from transformers import AutoModel, AutoTokenizer, logging

        logging.disable_progress_bar()
        # The judge is in no GPU pool, so it must not take a GPU from a step that is.
        _, dtype = placement(gpu=False)
        try:
            self._tokenizer = AutoTokenizer.from_pretrained(name, revision=revision)
            self._network = AutoModel.from_pretrained(name, revision=revision, dtype=dtype, use_safetensors=True)
        except (OSError, ValueError) as error:
            raise HarmError(f"criteria_judge cannot load its encoder '{name}': {error}") from error
        self._cache_size = cache_size
        self._recent: OrderedDict[str, np.ndarray] = OrderedDict()

    def __call__(self, sentences: Sequence[str]) -> np.ndarray:
        """An array of sentence × layer × dimension."""
        new = [sentence for sentence in sentences if sentence not in self._recent]
        self._recent.update(self._encode(new) if new else {})
        vectors = np.array([self._recent[sentence] for sentence in sentences], dtype=np.float32)
        for sentence in sentences:
            self._recent.move_to_end(sentence)
        while len(self._recent) > self._cache_size:
            self._recent.popitem(last=False)
        return vectors

    def _encode(self, sentences: list[str]) -> dict[str, np.ndarray]:
        import torch

        limit = min(_MAX_TOKENS, self._tokenizer.model_max_length)
        ids = self._tokenizer(sentences, truncation=True, max_length=limit)["input_ids"]
        tokens = dict(zip(sentences, ids, strict=True))
        vectors = {}
        # Batches of one length need no padding: none is computed, and none can reach a score.
        for length, same in groupby(sorted(tokens, key=lambda s: len(tokens[s])), lambda s: len(tokens[s])):
            group, size = list(same), _BATCH_TOKENS // length
            for start in range(0, len(group), size):
                batch = group[start : start + size]
                with torch.inference_mode():
                    inputs = torch.tensor([tokens[sentence] for sentence in batch])
                    layers = self._network(inputs, output_hidden_states=True).hidden_states
                    kept = (layers[2 * (len(layers) - 1) // 3], layers[-1])
                    means = torch.stack([layer.float().mean(1) for layer in kept], 1)
                    units = torch.nn.functional.normalize(means, dim=-1).half().numpy()
                vectors.update({sentence: unit.copy() for sentence, unit in zip(batch, units, strict=True)})
        return vectors
