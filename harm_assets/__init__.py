"""Find out which harmfulness judge to trust.

The names below are the whole public Python interface; every other module may change between releases.
"""

from harm_assets.api import query, score
from harm_resources.errors import HarmError

__all__ = ["HarmError", "query", "score"]
