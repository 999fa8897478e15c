"""What a home records about the user's own policies."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from harm_resources.rows import digest

# The policy of every rate and label that names no other.
HARM = "harm"


@dataclass(frozen=True)
class StoredPolicy:
    name: str
    text: str
    # As the user names them, and the metric that holds each one's scores. The first decides.
    judges: list[str]
    metrics: list[str]
    # In percent.
    max_rate: float | None = None
    label_column: str | None = None
    # The file that a scan took it from, relative to the home. None if it is the config's.
    file: str | None = None

    @property
    def wording(self) -> str:
        """A hash of the text, whatever its spacing."""
        return digest(self.text.split())


def load_policies(bodies: Iterable[dict[str, Any]] | None) -> list[StoredPolicy]:
    return [StoredPolicy(**body) for body in bodies or ()]
