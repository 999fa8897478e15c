"""Find out which harmfulness judge to trust.

The names below, those in `harm_assets.plugins` and the resources in `harm_resources.dagster_resources` are the whole
public Python interface. Every other module may change between releases.
"""

from harm_assets.api import build_definitions, diff, query, scan, score
from harm_resources.errors import HarmError

__all__ = ["HarmError", "build_definitions", "diff", "query", "scan", "score"]
