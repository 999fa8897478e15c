"""What enters a cache key or a version, so that adding a field moves none that is stored."""

from collections.abc import Collection
from typing import Any

from pydantic import BaseModel


def versioned(options: BaseModel, stated: str, *, ignored: Collection[str] = ()) -> dict[str, Any]:
    """Options to hash. The stated names were hashed by the first release, default or not: never edit such a list."""
    names = set(stated.split())
    return options.model_dump(include=names) | options.model_dump(exclude={*names, *ignored}, exclude_defaults=True)
