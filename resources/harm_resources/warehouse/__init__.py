"""`harm.duckdb`: dbt's models, compiled once and built from what the home holds."""

from harm_resources.warehouse.publishing import (
    is_published,
    publish,
    published_stamp,
    read,
    read_current,
    refresh,
    stamp,
)

__all__ = ["is_published", "publish", "published_stamp", "read", "read_current", "refresh", "stamp"]
