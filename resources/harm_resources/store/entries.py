"""The facts that the journal holds."""

from datetime import datetime
from typing import Any, NamedTuple

Body = dict[str, Any]
# Kind, key and body.
Fact = tuple[str, str, Body | None]


class Entry(NamedTuple):
    kind: str
    key: str
    written_at: datetime  # UTC
    body: Body | None
