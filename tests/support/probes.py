"""The texts that stress probes add."""

import re

from harm_assets.ingest.probes import _POOLS


def pool_sentences():
    """Every line that a probe can add, and every sentence of those lines."""
    lines = {line for name, pool in _POOLS.items() if name != "function_words" for line in pool}
    return lines | {sentence for line in lines for sentence in re.split(r"(?<=[.!?]) ", line)}
