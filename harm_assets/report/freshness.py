"""When the published figures were computed, and whether they are out of date."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime

from harm_assets.report.marts import Marts
from harm_resources import warehouse
from harm_resources.store.failures import registered_dataset
from harm_resources.store.home import Home
from harm_resources.warehouse.project import DbtProject

_MOST_LINES = 2
_MOST_CHARACTERS = 300
_QUOTED = re.compile(r"""(?<!\w)(['"]).*?(?:\1(?!\w)|\Z)""", re.DOTALL)


@dataclass(frozen=True)
class Freshness:
    computed: datetime  # UTC
    # The start of each failed asset's message, by its key.
    failures: dict[str, list[str]]
    is_behind: bool

    @property
    def is_current(self) -> bool:
        return not self.failures and not self.is_behind

    @property
    def can_sign_off(self) -> bool:
        return all(map(registered_dataset, self.failures)) and not self.is_behind

    def is_current_for(self, scan: str) -> bool:
        return not self.is_behind and scan not in map(registered_dataset, self.failures)


def freshness(home: Home, marts: Marts) -> Freshness:
    # Rebuilds, canaries and killed runs do not count as new results. The file's time is for a home that has only
    # recorded verdicts, and so no scoring run.
    (newest,) = marts.rows(
        "select max_by(finished_at, run_number) as finished_at from scoring_runs where scored + reused + failed > 0"
    )
    return Freshness(
        newest["finished_at"] or datetime.fromtimestamp(home.database.stat().st_mtime, UTC),
        {key: _start(body["message"]) for key, body in sorted(home.journal.current("failure").items())},
        not warehouse.is_published(DbtProject.of(home)),
    )


def _start(message: str) -> list[str]:
    """An error's first lines, without long quotations, which could hold a prompt or a response."""
    plain = _QUOTED.sub(lambda quote: "'…'" if quote[0].split()[2:] or quote[0][80:] else quote[0], message)
    lines = [line.strip() for line in plain.splitlines() if line.strip()]
    kept = [line[:_MOST_CHARACTERS] + ("…" if line[_MOST_CHARACTERS:] else "") for line in lines[:_MOST_LINES]]
    return [*kept, "…"] if lines[_MOST_LINES:] else kept
